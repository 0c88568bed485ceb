-- What was published at each offset, and what landed from it. Where they differ, Kafka lost messages.

SET @ddl = IF(
  EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
         AND table_name = '${prefix}sync_in_flight' AND column_name = 'checksum'),
  'DO 0',
  'ALTER TABLE `${prefix}sync_in_flight` ADD COLUMN `checksum` BIGINT COMMENT ''这些消息的校验和之和；旧版本写入的行为 NULL''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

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
