CREATE TABLE IF NOT EXISTS `${prefix}sync_import` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `name` VARCHAR(64) NOT NULL COMMENT '旧表位置与时间范围的摘要；同一条命令据此续传',
  `through_id` BIGINT NOT NULL COMMENT '已导入且经 Kafka 确认的最大单据主键',
  PRIMARY KEY (`stream`, `name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: wdtsync import 的进度';

CREATE TABLE IF NOT EXISTS `${prefix}sync_refusal` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `reason` TEXT NOT NULL COMMENT 'ERP 的答复与处理办法',
  `refused_at` DATETIME NOT NULL COMMENT '被拒的时间；此后该数据流的 live 游标前移即视为恢复',
  PRIMARY KEY (`stream`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 最近一次使 poller 退出的 ERP 拒绝';
