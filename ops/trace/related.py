"""Finds the documents in MySQL that follow from one, such as an order's stock-outs, refunds and returns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.state.differences import Rows, stored_rows
from schemas.declaration import Stream


class Follower(NamedTuple):
    stream: Stream
    rows: Rows


def streams_after(earlier: Stream, streams: Sequence[Stream]) -> list[Stream]:
    return [stream for stream in streams if any(_links(stream, earlier))]


def followers(database: Database, sql: Cursor, streams: Sequence[Stream], first: Stream, number: str) -> list[Follower]:
    """Returns the documents that name this one, and those that name them in turn, the oldest first."""
    found: dict[tuple[str, int], Follower] = {}
    waiting = [(first, number)]
    while waiting:
        earlier, number = waiting.pop()
        for stream in streams:
            for table, column in _links(stream, earlier):
                sql.execute(f"SELECT {stream.key} FROM {database.table(table)} WHERE {column} = %s", [number])
                ids = [one for (one,) in sql.fetchall() if (stream.name, one) not in found]
                for one, rows in stored_rows(database, sql, stream, ids).items() if ids else ():
                    if rows.header:
                        found[stream.name, one] = Follower(stream, rows)
                        waiting += [(stream, rows.header[stream.number])] if stream.number in rows.header else []
    return sorted(found.values(), key=lambda one: (one.rows.header or {})[one.stream.time])


def _links(stream: Stream, earlier: Stream) -> Iterator[tuple[str, str]]:
    """Yields each table and column in which a stream names a document of the earlier one."""
    tables = {stream.table: stream.follows} | {stream.table_of(lines): lines.follows for lines in stream.lines}
    for table, follows in tables.items():
        yield from ((table, column) for column, named in follows.items() if named is earlier)
