"""Finds orders that may have been merged away: a newer order holds one of their platform lines. It asks only MySQL."""

from collections.abc import Collection
from datetime import timedelta

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.state import vanished
from core.times import to_text
from schemas.declaration import Stream

_ORDERS_AT_ONCE = 2000
# Splits share lines too, and each costs a look-up. So older merges are left to the counts.
_FIRST_LOOK_BACK = 86400
_MOST_PAIRS = 10_000  # in case a shop gives all its lines one number


def look_for_merges(database: Database, stream: Stream, *, since: int, now: int, lag: float) -> bool:
    """Looks at some of the orders written since the last look, and returns whether more are left.

    It suspects no order from before `since`. It stays `lag` seconds behind, as a write is seen only after its commit.
    """
    if not (stream.number and any(lines.origin for lines in stream.lines)):
        return False
    streams, headers = database.table("sync_stream"), database.table(stream.table)
    with database.transaction() as sql:
        sql.execute(
            f"SELECT COALESCE(MAX(merges_seen_through), CAST(%s AS DATETIME)), NOW(6) FROM {streams} WHERE stream = %s",
            [to_text(now - _FIRST_LOOK_BACK), stream.name],
        )
        [(after, latest)] = sql.fetchall()
        latest -= timedelta(seconds=lag)
        sql.execute(
            f"SELECT synced_at FROM {headers} WHERE synced_at > %s AND synced_at < %s "
            f"ORDER BY synced_at LIMIT 1 OFFSET {_ORDERS_AT_ONCE}",
            [after, latest],
        )
        through = next((moment for (moment,) in sql.fetchall()), latest)
        written = f"a.synced_at > %s AND a.synced_at <= %s AND LEAST(a.{stream.time}, b.{stream.time}) >= %s"
        newer = _newer_holders(database, sql, stream, written, [after, through, to_text(since)])
        vanished.suspect_merged(database, sql, stream, newer, now)
        sql.execute(f"UPDATE {streams} SET merges_seen_through = %s WHERE stream = %s", [through, stream.name])
    return bool(through < latest)


def suspect_absent(database: Database, sql: Cursor, stream: Stream, ids: Collection[int], noticed_at: int) -> None:
    """Suspects orders that the ERP did not show, and notes which of them a merge explains."""
    if ids:
        vanished.suspect_absent(database, sql, stream, ids, noticed_at)
        newer = _newer_holders(database, sql, stream, f"a.{stream.key} IN %s", [sorted(ids)])
        vanished.suspect_merged(database, sql, stream, {one: newer[one] for one in newer.keys() & ids}, noticed_at)


def _newer_holders(
    database: Database, sql: Cursor, stream: Stream, condition: str, values: list[object]
) -> dict[int, int]:
    """Returns the id of the newer order of each pair `a` and `b` that shares a line, by the id of the older."""
    key, time, headers = stream.key, stream.time, database.table(stream.table)
    pairs = []
    for lines in (lines for lines in stream.lines if lines.origin):
        table = database.table(stream.table_of(lines))
        same_origin = " AND ".join(f"theirs.{name} = ours.{name}" for name in lines.origin)
        sql.execute(
            f"SELECT STRAIGHT_JOIN DISTINCT a.{key}, a.{time}, b.{key}, b.{time} "
            f"FROM {headers} a JOIN {table} ours ON ours.{key} = a.{key} "
            f"JOIN {table} theirs ON {same_origin} AND theirs.{key} <> a.{key} "
            f"JOIN {headers} b ON b.{key} = theirs.{key} "
            f"WHERE {condition} AND a.deleted_at IS NULL AND b.deleted_at IS NULL LIMIT {_MOST_PAIRS}",
            values,
        )
        pairs += [pair for a, at_a, b, at_b in sql.fetchall() for pair in ((at_b, b, at_a, a), (at_a, a, at_b, b))]
    # Sorted, so that the newest holder wins. Of two orders of the same second, either may be the one that is gone.
    return {older: newer for at_newer, newer, at_older, older in sorted(pairs) if at_older <= at_newer}
