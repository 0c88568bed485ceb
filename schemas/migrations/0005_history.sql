-- Every version of every order. Each table starts as a copy of the current one, and is reshaped unless it has been.

CREATE TABLE IF NOT EXISTS `${prefix}sales_trade_history` LIKE `${prefix}sales_trade`;
SET @ddl = IF(EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
  AND table_name = '${prefix}sales_trade_history' AND column_name = 'valid_from'), 'DO 0',
  'ALTER TABLE `${prefix}sales_trade_history`
  DROP PRIMARY KEY, DROP KEY `by_src_tids`, DROP KEY `by_shop_no`, DROP KEY `by_trade_time`, DROP KEY `by_pay_time`,
  DROP KEY `by_created`, DROP KEY `by_modified`, DROP KEY `by_synced_at`, DROP `synced_at`,
  ADD `valid_from` DATETIME NOT NULL COMMENT ''本版本开始的时间，通常即单据的 modified'',
  ADD `digest` CHAR(32) CHARACTER SET ascii NOT NULL COMMENT ''单头与明细的内容摘要'',
  ADD `valid_to` DATETIME COMMENT ''下一版本开始的时间（不含）；最新版本为 NULL'',
  ADD `seen_at` DATETIME(6) NOT NULL COMMENT ''首次读到本版本的时间'',
  ADD `last_seen_at` DATETIME(6) NOT NULL COMMENT ''最近一次读到本版本的时间，用于排列同一秒内的版本'',
  ADD `previous_status` INT COMMENT ''上一版本的状态；首个版本为 NULL'',
  ADD `follows_pruned` TINYINT NOT NULL DEFAULT 0 COMMENT ''1 表示上一版本已过保留期而被删除'',
  ADD PRIMARY KEY (`trade_id`, `valid_from`, `digest`), ADD KEY `by_valid_from` (`valid_from`), ADD KEY `by_valid_to` (`valid_to`),
  COMMENT = ''wdtsync: 销售订单的历史版本''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

CREATE TABLE IF NOT EXISTS `${prefix}sales_trade_goods_list_history` LIKE `${prefix}sales_trade_goods_list`;
SET @ddl = IF(EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
  AND table_name = '${prefix}sales_trade_goods_list_history' AND column_name = 'valid_from'), 'DO 0',
  'ALTER TABLE `${prefix}sales_trade_goods_list_history`
  DROP PRIMARY KEY, DROP KEY `by_spec_no`, DROP KEY `by_src_tid`, DROP KEY `by_header_modified`,
  DROP `header_modified`,
  ADD `valid_from` DATETIME NOT NULL COMMENT ''本版本开始的时间，通常即单据的 modified'',
  ADD `digest` CHAR(32) CHARACTER SET ascii NOT NULL COMMENT ''单头与明细的内容摘要'',
  ADD PRIMARY KEY (`trade_id`, `valid_from`, `digest`, `rec_id`),
  COMMENT = ''wdtsync: 销售订单明细的历史版本''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

CREATE TABLE IF NOT EXISTS `${prefix}stock_transfer_history` LIKE `${prefix}stock_transfer`;
SET @ddl = IF(EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
  AND table_name = '${prefix}stock_transfer_history' AND column_name = 'valid_from'), 'DO 0',
  'ALTER TABLE `${prefix}stock_transfer_history`
  DROP PRIMARY KEY, DROP KEY `by_from_warehouse_no`, DROP KEY `by_to_warehouse_no`, DROP KEY `by_created`,
  DROP KEY `by_modified`, DROP KEY `by_synced_at`, DROP `synced_at`,
  ADD `valid_from` DATETIME NOT NULL COMMENT ''本版本开始的时间，通常即单据的 modified'',
  ADD `digest` CHAR(32) CHARACTER SET ascii NOT NULL COMMENT ''单头与明细的内容摘要'',
  ADD `valid_to` DATETIME COMMENT ''下一版本开始的时间（不含）；最新版本为 NULL'',
  ADD `seen_at` DATETIME(6) NOT NULL COMMENT ''首次读到本版本的时间'',
  ADD `last_seen_at` DATETIME(6) NOT NULL COMMENT ''最近一次读到本版本的时间，用于排列同一秒内的版本'',
  ADD `previous_status` INT COMMENT ''上一版本的状态；首个版本为 NULL'',
  ADD `follows_pruned` TINYINT NOT NULL DEFAULT 0 COMMENT ''1 表示上一版本已过保留期而被删除'',
  ADD PRIMARY KEY (`transfer_id`, `valid_from`, `digest`), ADD KEY `by_valid_from` (`valid_from`), ADD KEY `by_valid_to` (`valid_to`),
  COMMENT = ''wdtsync: 调拨单的历史版本''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

CREATE TABLE IF NOT EXISTS `${prefix}stock_transfer_details_list_history` LIKE `${prefix}stock_transfer_details_list`;
SET @ddl = IF(EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
  AND table_name = '${prefix}stock_transfer_details_list_history' AND column_name = 'valid_from'), 'DO 0',
  'ALTER TABLE `${prefix}stock_transfer_details_list_history`
  DROP PRIMARY KEY, DROP KEY `by_spec_no`, DROP KEY `by_header_modified`, DROP `header_modified`,
  ADD `valid_from` DATETIME NOT NULL COMMENT ''本版本开始的时间，通常即单据的 modified'',
  ADD `digest` CHAR(32) CHARACTER SET ascii NOT NULL COMMENT ''单头与明细的内容摘要'',
  ADD PRIMARY KEY (`transfer_id`, `valid_from`, `digest`, `rec_id`),
  COMMENT = ''wdtsync: 调拨单明细的历史版本''');
PREPARE ddl FROM @ddl;
EXECUTE ddl;
