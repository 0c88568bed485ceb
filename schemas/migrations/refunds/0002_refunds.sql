-- Written by `make generate`.

SET @ddl = IF(NOT EXISTS(SELECT 1 FROM information_schema.statistics WHERE table_schema = DATABASE()
  AND table_name = '${prefix}refund' AND index_name = 'by_logistics_no'),
  'ALTER TABLE `${prefix}refund` ADD KEY `by_logistics_no` (`logistics_no`)', 'DO 0');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

SET @ddl = IF(NOT EXISTS(SELECT 1 FROM information_schema.statistics WHERE table_schema = DATABASE()
  AND table_name = '${prefix}refund' AND index_name = 'by_return_logistics_no'),
  'ALTER TABLE `${prefix}refund` ADD KEY `by_return_logistics_no` (`return_logistics_no`)', 'DO 0');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

SET @ddl = IF(NOT EXISTS(SELECT 1 FROM information_schema.statistics WHERE table_schema = DATABASE()
  AND table_name = '${prefix}refund' AND index_name = 'by_src_no'),
  'ALTER TABLE `${prefix}refund` ADD KEY `by_src_no` (`src_no`)', 'DO 0');
PREPARE ddl FROM @ddl;
EXECUTE ddl;
