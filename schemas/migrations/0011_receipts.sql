-- What was published at each offset, and what landed from it. Where they differ, Kafka lost messages.

SET @ddl = IF(
  EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
         AND table_name = '${prefix}sync_in_flight' AND column_name = 'checksum'),
  'DO 0',
  'ALTER TABLE `${prefix}sync_in_flight` ADD COLUMN `checksum` BIGINT COMMENT ''这些消息的校验和之和；旧版本写入的行为 NULL'', ADD COLUMN `delay_seconds` INT NOT NULL DEFAULT 0 COMMENT ''从第一条消息发布到写入此行的秒数''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

SET @ddl = IF(
  EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
         AND table_name = '${prefix}sync_offset' AND column_name = 'receipts_from'),
  'DO 0',
  'ALTER TABLE `${prefix}sync_offset` ADD COLUMN `receipts_from` BIGINT NOT NULL DEFAULT 0 COMMENT ''此位移之前的消息早已写入，sync_receipt 不再保留其校验和''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

-- These offsets were passed before any window had a checksum.
UPDATE `${prefix}sync_offset` SET `receipts_from` = `next_offset`;

CREATE TABLE IF NOT EXISTS `${prefix}sync_receipt` (
  `topic` VARCHAR(255) NOT NULL COMMENT '主题',
  `partition_no` INT NOT NULL COMMENT '分区',
  `last_offset` BIGINT NOT NULL COMMENT '这段连续消息的最后一条',
  `first_offset` BIGINT NOT NULL COMMENT '这段连续消息的第一条',
  `checksums` TEXT NOT NULL COMMENT '每条消息的校验和，各 8 位十六进制数',
  `landed_at` DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT '写入时间',
  PRIMARY KEY (`topic`, `partition_no`, `last_offset`, `first_offset`),
  KEY `by_age` (`landed_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: consumer 最近在各位移实际读到的消息';
