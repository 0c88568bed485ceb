-- Up to what time the tables are right. Views, so that they are exact in every snapshot and need no running program.

CREATE TABLE IF NOT EXISTS `${prefix}sync_replay` (
  `topic` VARCHAR(255) NOT NULL COMMENT '主题',
  `partition_no` INT NOT NULL COMMENT '分区',
  `until_offset` BIGINT NOT NULL COMMENT '消费组回到此位移时重放结束',
  `since` DATETIME NOT NULL COMMENT '重放的起点',
  PRIMARY KEY (`topic`, `partition_no`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin COMMENT='wdtsync: 尚未结束的 wdtsync replay';

-- Ranges that may lack an order. Backfills, range reads and resyncs publish blindly, so theirs cast no doubt.
CREATE OR REPLACE SQL SECURITY INVOKER VIEW `${prefix}sync_doubt` AS
SELECT stream, 'unproven' AS cause, window_start, window_end FROM `${prefix}sync_unproven`
UNION ALL SELECT stream, 'lost_range', window_start, window_end FROM `${prefix}sync_gap`
UNION ALL SELECT stream, 'dead_letter', modified, modified FROM `${prefix}sync_dead_letter` WHERE state = 'open'
UNION ALL SELECT SUBSTRING_INDEX(topic, '.', -1), 'replay', since, CAST('9999-01-01' AS DATETIME)
  FROM `${prefix}sync_replay`
UNION ALL SELECT SUBSTRING_INDEX(topic, '.', -1), 'consumer', window_start, window_end
  FROM `${prefix}sync_in_flight` WHERE name NOT LIKE 'backfill %' AND name NOT IN ('range', 'resync');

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
LEFT JOIN landed l ON l.stream = streams.stream AND l.name = 'live';
