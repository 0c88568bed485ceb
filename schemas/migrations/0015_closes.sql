-- What each `wdtsync close` reported, so that a later one can say what has changed.

CREATE TABLE IF NOT EXISTS `${prefix}sync_close` (
  `period_start` DATETIME NOT NULL COMMENT '期间的第一秒',
  `period_end` DATETIME NOT NULL COMMENT '期间的最后一秒',
  `number` INT NOT NULL COMMENT '本期间的第几次结账，从 1 起',
  `closed_at` DATETIME NOT NULL COMMENT '读取数据的时刻',
  `complete` TINYINT NOT NULL COMMENT '1 表示当时数据完整',
  `shops` JSON COMMENT '只统计了这些店铺；NULL 为全部',
  `totals` JSON NOT NULL COMMENT '各项合计；未同步的项为 null',
  PRIMARY KEY (`period_start`, `period_end`, `number`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='wdtsync: 每次结账及其合计';

CREATE TABLE IF NOT EXISTS `${prefix}sync_close_block` (
  `period_start` DATETIME NOT NULL COMMENT '期间的第一秒',
  `period_end` DATETIME NOT NULL COMMENT '期间的最后一秒',
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `block` BIGINT NOT NULL COMMENT '单据主键除以 512 的整数部分',
  `number` INT NOT NULL COMMENT '本期间的第几次结账',
  `documents` MEDIUMBLOB NOT NULL COMMENT '与上次结账不同的单据，用 UNCOMPRESS() 得到 JSON：主键对应 [编号, 店铺, 时间, 各项金额]，不再计入的为 null',
  PRIMARY KEY (`period_start`, `period_end`, `stream`, `block`, `number`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='wdtsync: 每次结账计入的单据，只存与上次的差异';
