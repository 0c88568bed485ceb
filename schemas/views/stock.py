"""Defines the views of stock at each day's end. A figure that is not known is NULL, and a pending day has no rows."""

from collections.abc import Collection

from schemas.streams.stock import STOCK

_STOCK, _SNAPSHOT = "`${prefix}stock`", "`${prefix}stock_snapshot`"

# A new code for a warehouse or a SKU makes a new row, and the ERP never mentions the old one again.
_RENAMED = f"""SELECT DISTINCT one.stock_id, other.stock_id AS other_id
  FROM (SELECT spec_id, warehouse_id FROM {_STOCK} WHERE spec_id > 0 AND warehouse_id > 0
    GROUP BY spec_id, warehouse_id HAVING COUNT(*) > 1) ids
  JOIN {_STOCK} one USING (spec_id, warehouse_id) JOIN {_STOCK} other USING (spec_id, warehouse_id)
  WHERE one.stock_id <> other.stock_id"""

# An uncertain row that has no version of that day or earlier is shown through its first one.
# With OR in place of IF, MySQL would run that subquery first, for every later version.
_FIGURES = f"""SELECT d.day, d.state, s.stock_id, s.warehouse_no, s.spec_no, u.stock_id IS NULL AS is_known,
  IF(u.stock_id IS NULL, s.stock_num, NULL) AS stock_num,
  IF(u.stock_id IS NULL, s.cost_price, NULL) AS cost_price,
  IF(u.stock_id IS NULL, IF(s.stock_num = 0, 0, ROUND(s.stock_num * s.cost_price, 4)), NULL) AS stock_value
FROM `${{prefix}}v_stock_day` d
STRAIGHT_JOIN {_SNAPSHOT} s IGNORE INDEX (by_first_modified) ON s.next_day > d.day AND s.first_modified <= d.read_at
LEFT JOIN (SELECT DISTINCT day, stock_id FROM `${{prefix}}v_stock_uncertain`) u
  ON d.uncertain_rows > 0 AND u.day = d.day AND u.stock_id = s.stock_id
WHERE d.state <> 'pending'
  AND IF(s.day <= d.day, TRUE,
    u.stock_id IS NOT NULL AND s.day = (SELECT MIN(day) FROM {_SNAPSHOT} WHERE stock_id = s.stock_id))
  AND NOT EXISTS (SELECT 1 FROM ({_RENAMED}) renamed
    STRAIGHT_JOIN {_SNAPSHOT} newer ON newer.stock_id = renamed.other_id
    WHERE renamed.stock_id = s.stock_id AND newer.day <= d.day
      AND (newer.modified, newer.seen_at) > (s.modified, s.seen_at))"""

_BY_SKU = f"""SELECT s.day, s.state, s.warehouse_no, t.warehouse_name, s.spec_no, t.goods_name, t.spec_name,
  s.is_known, s.stock_num, s.cost_price, s.stock_value
FROM ({_FIGURES}) s LEFT JOIN {_STOCK} t USING (stock_id)"""

_BY_WAREHOUSE = f"""SELECT day, MAX(state) AS state, warehouse_no,
  COALESCE((SELECT name FROM `${{prefix}}warehouse` WHERE warehouse_no = s.warehouse_no),
    (SELECT warehouse_name FROM {_STOCK} WHERE warehouse_no = s.warehouse_no LIMIT 1)) AS warehouse_name,
  COUNT(*) AS skus, COUNT(*) - COUNT(NULLIF(is_known, 0)) AS uncertain_rows,
  IF(COUNT(stock_num) = COUNT(*), SUM(stock_num), NULL) AS stock_num,
  IF(COUNT(stock_value) = COUNT(*), SUM(stock_value), NULL) AS stock_value,
  SUM(stock_num) AS known_stock_num, SUM(stock_value) AS known_stock_value
FROM ({_FIGURES}) s GROUP BY day, warehouse_no"""


def views(installed: Collection[str]) -> dict[str, str]:
    return {"v_stock_by_sku": _BY_SKU, "v_stock_by_warehouse": _BY_WAREHOUSE} if STOCK.name in installed else {}
