"""Lists the orders that the ERP may no longer have, from the first suspicion until they are found or marked deleted."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.state.unproven import storable
from core.times import to_second, to_text
from schemas.declaration import Stream

_TABLE = "sync_vanished"
_FOUND_KEPT_DAYS = 92


class Suspect(NamedTuple):
    """An order that may have vanished. A time is in Unix seconds, and 0 means never."""

    order_id: int
    number: str
    modified: int
    noticed_at: int  # by the ERP's clock. Until edits up to then have landed, it may only have been edited.
    missed_at: int  # when a look-up first found nothing
    tried_at: int
    tries: int  # in a row that could decide nothing
    merged_into: int | None  # the id of a newer order that holds one of its lines
    held_back: str | None  # why it cannot be marked


def suspect_absent(database: Database, sql: Cursor, stream: Stream, ids: Collection[int], noticed_at: int) -> None:
    """Adds orders that the ERP did not show where it should have."""
    # If it is unknown what the window selects by, an order that was found before is simply in another window.
    again = "TRUE" if stream.window_is_on_time or stream.counted_by else "FALSE"
    for order_id in sorted(ids):
        _suspect(database, sql, stream, order_id, None, noticed_at, again)


def suspect_merged(database: Database, sql: Cursor, stream: Stream, newer: Mapping[int, int], noticed_at: int) -> None:
    """Adds orders that share a line with a newer one. A split does that too, so each pair is looked up only once."""
    for order_id, newer_id in sorted(newer.items()):
        _suspect(database, sql, stream, order_id, newer_id, noticed_at, f"NOT merged_into <=> {newer_id:d}")


def _suspect(
    database: Database, sql: Cursor, stream: Stream, order_id: int, newer_id: int | None, noticed_at: int, again: str
) -> None:
    table, row = database.table(_TABLE), [stream.name, order_id]
    sql.execute(f"DELETE FROM {table} WHERE stream = %s AND order_id = %s AND state = 'found' AND {again}", row)
    sql.execute(
        f"INSERT INTO {table} (stream, order_id, number, modified, noticed_at, merged_into) "
        f"SELECT %s, t.{stream.key}, t.{stream.number}, t.{stream.time}, %s, %s FROM {database.table(stream.table)} t "
        f"WHERE t.{stream.key} = %s AND t.{stream.number} IS NOT NULL AND t.deleted_at IS NULL "
        "ON DUPLICATE KEY UPDATE merged_into = COALESCE(%s, merged_into)",
        [stream.name, to_text(noticed_at), newer_id, order_id, newer_id],
    )


def tidy(database: Database, sql: Cursor, stream: Stream) -> None:
    """Drops the orders whose mark has landed, and closes those that were edited since, and so are still there."""
    table = database.table(_TABLE)
    sql.execute(
        f"SELECT v.order_id, t.{stream.key} IS NULL OR t.deleted_at IS NOT NULL FROM {table} v "
        f"LEFT JOIN {database.table(stream.table)} t ON t.{stream.key} = v.order_id WHERE v.stream = %s "
        f"AND v.state <> 'found' AND (NOT t.{stream.time} <=> v.modified OR t.deleted_at IS NOT NULL)",
        [stream.name],
    )
    rows = sql.fetchall()
    if gone := [order_id for order_id, is_gone in rows if is_gone]:
        sql.execute(f"DELETE FROM {table} WHERE stream = %s AND order_id IN %s", [stream.name, gone])
    if edited := [order_id for order_id, is_gone in rows if not is_gone]:
        note_found(database, sql, stream.name, edited)
        sql.execute(
            f"DELETE FROM {table} WHERE stream = %s AND state = 'found' "
            f"AND modified < NOW() - INTERVAL {_FOUND_KEPT_DAYS} DAY",
            [stream.name],
        )


def suspects(database: Database, sql: Cursor, stream: str) -> list[Suspect]:
    """Returns the open cases, the most recently modified first."""
    sql.execute(
        f"SELECT {', '.join(Suspect._fields)} FROM {database.table(_TABLE)} "
        "WHERE stream = %s AND state = 'open' ORDER BY modified DESC, order_id",
        [stream],
    )
    return [
        Suspect._make([order_id, number, *(to_second(at) if at else 0 for at in times), tries, newer, why])
        for order_id, number, *times, tries, newer, why in sql.fetchall()
    ]


def note_found(database: Database, sql: Cursor, stream: str, ids: Collection[int]) -> None:
    _update(database, sql, stream, ids, "state = 'found', held_back = NULL")


def note_missed(database: Database, sql: Cursor, stream: str, ids: Collection[int], at: int) -> None:
    _update(
        database, sql, stream, ids, "missed_at = %s, tried_at = missed_at, tries = 0, held_back = NULL", to_text(at)
    )


def note_marked(database: Database, sql: Cursor, stream: str, ids: Collection[int], at: int) -> None:
    """Starts these cases afresh, for if Kafka loses their marks. `tidy` drops each when its mark lands."""
    afresh = "noticed_at = %s, tried_at = NOW(), tries = 1, missed_at = NULL, held_back = NULL"
    _update(database, sql, stream, ids, afresh, to_text(at))


def notice_again(database: Database, sql: Cursor, stream: str, ids: Collection[int], at: int) -> None:
    _update(database, sql, stream, ids, "noticed_at = %s", to_text(at))


def note_undecided(
    database: Database, sql: Cursor, stream: str, ids: Collection[int], at: int, why: str | None
) -> None:
    _update(
        database,
        sql,
        stream,
        ids,
        "tried_at = %s, tries = tries + 1, held_back = %s",
        to_text(at),
        why and storable(why),
    )


def hold_back(database: Database, sql: Cursor, stream: str, ids: Collection[int], why: str | None) -> None:
    _update(database, sql, stream, ids, "held_back = %s", why)


def keep(database: Database, sql: Cursor, stream: str, ids: Collection[int]) -> None:
    """Closes these cases without a mark, on a person's word."""
    _update(database, sql, stream, ids, "state = 'kept', held_back = NULL")


def _update(database: Database, sql: Cursor, stream: str, ids: Collection[int], changes: str, *values: object) -> None:
    if ids:
        sql.execute(
            f"UPDATE {database.table(_TABLE)} SET {changes} WHERE stream = %s AND order_id IN %s",
            [*values, stream, sorted(ids)],
        )


class Summary(NamedTuple):
    """One stream's open cases, for `status`."""

    suspected: int = 0
    held_back: int = 0  # of those
    why: str = ""  # for one of them


def summary(database: Database, sql: Cursor, stream: str) -> Summary:
    sql.execute(
        f"SELECT COUNT(*), COUNT(held_back), COALESCE(MAX(held_back), '') FROM {database.table(_TABLE)} "
        "WHERE stream = %s AND state = 'open'",
        [stream],
    )
    return Summary(*sql.fetchall()[0])
