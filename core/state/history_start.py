"""Records from when the history tables have every version, which `sync_status.history_from` shows."""

from typing import Literal

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.times import to_text

# Polls that are further apart leave too many states unseen for "as of" to mean much.
_OUTAGE_SECONDS = 900

# `thinning` is a retention that keeps each month's last version.
Cause = Literal["poller", "lost_range", "retention", "thinning"]


def restart(database: Database, sql: Cursor, stream: str, cause: Cause, second: int) -> None:
    """Notes that versions from before `second` may be missing."""
    sql.execute(
        f"INSERT INTO {database.table('sync_history_start')} (stream, cause, whole_from) VALUES (%s, %s, %s) "
        "ON DUPLICATE KEY UPDATE whole_from = GREATEST(whole_from, VALUES(whole_from))",
        [stream, cause, to_text(second)],
    )


def note_poll(database: Database, sql: Cursor, stream: str, *, last: int, now: int) -> None:
    """Notes a break in history if two polls in a row were far apart. Before the first poll, `last` is 0."""
    if now - last > _OUTAGE_SECONDS:
        restart(database, sql, stream, "poller", now)


def note_disabled(database: Database, sql: Cursor, stream: str) -> None:
    """Notes that an order was written without its history. Only the user knows when that has been made up for."""
    table = database.table("sync_history_start")
    # Looked for first, so that consumers do not queue for one row's lock.
    if not sql.execute(f"SELECT 1 FROM {table} WHERE stream = %s AND cause = 'disabled'", [stream]):
        sql.execute(f"INSERT IGNORE INTO {table} (stream, cause) VALUES (%s, 'disabled')", [stream])
