"""Reads one table of the old job as text. It may have any types, any key and no index, and is never written to."""

import sqlite3
import struct
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from functools import cached_property
from itertools import islice

import sqlalchemy as sa
import structlog

from core.errors import Failure
from core.model.orders import Row
from core.runtime.lifecycle import Lifecycle
from core.tables.layout import Column, Layout, Value
from core.tables.types import BINARY, INTEGERS, base
from producer.tables.finishing import UnreadableRow
from producer.tables.queries import RowStream, SourceTable
from producer.tables.source import SourceDatabase

_ASKED_AT_ONCE = 1000

log = structlog.get_logger()


def scratch() -> sqlite3.Connection:
    """Opens a temporary database, for ids that may not fit in memory. SQLite deletes it, even after a crash."""
    return sqlite3.connect("")


class OldTable:
    """One table of the old job. Column names are in lower case here, whatever the table's are."""

    def __init__(self, source: SourceDatabase, name: str, lifecycle: Lifecycle) -> None:
        self.name, self._lifecycle = name, lifecycle
        self._source, self._shape = source, source.shape(name)
        self._spelled = {column.lower(): column for column in self._shape.columns}
        self.columns = list(self._spelled)
        primary = [column.lower() for column in self._shape.primary_key]
        self.row_id = primary[0] if len(primary) == 1 else None

    def scan(self, columns: Sequence[str], *, modified_since: datetime | None = None) -> Iterator[Row]:
        """Reads these columns of every row. With `modified_since`, the last column must be the row's time."""
        table = self._table(columns, columns[0], updated=columns[-1] if modified_since else None)
        return self._named(table, table.changed(modified_since))

    def rows_by(self, link: str, columns: Iterable[str]) -> "RowsByLink":
        return RowsByLink(self, link, list(dict.fromkeys([link, *filter(None, [self.row_id]), *columns])))

    def is_indexed(self, column: str) -> bool:
        return self._spelled[column] in self._shape.indexed

    def is_filled(self, column: str) -> bool:
        """Says whether any row has a value there. The old job may have made a column and never filled it."""
        table = sa.table(sa.quoted_name(self.name, quote=True), sa.column(sa.quoted_name(self._spelled[column], True)))
        with self._source.transaction() as connection:
            filled = sa.cast(table.c[0], sa.Text).not_in(["", "0"])
            return connection.scalar(sa.select(sa.literal(1)).where(filled).limit(1)) is not None

    def where(self, column: str, values: Iterable[str], columns: Sequence[str]) -> Iterator[Row]:
        table = self._table(columns, column)
        takes_text = base(table.layout.types[table.layout.key[0]]) not in INTEGERS
        left = (value for value in values if takes_text or value.isdecimal())
        while some := list(islice(left, _ASKED_AT_ONCE)):
            yield from self._named(table, table.with_keys(some))

    def _table(self, columns: Sequence[str], key: str, *, updated: str | None = None) -> SourceTable:
        names = [self._spelled[name] for name in columns]
        typed = tuple(Column(name, self._shape.columns[name].target_type) for name in names)
        layout = Layout(self.name, self.name, typed, (self._spelled[key],), updated and self._spelled[updated])
        return SourceTable(self._source, self._shape, layout)

    def _named(self, table: SourceTable, rows: RowStream) -> Iterator[Row]:
        names = [name.lower() for name in table.layout.names]
        odd = [(name.lower(), kind) for name, kind in table.layout.columns if base(kind) in (*BINARY, "float")]
        with closing(rows):
            for values in rows:
                self._lifecycle.check()
                if isinstance(values, UnreadableRow):
                    raise Failure(f"A row of {self.name} cannot be read: {values.problem.partition(';')[0]}.")
                row: Row = dict(zip(names, values, strict=True))
                for name, kind in odd:
                    row[name] = _as_written(row[name], kind)
                yield row


class RowsByLink:
    """Finds the rows of some orders without a pass over the table for each batch of them."""

    def __init__(self, table: OldTable, link: str, columns: Sequence[str]) -> None:
        self._table, self._link, self._columns = table, link, columns
        if not (table.is_indexed(link) or table.row_id):
            log.warning("A large table will be slow to read without an index", table=table.name, column=link)

    def find(self, links: Collection[str]) -> dict[str, list[Row]]:
        """Returns the rows that hold each of these values, with the one that was written last at the end."""
        table, link, found = self._table, self._link, {one: list[Row]() for one in links}
        if table.is_indexed(link) or not table.row_id:
            rows = table.where(link, links, self._columns)
        else:
            ask = "SELECT row_id FROM places WHERE link = ?"
            row_ids = [row_id for one in links for (row_id,) in self._places.execute(ask, [one])]
            rows = table.where(table.row_id, row_ids, self._columns)
        for row in sorted(rows, key=self._age):
            found.get(row[link], []).append(row)
        return found

    @cached_property
    def _places(self) -> sqlite3.Connection:
        """Builds, in a temporary database, the index that the table lacks."""
        table, places = self._table, scratch()
        log.info("Listing the rows first, as there is no index", table=table.name, column=self._link)
        places.execute("CREATE TABLE places (link TEXT, row_id TEXT)")
        rows = table.scan([self._link, str(table.row_id)])
        places.executemany("INSERT INTO places VALUES (?, ?)", (tuple(row.values()) for row in rows))
        places.execute("CREATE INDEX by_link ON places (link)")
        return places

    def _age(self, row: Row) -> tuple[int, str]:
        row_id = row.get(self._table.row_id or "") or ""
        return len(row_id), row_id


def _as_written(value: Value, column_type: str) -> Value:
    """Turns a value back into the text that was written. A FLOAT that was given 12.34 holds 12.340000152587891."""
    if isinstance(value, bytes):
        return str(int.from_bytes(value)) if column_type.startswith("bit") else value.decode(errors="replace")
    if value is None or column_type != "float":
        return value
    spellings = (f"{float(value):.{digits}g}" for digits in range(1, 10))
    return next((one for one in spellings if struct.pack("f", float(one)) == struct.pack("f", float(value))), value)
