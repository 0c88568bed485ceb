"""Keeps every distinct version of an order. The result does not depend on the order in which they arrive."""

from collections.abc import Iterable
from datetime import datetime

import structlog
from pymysql.cursors import Cursor

from core.errors import Failure
from core.mysql import Database
from core.orders import Order
from core.streams import LINE_KEY, STREAMS, Stream
from core.times import BEIJING
from core.upsert import upsert

# With a step at every audit, this outruns what the ERP's call budget can bring.
_PRUNED_AT_ONCE = 1000

log = structlog.get_logger()


def record(database: Database, sql: Cursor, stream: Stream, orders: Iterable[Order]) -> None:
    """For outdated versions too. The caller holds the orders' ledger rows, so no other writer has these."""
    latest_first = sorted(orders, key=lambda order: order.version, reverse=True)
    versions = {(order.id, order.version.modified, order.digest): order for order in latest_first}
    if not versions:
        return
    headers, lines = _tables(database, stream)
    upsert(
        sql,
        headers,
        [*stream.header_columns, "valid_from", "digest", "seen_at"],
        [
            [*map(order.header.get, stream.header_columns), valid_from, digest, _seen_at(order)]
            for (_, valid_from, digest), order in versions.items()
        ],
        ["seen_at = LEAST(seen_at, VALUES(seen_at))"],
    )
    upsert(
        sql,
        lines,
        [*stream.line_columns, "valid_from", "digest"],
        [
            [*map(line.get, stream.line_columns), valid_from, digest]
            for (_, valid_from, digest), order in versions.items()
            for line in order.lines
        ],
        [f"{LINE_KEY} = {LINE_KEY}"],
    )
    _link(sql, stream, headers, {order_id for order_id, *_ in versions})


def _link(sql: Cursor, stream: Stream, headers: str, ids: set[int]) -> None:
    """Ties each version to its neighbours. The oldest keeps the status of one that was pruned."""
    key = stream.key
    # The hints keep a small table from being scanned, which would wait on other members' rows.
    sql.execute(
        f"UPDATE (SELECT {key}, valid_from, digest, LEAD(valid_from) OVER by_age AS valid_to, "
        f"LAG({stream.status}, 1, previous_status) OVER by_age AS previous_status "
        f"FROM {headers} FORCE INDEX (PRIMARY) WHERE {key} IN %s "
        f"WINDOW by_age AS (PARTITION BY {key} ORDER BY valid_from, seen_at, digest)) linked "
        f"STRAIGHT_JOIN {headers} version FORCE INDEX (PRIMARY) USING ({key}, valid_from, digest) "
        "SET version.valid_to = linked.valid_to, version.previous_status = linked.previous_status",
        [sorted(ids)],
    )


def prune(database: Database, retention_days: int) -> bool:
    """Deletes some of the versions that were replaced before the retention began. Returns whether more are left."""
    more = False
    for stream in STREAMS.values():
        headers, lines = _tables(database, stream)
        try:
            with database.transaction() as sql:
                sql.execute(
                    f"SELECT {stream.key}, valid_from, digest FROM {headers} WHERE valid_to < NOW() - INTERVAL %s DAY "
                    "ORDER BY valid_to LIMIT %s FOR UPDATE SKIP LOCKED",
                    [retention_days, _PRUNED_AT_ONCE],
                )
                old = sql.fetchall()
                for table in (lines, headers):
                    sql.executemany(
                        f"DELETE FROM {table} WHERE {stream.key} = %s AND valid_from = %s AND digest = %s", old
                    )
            more |= len(old) == _PRUNED_AT_ONCE
        except Failure as failure:  # never a reason for orders to wait
            log.warning("Old history is deleted later", stream=stream.name, reason=str(failure))
    return more


def _tables(database: Database, stream: Stream) -> tuple[str, str]:
    return database.table(f"{stream.table}_history"), database.table(f"{stream.line_table}_history")


def _seen_at(order: Order) -> datetime:
    seconds, microseconds = divmod(order.version.fetched_at, 10**6)
    return datetime.fromtimestamp(seconds, BEIJING).replace(microsecond=microseconds)
