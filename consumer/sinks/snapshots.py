"""Keeps each row's first and last version of every day on which it changed, whatever order they arrive in."""

import hashlib
from collections.abc import Sequence

from pymysql.cursors import Cursor

from consumer.sinks.prepared import PreparedOrder
from core.mysql.database import Database
from core.mysql.upsert import order_literals, upsert
from core.times import from_microseconds
from schemas.declaration import Stream

_IS_LATER = "(VALUES(modified), VALUES(seen_at)) >= (modified, seen_at)"
_IS_EARLIER = "(VALUES(first_modified), VALUES(first_seen_at)) <= (first_modified, first_seen_at)"


def record(database: Database, sql: Cursor, stream: Stream, orders: Sequence[PreparedOrder]) -> None:
    """Adds these versions, outdated ones too: an outdated one may be the last of an earlier day.

    The caller has locked the ledger's rows, so no other writer has these orders.
    """
    if orders:
        _add(database, sql, stream, orders)
        _link(database, sql, stream, orders)


def _add(database: Database, sql: Cursor, stream: Stream, orders: Sequence[PreparedOrder]) -> None:
    kept = [*stream.key_from, *stream.snapshot]
    # MySQL assigns from left to right, so the times, which the conditions read, come last.
    last, first = [*kept, "digest", "seen_at", "modified"], ["first_digest", "first_seen_at", "first_modified"]

    def row(order: PreparedOrder) -> bytes:
        modified, fetched_at = order.version
        version = [_digest(order), from_microseconds(fetched_at), modified]
        return order_literals([order.id, modified[:10], *map(order.header.get, kept), *version, *version])

    upsert(
        sql,
        database.table(stream.snapshot_table),
        [stream.key, "day", *last, *first],
        map(row, sorted(orders, key=lambda order: (order.id, order.version))),
        [
            f"`{name}` = IF({condition}, VALUES(`{name}`), `{name}`)"
            for names, condition in ((last, _IS_LATER), (first, _IS_EARLIER))
            for name in names
        ],
        key=[stream.key, "day"],
    )


def _link(database: Database, sql: Cursor, stream: Stream, orders: Sequence[PreparedOrder]) -> None:
    """Ends each row on the day of the next, so that a query for one day needs no search."""
    key, table = stream.key, database.table(stream.snapshot_table)
    # The hints keep a small table from being scanned, which would wait on other members' rows.
    sql.execute(
        f"UPDATE (SELECT {key}, day, LEAD(day) OVER (PARTITION BY {key} ORDER BY day) AS next_day "
        f"FROM {table} FORCE INDEX (PRIMARY) WHERE {key} IN %s AND next_day > %s) linked "
        f"STRAIGHT_JOIN {table} s FORCE INDEX (PRIMARY) USING ({key}, day) "
        "SET s.next_day = linked.next_day WHERE linked.next_day IS NOT NULL",
        [sorted({order.id for order in orders}), min(order.version.modified for order in orders)[:10]],
    )


def _digest(order: PreparedOrder) -> int | None:
    """Returns None if a value is missing, since two versions then cannot be shown to be alike."""
    values = [order.header.get(name) for name in order.stream.snapshot]
    if None in values or "" in values:
        return None
    return int.from_bytes(hashlib.blake2b(repr(values).encode(), digest_size=8).digest(), signed=True)
