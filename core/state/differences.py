"""Compares orders from the ERP with the rows that are really in the tables."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from pymysql.cursors import Cursor

from core.model.orders import Order, Row, Version
from core.mysql.database import Database
from core.state import ledger
from schemas.declaration import USUAL_LINE_KEY, Stream


class Rows(NamedTuple):
    """One order's rows, with values as in a message and no NULLs."""

    header: Row | None
    lines: dict[int, Row]


class Comparison(NamedTuple):
    order: Order
    entry: ledger.Entry | None
    expected: Rows
    stored: Rows

    @property
    def equal(self) -> bool:
        return self.stored == self.expected

    @property
    def held(self) -> Version | None:
        return self.entry.version if self.entry else None

    @property
    def has_landed(self) -> bool:
        """Whether this very content once came from the ERP and was written, whatever became of its rows."""
        return self.entry is not None and self.entry.digest == self.order.digest and not self.is_imported

    @property
    def is_imported(self) -> bool:
        return self.entry is not None and self.entry.version.is_imported


def compare(database: Database, orders: Sequence[Order], min_transfer_status: int) -> list[Comparison]:
    """For orders of one stream."""
    if not orders:
        return []
    stream, ids = orders[0].stream, [order.id for order in orders]
    with database.snapshot() as sql:
        entries, stored = ledger.entries(database, sql, stream, ids), stored_rows(database, sql, stream, ids)
    return [
        Comparison(order, entries.get(order.id), _as_rows(order, min_transfer_status), stored[order.id])
        for order in orders
    ]


def differences(
    database: Database, orders: Sequence[Order], min_transfer_status: int
) -> list[tuple[Order, Version | None]]:
    """Those that MySQL lacks or holds differently, each with the ledger's version."""
    # Also one that rightly has no rows: without its ledger entry, an older version could still land.
    compared = compare(database, orders, min_transfer_status)
    return [(one.order, one.held) for one in compared if not (one.equal and one.has_landed)]


def stored_rows(database: Database, sql: Cursor, stream: Stream, ids: list[int]) -> dict[int, Rows]:
    headers = _rows(sql, stream, database.table(stream.table), stream.header_columns, ids)
    lines = _rows(sql, stream, database.table(stream.line_table), [*stream.line_columns, "header_modified"], ids)
    return {i: Rows(next(iter(headers[i]), None), {line[USUAL_LINE_KEY]: line for line in lines[i]}) for i in ids}


def _as_rows(order: Order, min_transfer_status: int) -> Rows:
    if not order.belongs_in_tables(min_transfer_status):
        return Rows(None, {})
    stamp = {"header_modified": order.header["modified"]}
    lines = {line[USUAL_LINE_KEY]: _comparable((line | stamp).items()) for line in order.lines}
    return Rows(_comparable(order.header.items()), lines)


def _rows(sql: Cursor, stream: Stream, table: str, columns: Iterable[str], ids: list[int]) -> dict[int, list[Row]]:
    names = list(columns)
    sql.execute(f"SELECT `{'`, `'.join(names)}` FROM {table} WHERE {stream.key} IN %s", [ids])
    by_order = defaultdict(list)
    for values in sql.fetchall():
        row = _comparable(zip(names, values, strict=True))
        by_order[row[stream.key]].append(row)
    return by_order


def _comparable(columns: Iterable[tuple[str, Any]]) -> Row:
    """In the form of a message, but with `extra` parsed, since MySQL rewrites JSON text."""
    return {
        name: json.loads(value) if name == "extra" else str(value) if isinstance(value, Decimal | datetime) else value
        for name, value in columns
        if value is not None
    }
