"""Keeps each copied table's layout, version and reason for stopping. A consumer learns all that it needs from here."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

import structlog
from pymysql.cursors import Cursor

from core.errors import Failure
from core.mysql.database import Database, quoted
from core.mysql.migrations import COPY_MARK
from core.state import cursors
from core.tables.layout import Layout

_TABLE = "sync_table"
STAGE_VERSION = "wdtsync_version"

log = structlog.get_logger()


class Entry(NamedTuple):
    stream: str
    layout: Layout | None  # None while `wdtsync init` changes the target, or is needed to
    known_columns: list[str]
    new_columns: list[str]
    stopped: str | None


def entries(database: Database, sql: Cursor) -> dict[str, Entry]:
    sql.execute(f"SELECT {', '.join(Entry._fields)} FROM {database.table(_TABLE)} ORDER BY stream")
    return {
        stream: Entry(stream, layout and Layout.parse(layout), json.loads(known), json.loads(new), stopped)
        for stream, layout, known, new, stopped in sql.fetchall()
    }


def made(database: Database, sql: Cursor, stream: str) -> tuple[Entry, Layout]:
    """Returns a copied table's entry and layout, or fails if its target is not ready."""
    entry = entries(database, sql).get(stream)
    if entry and not entry.layout and entry.stopped:
        raise Failure(entry.stopped)
    if not (entry and entry.layout and has_target(database, sql, stream, entry.layout)):
        raise Failure(f"MySQL has no target for [tables.{stream}]. Run `wdtsync init`.")
    return entry, entry.layout


def streams(database: Database) -> list[str]:
    with database.transaction() as sql:
        return list(entries(database, sql))


def enter(database: Database, sql: Cursor, stream: str, layout: Layout | None, known_columns: Sequence[str]) -> None:
    """Saves a copied table's layout, and clears its reported problems."""
    sql.execute(
        f"INSERT INTO {database.table(_TABLE)} (stream, layout, known_columns, new_columns) VALUES (%s, %s, %s, '[]') "
        "ON DUPLICATE KEY UPDATE layout = VALUES(layout), known_columns = VALUES(known_columns), "
        "new_columns = '[]', stopped = NULL",
        [stream, layout and layout.text, json.dumps(known_columns)],
    )


def withdraw(database: Database, sql: Cursor, stream: str, reason: str) -> None:
    """Stops a table that cannot be written, so that it holds up no other. `wdtsync init` starts a new download."""
    stopped = f"[tables.{stream}]: {reason} When you have fixed that, run `wdtsync init`."
    change = f"UPDATE {database.table(_TABLE)} SET layout = NULL, stopped = %s WHERE stream = %s AND layout IS NOT NULL"
    if sql.execute(change, [stopped, stream]):
        cursors.forget(database, sql, stream, cursors.LIVE)  # rows are skipped from now on, so it is not complete
        log.error("Stopped this stream", stream=stream, reason=stopped)


def report(database: Database, sql: Cursor, stream: str, new_columns: Sequence[str], stopped: str | None) -> None:
    """Saves what the poller found for `status` to show: the source's new columns, and why it stopped reading."""
    sql.execute(
        f"UPDATE {database.table(_TABLE)} SET new_columns = %s, stopped = %s WHERE stream = %s AND layout IS NOT NULL",
        [json.dumps(new_columns), stopped, stream],
    )


def next_version(database: Database, sql: Cursor, stream: str, now: float) -> tuple[int, int]:
    """Returns the last version and a higher one, even if the source's clock went back or MySQL was restored."""
    sql.execute(f"SELECT version FROM {database.table(_TABLE)} WHERE stream = %s FOR UPDATE", [stream])
    last = max((version for (version,) in sql.fetchall()), default=0)
    version = max(last + 1, round(now * 1e6))
    sql.execute(f"UPDATE {database.table(_TABLE)} SET version = %s WHERE stream = %s", [version, stream])
    return last, version


def target_comment(database: Database, stream: str) -> str:
    """Returns the table comment that marks a target as this stream's."""
    return f"{COPY_MARK}{database.prefix}{stream}"


def comment_of(sql: Cursor, table: str) -> str | None:
    """Returns the table's comment, or None if there is no such table."""
    sql.execute(
        "SELECT table_comment FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = %s",
        [table],
    )
    return next((comment for (comment,) in sql.fetchall()), None)


def has_target(database: Database, sql: Cursor, stream: str, layout: Layout) -> bool:
    return is_ours(database, stream, comment_of(sql, layout.target))


def is_ours(database: Database, stream: str, comment: str | None) -> bool:
    """Returns whether the comment marks this stream's target. The user may have added text after the mark."""
    return f"{comment} ".startswith(f"{target_comment(database, stream)} ")


def stage(database: Database, stream: str) -> str:
    """Returns the name of the table where a small table's rows wait until all have come. It fits 64 characters."""
    name = stream if len(stream) < 29 else hashlib.blake2b(stream.encode(), digest_size=14).hexdigest()
    return quoted(f"{database.prefix}sync_stage_{name}")
