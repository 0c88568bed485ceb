-- Calls are shared out by class and stream, unproven windows can be accepted, and the past is audited.

SET @ddl = IF(
  EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
         AND table_name = '${prefix}sync_call' AND column_name = 'stream'),
  'DO 0',
  'ALTER TABLE `${prefix}sync_call` ADD COLUMN `stream` VARCHAR(64) NOT NULL DEFAULT '''' COMMENT ''数据流'', MODIFY COLUMN `priority` TINYINT NOT NULL COMMENT ''0 实时，1 复查，2 命令，3 重读，4 审计''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

CREATE TABLE IF NOT EXISTS `${prefix}sync_caller` (
  `priority` TINYINT NOT NULL COMMENT '0 实时，1 复查，2 命令，3 重读，4 审计',
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `refused_at` DATETIME(6) NOT NULL COMMENT '最近一次没有分到调用的时间',
  PRIMARY KEY (`priority`, `stream`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 等待 ERP 调用的读取者';

CREATE TABLE IF NOT EXISTS `${prefix}sync_call_count` (
  `priority` TINYINT NOT NULL COMMENT '0 实时，1 复查，2 命令，3 重读，4 审计',
  `minute` DATETIME NOT NULL COMMENT '该分钟的第一秒',
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `calls` INT NOT NULL COMMENT '调用次数',
  PRIMARY KEY (`priority`, `minute`, `stream`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 最近一天每分钟的 ERP 调用次数';

SET @ddl = IF(
  EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
         AND table_name = '${prefix}sync_unproven' AND column_name = 'crowd'),
  'DO 0',
  'ALTER TABLE `${prefix}sync_unproven` ADD COLUMN `crowd` BIGINT COMMENT ''该窗口是单据过多的一秒时，ERP 给出的单据数'', ADD COLUMN `vouched_before` DATETIME COMMENT ''此窗口读全之前，完整时间不超过此刻''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

CREATE TABLE IF NOT EXISTS `${prefix}sync_accepted` (
  `id` BIGINT NOT NULL AUTO_INCREMENT COMMENT '序号',
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `window_start` DATETIME NOT NULL COMMENT '第一秒（含）',
  `window_end` DATETIME NOT NULL COMMENT '最后一秒（含）',
  `accepted_by` TEXT NOT NULL COMMENT '接受人',
  `reason` TEXT NOT NULL COMMENT '接受的理由',
  `doubt` TEXT NOT NULL COMMENT '当时未能证明读全的原因',
  `accepted_at` DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP COMMENT '接受的时间',
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 未能证明读全、经人工接受的时间段';

CREATE TABLE IF NOT EXISTS `${prefix}sync_audit` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `window_start` DATETIME NOT NULL COMMENT '第一秒（含）',
  `window_end` DATETIME NOT NULL COMMENT '最后一秒（含）',
  `checked_at` DATETIME COMMENT '最近一次核对一致或修正的时间',
  `read_at` DATETIME COMMENT '最近一次轮到整窗重读的时间',
  `tried_at` DATETIME COMMENT '最近一次计数的时间',
  `counted_at` DATETIME COMMENT 'erp_count 的时刻（ERP 时钟）；比较之后为 NULL',
  `erp_count` BIGINT NOT NULL COMMENT '等待比较的 ERP 单据数',
  `tries` INT NOT NULL COMMENT '上次核对以来的计数次数',
  `surplus` BIGINT NOT NULL COMMENT '已查明的差额：表中单据数减 ERP 单据数，如已归档的单据',
  PRIMARY KEY (`stream`, `window_start`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 审计范围内的各个窗口';

CREATE TABLE IF NOT EXISTS `${prefix}sync_finding` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `order_id` BIGINT NOT NULL COMMENT '单据主键',
  `kind` VARCHAR(16) NOT NULL COMMENT 'missing 缺失，different 不一致，deleted 已删除',
  `number` TEXT COMMENT '单据编号',
  `found_at` DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP COMMENT '发现并修正的时间',
  PRIMARY KEY (`stream`, `order_id`, `kind`),
  KEY `by_found_at` (`stream`, `found_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 审计最近发现并修正的单据';

CREATE TABLE IF NOT EXISTS `${prefix}sync_vanished` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `order_id` BIGINT NOT NULL COMMENT '单据主键',
  `number` TEXT NOT NULL COMMENT '单据编号',
  `modified` DATETIME NOT NULL COMMENT '起疑时表中的 modified',
  `state` VARCHAR(8) NOT NULL DEFAULT 'open' COMMENT 'open 待查，found ERP 中仍有，kept 经人工保留',
  `merged_into` BIGINT COMMENT '持有同一平台明细的较新单据',
  `noticed_at` DATETIME NOT NULL COMMENT '此刻之前的修改入表后才开始查询',
  `missed_at` DATETIME COMMENT '第一次按编号查不到的时间',
  `tried_at` DATETIME COMMENT '最近一次查询的时间',
  `tries` INT NOT NULL DEFAULT 0 COMMENT '连续没有结论的次数',
  `held_back` TEXT COMMENT '不能标记为已删除的原因',
  PRIMARY KEY (`stream`, `order_id`),
  KEY `by_state` (`stream`, `state`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 可能已从 ERP 消失的单据';

SET @ddl = IF(
  EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
         AND table_name = '${prefix}sync_stream' AND column_name = 'merges_seen_through'),
  'DO 0',
  'ALTER TABLE `${prefix}sync_stream` ADD COLUMN `merges_seen_through` DATETIME(6) COMMENT ''已查找过合并的单据的最晚 synced_at''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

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
  WHERE NOT (c.kind <=> 'backfill') AND f.name NOT IN ('range', 'resync', 'mark');

CREATE OR REPLACE SQL SECURITY INVOKER VIEW `${prefix}sync_status` AS
WITH
  -- `cap`: a cursor cannot have read what happened after it was moved, whatever the ERP's clock said.
  cursors AS (
    SELECT stream, name, kind, read_from, read_through, vouched_through, caught_up_at, moved_at,
      LEAST(IF(read_through > moved_at, moved_at - INTERVAL 1 SECOND, read_through),
        UTC_TIMESTAMP() + INTERVAL 8 HOUR) AS cap
    FROM `${prefix}sync_cursor`),
  live AS (SELECT * FROM cursors WHERE name = 'live'),
  flying AS (
    SELECT SUBSTRING_INDEX(topic, '.', -1) AS stream, name, MIN(window_start) AS window_start,
      MIN(vouched_before) AS vouched_before
    FROM `${prefix}sync_in_flight` GROUP BY 1, 2),
  -- How far each cursor's messages are all in the tables.
  landed AS (
    SELECT c.stream, c.name, c.kind, c.read_from, c.moved_at,
      LEAST(c.cap, COALESCE(f.window_start - INTERVAL 1 SECOND, c.cap), COALESCE((
        SELECT MIN(g.window_start) - INTERVAL 1 SECOND FROM `${prefix}sync_gap` g
        WHERE g.stream = c.stream AND c.name = 'live' AND g.window_end >= c.read_from), c.cap)) AS through
    FROM cursors c LEFT JOIN flying f ON f.stream = c.stream AND f.name = c.name),
  -- The time before the live cursor's start, as backfills have covered it. `read_at` is by the ERP's clock.
  spans AS (
    SELECT b.stream, b.name, b.read_from, LEAST(b.through, live.read_from - INTERVAL 1 SECOND) AS through,
      b.moved_at + INTERVAL GREATEST(TIMESTAMPDIFF(SECOND, live.moved_at, live.caught_up_at), 0) SECOND AS read_at
    FROM landed b JOIN live USING (stream) WHERE b.kind = 'backfill' AND b.read_from < live.read_from
    UNION ALL SELECT stream, name, read_from, read_from, NULL FROM live),
  -- In two steps, as only a frame that ends at the current row takes linear time.
  reaching AS (
    SELECT spans.*,
      MAX(through) OVER (PARTITION BY stream ORDER BY read_from, read_at, name ROWS UNBOUNDED PRECEDING) AS reach
    FROM spans),
  chained AS (
    SELECT reaching.*, LAG(reach) OVER (PARTITION BY stream ORDER BY read_from, read_at, name) AS reach_before
    FROM reaching),
  floors AS (
    SELECT stream, MAX(earliest) AS earliest FROM (
      SELECT stream, read_from AS earliest FROM chained
      WHERE reach_before IS NULL OR reach_before < read_from - INTERVAL 1 SECOND
      UNION ALL
      SELECT stream, d.window_end + INTERVAL 1 SECOND FROM `${prefix}sync_doubt` d JOIN live USING (stream)
      WHERE d.window_end < live.read_from) breaks
    GROUP BY stream),
  -- A backfill finds its orders as they are when it reads them, so one that adds time restarts the history.
  history AS (
    SELECT stream, IF(SUM(cause = 'poller') AND COUNT(whole_from) = COUNT(*), MAX(whole_from), NULL) AS whole_from
    FROM (
      SELECT stream, cause, whole_from FROM `${prefix}sync_history_start`
      UNION ALL
      SELECT stream, 'backfill', read_at FROM chained JOIN floors USING (stream)
      WHERE read_at IS NOT NULL AND through >= earliest AND (reach_before IS NULL OR reach_before < through)) starts
    GROUP BY stream),
  -- `turn` decides which of two equal ceilings is named.
  ceilings AS (
    SELECT stream, d.cause, 1 AS turn, d.window_start - INTERVAL 1 SECOND AS latest
    FROM `${prefix}sync_doubt` d JOIN live USING (stream) WHERE d.window_end >= live.read_from
    UNION ALL SELECT stream, 'unproven', 1, vouched_before FROM `${prefix}sync_unproven` WHERE vouched_before IS NOT NULL
    UNION ALL SELECT stream, 'consumer', 2, vouched_before FROM flying WHERE name IN ('live', 'retry')
    UNION ALL
    SELECT live.stream, 'sweep', 3, COALESCE(s.cap, live.read_from - INTERVAL 1 SECOND)
    FROM live LEFT JOIN cursors s ON s.stream = live.stream AND s.name = 'sweep'
    UNION ALL SELECT stream, 'poller', 4, LEAST(vouched_through, cap) FROM live),
  bounds AS (
    SELECT stream, cause, latest, earliest, ROW_NUMBER() OVER (PARTITION BY stream ORDER BY latest, turn) AS place
    FROM ceilings LEFT JOIN floors USING (stream)),
  -- A window that is not checked yet counts only if it had begun by the time at which the others were checked.
  audits AS (
    SELECT stream, IF(MIN(IF(checked_at IS NULL, window_start, NULL)) < MIN(checked_at), NULL, MIN(checked_at)) AS audited_at
    FROM `${prefix}sync_audit` GROUP BY stream),
  streams AS (SELECT stream FROM `${prefix}sync_stream` WHERE enabled)
SELECT streams.stream,
  IF(b.earliest <= b.latest, b.earliest, NULL) AS complete_from,
  IF(b.earliest <= b.latest, b.latest, NULL) AS complete_through,
  IF(l.read_from <= l.through, l.through, NULL) AS landed_through,
  COALESCE(b.cause, 'poller') AS held_by,
  h.whole_from AS history_from,
  a.audited_at
FROM streams
LEFT JOIN bounds b ON b.stream = streams.stream AND b.place = 1
LEFT JOIN landed l ON l.stream = streams.stream AND l.name = 'live'
LEFT JOIN history h ON h.stream = streams.stream
LEFT JOIN audits a ON a.stream = streams.stream
UNION ALL
-- A copied table is complete from the beginning of time, or not at all. It has no history.
SELECT stream, IF(cause IS NULL AND vouched >= '1971-01-01', CAST('1971-01-01' AS DATETIME), NULL),
  IF(cause IS NULL AND vouched >= '1971-01-01', vouched, NULL), landed_through, held_by, NULL, NULL
FROM (
  SELECT t.stream, LEAST(c.vouched_through, c.cap, COALESCE(f.vouched_before, c.cap)) AS vouched, d.cause,
    IF(l.read_from <= l.through, l.through, NULL) AS landed_through,
    COALESCE(d.cause, IF(f.stream IS NULL, 'poller', 'consumer')) AS held_by
  FROM `${prefix}sync_table` t
  LEFT JOIN live c ON c.stream = t.stream
  LEFT JOIN landed l ON l.stream = t.stream AND l.name = 'live'
  LEFT JOIN flying f ON f.stream = t.stream AND f.name = 'live'
  LEFT JOIN (SELECT stream, MIN(cause) AS cause FROM `${prefix}sync_doubt` WHERE cause <> 'consumer' GROUP BY stream) d
    ON d.stream = t.stream) copied;
