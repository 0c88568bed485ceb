"""Compares orders from the ERP with the rows that are really in the tables."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from pymysql.cursors import Cursor

from core.model.orders import Order, Row, Version
from core.mysql.database import Database
from core.state import ledger
from schemas.declaration import DELETED_AT, EXTRA, Field, Lines, Stream

LineId = int | tuple[str, int]  # the line's key; in any list but the stream's first, the list's name and the key


class Rows(NamedTuple):
    """One order's rows, with values as in a message and no NULLs.

    A marked header also has `deleted_at`, so it differs from any order that the ERP sends.
    """

    header: Row | None
    lines: dict[LineId, Row]

    @property
    def deleted_at(self) -> str | None:
        return self.header.get(DELETED_AT) if self.header else None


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
        """Says whether this very content once came from the ERP and was written, whatever became of its rows."""
        if self.entry is None or self.is_imported:
            return False
        # The same document has another digest when it comes with other lines of a partial list, or fewer fields.
        is_partial = self.order.is_thin or any(lines.partial for lines in self.order.stream.lines)
        return self.entry.digest == self.order.digest or (is_partial and self.equal)

    @property
    def is_imported(self) -> bool:
        return self.entry is not None and self.entry.version.is_imported


def compare(database: Database, orders: Sequence[Order], min_status: int) -> list[Comparison]:
    """Sets each order beside its stored rows. The orders must be of one stream."""
    if not orders:
        return []
    stream, ids = orders[0].stream, [order.id for order in orders]
    with database.snapshot() as sql:
        entries, stored = ledger.entries(database, sql, stream, ids), stored_rows(database, sql, stream, ids)
    return [_comparison(order, entries.get(order.id), stored[order.id], min_status) for order in orders]


def differences(database: Database, orders: Sequence[Order], min_status: int) -> list[tuple[Order, Version | None]]:
    """Returns the orders that MySQL lacks or holds differently, each with the ledger's version."""
    # Also one that rightly has no rows: without its ledger entry, an older version could still land.
    compared = compare(database, orders, min_status)
    return [(one.order, one.held) for one in compared if not (one.equal and one.has_landed)]


def stored_rows(database: Database, sql: Cursor, stream: Stream, ids: list[int]) -> dict[int, Rows]:
    headers = _rows(sql, stream, database.table(stream.table), compared_columns(stream), ids)
    found = {order_id: Rows(next(iter(headers[order_id]), None), {}) for order_id in ids}
    for lines in stream.lines:
        columns = lines.columns | {"header_modified": "datetime"}
        for order_id, rows in _rows(sql, stream, database.table(stream.table_of(lines)), columns, ids).items():
            found[order_id].lines.update((_line_id(stream, lines, row), row) for row in rows)
    return found


def compared_columns(stream: Stream) -> dict[str, str]:
    """Returns the SQL type of each column that a header in `Rows` can have."""
    return {DELETED_AT: "datetime"} | stream.header_columns


def list_and_key(stream: Stream, line_id: LineId) -> tuple[Lines, int]:
    name, key = (stream.line_list, line_id) if isinstance(line_id, int) else line_id
    return next(lines for lines in stream.lines if lines.name == name), key


def _line_id(stream: Stream, lines: Lines, row: Row) -> LineId:
    key: int = row[lines.key]
    return key if lines.name == stream.line_list else (lines.name, key)


def _comparison(order: Order, entry: ledger.Entry | None, stored: Rows, min_status: int) -> Comparison:
    stream = order.stream
    if not order.belongs_in_tables(min_status):
        return Comparison(order, entry, Rows(None, {}), stored)
    header = _comparable(order.header.items(), stream.header_columns)
    if stream.time_from and stored.header:  # the stored time may come from a line that the ERP left out now
        header[stream.time] = max(order.modified, stored.header[stream.time])
    expected = Rows(_as_kept(header, stored.header, stream.stored_fields) if order.is_thin else header, {})
    for lines in stream.lines:
        if lines.partial:  # a stored line that the ERP did not send is no difference
            expected.lines.update(one for one in stored.lines.items() if list_and_key(stream, one[0])[0] is lines)
        for line in order.lines_of(lines):
            line_id = _line_id(stream, lines, line)
            # In a partial list, each line has the time of the last version that it came with.
            held = stored.lines.get(line_id, {}) if lines.partial else {}
            stamp = {"header_modified": held.get("header_modified", order.modified)}
            row = _comparable((line | stamp).items(), lines.columns)
            expected.lines[line_id] = (
                _as_kept(row, stored.lines.get(line_id), lines.stored_fields) if order.is_thin else row
            )
    return Comparison(order, entry, expected, stored)


def _as_kept(thin: Row, stored: Row | None, fields: Sequence[Field]) -> Row:
    """Takes the fields that only one endpoint sends from the stored row, since archiving is no difference."""
    if stored is None:
        return thin
    names = {EXTRA, *(one.name for one in fields if one.only)}
    return {name: value for name, value in thin.items() if name not in names} | {
        name: value for name, value in stored.items() if name in names
    }


def _rows(sql: Cursor, stream: Stream, table: str, columns: Mapping[str, str], ids: list[int]) -> dict[int, list[Row]]:
    sql.execute(f"SELECT `{'`, `'.join(columns)}` FROM {table} WHERE {stream.key} IN %s", [ids])
    by_order = defaultdict(list)
    for values in sql.fetchall():
        row = _comparable(zip(columns, values, strict=True), columns)
        by_order[row[stream.key]].append(row)
    return by_order


def _comparable(values: Iterable[tuple[str, Any]], types: Mapping[str, str]) -> Row:
    """Puts a row into the form of a message, but with JSON parsed, since MySQL rewrites JSON text."""
    row = {
        name: f"{value:f}" if isinstance(value, Decimal) else str(value) if isinstance(value, datetime) else value
        for name, value in values
        if value is not None
    }
    return row | {name: json.loads(row[name]) for name, kind in types.items() if kind == "json" and name in row}
