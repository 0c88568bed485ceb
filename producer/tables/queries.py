"""Builds and runs every query on one source table. Rows come as text and bytes, a few at a time."""

import time
from collections.abc import Generator, Sequence
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from core.errors import SettingsError
from core.tables.cursor import Watermark
from core.tables.layout import Layout, Value
from core.tables.types import BLOBS, TEXTS, base
from core.times import from_microseconds
from producer.tables.dialects import Expression
from producer.tables.source import Shape, SourceDatabase

Row = tuple[Value, ...]
# Holds a connection, so a reader that may stop early must close it.
RowStream = Generator[Row, None, None]

# An earlier time is a placeholder, such as 0000-00-00 or 1970-01-01, and says no more than NULL does.
_FIRST_REAL_TIME = "1971-01-01"


class SourceTable:
    def __init__(self, source: SourceDatabase, shape: Shape, layout: Layout) -> None:
        self.layout = layout
        self._source, self._shape = source, shape
        # With no types, so that SQLAlchemy neither converts a value nor casts a parameter.
        self._table = sa.table(_name(shape.name), *(sa.column(_name(n)) for n in layout.names), schema=shape.schema)
        self._key = [source.dialect.comparable(self._table.c[name], shape.columns[name].type) for name in layout.key]
        self._rows = sa.select(*(self._value(self._table.c[n], n).label(f"c{i}") for i, n in enumerate(layout.names)))
        self._fetched_at_once = 32 if {*map(base, layout.types.values())} & {*TEXTS, *BLOBS, "json"} else 1000

    def clock(self) -> tuple[float, datetime]:
        """Returns the source's time, both as Unix time and as `updated` would be stamped."""
        with self._source.transaction() as connection:
            unix, local = self._source.dialect.now(connection)
        if self.layout.updated and self._source.dialect.is_instant(self._shape.columns[self.layout.updated].type):
            return unix, from_microseconds(round(unix * 1e6)).replace(tzinfo=None)
        return unix, local

    def watermark(self, last: Watermark | None) -> tuple[float, Watermark]:
        """Returns the source's Unix time, and how the table stands now."""
        (unix, clock), our_time, updated = self.clock(), time.time(), self._updated
        ask = sa.select(self._value(sa.func.max(updated), updated.name))
        text = self._one(ask.where(updated >= _untyped(_FIRST_REAL_TIME), updated <= _untyped(self._spelled(clock))))
        newest = datetime.fromisoformat(text) if text else None
        has_risen = last and newest and (not last.newest or newest > last.newest)
        newest_since = clock if has_risen else last.newest_since if last else None
        return unix, Watermark(clock=clock, newest=newest, newest_since=newest_since, our_time=our_time)

    def count(self) -> int:
        return int(self._one(sa.select(sa.func.count()).select_from(self._table)))

    def require_unique_key(self) -> None:
        """Fails if rows share a key, since they would overwrite each other."""
        if any(sure <= set(self.layout.key) for sure in self._shape.sure_keys):
            return
        has_null = sa.or_(*(part.is_(None) for part in self._key))
        ask = sa.select(sa.func.count()).select_from(self._table)
        if self._one(ask.where(has_null)) or self._one(ask.group_by(*self._key).having(sa.func.count() > 1).limit(1)):
            raise SettingsError(
                f"Rows of {self.layout.table} share a value of {', '.join(self.layout.key)}, or have NULL there. "
                "Choose another `key`."
            )

    def everything(self) -> RowStream:
        """Reads all rows in one statement, and so as they were at one moment."""
        return self._stream(self._rows)

    def after(self, key: str | None, most: int) -> RowStream:
        """Reads at most so many rows that follow `key`, in key order."""
        ask = self._rows.order_by(*self._key).limit(most)
        if key is None:
            return self._stream(ask)
        # Spelled out, because MySQL uses no index for (a, b) > (1, 2).
        pairs = list(zip(self._key, map(_untyped, self.layout.key_values(key)), strict=True))
        later = [sa.and_(*(a == b for a, b in pairs[:n]), part > value) for n, (part, value) in enumerate(pairs)]
        return self._stream(ask.where(pairs[0][0] >= pairs[0][1], sa.or_(*later)))

    def changed(self, since: datetime | None) -> RowStream:
        """Reads the rows updated since then, and those that have no time.

        It uses one statement and no pages, so any number of rows may share a time.
        """
        if since is None:
            return self.everything()
        updated = self._updated
        timeless = updated.is_(None) | (updated < _untyped(_FIRST_REAL_TIME))
        return self._stream(self._rows.where((updated >= _untyped(self._spelled(since))) | timeless))

    def with_keys(self, keys: Sequence[str]) -> RowStream:
        wanted = [self.layout.key_values(key) for key in keys]
        if len(self._key) == 1:
            found = self._key[0].in_(sa.bindparam("keys", [value for (value,) in wanted], type_=_Untyped()))
        else:
            found = sa.tuple_(*self._key).in_([sa.tuple_(*map(_untyped, key)) for key in wanted])
        if keys:
            yield from self._stream(self._rows.where(found))

    @property
    def has_only_dates(self) -> bool:
        return self.layout.types[self._updated.name] == "date"

    @property
    def _updated(self) -> sa.ColumnClause[Any]:
        return self._table.c[str(self.layout.updated)]

    def _spelled(self, moment: datetime) -> str:
        return str(date(moment.year, moment.month, moment.day) if self.has_only_dates else moment)

    def _value(self, expression: Expression, name: str) -> Expression:
        return self._source.dialect.value(expression, self._shape.columns[name].type, self.layout.types[name])

    def _one(self, ask: sa.Select[Any]) -> Any:
        with self._source.transaction() as connection:
            return connection.scalar(ask)

    def _stream(self, ask: sa.Select[Any]) -> RowStream:
        with (
            self._source.transaction() as connection,
            connection.execute(ask, execution_options={"yield_per": self._fetched_at_once}) as result,
        ):
            cursor = result.cursor
            try:
                for rows in result.partitions():
                    yield from map(tuple, rows)
            except BaseException:
                self._source.dialect.abandon(cursor)
                connection.invalidate()
                raise


class _Untyped(sa.types.UserDefinedType[Any]):
    """Leaves it to the server to read a parameter as the type of the column beside it."""

    cache_ok = True


def _untyped(value: object) -> Expression:
    return sa.literal(value, _Untyped())


def _name(name: str) -> str:
    return sa.quoted_name(name, quote=True)
