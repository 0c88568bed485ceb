"""Finds documents in MySQL by any number that they have: the ERP's, the platform's or the carrier's."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Literal, NamedTuple

from pymysql.cursors import Cursor

from core.mysql.database import Database
from ops.trace.pasted import numbers_in
from schemas.declaration import OtherNumber, Stream

MOST_HITS = 10  # in one stream. One more is returned, to show that there are more.

Kind = Literal["own", "former"] | OtherNumber


class Hit(NamedTuple):
    stream: Stream
    id: int
    number: str | None  # the ERP's own, as it is now
    kind: Kind  # of the number that was searched for


def search(database: Database, sql: Cursor, streams: Sequence[Stream], text: str) -> dict[str, list[Hit]]:
    """Returns the documents of each number in pasted text."""
    hits = cache(partial(look_up, database, sql, streams))
    return {number: hits(number) for number in numbers_in(text, hits)}


def nearest(hits: Sequence[Hit]) -> list[Hit]:
    """Returns the hits in the first stream that has any. Those in later streams follow from these."""
    return [hit for hit in hits if hit.stream is hits[0].stream]


def look_up(database: Database, sql: Cursor, streams: Sequence[Stream], number: str) -> list[Hit]:
    """Returns the documents that have this number, in any case. The ERP's own numbers hide any others."""
    places = [(stream, *place) for stream in streams if stream.number for place in _places(stream)]
    if not places:
        return []
    selects = (
        f"(SELECT DISTINCT {index}, d.{stream.key}, d.{stream.number} FROM {database.table(table)} t "
        f"STRAIGHT_JOIN {database.table(stream.table)} d USING ({stream.key}) "
        f"WHERE t.{column} = %(number)s LIMIT {MOST_HITS + 1})"
        for index, (stream, table, column, _) in enumerate(places)
    )
    sql.execute(f"{' UNION ALL '.join(selects)} ORDER BY 1, 2", {"number": number})
    found: dict[tuple[Stream, int], Hit] = {}
    for index, key, own_number in sql.fetchall():
        stream, *_, kind = places[index]
        found.setdefault((stream, key), Hit(stream, key, own_number, kind))
    by_kind = ([hit for hit in found.values() if hit.kind == kind] for kind in ("own", "former"))
    return next(filter(None, by_kind), [*found.values()])


def _places(stream: Stream) -> Iterator[tuple[str, str, Kind]]:
    """Yields each table and column that holds a number of this stream's documents."""
    yield stream.table, stream.number, "own"
    if stream.history:
        yield f"{stream.table}_history", stream.number, "former"
    yield from ((stream.table, column, kind) for column, kind in stream.found_by.items())
    for lines in stream.lines:
        yield from ((stream.table_of(lines), column, kind) for column, kind in lines.found_by.items())
