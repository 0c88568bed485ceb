-- Why a window is unproven, clocks that went back, and versions with a `modified` that cannot be true.

SET @ddl = IF(
  EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
         AND table_name = '${prefix}sync_unproven' AND column_name = 'reason'),
  'DO 0',
  'ALTER TABLE `${prefix}sync_unproven` ADD COLUMN `reason` TEXT COMMENT ''未能证明读全的原因''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

SET @ddl = IF(
  EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
         AND table_name = '${prefix}sync_cursor' AND column_name = 'peak_through'),
  'DO 0',
  'ALTER TABLE `${prefix}sync_cursor` ADD COLUMN `peak_through` DATETIME COMMENT ''ERP 时钟回拨之前读到的最远时间；此前重读的时间段一律复查''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

-- A version that is more than ten minutes later than its own fetch outranks real edits. It moves to the time of the fetch.
-- The ledger is mended last, since its rows say which orders are affected.

UPDATE IGNORE `${prefix}sync_ledger` l STRAIGHT_JOIN `${prefix}sales_trade_history` h ON l.stream = 'trades' AND l.order_id = h.trade_id
  STRAIGHT_JOIN `${prefix}sales_trade_goods_list_history` line
  ON line.trade_id = h.trade_id AND line.valid_from = h.valid_from AND line.digest = h.digest
SET line.valid_from = h.seen_at - INTERVAL MICROSECOND(h.seen_at) MICROSECOND
WHERE l.fetched_at >= 1e15 AND l.modified - INTERVAL 10 MINUTE > CAST('1970-01-01 08:00:00' AS DATETIME) + INTERVAL (l.fetched_at DIV 1000000) SECOND
  AND h.valid_from > h.seen_at + INTERVAL 10 MINUTE;

UPDATE IGNORE `${prefix}sync_ledger` l STRAIGHT_JOIN `${prefix}sales_trade_history` h ON l.stream = 'trades' AND l.order_id = h.trade_id
SET h.valid_from = h.seen_at - INTERVAL MICROSECOND(h.seen_at) MICROSECOND
WHERE l.fetched_at >= 1e15 AND l.modified - INTERVAL 10 MINUTE > CAST('1970-01-01 08:00:00' AS DATETIME) + INTERVAL (l.fetched_at DIV 1000000) SECOND
  AND h.valid_from > h.seen_at + INTERVAL 10 MINUTE;

UPDATE (
  SELECT trade_id, valid_from, h.digest, LEAD(valid_from) OVER by_age AS valid_to,
    LAG(trade_status, 1, IF(follows_pruned, previous_status, NULL)) OVER by_age AS previous_status
  FROM `${prefix}sync_ledger` l STRAIGHT_JOIN `${prefix}sales_trade_history` h ON l.stream = 'trades' AND l.order_id = h.trade_id
  WHERE l.fetched_at >= 1e15 AND l.modified - INTERVAL 10 MINUTE > CAST('1970-01-01 08:00:00' AS DATETIME) + INTERVAL (l.fetched_at DIV 1000000) SECOND
  WINDOW by_age AS (PARTITION BY trade_id ORDER BY valid_from, last_seen_at, h.digest)) linked
  STRAIGHT_JOIN `${prefix}sales_trade_history` version USING (trade_id, valid_from, digest)
SET version.valid_to = linked.valid_to, version.previous_status = linked.previous_status;

INSERT IGNORE INTO `${prefix}sync_unproven` (stream, name, window_start, window_end, attempts, reason)
SELECT l.stream, c.name, h.modified, h.modified, 0, 'An edit was outranked by a version from the future.'
FROM `${prefix}sync_ledger` l STRAIGHT_JOIN `${prefix}sales_trade_history` h ON l.stream = 'trades' AND l.order_id = h.trade_id
  JOIN `${prefix}sync_cursor` c ON c.stream = l.stream AND c.name = 'live'
WHERE l.fetched_at >= 1e15 AND l.modified - INTERVAL 10 MINUTE > CAST('1970-01-01 08:00:00' AS DATETIME) + INTERVAL (l.fetched_at DIV 1000000) SECOND
  AND h.valid_to IS NULL AND h.digest <> l.digest AND h.modified = h.valid_from;

UPDATE IGNORE `${prefix}sync_ledger` l STRAIGHT_JOIN `${prefix}stock_transfer_history` h ON l.stream = 'transfers' AND l.order_id = h.transfer_id
  STRAIGHT_JOIN `${prefix}stock_transfer_details_list_history` line
  ON line.transfer_id = h.transfer_id AND line.valid_from = h.valid_from AND line.digest = h.digest
SET line.valid_from = h.seen_at - INTERVAL MICROSECOND(h.seen_at) MICROSECOND
WHERE l.fetched_at >= 1e15 AND l.modified - INTERVAL 10 MINUTE > CAST('1970-01-01 08:00:00' AS DATETIME) + INTERVAL (l.fetched_at DIV 1000000) SECOND
  AND h.valid_from > h.seen_at + INTERVAL 10 MINUTE;

UPDATE IGNORE `${prefix}sync_ledger` l STRAIGHT_JOIN `${prefix}stock_transfer_history` h ON l.stream = 'transfers' AND l.order_id = h.transfer_id
SET h.valid_from = h.seen_at - INTERVAL MICROSECOND(h.seen_at) MICROSECOND
WHERE l.fetched_at >= 1e15 AND l.modified - INTERVAL 10 MINUTE > CAST('1970-01-01 08:00:00' AS DATETIME) + INTERVAL (l.fetched_at DIV 1000000) SECOND
  AND h.valid_from > h.seen_at + INTERVAL 10 MINUTE;

UPDATE (
  SELECT transfer_id, valid_from, h.digest, LEAD(valid_from) OVER by_age AS valid_to,
    LAG(status, 1, IF(follows_pruned, previous_status, NULL)) OVER by_age AS previous_status
  FROM `${prefix}sync_ledger` l STRAIGHT_JOIN `${prefix}stock_transfer_history` h ON l.stream = 'transfers' AND l.order_id = h.transfer_id
  WHERE l.fetched_at >= 1e15 AND l.modified - INTERVAL 10 MINUTE > CAST('1970-01-01 08:00:00' AS DATETIME) + INTERVAL (l.fetched_at DIV 1000000) SECOND
  WINDOW by_age AS (PARTITION BY transfer_id ORDER BY valid_from, last_seen_at, h.digest)) linked
  STRAIGHT_JOIN `${prefix}stock_transfer_history` version USING (transfer_id, valid_from, digest)
SET version.valid_to = linked.valid_to, version.previous_status = linked.previous_status;

INSERT IGNORE INTO `${prefix}sync_unproven` (stream, name, window_start, window_end, attempts, reason)
SELECT l.stream, c.name, h.modified, h.modified, 0, 'An edit was outranked by a version from the future.'
FROM `${prefix}sync_ledger` l STRAIGHT_JOIN `${prefix}stock_transfer_history` h ON l.stream = 'transfers' AND l.order_id = h.transfer_id
  JOIN `${prefix}sync_cursor` c ON c.stream = l.stream AND c.name = 'live'
WHERE l.fetched_at >= 1e15 AND l.modified - INTERVAL 10 MINUTE > CAST('1970-01-01 08:00:00' AS DATETIME) + INTERVAL (l.fetched_at DIV 1000000) SECOND
  AND h.valid_to IS NULL AND h.digest <> l.digest AND h.modified = h.valid_from;

UPDATE `${prefix}sync_ledger` l SET modified = CAST('1970-01-01 08:00:00' AS DATETIME) + INTERVAL (l.fetched_at DIV 1000000) SECOND
WHERE l.fetched_at >= 1e15 AND l.modified - INTERVAL 10 MINUTE > CAST('1970-01-01 08:00:00' AS DATETIME) + INTERVAL (l.fetched_at DIV 1000000) SECOND;
