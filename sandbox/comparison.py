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

from sandbox.erp.contract import NO_DATE, TRADE, TRANSFER, Kind, Record

TABLES = {TRADE: "jry_wdt_sales_trade", TRANSFER: "jry_wdt_stock_transfer"}
_PARSERS: dict[str, Any] = {"integer": int, "decimal": Decimal, "datetime": datetime.fromisoformat, "string": str}

Rows = dict[tuple[int, ...], Record]


@dataclass
class Comparison:
    table: str
    erp_rows: int
    mysql_rows: int
    fields: int = 0
    differences: list[str] = field(default_factory=list)


def compare(sql: DictCursor, kind: Kind, records: list[Record], *, ignored: Iterable[int] = ()) -> list[Comparison]:
    """Compares MySQL with `records`, which is all that the ERP has. Returns the headers' result, then the lines'.

    `ignored` are the ids of vanished orders that need not be marked yet.
    """
    headers: Rows = {}
    lines: Rows = {}
    for record in records:
        if order := expected_order(kind, record):
            header, its_lines = order
            headers[header[kind.id_key],] = header
            lines |= {(header[kind.id_key], line["rec_id"]): line for line in its_lines}
    sql.execute(f"SELECT {kind.id_key} FROM {TABLES[kind]} WHERE deleted_at IS NOT NULL")
    gone = {*ignored, *(row[kind.id_key] for row in sql.fetchall())}
    return [
        _compare_table(sql, TABLES[kind], [kind.id_key], headers, gone),
        _compare_table(sql, f"{TABLES[kind]}_{kind.lines_key}", [kind.id_key, "rec_id"], lines, gone),
    ]


def expected_order(kind: Kind, record: Record) -> tuple[Record, list[Record]] | None:
    """Returns the header's row and the lines' rows, or None for a transfer that does not belong in the tables."""
    if kind is TRANSFER and int(record["status"]) < 40 and int(record["status"]) != 10:
        return None
    header = _expected(record, kind.header_fields)
    return header, [
        _expected({"rec_id": -position, kind.id_key: header[kind.id_key]} | line, kind.line_fields)
        | {"header_modified": header["modified"]}
        for position, line in enumerate(record[kind.lines_key], start=1)
    ]


def _expected(record: Record, fields: dict[str, str]) -> Record:
    return {"extra": None} | {
        name: None if record.get(name) in (None, "", NO_DATE) else _PARSERS[kind](record[name])
        for name, kind in fields.items()
    }


def _compare_table(sql: DictCursor, table: str, key: list[str], expected: Rows, gone: set[int]) -> Comparison:
    sql.execute(f"SELECT * FROM {table}")
    stored = {tuple(row[column] for column in key): row for row in sql.fetchall() if row[key[0]] not in gone}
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
