-- Written by `make generate`.

SET @ddl = IF(NOT EXISTS(SELECT 1 FROM information_schema.statistics WHERE table_schema = DATABASE()
  AND table_name = '${prefix}refund_stockin' AND index_name = 'by_logistics_no'),
  'ALTER TABLE `${prefix}refund_stockin` ADD KEY `by_logistics_no` (`logistics_no`)', 'DO 0');
PREPARE ddl FROM @ddl;
EXECUTE ddl;
