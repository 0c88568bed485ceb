"""Defines the views of stock at each day's end. A figure that is not known is NULL, and a pending day has no rows."""

from collections.abc import Collection

from schemas.declaration import Stream
from schemas.editions import Edition

_STOCK, _SNAPSHOT = "`${prefix}stock`", "`${prefix}stock_snapshot`"


def views(installed: Collection[str], edition: Edition) -> dict[str, str]:
    if (stream := edition.streams["stock"]).name not in installed:
        return {}
    return {"v_stock_by_sku": _by_sku(stream), "v_stock_by_warehouse": _by_warehouse(stream)}


def _renamed(stream: Stream) -> str:
    """Pairs the rows that share the ERP's ids. A new code makes a new row, and the old one is never mentioned again."""
    ids, are_set = ", ".join(sorted(stream.key_also_from)), " AND ".join(f"{one} > 0" for one in stream.key_also_from)
    return f"""SELECT DISTINCT one.stock_id, other.stock_id AS other_id
  FROM (SELECT {ids} FROM {_STOCK} WHERE {are_set} GROUP BY {ids} HAVING COUNT(*) > 1) ids
  JOIN {_STOCK} one USING ({ids}) JOIN {_STOCK} other USING ({ids})
  WHERE one.stock_id <> other.stock_id"""


def _figures(stream: Stream) -> str:
    # An uncertain row that has no version of that day or earlier is shown through its first one.
    # With OR in place of IF, MySQL would run that subquery first, for every later version.
    return f"""SELECT d.day, d.state, s.stock_id, s.warehouse_no, s.spec_no, u.stock_id IS NULL AS is_known,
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
  AND NOT EXISTS (SELECT 1 FROM ({_renamed(stream)}) renamed
    STRAIGHT_JOIN {_SNAPSHOT} newer ON newer.stock_id = renamed.other_id
    WHERE renamed.stock_id = s.stock_id AND newer.day <= d.day
      AND (newer.modified, newer.seen_at) > (s.modified, s.seen_at))"""


def _by_sku(stream: Stream) -> str:
    defect = "t.defect" if "defect" in stream.header_columns else "CAST(NULL AS SIGNED)"
    return f"""SELECT s.day, s.state, s.warehouse_no, t.warehouse_name, s.spec_no, t.goods_name, t.spec_name,
  s.is_known, s.stock_num, s.cost_price, s.stock_value, {defect} AS defect
FROM ({_figures(stream)}) s LEFT JOIN {_STOCK} t USING (stock_id)"""


def _by_warehouse(stream: Stream) -> str:
    totals = f"""SELECT day, MAX(state) AS state, warehouse_no,
  COUNT(DISTINCT spec_no) AS skus, COUNT(*) - COUNT(NULLIF(is_known, 0)) AS uncertain_rows,
  IF(COUNT(stock_num) = COUNT(*), SUM(stock_num), NULL) AS stock_num,
  IF(COUNT(stock_value) = COUNT(*), SUM(stock_value), NULL) AS stock_value,
  SUM(stock_num) AS known_stock_num, SUM(stock_value) AS known_stock_value
FROM ({_figures(stream)}) s GROUP BY day, warehouse_no"""
    # In the same SELECT as COUNT(DISTINCT), MySQL would look up the name for every row of stock.
    return f"""SELECT day, state, warehouse_no,
  COALESCE((SELECT name FROM `${{prefix}}warehouse` WHERE warehouse_no = t.warehouse_no),
    (SELECT warehouse_name FROM {_STOCK} WHERE warehouse_no = t.warehouse_no LIMIT 1)) AS warehouse_name,
  skus, uncertain_rows, stock_num, stock_value, known_stock_num, known_stock_value
FROM ({totals}) t"""
