-- What the pipeline keeps about itself. Times are Beijing time.

CREATE TABLE IF NOT EXISTS `${prefix}sync_account` (
  `slot` TINYINT NOT NULL COMMENT '恒为 1，保证本表只有一行',
  `sid` VARCHAR(128) NOT NULL COMMENT '卖家账号',
  PRIMARY KEY (`slot`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 这些表所属的 ERP 账号';

CREATE TABLE IF NOT EXISTS `${prefix}sync_privacy` (
  `slot` TINYINT NOT NULL COMMENT '恒为 1，保证本表只有一行',
  `hidden_since` DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP COMMENT '首次隐藏个人信息的时间',
  PRIMARY KEY (`slot`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='wdtsync: 是否隐藏过个人信息';

CREATE TABLE IF NOT EXISTS `${prefix}sync_cursor` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `name` VARCHAR(64) NOT NULL COMMENT '游标名称：live、sweep，或某次回填',
  `read_from` DATETIME NOT NULL COMMENT '游标的起点（含）',
  `read_through` DATETIME NOT NULL COMMENT '已读取且经 Kafka 确认的最后一秒（含）',
  `aged_from` DATETIME COMMENT '最近一段读取时已足够旧、无需复查的时间的起点（含）',
  `aged_through` DATETIME COMMENT '该段时间的终点（含）',
  `caught_up_through` DATETIME NOT NULL COMMENT '最近一次追平、尚待下一轮确认的位置',
  `caught_up_at` DATETIME NOT NULL COMMENT '该轮读完的时刻',
  `vouched_through` DATETIME NOT NULL COMMENT '此前的单据即使后来又被修改，也已发布',
  `goal` DATETIME COMMENT '回填要读到的最后一秒',
  `moved_at` DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP COMMENT '最近一次前移的时间',
  PRIMARY KEY (`stream`, `name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 读取进度';

CREATE TABLE IF NOT EXISTS `${prefix}sync_unproven` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `name` VARCHAR(64) NOT NULL COMMENT '越过该窗口的游标',
  `window_start` DATETIME NOT NULL COMMENT '窗口的第一秒（含）',
  `window_end` DATETIME NOT NULL COMMENT '窗口的最后一秒（含）',
  `attempts` INT NOT NULL COMMENT '已重读的次数',
  `tried_at` DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP COMMENT '最近一次读取的时间',
  PRIMARY KEY (`stream`, `name`, `window_start`, `window_end`)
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
  `topic` VARCHAR(255) NOT NULL COMMENT '主题',
  `partition_no` INT NOT NULL COMMENT '分区',
  `topic_id` VARCHAR(64) COMMENT '主题 ID，Kafka 2.8 之前为 NULL',
  `next_offset` BIGINT NOT NULL COMMENT '此位移之前的消息均已处理',
  `newest_timestamp` BIGINT NOT NULL COMMENT '这些消息中最大的 Kafka 时间戳，Unix 毫秒',
  PRIMARY KEY (`topic`, `partition_no`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 与单据同一事务写入的 Kafka 位移';

CREATE TABLE IF NOT EXISTS `${prefix}sync_in_flight` (
  `topic` VARCHAR(255) NOT NULL COMMENT '主题',
  `partition_no` INT NOT NULL COMMENT '分区',
  `last_offset` BIGINT NOT NULL COMMENT '该窗口在此分区的最后一条消息',
  `first_offset` BIGINT NOT NULL COMMENT '该窗口在此分区的第一条消息',
  `name` VARCHAR(64) NOT NULL COMMENT '读取该窗口的游标',
  `window_start` DATETIME NOT NULL COMMENT '窗口的第一秒（含）',
  `window_end` DATETIME NOT NULL COMMENT '窗口的最后一秒（含）',
  `vouched_before` DATETIME NOT NULL COMMENT '发布该窗口之前，游标的 vouched_through',
  PRIMARY KEY (`topic`, `partition_no`, `last_offset`, `window_start`, `window_end`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 已发布到 Kafka、尚未写入 MySQL 的窗口';

CREATE TABLE IF NOT EXISTS `${prefix}sync_gap` (
  `id` VARCHAR(32) NOT NULL COMMENT '编号',
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `window_start` DATETIME NOT NULL COMMENT '第一秒（含）',
  `window_end` DATETIME NOT NULL COMMENT '最后一秒（含）',
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 消息未写入即从 Kafka 丢失、等待 wdtsync recover 的时间段';

CREATE TABLE IF NOT EXISTS `${prefix}sync_lease` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `holder` VARCHAR(255) NOT NULL COMMENT '持有者：主机、进程号与随机后缀',
  `expires_at` DATETIME(6) NOT NULL COMMENT '到期时间',
  PRIMARY KEY (`stream`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 每个数据流当前由哪个 poller 读取';

CREATE TABLE IF NOT EXISTS `${prefix}sync_budget` (
  `slot` TINYINT NOT NULL COMMENT '恒为 1；各进程锁定此行后再计数',
  `banned_until` DATETIME(6) NOT NULL COMMENT 'ERP 限流，此前所有进程暂停调用',
  PRIMARY KEY (`slot`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 调用额度';

CREATE TABLE IF NOT EXISTS `${prefix}sync_call` (
  `called_at` DATETIME(6) NOT NULL COMMENT '调用时间',
  `priority` TINYINT NOT NULL COMMENT '0 实时，1 复查，2 回填',
  PRIMARY KEY (`called_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 最近一分钟的 ERP 调用';

CREATE TABLE IF NOT EXISTS `${prefix}sync_dead_letter` (
  `id` VARCHAR(32) NOT NULL COMMENT '死信编号，即死信主题中消息的键',
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `source` VARCHAR(16) NOT NULL COMMENT 'poller 或 consumer',
  `origin` TEXT NOT NULL COMMENT '所在的窗口，或主题、分区与位移',
  `number` TEXT COMMENT '单据编号',
  `reason` TEXT NOT NULL COMMENT '原因',
  `modified` DATETIME NOT NULL COMMENT '单据的 modified；不可用时为所在窗口的起点或消息的时间',
  `state` VARCHAR(16) NOT NULL DEFAULT 'open' COMMENT 'open、retried 或 dismissed',
  `set_aside_at` DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) COMMENT '首次成为死信的时间',
  PRIMARY KEY (`id`),
  KEY `by_state` (`state`, `stream`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 死信；原始记录在 Kafka 的死信主题中';
