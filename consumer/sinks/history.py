"""Keeps every distinct version of an order. The result does not depend on the order in which they arrive."""

from collections import defaultdict
from collections.abc import Iterable

import structlog
from pymysql.cursors import Cursor

from consumer.sinks.prepared import PreparedOrder
from core.errors import Failure
from core.mysql.database import Database
from core.mysql.upsert import literals, upsert
from core.state import history_start, streams
from core.times import from_microseconds, to_second
from schemas.declaration import DELETED_AT, Stream, kept_from_archive

# With a step at every loss check, this outruns what the ERP's call budget can bring.
_PRUNED_AT_ONCE = 1000

log = structlog.get_logger()


def record(database: Database, sql: Cursor, stream: Stream, orders: Iterable[PreparedOrder]) -> None:
    """Adds these versions, outdated ones too. A mark is no version: it only ends the last one.

    The caller has written the current rows, and has locked the ledger's rows, so no other writer has these orders.
    """
    orders = [order for order in orders if not order.version.is_imported]  # the ERP may never have had it
    if orders:
        _add(database, sql, stream, [order for order in orders if not order.deleted_at])
        _link(database, sql, stream, {order.id for order in orders})


def fill_thin_versions(database: Database, sql: Cursor, stream: Stream, orders: Iterable[PreparedOrder]) -> None:
    """Gives these current versions, which came from a thin archive, the values that the current rows have kept."""
    if not (versions := [(order.id, order.version.modified, order.digest) for order in orders]):
        return
    parts = [(stream.table, stream.key, stream.stored_fields)]
    parts += [(stream.table_of(one), f"{stream.key}, {one.key}", one.stored_fields) for one in stream.lines]
    for table, key, fields in parts:
        copies = ", ".join(f"version.`{one.name}` = t.`{one.name}`" for one in kept_from_archive(fields))
        sql.execute(
            f"UPDATE {_twin(database, table)} version FORCE INDEX (PRIMARY) "
            f"STRAIGHT_JOIN {database.table(table)} t FORCE INDEX (PRIMARY) USING ({key}) SET {copies} "
            f"WHERE (version.{stream.key}, version.valid_from, version.digest) IN %s",
            [versions],
        )


def _add(database: Database, sql: Cursor, stream: Stream, orders: Iterable[PreparedOrder]) -> None:
    versions, fetches = {}, defaultdict(list)
    for order in orders:
        key = order.id, order.version.modified, order.digest
        versions[key] = order
        fetches[key].append(from_microseconds(order.version.fetched_at))
    upsert(
        sql,
        _twin(database, stream.table),
        [*stream.header_columns, "valid_from", "digest", "seen_at", "last_seen_at"],
        (
            b"%b,%b" % (order.header_values, literals([*key[1:], min(fetches[key]), max(fetches[key])]))
            for key, order in versions.items()
        ),
        ["seen_at = LEAST(seen_at, VALUES(seen_at))", "last_seen_at = GREATEST(last_seen_at, VALUES(last_seen_at))"],
        key=[stream.key, "valid_from", "digest"],
    )
    for lines in stream.lines:
        upsert(
            sql,
            _twin(database, stream.table_of(lines)),
            [*lines.columns, "valid_from", "digest"],
            (row for key, order in versions.items() for row in order.lines_with(*key[1:], of=lines)),
            [f"{lines.key} = {lines.key}"],
            key=[stream.key, "valid_from", "digest", lines.key],
        )


def _link(database: Database, sql: Cursor, stream: Stream, ids: set[int]) -> None:
    """Ties each version to its neighbours, in the ledger's order, so that the last is what the current tables hold.

    The last one ends at the current row's `deleted_at`. That row does not depend on the order of arrival either.
    """
    key, headers = stream.key, _twin(database, stream.table)
    deleted_at = f"SELECT t.{DELETED_AT} FROM {database.table(stream.table)} t WHERE t.{key} = linked.{key}"
    # The hints keep a small table from being scanned, which would wait on other members' rows.
    sql.execute(
        f"UPDATE (SELECT {key}, valid_from, digest, LEAD(valid_from) OVER by_age AS valid_to, "
        f"LAG({stream.status or 'NULL'}, 1, IF(follows_pruned, previous_status, NULL)) OVER by_age AS previous_status "
        f"FROM {headers} FORCE INDEX (PRIMARY) WHERE {key} IN %s "
        f"WINDOW by_age AS (PARTITION BY {key} ORDER BY valid_from, last_seen_at, digest)) linked "
        f"STRAIGHT_JOIN {headers} version FORCE INDEX (PRIMARY) USING ({key}, valid_from, digest) "
        f"SET version.valid_to = COALESCE(linked.valid_to, GREATEST(linked.valid_from, ({deleted_at}))), "
        "version.previous_status = linked.previous_status",
        [sorted(ids)],
    )


def prune(database: Database, retention_days: int) -> bool:
    """Deletes some of the versions that ended before the retention began. Returns whether more are left."""
    more = False
    try:
        with database.transaction() as sql:
            installed = streams.installed(database, sql).values()
    except Failure as failure:
        log.warning("Old history is deleted later", reason=str(failure))
        return False
    for stream in (one for one in installed if isinstance(one, Stream) and one.history):
        headers, lines = _twin(database, stream.table), [_twin(database, stream.table_of(one)) for one in stream.lines]
        try:
            with database.transaction() as sql:
                sql.execute(
                    f"SELECT {stream.key}, valid_from, digest, valid_to FROM {headers} "
                    "WHERE valid_to < NOW() - INTERVAL %s DAY ORDER BY valid_to LIMIT %s FOR UPDATE SKIP LOCKED",
                    [retention_days, _PRUNED_AT_ONCE],
                )
                old = sql.fetchall()
                for table in (*lines, headers):
                    sql.executemany(
                        f"DELETE FROM {table} WHERE {stream.key} = %s AND valid_from = %s AND digest = %s",
                        [version[:3] for version in old],
                    )
                sql.executemany(
                    f"UPDATE {headers} FORCE INDEX (PRIMARY) SET follows_pruned = 1 "
                    f"WHERE {stream.key} = %s AND valid_from = %s",
                    [(order_id, valid_to) for order_id, *_, valid_to in old],
                )
                if old:
                    history_start.restart(database, sql, stream.name, "retention", to_second(old[-1][-1]))
            more |= len(old) == _PRUNED_AT_ONCE
        except Failure as failure:  # never a reason for orders to wait
            log.warning("Old history is deleted later", stream=stream.name, reason=str(failure))
    return more


def _twin(database: Database, table: str) -> str:
    return database.table(f"{table}_history")
