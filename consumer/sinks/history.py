"""Keeps every distinct version of an order. The result does not depend on the order in which they arrive."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from pymysql.cursors import Cursor

from consumer.sinks.history_shortcuts import append, last_versions, twin, without_those_held
from consumer.sinks.prepared import PreparedOrder
from core.mysql.database import Database
from core.mysql.upsert import literals, upsert
from core.times import from_microseconds
from schemas.declaration import DELETED_AT, Stream, kept_from_archive


def record(
    database: Database,
    sql: Cursor,
    stream: Stream,
    orders: Iterable[PreparedOrder],
    written: Iterable[PreparedOrder] = (),
) -> None:
    """Adds these versions, outdated ones too. A mark is no version: it only ends the last one.

    The caller has locked the ledger's rows, so no other writer has these orders. It has just `written` some of them
    to the current tables.
    """
    orders = [order for order in orders if not order.version.is_imported]  # the ERP may never have had it
    if not orders:
        return
    ends, counts = last_versions(database, sql, stream, orders), Counter(order.id for order in orders)
    appended = append(
        database, sql, stream, [one for one in written if counts[one.id] == 1 and not one.version.is_imported], ends
    )
    rest = [order for order in orders if order.id not in appended]
    if rest:
        lacking = without_those_held(database, sql, stream, rest, ends)
        _add(database, sql, stream, [order for order in lacking if not order.deleted_at])
        _link(database, sql, stream, {order.id for order in rest})  # all of them, so that a replay mends the links


def fill_thin_versions(database: Database, sql: Cursor, stream: Stream, orders: Iterable[PreparedOrder]) -> None:
    """Gives these current versions, which came from a thin archive, the values that the current rows have kept."""
    if not (versions := [(order.id, order.version.modified, order.digest) for order in orders]):
        return
    parts = [(stream.table, stream.key, stream.stored_fields)]
    parts += [(stream.table_of(one), f"{stream.key}, {one.key}", one.stored_fields) for one in stream.lines]
    for table, key, fields in parts:
        copies = ", ".join(f"version.`{one.name}` = t.`{one.name}`" for one in kept_from_archive(fields))
        sql.execute(
            f"UPDATE {twin(database, table)} version FORCE INDEX (PRIMARY) "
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
        twin(database, stream.table),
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
            twin(database, stream.table_of(lines)),
            [*lines.columns, "valid_from", "digest"],
            (row for key, order in versions.items() for row in order.lines_with(*key[1:], of=lines)),
            [f"{lines.key} = {lines.key}"],
            key=[stream.key, "valid_from", "digest", lines.key],
        )


def _link(database: Database, sql: Cursor, stream: Stream, ids: set[int]) -> None:
    """Ties each version to its neighbours, in the ledger's order, so that the last is what the current tables hold.

    The last one ends at the current row's `deleted_at`. That row does not depend on the order of arrival either.
    Where retention has left a hole behind a month's last version, the two sides keep what they knew of it.
    """
    key, headers = stream.key, twin(database, stream.table)
    deleted_at = f"SELECT t.{DELETED_AT} FROM {database.table(stream.table)} t WHERE t.{key} = linked.{key}"
    # The hints keep a small table from being scanned, which would wait on other members' rows.
    sql.execute(
        f"UPDATE (SELECT {key}, valid_from, digest, IF(LEAD(follows_pruned) OVER by_age AND valid_to < "
        "LEAD(valid_from) OVER by_age, valid_to, LEAD(valid_from) OVER by_age) AS valid_to, "
        "IF(follows_pruned AND COALESCE(LAG(valid_from) OVER by_age < valid_from, 1) "
        "AND LAG(valid_to IS NOT NULL, 1, 1) OVER by_age, previous_status, "
        f"LAG({stream.status or 'NULL'}) OVER by_age) AS previous_status "
        f"FROM {headers} FORCE INDEX (PRIMARY) WHERE {key} IN %s "
        f"WINDOW by_age AS (PARTITION BY {key} ORDER BY valid_from, last_seen_at, digest)) linked "
        f"STRAIGHT_JOIN {headers} version FORCE INDEX (PRIMARY) USING ({key}, valid_from, digest) "
        f"SET version.valid_to = COALESCE(linked.valid_to, GREATEST(linked.valid_from, ({deleted_at}))), "
        "version.previous_status = linked.previous_status",
        [sorted(ids)],
    )
