"""Finds where the claim of completeness must stay when an order turns out to be missing.

Stopping just before the order's `modified` is not enough. It may be an older order, edited before any poll saw it.
"""

from typing import NamedTuple

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.times import LAST_SECOND, to_second, to_text


class Vouched(NamedTuple):
    """The time that live reading vouches for, even if nothing more lands."""

    since: int = LAST_SECOND
    through: int = LAST_SECOND

    def before(self, modified: int) -> str | None:
        """Returns the `vouched_before` for trouble at that time. Trouble in backfilled time has none."""
        return to_text(self.through) if modified >= self.since else None


def vouched(database: Database, sql: Cursor, stream: str) -> Vouched:
    """Returns what is vouched for. Call it while the missing order's window is unread, in flight, unproven or lost."""
    table = database.table
    # One statement, so that a window cannot pass from one table to another unseen.
    sql.execute(
        "SELECT read_from, LEAST(vouched_through, COALESCE((SELECT MIN(vouched_before) FROM ("
        f"SELECT vouched_before FROM {table('sync_in_flight')} "
        "WHERE SUBSTRING_INDEX(topic, '.', -1) = %(stream)s AND name IN ('live', 'retry') "
        f"UNION ALL SELECT vouched_before FROM {table('sync_unproven')} WHERE stream = %(stream)s "
        f"UNION ALL SELECT vouched_before FROM {table('sync_gap')} WHERE stream = %(stream)s) held), vouched_through)) "
        f"FROM {table('sync_cursor')} WHERE stream = %(stream)s AND name = 'live'",
        {"stream": stream},
    )
    return Vouched(*map(to_second, sql.fetchone() or ()))
