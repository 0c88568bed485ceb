"""Says which streams are installed, and keeps the table `sync_stream`, which says which of them `sync_status` lists."""

from collections.abc import Mapping, Sequence

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.mysql.migrations import SERIES_LOG, stream_of
from core.tables import catalogue
from schemas.declaration import Declaration


def installed(database: Database, sql: Cursor) -> dict[str, Declaration]:
    """Returns the declared streams that have tables, by name. One that is turned off stays installed.

    Any other name in MySQL or Kafka is a copied table's, even if a declaration has it too.
    """
    sql.execute(f"SELECT DISTINCT series FROM {database.table(SERIES_LOG)}")
    migrated = {stream_of(series) for (series,) in sql.fetchall()}
    return {name: one for name, one in database.edition.declarations.items() if name in migrated or not one.optional}


def with_topics(database: Database) -> list[str]:
    """Returns the names of the installed streams and of the copied tables. `wdtsync init` may add one at any time."""
    with database.transaction() as sql:
        return [*installed(database, sql), *catalogue.entries(database, sql)]


def add_missing(database: Database, sql: Cursor, enabled: Mapping[str, bool]) -> None:
    """Adds a row for each of these streams that has none, and leaves existing rows as they are."""
    sql.executemany(
        f"INSERT IGNORE INTO {database.table('sync_stream')} (stream, enabled) VALUES (%s, %s)", sorted(enabled.items())
    )


def set_enabled(database: Database, sql: Cursor, enabled: Mapping[str, bool]) -> None:
    """Turns each of these streams on or off, and adds its row if it has none. Other streams are left alone."""
    sql.executemany(
        f"INSERT INTO {database.table('sync_stream')} (stream, enabled) VALUES (%s, %s) "
        "ON DUPLICATE KEY UPDATE enabled = VALUES(enabled)",
        sorted(enabled.items()),
    )


def keep_enabled(database: Database, sql: Cursor, streams: Sequence[str]) -> None:
    """Turns on again any of these streams that was turned off. A name that has no row is left alone."""
    if streams:
        sql.execute(
            f"UPDATE {database.table('sync_stream')} SET enabled = 1 WHERE stream IN %s AND NOT enabled", [streams]
        )
