"""Makes and edits `pim`, a database to copy from. It has a large table of goods and a small one of suppliers."""

from random import Random

from pymysql.cursors import DictCursor

from sandbox.erp.catalogue import GOODS

SOURCE = "pim"
TABLES = ("goods", "suppliers")
_CATEGORIES = {"CUP": "茶具", "POT": "茶具", "TRAY": "茶具", "TEA": "茶叶"}

_GOODS = f"""CREATE TABLE {SOURCE}.goods (
  goods_id BIGINT PRIMARY KEY, spec_no VARCHAR(40) NOT NULL, name VARCHAR(200), category VARCHAR(40),
  supplier_id INT, cost DECIMAL(19,4), weight DOUBLE, remark VARCHAR(255), edition INT NOT NULL DEFAULT 0,
  last_update_time DATETIME, KEY (last_update_time)) CHARSET utf8mb4"""
_SUPPLIERS = f"""CREATE TABLE {SOURCE}.suppliers (
  supplier_id INT PRIMARY KEY, name VARCHAR(100), edition INT NOT NULL, total INT NOT NULL) CHARSET utf8mb4"""
_THOUSAND = "WITH RECURSIVE thousand (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM thousand WHERE n < 999)"


def settings(source_url: str) -> dict[str, str]:
    sources = {f"WDTSYNC_TABLES_{table.upper()}_SOURCE": source_url for table in TABLES}
    return sources | {"WDTSYNC_TABLES_GOODS_UPDATED": "last_update_time"}


def create(sql: DictCursor, goods: int) -> None:
    """Creates the database. Its goods include the ERP's, under their `spec_no`, and were last changed days ago."""
    for statement in (f"CREATE DATABASE {SOURCE}", _GOODS, _SUPPLIERS):
        sql.execute(statement)
    for start in range(1, goods + 1, 1000):
        sql.execute(
            f"INSERT INTO {SOURCE}.goods {_THOUSAND} SELECT id, CONCAT('SKU-', id), "
            "CONCAT(ELT(1 + id MOD 4, '手工陶瓷杯', '明前龙井🍵', '托盘 12\"', 'Linen mat'), ' ', "
            "LEFT(SHA2(id, 256), 8)), "
            "CONCAT('类目', id MOD 200), id MOD 50, CRC32(id) MOD 10000000 / 10000, CRC32(-id) MOD 50000 / 1000, "
            "ELT(1 + id MOD 3, '', LEFT(SHA2(-id, 256), 32)), 0, "
            "CURDATE() - INTERVAL 2 DAY - INTERVAL CRC32(id) MOD 30000000 SECOND "
            "FROM (SELECT n + %s AS id FROM thousand) ids WHERE id <= %s",
            [start, goods],
        )
    sql.executemany(
        f"UPDATE {SOURCE}.goods SET spec_no = %s, name = %s, category = %s, cost = %s * 0.55 WHERE goods_id = %s",
        [
            (
                f"{one.goods_no}-{one.spec_id}",
                one.goods_name,
                _CATEGORIES.get(one.goods_no, "香席"),
                one.price,
                one.spec_id,
            )
            for one in GOODS
        ],
    )
    rewrite_suppliers(sql, Random(0), 0)


def edit_goods(sql: DictCursor, first: int, count: int, *, seconds_late: int = 0) -> None:
    """Raises the `edition` of these ids, and adds those that do not exist. Late rows bear an earlier time."""
    sql.execute(
        f"INSERT INTO {SOURCE}.goods (goods_id, spec_no, last_update_time) {_THOUSAND} "
        "SELECT n + %s, CONCAT('SKU-', n + %s), NOW() - INTERVAL %s SECOND FROM thousand WHERE n < %s "
        "ON DUPLICATE KEY UPDATE edition = edition + 1, cost = cost + 1, last_update_time = VALUES(last_update_time)",
        [first, first, seconds_late, count],
    )


def rewrite_suppliers(sql: DictCursor, rng: Random, edition: int) -> None:
    """Replaces all suppliers. Each row names its edition and that edition's size, so a half-replaced copy shows."""
    ids = rng.sample(range(300), rng.randint(50, 250))
    sql.execute("BEGIN")
    sql.execute(f"DELETE FROM {SOURCE}.suppliers")
    rows = [(number, f"供应商 {number}", edition, len(ids)) for number in ids]
    sql.executemany(f"INSERT INTO {SOURCE}.suppliers VALUES (%s, %s, %s, %s)", rows)
    sql.execute("COMMIT")


def differing_rows(sql: DictCursor, table: str, copy: str) -> int:
    """Counts the rows that differ, comparing byte for byte. A row that differs counts on both sides."""
    sql.execute(f"SHOW COLUMNS FROM {SOURCE}.{table}")
    row = f"UNHEX(SHA2(JSON_ARRAY({', '.join(column['Field'] for column in sql.fetchall())}), 256)) AS digest"
    sql.execute(
        f"SELECT COUNT(*) AS unmatched FROM (SELECT 1 FROM (SELECT {row} FROM {SOURCE}.{table} "
        f"UNION ALL SELECT {row} FROM {copy}) sides GROUP BY digest HAVING COUNT(*) <> 2) lonely"
    )
    return int(sql.fetchall()[0]["unmatched"])
