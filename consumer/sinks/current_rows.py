"""Compares the stored rows of a batch's orders with the new ones, and writes only the difference.

Reading a row costs MySQL a fifth of writing it. Every value is compared, so a replay still mends any damage.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from pymysql.cursors import Cursor

from consumer.sinks.prepared import PreparedOrder
from core.mysql.database import Database
from core.mysql.row_text import RowText, as_we_escape
from core.mysql.shortcuts import Shortcuts
from core.mysql.upsert import id_list, literals, overwrite, upsert
from schemas.declaration import DELETED_AT, Lines, Stream, kept_from_archive

Key = tuple[Any, ...]  # of a row; it starts with its order's id


class Difference:
    """What must change in the table of a stream's headers, or in that of one of its lists of `lines`."""

    def __init__(
        self,
        database: Database,
        sql: Cursor,
        stream: Stream,
        orders: Sequence[PreparedOrder],
        lines: Lines | None = None,
    ) -> None:
        """Reads and locks the stored rows."""
        self._sql = sql
        self._table = database.table(stream.table_of(lines) if lines else stream.table)
        self._key = [stream.key, lines.key] if lines else [stream.key]
        self._part = lines or stream
        self._more = [] if lines else ["synced_at = NOW(6)"]
        self._rows = _lines(orders, lines) if lines else _headers(orders)
        self._stored = self._read([order.id for order in orders]) if orders else {}
        self._differing = {key for key, row in self._rows.items() if self._stored.get(key) != row}
        self.vanished = sorted(self._stored.keys() - self._rows.keys())

    @property
    def order_ids(self) -> set[int]:
        """Returns the ids of the orders that are not right in this table."""
        return {key[0] for key in (*self._differing, *self.vanished)}

    def also_write(self, keys: Iterable[Key]) -> None:
        self._differing.update(keys)

    def write(self, shortcuts: Shortcuts, *, thin: bool) -> None:
        """Writes the rows that are new or differ. A thin version leaves alone what the archive lacks."""
        sql, table, columns = self._sql, self._table, [*written_columns(self._part)]
        new = [row for key, row in self._rows.items() if key not in self._stored]
        keys = [key for key in self._rows if key in self._differing and key in self._stored]
        stored, changed = [self._stored[key] for key in keys], [self._rows[key] for key in keys]
        left = []
        if thin or not shortcuts.update(sql, table, columns, self._key, stored, changed, self._more):
            left += changed
        if not shortcuts.insert(sql, table, columns, new):
            left += new
        if left:
            upsert(sql, table, columns, left, [*updates(self._part, thin=thin), *self._more], key=self._key)

    def _read(self, ids: Collection[int]) -> dict[Key, bytes]:
        self._sql.execute(
            f"SELECT {', '.join(self._key)}, {_stored_text(self._part)} FROM {self._table} FORCE INDEX (PRIMARY) "
            f"WHERE {self._key[0]} IN ({id_list(ids)}) FOR UPDATE"
        )
        return {row[:-1]: as_we_escape(row[-1]) for row in self._sql.fetchall()}


def updates(part: Stream | Lines, *, thin: bool) -> list[str]:
    """Returns the assignments that replace a stored row."""
    kept = kept_from_archive(part.stored_fields) if thin else []
    # An object from the archive may lack some of its own fields, so it is merged into the stored one.
    merged = "`{0}` = COALESCE(JSON_MERGE_PATCH(`{0}`, VALUES(`{0}`)), `{0}`, VALUES(`{0}`))"
    forms = {True: merged, False: "`{0}` = COALESCE(VALUES(`{0}`), `{0}`)"}
    names = {one.name for one in kept}
    replaced = overwrite(name for name in written_columns(part) if name not in names)
    return [*replaced, *(forms[one.type == "json"].format(one.name) for one in kept)]


def _headers(orders: Iterable[PreparedOrder]) -> Mapping[Key, bytes]:
    return {(order.id,): b"%b,%b" % (order.header_values, literals([order.deleted_at])) for order in orders}


def _lines(orders: Iterable[PreparedOrder], lines: Lines) -> Mapping[Key, bytes]:
    return {
        (line[order.stream.key], line[lines.key]): row
        for order in orders
        for line, row in zip(order.lines_of(lines), order.lines_with(order.modified, of=lines), strict=True)
    }


@cache
def written_columns(part: Stream | Lines) -> dict[str, str]:
    """Maps each column that a write sets to its SQL type, in the order of a row's values."""
    if isinstance(part, Stream):
        return part.header_columns | {DELETED_AT: "datetime"}
    return part.columns | {"header_modified": "datetime"}


@cache
def _stored_text(part: Stream | Lines) -> str:
    return RowText(written_columns(part)).of_stored_row
