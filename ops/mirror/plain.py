"""Turns a message of any stream into plain JSON. docs/reference/messages.md describes the result."""

import json
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from core.current_account import current
from core.model.avro import UnreadableMessage
from core.model.erasure import erased
from core.model.listings import Listing, decode_message
from core.model.orders import Order, Row
from core.mysql.database import Database
from core.state import streams
from core.state.forgotten import Forgotten
from core.tables import catalogue
from core.tables.layout import Layout
from core.tables.rows import Decoder, TableRow, is_row
from core.tables.types import BINARY, INTEGERS, base
from ops.mirror.versions import as_integer
from schemas.declaration import DELETED_AT

_OWN_NAMES = ("account", "stream", "version", "deleted")
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys([*INTEGERS, "year"], int),
    **dict.fromkeys(["float", "double"], float),
    **dict.fromkeys(BINARY, bytes.hex),
    "json": json.loads,
}

Decoded = Order | Listing | TableRow


class Plain(NamedTuple):
    stream: str
    key: str
    text: str


def topic_name(stream: str) -> str:
    """Returns what follows the prefix in the name of a stream's JSON topic."""
    return f"json.{stream}"


class Converter:
    """Converts one account's messages. It needs MySQL for the columns of copied tables, and for forgotten buyers."""

    def __init__(self, database: Database, min_statuses: Mapping[str, int]) -> None:
        self.streams: list[str] = []
        self.layouts: dict[str, Layout] = {}
        self._database, self._min_statuses = database, min_statuses
        self._forgotten, self._rows = Forgotten(), Decoder()

    def refresh(self) -> None:
        """Asks MySQL again. Call it after fetching messages, and before converting them."""
        with self._database.transaction() as sql:
            entries = catalogue.entries(self._database, sql)
            self.streams = [*streams.installed(self._database, sql), *entries]
            self._forgotten.refresh(self._database, sql)
        self.layouts = {stream: entry.layout for stream, entry in entries.items() if entry.layout}

    def decode(self, stream: str, value: bytes) -> Decoded | None:
        """Returns None for a row with other columns than its table has now. The table was then read afresh."""
        if not is_row(stream, value):
            return decode_message(stream, value, self._database.edition)
        row, layout = self._rows.decode(value), self.layouts.get(stream)
        # A deletion is never repeated, and cannot harm a row of the later read, which has a greater version.
        return row if layout and (row.head.layout == layout.id or row.head.kind == "DELETED") else None

    def convert(self, stream: str, message: Decoded | None) -> Plain | None:
        """Returns None for a message that holds no row. It raises `UnreadableMessage` if a value defies its type."""
        try:
            if isinstance(message, Order):
                return self._of_order(message)
            if isinstance(message, Listing):
                values = _typed(message.header, message.stream.header_columns)
                return _plain(stream, message.number, message.fetched_at, values)
            if message is None or message.head.kind == "END":
                return None
            layout = self.layouts[stream]
            if message.head.kind == "DELETED":
                return deletion(stream, layout, message.key, message.head.version)
            values = _typed(dict(zip(layout.names, message.values, strict=True)), layout.types, null=None)
            return _plain(stream, message.key, message.head.version, values)
        except (ValueError, TypeError, ArithmeticError, RecursionError):  # their text may quote the value
            raise UnreadableMessage("one of its values does not fit the type of its column") from None

    def _of_order(self, order: Order) -> Plain:
        stream, is_forgotten = order.stream, self._forgotten.covers(order)
        order = erased(order) if is_forgotten else order
        values = _typed(order.unmarked_header(), stream.header_columns) | {DELETED_AT: order.deleted_at}
        unread = {*order.unread_lists()}
        for lines in stream.lines:
            rows = [_typed(line, lines.columns) for line in order.lines_of(lines)]
            values[lines.name] = None if lines.name in unread and not rows else rows
        counts = not order.deleted_at and order.belongs_in_tables(self._min_statuses.get(stream.name, 0))
        version = as_integer(order.version.believable(), erased=is_forgotten)
        return _plain(stream.name, str(order.id), version, values, deleted=not counts)


def deletion(stream: str, layout: Layout, key: str, version: int) -> Plain:
    """Returns the message for a deleted row of a copied table. Only its key's columns have values."""
    parts = (f"{part:f}" if isinstance(part, Decimal) else part for part in layout.key_values(key))
    values = _typed(dict(zip(layout.key, parts, strict=True)), layout.types, null=None)
    return _plain(stream, key, version, values, deleted=True)


def _typed(row: Row, types: Mapping[str, str], *, null: str | None = "") -> Row:
    """Gives each column its JSON value. A decimal stays text, which no reader rounds."""
    return {
        name: None if (value := row.get(name)) is None or value == null else _reader(kind)(value)
        for name, kind in types.items()
    }


@cache
def _reader(column_type: str) -> Callable[[Any], Any]:
    return _READERS.get(base(column_type), str)


def _plain(stream: str, key: str, version: int, values: Row, *, deleted: bool = False) -> Plain:
    fields = zip(_field_names(tuple(values)), [current(), stream, version, deleted, *values.values()], strict=True)
    return Plain(stream, key, json.dumps(dict(fields), ensure_ascii=False, allow_nan=False, separators=(",", ":")))


@cache
def _field_names(columns: Sequence[str]) -> list[str]:
    """Adds underscores to a column that has one of our own names. Some readers ignore case, so this does too."""
    taken, names = {*_OWN_NAMES, *map(str.lower, columns)}, [*_OWN_NAMES]
    for name in columns:
        if name.lower() in _OWN_NAMES:
            while name.lower() in taken:
                name += "_"
        names.append(name)
    return names
