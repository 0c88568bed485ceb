-- Claims that can be taken at their word.

CREATE TABLE IF NOT EXISTS `${prefix}sync_history_start` (
  `stream` VARCHAR(64) NOT NULL COMMENT '数据流',
  `cause` VARCHAR(16) NOT NULL COMMENT '历史缺少版本的原因：poller、lost_range、retention 或 disabled',
  `whole_from` DATETIME COMMENT '自此时起不再因该原因缺少版本；NULL 表示仍然缺少',
  PRIMARY KEY (`stream`, `cause`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 历史版本自何时起完整';

-- Earlier releases kept no record of outages, so only the time from their last poll can be vouched for.
INSERT IGNORE INTO `${prefix}sync_history_start` (stream, cause, whole_from)
SELECT stream, 'poller', caught_up_at FROM `${prefix}sync_cursor` WHERE name = 'live' AND caught_up_at >= '1971-01-01';

CREATE TABLE IF NOT EXISTS `${prefix}sync_privacy_key` (
  `slot` TINYINT NOT NULL COMMENT '恒为 1，保证本表只有一行',
  `salt` CHAR(32) NOT NULL COMMENT '随机盐',
  `fingerprint` CHAR(8) NOT NULL COMMENT '最近使用的密钥经 scrypt 后的前 32 位',
  `changed_at` DATETIME COMMENT '发现密钥改变的时间；经 wdtsync confirm-key 确认后为 NULL',
  PRIMARY KEY (`slot`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 隐私密钥是否改变过';

SET @ddl = IF(
  EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
         AND table_name = '${prefix}sync_dead_letter' AND column_name = 'closed_at'),
  'DO 0',
  'ALTER TABLE `${prefix}sync_dead_letter` ADD COLUMN `closed_at` DATETIME COMMENT ''最近一次关闭的时间'',
  ADD KEY `by_closed_at` (`closed_at`)');
PREPARE ddl FROM @ddl;
EXECUTE ddl;
UPDATE `${prefix}sync_dead_letter` SET closed_at = UTC_TIMESTAMP() + INTERVAL 8 HOUR
WHERE state <> 'open' AND closed_at IS NULL;

CREATE TABLE IF NOT EXISTS `${prefix}sync_dismissed` (
  `id` VARCHAR(32) NOT NULL COMMENT '死信编号',
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 已清理的已忽略死信；再次出现时仍视为已忽略';

CREATE OR REPLACE SQL SECURITY INVOKER VIEW `${prefix}sync_status` AS
WITH
  -- `cap`: a cursor cannot have read what happened after it was moved, whatever the ERP's clock said.
  cursors AS (
    SELECT stream, name, read_from, read_through, vouched_through, caught_up_at, moved_at,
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
    SELECT c.stream, c.name, c.read_from, c.moved_at,
      LEAST(c.cap, COALESCE(f.window_start - INTERVAL 1 SECOND, c.cap), COALESCE((
        SELECT MIN(g.window_start) - INTERVAL 1 SECOND FROM `${prefix}sync_gap` g
        WHERE g.stream = c.stream AND c.name = 'live' AND g.window_end >= c.read_from), c.cap)) AS through
    FROM cursors c LEFT JOIN flying f ON f.stream = c.stream AND f.name = c.name),
  -- The time before the live cursor's start, as backfills have covered it. `read_at` is by the ERP's clock.
  spans AS (
    SELECT b.stream, b.name, b.read_from, LEAST(b.through, live.read_from - INTERVAL 1 SECOND) AS through,
      b.moved_at + INTERVAL GREATEST(TIMESTAMPDIFF(SECOND, live.moved_at, live.caught_up_at), 0) SECOND AS read_at
    FROM landed b JOIN live USING (stream) WHERE b.name LIKE 'backfill %' AND b.read_from < live.read_from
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
    UNION ALL SELECT stream, 'consumer', 2, vouched_before FROM flying WHERE name = 'live'
    UNION ALL
    SELECT live.stream, 'sweep', 3, COALESCE(s.cap, live.read_from - INTERVAL 1 SECOND)
    FROM live LEFT JOIN cursors s ON s.stream = live.stream AND s.name = 'sweep'
    UNION ALL SELECT stream, 'poller', 4, LEAST(vouched_through, cap) FROM live),
  bounds AS (
    SELECT stream, cause, latest, earliest, ROW_NUMBER() OVER (PARTITION BY stream ORDER BY latest, turn) AS place
    FROM ceilings LEFT JOIN floors USING (stream)),
  streams AS (SELECT 'trades' COLLATE utf8mb4_bin AS stream UNION ALL SELECT 'transfers')
SELECT streams.stream,
  IF(b.earliest <= b.latest, b.earliest, NULL) AS complete_from,
  IF(b.earliest <= b.latest, b.latest, NULL) AS complete_through,
  IF(l.read_from <= l.through, l.through, NULL) AS landed_through,
  COALESCE(b.cause, 'poller') AS held_by,
  h.whole_from AS history_from
FROM streams
LEFT JOIN bounds b ON b.stream = streams.stream AND b.place = 1
LEFT JOIN landed l ON l.stream = streams.stream AND l.name = 'live'
LEFT JOIN history h ON h.stream = streams.stream
UNION ALL
-- A copied table is complete from the beginning of time, or not at all. It has no history.
SELECT stream, IF(cause IS NULL AND vouched >= '1971-01-01', CAST('1971-01-01' AS DATETIME), NULL),
  IF(cause IS NULL AND vouched >= '1971-01-01', vouched, NULL), landed_through, held_by, NULL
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
