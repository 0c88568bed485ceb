"""Keeps the ledger, a table with each order's newest version. It stops an older version from replacing a newer."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from pymysql.cursors import Cursor

from core.model.orders import Order, Version
from core.mysql.database import Database
from core.mysql.upsert import id_list, literals, upsert
from core.times import Window, to_text
from schemas.declaration import Stream

_IS_NEWER = "(VALUES(modified), VALUES(fetched_at)) >= (modified, fetched_at)"

AnyOrder = TypeVar("AnyOrder", bound=Order)


class Entry(NamedTuple):
    version: Version
    digest: str


def admit(database: Database, sql: Cursor, stream: Stream, orders: Iterable[AnyOrder]) -> list[AnyOrder]:
    """Records and locks these orders, and returns the newest version of each unless the ledger has a newer.

    An equal version is admitted again, so that a replay mends damaged tables.
    """
    newest = {order.id: order for order in sorted(orders, key=lambda order: (order.id, order.version))}
    if not newest:
        return []
    # In key order, so that two members who overlap in a rebalance queue up instead of deadlocking.
    # MySQL assigns from left to right, so `modified`, which the condition reads, comes last.
    upsert(
        sql,
        database.table("sync_ledger"),
        ["stream", "order_id", "modified", "fetched_at", "digest"],
        [literals([stream.name, order.id, *order.version, order.digest]) for order in newest.values()],
        [
            f"digest = IF({_IS_NEWER}, VALUES(digest), digest)",
            f"fetched_at = IF({_IS_NEWER}, VALUES(fetched_at), fetched_at)",
            "modified = GREATEST(modified, VALUES(modified))",
        ],
    )
    held = entries(database, sql, stream, list(newest))
    return [order for order in newest.values() if order.version >= held[order.id].version]


def entries(database: Database, sql: Cursor, stream: Stream, ids: list[int]) -> dict[int, Entry]:
    sql.execute(
        f"SELECT order_id, CONCAT(modified), fetched_at, digest FROM {database.table('sync_ledger')} "
        f"WHERE stream = %s AND order_id IN ({id_list(ids)})",
        [stream.name],
    )
    return {order_id: Entry(Version(modified, at), digest) for order_id, modified, at, digest in sql.fetchall()}


def modified_in(database: Database, stream: Stream, window: Window) -> list[int]:
    """Returns the ids whose newest version lies in the window. It scans all of the stream's entries."""
    with database.transaction() as sql:
        sql.execute(
            f"SELECT order_id FROM {database.table('sync_ledger')} WHERE stream = %s AND modified BETWEEN %s AND %s",
            [stream.name, to_text(window.start), to_text(window.end)],
        )
        return [order_id for (order_id,) in sql.fetchall()]
