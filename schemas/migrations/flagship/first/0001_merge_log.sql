CREATE TABLE IF NOT EXISTS `${prefix}sync_merge_log` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `read_through` DATETIME NOT NULL COMMENT '合单日志已读到的时间',
  PRIMARY KEY (`stream`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='wdtsync: 合单日志的读取进度';
