"""Builds and runs every query on one source table. Rows come as text and bytes, a few at a time."""

import time
from collections.abc import Generator, Iterable, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from core.errors import SettingsError
from core.tables.cursor import Watermark
from core.tables.layout import Layout
from core.tables.types import BLOBS, NUMBERS_AND_TIMES, TEXTS, base
from producer.tables.dialects.portable import Selected
from producer.tables.finishing import Row as Row
from producer.tables.finishing import finished
from producer.tables.shape import Shape
from producer.tables.source import SourceDatabase
from producer.tables.stamps import DAY, FIRST_REAL_TIME, Stamps, stamps_of
from producer.tables.verbatim import Expression, Untyped, condition, relation, untyped

# Holds a connection, so a reader that may stop early must close it.
RowStream = Generator[Row, None, None]


class SourceTable:
    """The rows that a layout takes from a source. A method that returns another such table reads nothing."""

    def __init__(self, source: SourceDatabase, shape: Shape, layout: Layout) -> None:
        self.layout, self.dialect = layout, source.dialect
        self._source = source
        self._table = relation(shape.schema, shape.name, layout.query, layout.source_names.values())
        self._columns = {name: self._table.c[there] for name, there in layout.source_names.items()}
        self._described = {name: shape.columns[there] for name, there in layout.source_names.items()}
        self.key = [self.dialect.comparable(self._columns[name], self._described[name].type) for name in layout.key]
        self.selected = {n: self.dialect.selected(self._columns[n], self._described[n], t) for n, t in layout.columns}
        self._conditions = [condition(layout.where)] if layout.where else []
        self._needs_every_key = True
        self.has_sure_key = any(sure <= {layout.source_names[n] for n in layout.key} for sure in shape.sure_keys)

    def restricted(self, *conditions: Expression) -> "SourceTable":
        """Returns the rows that also meet these conditions."""
        other = copy(self)
        other._conditions = [*self._conditions, *conditions]
        return other

    def unfiltered(self) -> "SourceTable":
        """Returns all rows of the table, whether or not they meet the setting `where`."""
        other = copy(self)
        other._conditions = []
        return other

    def filtered_out(self) -> "SourceTable":
        """Returns the rows that do not meet `where`, even because of a NULL, and whose keys could have been copied."""
        fails = sa.case((condition(str(self.layout.where)), 0), else_=1) == 1
        other = self.unfiltered().restricted(fails, *(part.is_not(None) for part in self.key))
        other._needs_every_key = False
        return other

    def keys_and_stamps(self) -> "SourceTable":
        """Returns the same rows with no other columns than the key and `updated`."""
        other, kept = copy(self), (*self.layout.key, self.layout.updated)
        other.layout = replace(self.layout, columns=tuple(one for one in self.layout.columns if one.name in kept))
        return other

    def as_stored(self) -> "SourceTable":
        """Returns the same rows with their numbers and times as the driver gives them. Keys are as usual."""
        other = copy(self)
        other.selected = self.selected | {
            name: Selected(self.dialect.as_stored(self._columns[name], self._described[name].type))
            for name, kind in self.layout.columns
            if name not in self.layout.key and base(kind) in NUMBERS_AND_TIMES
        }
        return other

    def time_of(self, row: Row) -> datetime | None:
        """Returns the time in a row's `updated`, if it has a real one."""
        return self.stamps.parse(row[self.layout.names.index(str(self.layout.updated))])

    @cached_property
    def stamps(self) -> Stamps:
        name = str(self.layout.updated)
        column = self._columns[name]

        def samples() -> list[str]:
            # A year or a Unix time starts with 1 or 2. Next year's would be a placeholder.
            digits = column.between(untyped("1"), untyped(str(time.gmtime().tm_year + 1)))
            found = [self._one(sa.select(end(column)).where(digits)) for end in (sa.func.min, sa.func.max)]
            return [text.strip() for text in found if text]

        return stamps_of(column, self._described[name], self.dialect, samples)

    @property
    def has_only_dates(self) -> bool:
        return self.stamps.unit == DAY

    def clock(self) -> tuple[float, datetime]:
        """Returns the source's time, both as Unix time and as `updated` would be stamped."""
        with self._source.transaction() as connection:
            unix, local = self.dialect.now(connection)
        if self.layout.updated and self.stamps.zone:
            return unix, datetime.fromtimestamp(unix, self.stamps.zone).replace(tzinfo=None)
        return unix, local

    def watermark(self, last: Watermark | None) -> tuple[float, Watermark]:
        """Returns the source's Unix time, and how the table stands now. It ignores `where`, so that an index serves."""
        (unix, clock), our_time = self.clock(), time.time()
        newest = self.newest_before(clock + self.stamps.unit)
        has_risen = last and newest and (not last.newest or newest > last.newest)
        newest_since = clock if has_risen else last.newest_since if last else None
        is_cheap = self.layout.has_integer_key and self.has_sure_key
        last_key = int(self._one(sa.select(sa.func.max(self.key[0]))) or 0) if is_cheap else None
        return unix, Watermark(
            clock=clock, newest=newest, newest_since=newest_since, our_time=our_time, last_key=last_key
        )

    def newest_before(self, end: datetime) -> datetime | None:
        """Returns the latest real time in `updated` that is before `end`, in any row of the table."""
        stamps, described, found = self.stamps, self._described[str(self.layout.updated)], []
        for form in stamps.forms:
            newest: Expression = sa.func.max(form.column)
            if isinstance(described.type, sa.DateTime):
                newest = self.dialect.value(newest, described.type, described.target_type)
            found.append(stamps.parse(self._one(sa.select(newest).where(stamps.in_form(form, FIRST_REAL_TIME, end)))))
        return max(filter(None, found), default=None)

    def require_stamps(self) -> None:
        """Fails if `updated` is a column of numbers or text that has values, and none of them is a time."""
        name = str(self.layout.updated)
        column, described = self._columns[name], self._described[name]
        if isinstance(described.type, sa.DateTime | sa.Date) or self.newest_before(self.clock()[1] + DAY):
            return
        is_filled = column != untyped(0)
        if isinstance(described.type, sa.String):  # with no '', which is NULL in Oracle
            is_filled = (column > untyped(" ")) & (column != untyped("0")) & column.not_like(untyped("0000%"))
        if self.restricted(is_filled).has_at_least(1):
            raise SettingsError(
                f"`updated` must be a date or a time, and {name} is {described.target_type}. Its values in "
                f"{self.layout.table} are not Unix seconds or milliseconds, nor text such as 2026-01-05 10:00:00."
            )

    def count(self) -> int:
        return int(self._one(self._select(sa.func.count())))

    def count_among(self, condition: Expression) -> tuple[int, int]:
        """Returns how many rows there are, and how many of them meet the condition."""
        with self._source.transaction() as connection:
            ask = self._select(sa.func.count(), sa.func.count(sa.case((condition, 1))))
            counts: Sequence[int] = connection.execute(ask).one()
        return counts[0], counts[1]

    def has_at_least(self, rows: int) -> bool:
        some = self._select(sa.literal_column("1").label("one")).limit(rows).subquery()
        return bool(self._one(sa.select(sa.func.count()).select_from(some)) >= rows)

    def require_unique_key(self, among: Expression | None = None) -> None:
        """Fails if rows share a key, since they would overwrite each other. `among` picks the rows to check."""
        if self.has_sure_key:
            return
        checked = self if among is None else self.restricted(among)
        parts = [part.label(f"k{number}") for number, part in enumerate(self.key)]
        keys = self._select(*parts).subquery()
        shared = sa.select(sa.func.count()).select_from(keys).group_by(*keys.c).having(sa.func.count() > 1)
        if among is not None:
            some = checked._select(*parts).distinct().subquery()
            shared = shared.join(some, sa.and_(*(a == b for a, b in zip(keys.c, some.c, strict=True))))
        has_null = checked.restricted(sa.or_(*(part.is_(None) for part in self.key))).has_at_least(1)
        if has_null or self._one(shared.limit(1)):
            raise SettingsError(
                f"Rows of {self.layout.table} share a value of {', '.join(self.layout.key)}, or have NULL there. "
                "Choose another `key`."
            )

    def everything(self) -> RowStream:
        """Reads all rows in one statement, and so as they were at one moment."""
        return self._stream(self._rows)

    def after(self, key: str | None, most: int) -> RowStream:
        """Reads at most so many rows that follow `key`, in key order."""
        ask = self._rows.order_by(*self.key).limit(most)
        if key is None:
            return self._stream(ask)
        # Spelled out, because MySQL uses no index for (a, b) > (1, 2).
        pairs = list(zip(self.key, map(untyped, self._key_values(key)), strict=True))
        later = [sa.and_(*(a == b for a, b in pairs[:n]), part > value) for n, (part, value) in enumerate(pairs)]
        return self._stream(ask.where(pairs[0][0] >= pairs[0][1], sa.or_(*later)))

    def changed(self, since: datetime | None) -> RowStream:
        """Reads the rows updated since then, and those that have no time.

        It uses one statement and no pages, so any number of rows may share a time.
        """
        return self.restricted(self.has_changed(since)).everything()

    def has_changed(self, since: datetime | None) -> Expression:
        return sa.true() if since is None else self.stamps.between(since) | self.stamps.timeless()

    def newest_rows(self, end: datetime, most: int) -> RowStream:
        """Reads the rows that were updated last before `end`."""
        for form in self.stamps.forms:
            real = self._rows.where(self.stamps.in_form(form, FIRST_REAL_TIME, end))
            yield from self._stream(real.order_by(form.column.desc()).limit(most))

    def with_keys(self, keys: Sequence[str]) -> RowStream:
        if keys:
            yield from self.restricted(self.has_key_in(keys)).everything()

    def keys_among(self, keys: Sequence[str]) -> set[str]:
        """Returns those of these keys that the table has."""
        brief = self.keys_and_stamps()
        return {*map(brief.layout.key_of, brief.with_keys(keys))}

    def has_key_in(self, keys: Iterable[str]) -> Expression:
        wanted = [self._key_values(key) for key in keys]
        if len(self.key) == 1:
            return self.key[0].in_(sa.bindparam(None, [value for (value,) in wanted], type_=Untyped()))
        if self.dialect.compares_tuples:
            return sa.tuple_(*self.key).in_([sa.tuple_(*map(untyped, key)) for key in wanted])
        return sa.or_(*(sa.and_(*(a == untyped(b) for a, b in zip(self.key, key, strict=True))) for key in wanted))

    def key_at(self, place: int) -> Any:
        """Returns the first part of the key at this place in key order, from 1, or None if there are fewer rows."""
        return self._one(self._select(self.key[0]).order_by(*self.key).offset(place - 1).limit(1))

    def totals(self, group: Expression, *totals: Expression) -> dict[Any, tuple[Any, ...]]:
        """Returns these aggregates for each value of `group`."""
        with self._source.transaction() as connection:
            ask = self._select(group, *totals).group_by(sa.literal_column("1"))
            return {row[0]: tuple(row[1:]) for row in connection.execute(ask)}

    def _key_values(self, key: str) -> list[object]:
        parts = zip(self.layout.key, self.layout.key_values(key), strict=True)
        return [self.dialect.key_part(value, self._described[name]) for name, value in parts]

    @property
    def _rows(self) -> sa.Select[Any]:
        return self._select(*(self.selected[n].expression.label(f"c{i}") for i, n in enumerate(self.layout.names)))

    def _select(self, *values: Expression) -> sa.Select[Any]:
        return sa.select(*values).select_from(self._table).where(*self._conditions)

    def _one(self, ask: sa.Select[Any]) -> Any:
        with self._source.transaction() as connection:
            return connection.scalar(ask)

    def _stream(self, ask: sa.Select[Any]) -> RowStream:
        at_once = 32 if {*map(base, self.layout.types.values())} & {*TEXTS, *BLOBS, "json"} else 1000
        with (
            self._source.transaction() as connection,
            connection.execute(ask, execution_options={"yield_per": at_once}) as result,
        ):
            cursor = result.cursor
            try:
                self.dialect.speed_up(cursor)
                for rows in result.partitions():
                    yield from finished(rows, self.layout, self.selected, needs_every_key=self._needs_every_key)
            except BaseException:
                self.dialect.abandon(cursor)
                connection.invalidate()
                raise
