-- A cheaper ledger for the first download of a large table, and no claim for a small table that is not replaced.

CREATE TABLE IF NOT EXISTS `${prefix}sync_row_list` (
  `stream` VARBINARY(64) NOT NULL COMMENT '数据流',
  `last_key` VARBINARY(255) NOT NULL COMMENT '最大的键',
  `first_key` VARBINARY(255) NOT NULL COMMENT '最小的键',
  `version` BIGINT NOT NULL COMMENT '这些行写入时的版本',
  `row_keys` MEDIUMBLOB NOT NULL COMMENT '全部的键（JSON 数组）',
  `id` BIGINT NOT NULL AUTO_INCREMENT COMMENT '序号',
  PRIMARY KEY (`id`),
  KEY `by_keys` (`stream`, `last_key`, `first_key`, `version`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 大表中一起新增的各行的版本';

-- Ranges that may lack an order. Backfills, range reads and resyncs publish all that they read, whatever the tables
-- hold, so their windows in Kafka cast no doubt. Nor does a mark of deletion, which brings no order.
-- A cursor that has no kind yet is never taken for a backfill.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW `${prefix}sync_doubt` AS
SELECT stream, 'unproven' AS cause, window_start, window_end FROM `${prefix}sync_unproven`
UNION ALL SELECT stream, 'lost_range', window_start, window_end FROM `${prefix}sync_gap`
-- A letter that is dated 1971-01-01 may belong to any time.
UNION ALL SELECT stream, 'dead_letter', modified, IF(modified = '1971-01-01', CAST('9999-01-01' AS DATETIME), modified)
  FROM `${prefix}sync_dead_letter` WHERE state = 'open'
UNION ALL SELECT SUBSTRING_INDEX(topic, '.', -1), 'replay', since, CAST('9999-01-01' AS DATETIME)
  FROM `${prefix}sync_replay`
UNION ALL SELECT SUBSTRING_INDEX(f.topic, '.', -1), 'consumer', f.window_start, f.window_end
  FROM `${prefix}sync_in_flight` f
  LEFT JOIN `${prefix}sync_cursor` c ON c.stream = SUBSTRING_INDEX(f.topic, '.', -1) AND c.name = f.name
  WHERE NOT (c.kind <=> 'backfill') AND f.name NOT IN ('range', 'resync', 'mark')
-- A small table whose last message has come, and that could not be replaced. A repeated last message does not count.
UNION ALL SELECT stream, 'partial_table', CAST('1971-01-01' AS DATETIME), CAST('9999-01-01' AS DATETIME)
  FROM `${prefix}sync_snapshot` s LEFT JOIN `${prefix}sync_table_version` v USING (stream)
  WHERE s.version > COALESCE(v.version, 0) OR s.total < 0;
