"""Checks every field of every row against the load, with none of the pipeline's code."""

from collections.abc import Iterable
from dataclasses import dataclass
from zlib import crc32

from pymysql.cursors import DictCursor

from sandbox.erp.contract import NO_DATE, TRADE, Record

HEADERS = "jry_wdt_sales_trade"
LINES = "jry_wdt_sales_trade_goods_list"


@dataclass
class Checksum:
    headers: int = 0
    lines: int = 0
    total: int = 0

    def __add__(self, other: "Checksum") -> "Checksum":
        return Checksum(self.headers + other.headers, self.lines + other.lines, self.total + other.total)

    def add(self, order: Record) -> None:
        self.headers += 1
        self.lines += len(order["goods_list"])
        self.total += _of_record(order, TRADE.header_fields)
        self.total += sum(_of_record(line, TRADE.line_fields) for line in order["goods_list"])


def of_tables(sql: DictCursor, lines_table: str) -> tuple[Checksum, int]:
    """Returns the tables' checksum, and the number of lines left from an older version, which it leaves out."""
    sql.execute(f"SELECT COUNT(*) AS n, SUM({_of_row('h', TRADE.header_fields)}) AS total FROM {HEADERS} h")
    [headers] = sql.fetchall()
    sql.execute(
        f"SELECT COUNT(*) AS n, SUM({_of_row('l', TRADE.line_fields)}) AS total "
        f"FROM {lines_table} l STRAIGHT_JOIN {HEADERS} h USING (trade_id) WHERE l.header_modified = h.modified"
    )
    [lines] = sql.fetchall()
    sql.execute(f"SELECT COUNT(*) AS n FROM {lines_table}")
    [all_lines] = sql.fetchall()
    total = int(headers["total"] or 0) + int(lines["total"] or 0)
    return Checksum(headers["n"], lines["n"], total), all_lines["n"] - lines["n"]


def _of_record(record: Record, fields: Iterable[str]) -> int:
    values = map(record.get, fields)
    return crc32("|".join(["NULL" if value in (None, "", NO_DATE) else str(value) for value in values]).encode())


def _of_row(alias: str, fields: Iterable[str]) -> str:
    values = ", ".join(f"IFNULL({alias}.`{name}`, 'NULL')" for name in fields)
    return f"CRC32(CONCAT_WS('|', {values}))"
