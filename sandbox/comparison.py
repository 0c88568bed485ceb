"""Compares the simulated ERP with MySQL, field by field, using none of the pipeline's code.

It expects well-formed records, such as the simulator makes: nothing in `extra`. An order that is marked as
deleted counts as absent from MySQL.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from pymysql.cursors import DictCursor

from sandbox.erp.contract import (
    NO_DATE,
    PRODUCT,
    PURCHASE,
    RECEIPT,
    REFUND,
    RETURN,
    STOCK,
    STOCKOUT,
    TRADE,
    TRANSFER,
    Kind,
    Lines,
    Record,
)

PREFIX = "jry_wdt_"
TABLES = {
    TRADE: "jry_wdt_sales_trade",
    TRANSFER: "jry_wdt_stock_transfer",
    REFUND: "jry_wdt_refund",
    STOCKOUT: "jry_wdt_sales_stockout",
    RETURN: "jry_wdt_refund_stockin",
    PURCHASE: "jry_wdt_purchase",
    RECEIPT: "jry_wdt_purchase_stockin",
    PRODUCT: "jry_wdt_goods",
    STOCK: "jry_wdt_stock",
}
_PARSERS: dict[str, Any] = {"integer": int, "decimal": Decimal, "datetime": datetime.fromisoformat, "string": str}

Rows = dict[tuple[Any, ...], Record]


@dataclass
class Comparison:
    table: str
    erp_rows: int
    mysql_rows: int
    fields: int = 0
    differences: list[str] = field(default_factory=list)


def compare(
    sql: DictCursor, kind: Kind, records: list[Record], *, ignored: Iterable[int] = (), prefix: str = PREFIX
) -> list[Comparison]:
    """Compares MySQL with `records`, which is all that the ERP has. Returns the headers' result, then the lines'.

    `ignored` are the ids of vanished orders that need not be marked yet.
    """
    table, key = table_of(kind, prefix), ["warehouse_no", "spec_no"] if kind.name == STOCK.name else [kind.id_key]
    documents = [(header, record) for record in records if (header := _expected_header(kind, record))]
    sql.execute(f"SELECT {', '.join(key)} FROM {table} WHERE deleted_at IS NOT NULL")
    gone = {(one,) for one in ignored} | {_key(row, key) for row in sql.fetchall()}

    def compared(name: str, row_key: list[str], expected: Iterable[Record]) -> Comparison:
        sql.execute(f"SELECT * FROM {name}")
        stored = {_key(row, row_key): row for row in sql.fetchall() if _key(row, key) not in gone}
        return _compare_rows(name, {_key(row, row_key): row for row in expected}, stored)

    results = [compared(table, key, (header for header, _ in documents))]
    for lines in kind.line_lists:
        rows = (row for header, record in documents for row in expected_lines(kind, lines, header, record))
        # Older releases give a SKU no id.
        results.append(
            compared(
                lines_table(kind, lines, prefix), [*key, "spec_no" if kind.name == PRODUCT.name else lines.key], rows
            )
        )
    return results


def table_of(kind: Kind, prefix: str = PREFIX) -> str:
    """Takes a kind of either edition, as both have the same tables."""
    return prefix + next(table for one, table in TABLES.items() if one.name == kind.name).removeprefix(PREFIX)


def lines_table(kind: Kind, lines: Lines, prefix: str = PREFIX) -> str:
    return f"{table_of(kind, prefix)}_{lines.name.removeprefix('refund_')}"


def expected_order(kind: Kind, record: Record) -> tuple[Record, list[Record]] | None:
    """Returns the header's row and the rows of its first list, or None for a transfer that is not to be stored."""
    if not (header := _expected_header(kind, record)):
        return None
    return header, [row for lines in kind.line_lists[:1] for row in expected_lines(kind, lines, header, record)]


def expected_lines(kind: Kind, lines: Lines, header: Record, record: Record) -> list[Record]:
    rows = [
        _expected({"rec_id": -position, kind.id_key: header[kind.id_key]} | line, lines.fields)
        for position, line in enumerate(record.get(lines.name) or [], start=1)
    ]
    if kind.name != PRODUCT.name:
        return [row | {"header_modified": header["modified"]} for row in rows]
    # A SKU may have come with an earlier version of its product, and wdtsync makes up an id that is missing.
    return [{name: value for name, value in row.items() if value or name != "spec_id"} for row in rows]


def _expected_header(kind: Kind, record: Record) -> Record | None:
    if kind.name == TRANSFER.name and int(record["status"]) < 40 and int(record["status"]) != 10:
        return None
    header = _expected(record, kind.header_fields)
    if kind.name == PRODUCT.name:
        times = [record["goods_modified"], *(sku["spec_modified"] for sku in record[kind.lines_key])]
        header["last_modified"] = datetime.fromisoformat(max(times))
    return header


def _key(row: Record, columns: list[str]) -> tuple[Any, ...]:
    return tuple(row[column] for column in columns)


def _expected(record: Record, fields: dict[str, str]) -> Record:
    return {"extra": None} | {
        name: None if record.get(name) in (None, "", NO_DATE) else _PARSERS[kind](record[name])
        for name, kind in fields.items()
    }


def _compare_rows(table: str, expected: Rows, stored: Rows) -> Comparison:
    result = Comparison(table, len(expected), len(stored))
    for row_key in sorted(expected.keys() | stored.keys()):
        where = f"{table} {'/'.join(map(str, row_key))}"
        if row_key not in stored or row_key not in expected:
            result.differences.append(f"{where}: only in {'MySQL' if row_key in stored else 'the ERP'}")
            continue
        result.fields += len(expected[row_key])
        result.differences += [
            f"{where}: {name} is {stored[row_key][name]!r}, but the ERP has {value!r}"
            for name, value in expected[row_key].items()
            if stored[row_key][name] != value
        ]
    return result
