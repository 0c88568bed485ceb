"""Defines the views of stock at each day's end. A figure that is not known is NULL, and a pending day has no rows."""

from collections.abc import Collection

from schemas.streams.stock import STOCK

# A new code for a warehouse or a SKU makes a new row, and the ERP never mentions the old one again.
_IS_RENAMED = """EXISTS (
    SELECT 1 FROM `${prefix}stock` other FORCE INDEX (by_spec_id)
    STRAIGHT_JOIN `${prefix}stock_snapshot` newer ON newer.stock_id = other.stock_id
    WHERE t.spec_id > 0 AND t.warehouse_id > 0 AND other.spec_id = t.spec_id AND other.warehouse_id = t.warehouse_id
      AND other.stock_id <> t.stock_id AND newer.day <= d.day
      AND (newer.modified, newer.seen_at) > (s.modified, s.seen_at))"""

_VIEWS = {
    "v_stock_by_sku": f"""SELECT d.day, d.state, t.warehouse_no, t.warehouse_name, t.spec_no, t.goods_name, t.spec_name,
  u.stock_id IS NULL AS is_known,
  IF(u.stock_id IS NULL, s.stock_num, NULL) AS stock_num,
  IF(u.stock_id IS NULL, s.cost_price, NULL) AS cost_price,
  IF(u.stock_id IS NULL, IF(s.stock_num = 0, 0, ROUND(s.stock_num * s.cost_price, 4)), NULL) AS stock_value
FROM `${{prefix}}v_stock_day` d
STRAIGHT_JOIN `${{prefix}}stock` t
LEFT JOIN `${{prefix}}stock_snapshot` s ON s.stock_id = t.stock_id AND s.day =
  (SELECT day FROM `${{prefix}}stock_snapshot` WHERE stock_id = t.stock_id AND day <= d.day ORDER BY day DESC LIMIT 1)
LEFT JOIN (SELECT DISTINCT day, stock_id FROM `${{prefix}}v_stock_uncertain`) u
  ON u.day = d.day AND u.stock_id = t.stock_id
WHERE d.state <> 'pending' AND (s.stock_id IS NOT NULL OR u.stock_id IS NOT NULL) AND NOT {_IS_RENAMED}""",
    "v_stock_by_warehouse": """SELECT day, MAX(state) AS state, warehouse_no,
  COALESCE((SELECT name FROM `${prefix}warehouse` w WHERE w.warehouse_no = s.warehouse_no), MAX(warehouse_name))
    AS warehouse_name,
  COUNT(*) AS skus, COUNT(*) - COUNT(NULLIF(is_known, 0)) AS uncertain_rows,
  IF(COUNT(stock_num) = COUNT(*), SUM(stock_num), NULL) AS stock_num,
  IF(COUNT(stock_value) = COUNT(*), SUM(stock_value), NULL) AS stock_value,
  SUM(stock_num) AS known_stock_num, SUM(stock_value) AS known_stock_value
FROM `${prefix}v_stock_by_sku` s GROUP BY day, warehouse_no""",
}


def views(installed: Collection[str]) -> dict[str, str]:
    return _VIEWS if STOCK.name in installed else {}
