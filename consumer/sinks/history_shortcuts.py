"""Spares history's general write in the two commonest cases: an order's next version, and a version that is replayed.

Each leaves the rows that the general write would, unless a user's trigger alters the ERP's columns.
"""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import pymysql
from pymysql.constants import ER
from pymysql.cursors import Cursor

from consumer.sinks.prepared import PreparedOrder
from core.mysql.database import Database, column_list, quoted
from core.mysql.upsert import id_list, literals
from core.times import from_microseconds
from schemas.declaration import Stream

# Only the headers' history was emptied, or a user's trigger on history writes to the table that we copy from.
_NO_COPY = {ER.DUP_ENTRY, 1442}


class LastVersion(NamedTuple):
    valid_from: str
    status: int | None
    is_open: bool  # it has no end, and every other version has one


def twin(database: Database, table: str) -> str:
    return database.table(f"{table}_history")


def last_versions(
    database: Database, sql: Cursor, stream: Stream, orders: Sequence[PreparedOrder]
) -> dict[int, LastVersion]:
    """Returns the last version of each of these orders that has any."""
    sql.execute(
        f"SELECT {stream.key}, CONCAT(MAX(valid_from)), MAX(IF(valid_to IS NULL, {stream.status or 'NULL'}, NULL)), "
        "SUM(valid_to IS NULL) = 1 AND MAX(IF(valid_to IS NULL, valid_from, NULL)) = MAX(valid_from) "
        f"FROM {twin(database, stream.table)} FORCE INDEX (PRIMARY) "
        f"WHERE {stream.key} IN ({id_list(order.id for order in orders)}) GROUP BY {stream.key}"
    )
    return {key: LastVersion(start, status, bool(is_open)) for key, start, status, is_open in sql.fetchall()}


def append(
    database: Database, sql: Cursor, stream: Stream, written: Sequence[PreparedOrder], last: Mapping[int, LastVersion]
) -> set[int]:
    """Has MySQL copy the rows just written, if they follow all stored versions. Returns those orders' ids."""
    orders = [
        order
        for order in written
        if not order.deleted_at
        and (not (before := last.get(order.id)) or (before.is_open and before.valid_from < order.version.modified))
    ]
    if not orders or any(lines.partial for lines in stream.lines):  # the tables may have more lines than the version
        return set()
    sql.execute("SAVEPOINT before_copy")
    try:
        if following := [order for order in orders if order.id in last]:
            sql.execute(
                f"UPDATE {_versions(following, last)} "
                f"STRAIGHT_JOIN {twin(database, stream.table)} h FORCE INDEX (PRIMARY) "
                f"ON h.{stream.key} = v.id AND h.valid_to IS NULL SET h.valid_to = v.valid_from"
            )
        versions = _versions(orders, last)
        of_header = {"seen_at": "seen_at", "last_seen_at": "seen_at", "previous_status": "previous_status"}
        parts = [(stream.table, stream.header_columns, of_header)]
        for table, columns, more in parts + [(stream.table_of(lines), lines.columns, {}) for lines in stream.lines]:
            added = {"valid_from": "valid_from", "digest": "digest"} | more
            values = [*(f"t.{quoted(name)}" for name in columns), *(f"v.{name}" for name in added.values())]
            sql.execute(
                f"INSERT INTO {twin(database, table)} ({column_list([*columns, *added])}) "
                f"SELECT {', '.join(values)} FROM {versions} "
                f"STRAIGHT_JOIN {database.table(table)} t FORCE INDEX (PRIMARY) ON t.{stream.key} = v.id"
            )
    except pymysql.Error as error:
        if error.args[0] not in _NO_COPY:
            raise
        sql.execute("ROLLBACK TO before_copy")
        return set()
    return {order.id for order in orders}


def without_those_held(
    database: Database, sql: Cursor, stream: Stream, orders: Sequence[PreparedOrder], last: Mapping[int, LastVersion]
) -> list[PreparedOrder]:
    """Leaves out each order whose version history has, with all its lines and with this time of fetching."""
    if not (
        known := [order for order in orders if order.id in last and last[order.id].is_open and not order.deleted_at]
    ):
        return [*orders]
    same = f"h.{stream.key} = v.id AND h.valid_from = v.valid_from AND h.digest = v.digest"
    counts = [
        f", (SELECT COUNT(*) FROM {twin(database, stream.table_of(lines))} h FORCE INDEX (PRIMARY) WHERE {same})"
        for lines in stream.lines
    ]
    sql.execute(
        f"SELECT v.place{''.join(counts)} FROM {_versions(known, last)} "
        f"STRAIGHT_JOIN {twin(database, stream.table)} h FORCE INDEX (PRIMARY) ON {same} "
        "WHERE v.seen_at BETWEEN h.seen_at AND h.last_seen_at"
    )
    held = {
        id(known[place])
        for place, *stored in sql.fetchall()
        if stored == [len(known[place].lines_of(lines)) for lines in stream.lines]
    }
    return [order for order in orders if id(order) not in held]


@lru_cache(maxsize=64)  # all the orders of a page have the same
def _fetch_time(microseconds: int) -> str:
    return str(from_microseconds(microseconds).replace(tzinfo=None))


def _versions(orders: Sequence[PreparedOrder], last: Mapping[int, LastVersion]) -> str:
    """Returns a table `v` for SQL, with a row for each order."""
    rows = [
        [
            place,
            order.id,
            order.version.modified,
            order.digest,
            _fetch_time(order.version.fetched_at),
            last[order.id].status if order.id in last else None,
        ]
        for place, order in enumerate(orders)
    ]
    return (
        f"JSON_TABLE({literals([json.dumps(rows)]).decode()}, '$[*]' "
        "COLUMNS (place INT PATH '$[0]', id BIGINT PATH '$[1]', "
        "valid_from DATETIME PATH '$[2]' ERROR ON ERROR, digest CHAR(32) CHARACTER SET ascii PATH '$[3]', "
        "seen_at DATETIME(6) PATH '$[4]' ERROR ON ERROR, previous_status INT PATH '$[5]')) v"
    )
