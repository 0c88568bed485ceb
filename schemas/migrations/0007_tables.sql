-- Tables that are copied from other databases.

CREATE TABLE IF NOT EXISTS `${prefix}sync_table` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `layout` JSON COMMENT '源表、目标表、列、类型与主键；wdtsync init 修改目标表期间为 NULL',
  `known_columns` JSON NOT NULL COMMENT '上次 wdtsync init 时源表的全部列',
  `new_columns` JSON NOT NULL COMMENT '此后源表新增或新选、尚未同步的列',
  `stopped` TEXT COMMENT '该数据流停止的原因',
  `version` BIGINT NOT NULL DEFAULT 0 COMMENT '最近一次读取的版本',
  PRIMARY KEY (`stream`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 从其他数据库同步的表';

CREATE TABLE IF NOT EXISTS `${prefix}sync_table_version` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `version` BIGINT NOT NULL COMMENT '已写入的最大版本；消费者锁定此行后再写该表',
  PRIMARY KEY (`stream`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 每张同步表的最新版本';

CREATE TABLE IF NOT EXISTS `${prefix}sync_row_ledger` (
  `stream` VARBINARY(64) NOT NULL COMMENT '数据流',
  `row_key` VARBINARY(255) NOT NULL COMMENT '消息的键；过长时为其摘要',
  `version` BIGINT NOT NULL COMMENT '最新版本，已删除的行也保留',
  PRIMARY KEY (`stream`, `row_key`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 大表每一行的最新版本';

CREATE TABLE IF NOT EXISTS `${prefix}sync_snapshot` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `version` BIGINT NOT NULL COMMENT '该次整表读取的版本',
  `total` BIGINT NOT NULL COMMENT '应有的行数，到齐后替换目标表',
  PRIMARY KEY (`stream`, `version`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 已读完、尚未替换的小表';

SET @ddl = IF(
  EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
         AND table_name = '${prefix}sync_cursor' AND column_name = 'place'),
  'DO 0',
  'ALTER TABLE `${prefix}sync_cursor` ADD COLUMN `place` TEXT COMMENT ''同步表在源库中的读取位置（JSON）''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

-- As before, with a row for each copied table. Such a table is complete from the beginning of time, or not at all.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW `${prefix}sync_status` AS
WITH RECURSIVE
  live AS (SELECT * FROM `${prefix}sync_cursor` WHERE name = 'live'),
  flying AS (
    SELECT SUBSTRING_INDEX(topic, '.', -1) AS stream, name, MIN(window_start) AS window_start,
      MIN(vouched_before) AS vouched_before
    FROM `${prefix}sync_in_flight` GROUP BY 1, 2),
  -- How far each cursor's messages are all in the tables.
  landed AS (
    SELECT c.stream, c.name, c.read_from,
      LEAST(c.read_through, COALESCE(f.window_start - INTERVAL 1 SECOND, c.read_through), COALESCE((
        SELECT MIN(g.window_start) - INTERVAL 1 SECOND FROM `${prefix}sync_gap` g
        WHERE g.stream = c.stream AND c.name = 'live' AND g.window_end >= c.read_from), c.read_through)) AS through
    FROM `${prefix}sync_cursor` c LEFT JOIN flying f ON f.stream = c.stream AND f.name = c.name),
  -- Back from the live cursor's start, through backfills that join on.
  covered AS (
    SELECT stream, read_from FROM live
    UNION
    SELECT b.stream, b.read_from FROM covered JOIN landed b ON b.stream = covered.stream
    WHERE b.name LIKE 'backfill %' AND b.read_from < covered.read_from
      AND b.through >= covered.read_from - INTERVAL 1 SECOND),
  floors AS (
    SELECT stream, MIN(read_from) AS earliest FROM covered GROUP BY stream
    UNION ALL
    SELECT stream, d.window_end + INTERVAL 1 SECOND FROM `${prefix}sync_doubt` d JOIN live USING (stream)
    WHERE d.window_end < live.read_from),
  -- `turn` decides which of two equal ceilings is named.
  ceilings AS (
    SELECT stream, d.cause, 1 AS turn, d.window_start - INTERVAL 1 SECOND AS latest
    FROM `${prefix}sync_doubt` d JOIN live USING (stream) WHERE d.window_end >= live.read_from
    UNION ALL SELECT stream, 'consumer', 2, vouched_before FROM flying WHERE name = 'live'
    UNION ALL
    SELECT live.stream, 'sweep', 3, COALESCE(s.read_through, live.read_from - INTERVAL 1 SECOND)
    FROM live LEFT JOIN `${prefix}sync_cursor` s ON s.stream = live.stream AND s.name = 'sweep'
    UNION ALL SELECT stream, 'poller', 4, vouched_through FROM live),
  bounds AS (
    SELECT stream, cause, latest, (SELECT MAX(earliest) FROM floors WHERE floors.stream = ceilings.stream) AS earliest,
      ROW_NUMBER() OVER (PARTITION BY stream ORDER BY latest, turn) AS place
    FROM ceilings),
  streams AS (SELECT 'trades' COLLATE utf8mb4_bin AS stream UNION ALL SELECT 'transfers')
SELECT streams.stream,
  IF(b.earliest <= b.latest, b.earliest, NULL) AS complete_from,
  IF(b.earliest <= b.latest, b.latest, NULL) AS complete_through,
  IF(l.read_from <= l.through, l.through, NULL) AS landed_through,
  COALESCE(b.cause, 'poller') AS held_by
FROM streams
LEFT JOIN bounds b ON b.stream = streams.stream AND b.place = 1
LEFT JOIN landed l ON l.stream = streams.stream AND l.name = 'live'
UNION ALL
SELECT stream, IF(cause IS NULL AND vouched >= '1971-01-01', CAST('1971-01-01' AS DATETIME), NULL),
  IF(cause IS NULL AND vouched >= '1971-01-01', vouched, NULL), landed_through, held_by
FROM (
  SELECT t.stream, LEAST(c.vouched_through, COALESCE(f.vouched_before, c.vouched_through)) AS vouched, d.cause,
    IF(l.read_from <= l.through, l.through, NULL) AS landed_through,
    COALESCE(d.cause, IF(f.stream IS NULL, 'poller', 'consumer')) AS held_by
  FROM `${prefix}sync_table` t
  LEFT JOIN live c ON c.stream = t.stream
  LEFT JOIN landed l ON l.stream = t.stream AND l.name = 'live'
  LEFT JOIN flying f ON f.stream = t.stream AND f.name = 'live'
  LEFT JOIN (SELECT stream, MIN(cause) AS cause FROM `${prefix}sync_doubt` WHERE cause <> 'consumer' GROUP BY stream) d
    ON d.stream = t.stream) copied;
