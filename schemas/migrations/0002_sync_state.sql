-- What the pipeline keeps about itself. Times are Beijing time.

CREATE TABLE IF NOT EXISTS `${prefix}sync_account` (
  `slot` TINYINT NOT NULL COMMENT '恒为 1，保证本表只有一行',
  `sid` VARCHAR(128) NOT NULL COMMENT '卖家账号',
  PRIMARY KEY (`slot`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 这些表所属的 ERP 账号';

CREATE TABLE IF NOT EXISTS `${prefix}sync_cursor` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `name` VARCHAR(64) NOT NULL COMMENT '游标名称，实时轮询为 live',
  `read_from` DATETIME NOT NULL COMMENT '游标的起点（含）',
  `read_through` DATETIME NOT NULL COMMENT '已读取且经 Kafka 确认的最后一秒（含）',
  `moved_at` DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP COMMENT '最近一次前移的时间',
  PRIMARY KEY (`stream`, `name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 读取进度';

CREATE TABLE IF NOT EXISTS `${prefix}sync_unproven` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `window_start` DATETIME NOT NULL COMMENT '窗口的第一秒（含）',
  `window_end` DATETIME NOT NULL COMMENT '窗口的最后一秒（含）',
  `attempts` INT NOT NULL COMMENT '已重读的次数',
  `tried_at` DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP COMMENT '最近一次读取的时间',
  PRIMARY KEY (`stream`, `window_start`, `window_end`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 游标已越过、但尚未证明读全的窗口';

CREATE TABLE IF NOT EXISTS `${prefix}sync_ledger` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `order_id` BIGINT NOT NULL COMMENT 'trade_id 或 transfer_id',
  `modified` DATETIME NOT NULL COMMENT '版本的第一部分，通常即单据的 modified',
  `fetched_at` BIGINT NOT NULL COMMENT '版本的第二部分：读取时刻，Unix 微秒',
  `digest` CHAR(32) CHARACTER SET ascii NOT NULL COMMENT '单头与明细的内容摘要',
  PRIMARY KEY (`stream`, `order_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 每张单据的最新版本';

CREATE TABLE IF NOT EXISTS `${prefix}sync_offset` (
  `consumer_group` VARCHAR(255) NOT NULL COMMENT '消费组',
  `topic` VARCHAR(255) NOT NULL COMMENT '主题',
  `partition_no` INT NOT NULL COMMENT '分区',
  `topic_id` VARCHAR(64) COMMENT '主题 ID，Kafka 2.8 之前为 NULL',
  `next_offset` BIGINT NOT NULL COMMENT '最近写入的一批消息之后的位移',
  PRIMARY KEY (`consumer_group`, `topic`, `partition_no`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 与单据同一事务写入的 Kafka 位移';
