-- Written by `make generate`.

SET @ddl = IF(NOT EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
  AND table_name = '${prefix}sales_trade' AND column_name = 'deleted_at' AND column_comment = 'wdtsync 得知 ERP 中已没有本单的时间；否则为 NULL'),
  'ALTER TABLE `${prefix}sales_trade` ADD COLUMN `deleted_at` DATETIME COMMENT ''wdtsync 得知 ERP 中已没有本单的时间；否则为 NULL''', 'DO 0');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

SET @ddl = IF(NOT EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE()
  AND table_name = '${prefix}stock_transfer' AND column_name = 'deleted_at' AND column_comment = 'wdtsync 得知 ERP 中已没有本单的时间；否则为 NULL'),
  'ALTER TABLE `${prefix}stock_transfer` ADD COLUMN `deleted_at` DATETIME COMMENT ''wdtsync 得知 ERP 中已没有本单的时间；否则为 NULL''', 'DO 0');
PREPARE ddl FROM @ddl;
EXECUTE ddl;

CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW `${prefix}v_sales_trade` AS
SELECT t.trade_id, t.trade_no, t.platform_id, t.shop_platform_id, t.shop_sub_platform_id, t.shop_id, t.shop_no, t.shop_name, t.shop_remark, t.warehouse_id, t.warehouse_no, t.warehouse_type, t.src_tids, t.trade_status, t.consign_status, t.trade_type, t.trade_from, t.delivery_term, t.freeze_reason, t.freeze_reason_info, t.refund_status, t.fenxiao_type, t.fenxiao_nick, t.fenxiao_tid, t.trade_time, t.pay_time, t.promise_last_delivery_time, t.customer_id, t.customer_no, t.customer_name, t.customer_type, t.pay_account, t.buyer_nick, t.receiver_name, t.receiver_country, t.receiver_province, t.receiver_city, t.receiver_district, t.receiver_address, t.receiver_mobile, t.receiver_telno, t.receiver_zip, t.receiver_area, t.receiver_ring, t.receiver_dtb, t.to_deliver_time, t.bad_reason, t.logistics_id, t.logistics_name, t.logistics_code, t.logistics_type, t.logistics_no, t.check_step, t.unmerge_mask, t.delay_to_time, t.pre_charge_time, t.is_prev_notify, t.note_count, t.buyer_message_count, t.cs_remark_count, t.cs_remark_change_count, t.discount_change, t.trade_prepay, t.pi_amount, t.other_cost, t.volume, t.sales_score, t.flag_id, t.flag_name, t.is_sealed, t.gift_mask, t.split_from_trade_id, t.logistics_template_id, t.sendbill_template_id, t.revert_reason, t.cancel_reason, t.is_unpayment_sms, t.package_id, t.trade_mask, t.reserve, t.large_type, t.buyer_message, t.cs_remark, t.remark_flag, t.print_remark, t.goods_type_count, t.goods_count, t.goods_amount, t.post_amount, t.other_amount, t.discount, t.receivable, t.dap_amount, t.cod_amount, t.ext_cod_fee, t.goods_cost, t.post_cost, t.paid, t.weight, t.profit, t.tax, t.tax_rate, t.commission, t.currency, t.invoice_type, t.invoice_title, t.invoice_content, t.invoice_id, t.salesman_id, t.fullname, t.salesman_name, t.checker_id, t.checker_name, t.fchecker_id, t.fchecker_name, t.checkouter_id, t.checkouter_name, t.stockout_no, t.single_spec_no, t.raw_goods_count, t.raw_goods_type_count, t.split_package_num, t.version_id, t.id_card_type, t.id_card, t.tags, t.modified, t.created, t.extra, t.synced_at,
  COALESCE((SELECT shop_name FROM `${prefix}shop` WHERE shop_no = t.shop_no), t.shop_name) AS current_shop_name,
  (SELECT own_code FROM `${prefix}code` WHERE field = 'shop_no' AND code = t.shop_no) AS own_shop_no,
  (SELECT name FROM `${prefix}warehouse` WHERE warehouse_no = t.warehouse_no) AS warehouse_name,
  (SELECT own_code FROM `${prefix}code` WHERE field = 'warehouse_no' AND code = t.warehouse_no) AS own_warehouse_no,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'platform_id' AND code_number = t.platform_id) AS platform_id_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'platform_id' AND code_number = t.platform_id) AS platform_id_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'platform_id' AND code_number = t.shop_platform_id) AS shop_platform_id_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'platform_id' AND code_number = t.shop_platform_id) AS shop_platform_id_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'warehouse_type' AND code_number = t.warehouse_type) AS warehouse_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'warehouse_type' AND code_number = t.warehouse_type) AS warehouse_type_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade.trade_status' AND code_number = t.trade_status) AS trade_status_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.trade_status' AND code_number = t.trade_status) AS trade_status_en,
  (SELECT GROUP_CONCAT(label_zh ORDER BY code_number SEPARATOR '、') FROM `${prefix}code` WHERE field = 'trade.consign_status:bit' AND code_number & t.consign_status) AS consign_status_zh,
  (SELECT GROUP_CONCAT(label_en ORDER BY code_number SEPARATOR ', ') FROM `${prefix}code` WHERE field = 'trade.consign_status:bit' AND code_number & t.consign_status) AS consign_status_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade.trade_type' AND code_number = t.trade_type) AS trade_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.trade_type' AND code_number = t.trade_type) AS trade_type_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade.trade_from' AND code_number = t.trade_from) AS trade_from_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.trade_from' AND code_number = t.trade_from) AS trade_from_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade.delivery_term' AND code_number = t.delivery_term) AS delivery_term_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.delivery_term' AND code_number = t.delivery_term) AS delivery_term_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade.refund_status' AND code_number = t.refund_status) AS refund_status_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.refund_status' AND code_number = t.refund_status) AS refund_status_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade.fenxiao_type' AND code_number = t.fenxiao_type) AS fenxiao_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.fenxiao_type' AND code_number = t.fenxiao_type) AS fenxiao_type_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade.customer_type' AND code_number = t.customer_type) AS customer_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.customer_type' AND code_number = t.customer_type) AS customer_type_en,
  (SELECT GROUP_CONCAT(label_zh ORDER BY code_number SEPARATOR '、') FROM `${prefix}code` WHERE field = 'trade.bad_reason:bit' AND code_number & t.bad_reason) AS bad_reason_zh,
  (SELECT GROUP_CONCAT(label_en ORDER BY code_number SEPARATOR ', ') FROM `${prefix}code` WHERE field = 'trade.bad_reason:bit' AND code_number & t.bad_reason) AS bad_reason_en,
  (SELECT GROUP_CONCAT(label_zh ORDER BY code_number SEPARATOR '、') FROM `${prefix}code` WHERE field = 'trade.unmerge_mask:bit' AND code_number & t.unmerge_mask) AS unmerge_mask_zh,
  (SELECT GROUP_CONCAT(label_en ORDER BY code_number SEPARATOR ', ') FROM `${prefix}code` WHERE field = 'trade.unmerge_mask:bit' AND code_number & t.unmerge_mask) AS unmerge_mask_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade.cs_remark_change_count' AND code_number = t.cs_remark_change_count) AS cs_remark_change_count_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.cs_remark_change_count' AND code_number = t.cs_remark_change_count) AS cs_remark_change_count_en,
  (SELECT GROUP_CONCAT(label_zh ORDER BY code_number SEPARATOR '、') FROM `${prefix}code` WHERE field = 'trade.gift_mask:bit' AND code_number & t.gift_mask) AS gift_mask_zh,
  (SELECT GROUP_CONCAT(label_en ORDER BY code_number SEPARATOR ', ') FROM `${prefix}code` WHERE field = 'trade.gift_mask:bit' AND code_number & t.gift_mask) AS gift_mask_en,
  (SELECT GROUP_CONCAT(label_zh ORDER BY code_number SEPARATOR '、') FROM `${prefix}code` WHERE field = 'trade.trade_mask:bit' AND code_number & t.trade_mask) AS trade_mask_zh,
  (SELECT GROUP_CONCAT(label_en ORDER BY code_number SEPARATOR ', ') FROM `${prefix}code` WHERE field = 'trade.trade_mask:bit' AND code_number & t.trade_mask) AS trade_mask_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade.remark_flag' AND code_number = t.remark_flag) AS remark_flag_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.remark_flag' AND code_number = t.remark_flag) AS remark_flag_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade.invoice_type' AND code_number = t.invoice_type) AS invoice_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.invoice_type' AND code_number = t.invoice_type) AS invoice_type_en,
  t.deleted_at
FROM `${prefix}sales_trade` t;

CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW `${prefix}v_sales_trade_goods_list` AS
SELECT l.rec_id, l.trade_id, l.spec_id, l.goods_id, l.platform_id, l.src_tid, l.src_oid, l.platform_goods_id, l.platform_spec_id, l.flag, l.gift_type, l.refund_status, l.guarantee_mode, l.delivery_term, l.bind_oid, l.num, l.actual_num, l.refund_num, l.price, l.order_price, l.share_price, l.adjust, l.discount, l.share_amount, l.share_amount2, l.share_post, l.paid, l.commission, l.tax_rate, l.goods_no, l.goods_name, l.spec_no, l.spec_name, l.spec_code, l.barcode, l.class_name, l.prop2, l.tc_order_id, l.suite_id, l.suite_no, l.suite_name, l.suite_num, l.suite_amount, l.suite_discount, l.is_print_suite, l.is_zero_cost, l.stock_reserved, l.is_consigned, l.is_received, l.is_master, l.api_goods_name, l.api_spec_name, l.weight, l.goods_type, l.large_type, l.invoice_type, l.invoice_content, l.from_mask, l.from_mask_ext, l.cid, l.remark, l.base_unit_id, l.unit_name, l.pay_id, l.pay_status, l.pay_time, l.virtual_daifa_logistics_no, l.virtual_daifa_logistics_type, l.corp_entity_id, l.corp_entity_name, l.modified, l.created, l.extra, l.header_modified,
  t.trade_no,
  t.trade_status,
  t.trade_status_zh,
  t.trade_status_en,
  t.trade_time,
  t.pay_time AS trade_pay_time,
  t.shop_no,
  t.current_shop_name,
  t.own_shop_no,
  t.warehouse_no,
  t.warehouse_name,
  t.own_warehouse_no,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'platform_id' AND code_number = l.platform_id) AS platform_id_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'platform_id' AND code_number = l.platform_id) AS platform_id_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.gift_type' AND code_number = l.gift_type) AS gift_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.gift_type' AND code_number = l.gift_type) AS gift_type_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.refund_status' AND code_number = l.refund_status) AS refund_status_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.refund_status' AND code_number = l.refund_status) AS refund_status_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.guarantee_mode' AND code_number = l.guarantee_mode) AS guarantee_mode_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.guarantee_mode' AND code_number = l.guarantee_mode) AS guarantee_mode_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.delivery_term' AND code_number = l.delivery_term) AS delivery_term_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.delivery_term' AND code_number = l.delivery_term) AS delivery_term_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.is_print_suite' AND code_number = l.is_print_suite) AS is_print_suite_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.is_print_suite' AND code_number = l.is_print_suite) AS is_print_suite_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.stock_reserved' AND code_number = l.stock_reserved) AS stock_reserved_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.stock_reserved' AND code_number = l.stock_reserved) AS stock_reserved_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.goods_type' AND code_number = l.goods_type) AS goods_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.goods_type' AND code_number = l.goods_type) AS goods_type_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.large_type' AND code_number = l.large_type) AS large_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.large_type' AND code_number = l.large_type) AS large_type_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.invoice_type' AND code_number = l.invoice_type) AS invoice_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.invoice_type' AND code_number = l.invoice_type) AS invoice_type_en,
  (SELECT GROUP_CONCAT(label_zh ORDER BY code_number SEPARATOR '、') FROM `${prefix}code` WHERE field = 'trade_goods.from_mask:bit' AND code_number & l.from_mask) AS from_mask_zh,
  (SELECT GROUP_CONCAT(label_en ORDER BY code_number SEPARATOR ', ') FROM `${prefix}code` WHERE field = 'trade_goods.from_mask:bit' AND code_number & l.from_mask) AS from_mask_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.pay_status' AND code_number = l.pay_status) AS pay_status_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.pay_status' AND code_number = l.pay_status) AS pay_status_en,
  t.deleted_at
FROM `${prefix}sales_trade_goods_list` l LEFT JOIN `${prefix}v_sales_trade` t ON t.trade_id = l.trade_id;

CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW `${prefix}v_stock_transfer` AS
SELECT t.transfer_id, t.transfer_no, t.type, t.mode, t.status, t.from_warehouse_no, t.to_warehouse_no, t.from_warehouse_id, t.to_warehouse_id, t.outer_no, t.goods_count, t.goods_type_count, t.goods_in_count, t.goods_out_count, t.remark, t.modified, t.created, t.api_outer_no, t.creator_name, t.from_wms_order_no, t.to_wms_order_no, t.wms_out_no, t.wms_in_no, t.extra, t.synced_at,
  (SELECT name FROM `${prefix}warehouse` WHERE warehouse_no = t.from_warehouse_no) AS from_warehouse_name,
  (SELECT own_code FROM `${prefix}code` WHERE field = 'warehouse_no' AND code = t.from_warehouse_no) AS own_from_warehouse_no,
  (SELECT name FROM `${prefix}warehouse` WHERE warehouse_no = t.to_warehouse_no) AS to_warehouse_name,
  (SELECT own_code FROM `${prefix}code` WHERE field = 'warehouse_no' AND code = t.to_warehouse_no) AS own_to_warehouse_no,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'transfer.type' AND code_number = t.type) AS type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'transfer.type' AND code_number = t.type) AS type_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'transfer.mode' AND code_number = t.mode) AS mode_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'transfer.mode' AND code_number = t.mode) AS mode_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'transfer.status' AND code_number = t.status) AS status_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'transfer.status' AND code_number = t.status) AS status_en,
  t.deleted_at
FROM `${prefix}stock_transfer` t;

CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW `${prefix}v_stock_transfer_details_list` AS
SELECT l.rec_id, l.transfer_id, l.goods_no, l.spec_no, l.num, l.out_num, l.in_num, l.from_position, l.to_position, l.batch_no, l.remark, l.created, l.spec_code, l.spec_name, l.barcode, l.unit, l.out_cost_total, l.expire_date, l.stock_num, l.goods_in_count, l.goods_out_count, l.extra, l.header_modified,
  t.transfer_no,
  t.status,
  t.status_zh,
  t.status_en,
  t.from_warehouse_no,
  t.from_warehouse_name,
  t.own_from_warehouse_no,
  t.to_warehouse_no,
  t.to_warehouse_name,
  t.own_to_warehouse_no,
  t.deleted_at
FROM `${prefix}stock_transfer_details_list` l LEFT JOIN `${prefix}v_stock_transfer` t ON t.transfer_id = l.transfer_id;
