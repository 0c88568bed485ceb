"""The table `sync_stream`, which says which streams of orders `sync_status` lists."""

from collections.abc import Mapping, Sequence

from pymysql.cursors import Cursor

from core.mysql.database import Database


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
