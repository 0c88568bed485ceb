"""Compares orders from the ERP with the rows that are really in the tables."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from pymysql.cursors import Cursor

from core import ledger
from core.mysql import Database
from core.orders import Order, Row, Version
from core.streams import LINE_KEY, Stream


class Difference(NamedTuple):
    order: Order
    held: Version | None  # the ledger's


def differences(database: Database, orders: Sequence[Order], min_transfer_status: int) -> list[Difference]:
    """Those of one stream's orders that MySQL lacks or holds differently."""
    if not orders:
        return []
    stream, ids = orders[0].stream, [order.id for order in orders]
    with database.transaction() as sql:
        entries = ledger.entries(database, sql, stream, ids)
        headers = _rows(sql, stream, database.table(stream.table), stream.header_columns, ids)
        lines = _rows(sql, stream, database.table(stream.line_table), [*stream.line_columns, "header_modified"], ids)
    found = []
    for order in orders:
        entry = entries.get(order.id)
        expected = _as_rows(order) if order.belongs_in_tables(min_transfer_status) else []
        stored = headers[order.id] + sorted(lines[order.id], key=lambda line: line[LINE_KEY])
        # Also when it has no rows: without its ledger entry, an older version could still land.
        if not entry or entry.digest != order.digest or stored != expected:
            found.append(Difference(order, entry.version if entry else None))
    return found


def _as_rows(order: Order) -> list[Row]:
    lines = [line | {"header_modified": order.header["modified"]} for line in order.lines]
    return [_comparable(row.items()) for row in (order.header, *lines)]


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
