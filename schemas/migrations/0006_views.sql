-- The tables with labels and names beside their codes. Lookups are subqueries: one can neither multiply nor drop a row,
-- and MySQL skips those whose column a query does not use. Without MERGE it would first copy the whole table.

CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW `${prefix}v_sales_trade` AS
SELECT t.*,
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
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.invoice_type' AND code_number = t.invoice_type) AS invoice_type_en
FROM `${prefix}sales_trade` t;

CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW `${prefix}v_sales_trade_goods_list` AS
SELECT g.*, t.trade_no, t.trade_status, t.trade_status_zh, t.trade_status_en, t.trade_time, t.pay_time AS trade_pay_time,
  t.shop_no, t.current_shop_name, t.own_shop_no, t.warehouse_no, t.warehouse_name, t.own_warehouse_no,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'platform_id' AND code_number = g.platform_id) AS platform_id_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'platform_id' AND code_number = g.platform_id) AS platform_id_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.gift_type' AND code_number = g.gift_type) AS gift_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.gift_type' AND code_number = g.gift_type) AS gift_type_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.refund_status' AND code_number = g.refund_status) AS refund_status_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.refund_status' AND code_number = g.refund_status) AS refund_status_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.guarantee_mode' AND code_number = g.guarantee_mode) AS guarantee_mode_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.guarantee_mode' AND code_number = g.guarantee_mode) AS guarantee_mode_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.delivery_term' AND code_number = g.delivery_term) AS delivery_term_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.delivery_term' AND code_number = g.delivery_term) AS delivery_term_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.is_print_suite' AND code_number = g.is_print_suite) AS is_print_suite_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.is_print_suite' AND code_number = g.is_print_suite) AS is_print_suite_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.stock_reserved' AND code_number = g.stock_reserved) AS stock_reserved_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.stock_reserved' AND code_number = g.stock_reserved) AS stock_reserved_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.goods_type' AND code_number = g.goods_type) AS goods_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.goods_type' AND code_number = g.goods_type) AS goods_type_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.large_type' AND code_number = g.large_type) AS large_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.large_type' AND code_number = g.large_type) AS large_type_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.invoice_type' AND code_number = g.invoice_type) AS invoice_type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.invoice_type' AND code_number = g.invoice_type) AS invoice_type_en,
  (SELECT GROUP_CONCAT(label_zh ORDER BY code_number SEPARATOR '、') FROM `${prefix}code` WHERE field = 'trade_goods.from_mask:bit' AND code_number & g.from_mask) AS from_mask_zh,
  (SELECT GROUP_CONCAT(label_en ORDER BY code_number SEPARATOR ', ') FROM `${prefix}code` WHERE field = 'trade_goods.from_mask:bit' AND code_number & g.from_mask) AS from_mask_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade_goods.pay_status' AND code_number = g.pay_status) AS pay_status_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade_goods.pay_status' AND code_number = g.pay_status) AS pay_status_en
FROM `${prefix}sales_trade_goods_list` g LEFT JOIN `${prefix}v_sales_trade` t ON t.trade_id = g.trade_id;

CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW `${prefix}v_stock_transfer` AS
SELECT t.*,
  (SELECT name FROM `${prefix}warehouse` WHERE warehouse_no = t.from_warehouse_no) AS from_warehouse_name,
  (SELECT own_code FROM `${prefix}code` WHERE field = 'warehouse_no' AND code = t.from_warehouse_no) AS own_from_warehouse_no,
  (SELECT name FROM `${prefix}warehouse` WHERE warehouse_no = t.to_warehouse_no) AS to_warehouse_name,
  (SELECT own_code FROM `${prefix}code` WHERE field = 'warehouse_no' AND code = t.to_warehouse_no) AS own_to_warehouse_no,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'transfer.type' AND code_number = t.type) AS type_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'transfer.type' AND code_number = t.type) AS type_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'transfer.mode' AND code_number = t.mode) AS mode_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'transfer.mode' AND code_number = t.mode) AS mode_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'transfer.status' AND code_number = t.status) AS status_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'transfer.status' AND code_number = t.status) AS status_en
FROM `${prefix}stock_transfer` t;

CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW `${prefix}v_stock_transfer_details_list` AS
SELECT d.*, t.transfer_no, t.status, t.status_zh, t.status_en,
  t.from_warehouse_no, t.from_warehouse_name, t.own_from_warehouse_no,
  t.to_warehouse_no, t.to_warehouse_name, t.own_to_warehouse_no
FROM `${prefix}stock_transfer_details_list` d LEFT JOIN `${prefix}v_stock_transfer` t ON t.transfer_id = d.transfer_id;

CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW `${prefix}v_sales_trade_status_change` AS
SELECT h.trade_id, h.trade_no, h.valid_from AS changed_at, h.last_seen_at, h.previous_status AS from_status, h.trade_status AS to_status,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade.trade_status' AND code_number = h.previous_status) AS from_status_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.trade_status' AND code_number = h.previous_status) AS from_status_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'trade.trade_status' AND code_number = h.trade_status) AS to_status_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'trade.trade_status' AND code_number = h.trade_status) AS to_status_en
FROM `${prefix}sales_trade_history` h WHERE NOT (h.trade_status <=> h.previous_status);

CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW `${prefix}v_stock_transfer_status_change` AS
SELECT h.transfer_id, h.transfer_no, h.valid_from AS changed_at, h.last_seen_at, h.previous_status AS from_status, h.status AS to_status,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'transfer.status' AND code_number = h.previous_status) AS from_status_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'transfer.status' AND code_number = h.previous_status) AS from_status_en,
  (SELECT MIN(label_zh) FROM `${prefix}code` WHERE field = 'transfer.status' AND code_number = h.status) AS to_status_zh,
  (SELECT MIN(label_en) FROM `${prefix}code` WHERE field = 'transfer.status' AND code_number = h.status) AS to_status_en
FROM `${prefix}stock_transfer_history` h WHERE NOT (h.status <=> h.previous_status);
