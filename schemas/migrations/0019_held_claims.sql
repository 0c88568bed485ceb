-- A lost range or a dead letter holds the claim where it was, as an unproven window does.

SET @ddl = IF(
  EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
         AND table_name = '${prefix}sync_gap' AND column_name = 'vouched_before'),
  'DO 0',
  'ALTER TABLE `${prefix}sync_gap` ADD COLUMN `vouched_before` DATETIME COMMENT ''此范围重新读取之前，完整时间不超过此刻''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

SET @ddl = IF(
  EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
         AND table_name = '${prefix}sync_dead_letter' AND column_name = 'vouched_before'),
  'DO 0',
  'ALTER TABLE `${prefix}sync_dead_letter` ADD COLUMN `vouched_before` DATETIME COMMENT ''此死信关闭之前，完整时间不超过此刻''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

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
    SELECT stream, IF(SUM(cause = 'poller') AND COUNT(whole_from) = COUNT(*), MAX(whole_from), NULL) AS whole_from,
      MAX(IF(cause = 'thinning', NULL, whole_from)) AS month_ends_from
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
    UNION ALL SELECT stream, 'lost_range', 1, vouched_before FROM `${prefix}sync_gap` WHERE vouched_before IS NOT NULL
    UNION ALL
    SELECT stream, 'dead_letter', 1, vouched_before FROM `${prefix}sync_dead_letter`
    WHERE state = 'open' AND vouched_before IS NOT NULL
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
  a.audited_at,
  IF(h.whole_from IS NULL, NULL, h.month_ends_from) AS month_ends_from
FROM streams
LEFT JOIN bounds b ON b.stream = streams.stream AND b.place = 1
LEFT JOIN landed l ON l.stream = streams.stream AND l.name = 'live'
LEFT JOIN history h ON h.stream = streams.stream
LEFT JOIN audits a ON a.stream = streams.stream
UNION ALL
-- A copied table is complete from the beginning of time, or not at all. It has no history.
SELECT stream, IF(cause IS NULL AND vouched >= '1971-01-01', CAST('1971-01-01' AS DATETIME), NULL),
  IF(cause IS NULL AND vouched >= '1971-01-01', vouched, NULL), landed_through, held_by, NULL, NULL, NULL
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
