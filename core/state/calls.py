"""Counts the account's calls to the ERP minute by minute, for `status` and for the audit's daily allowance."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from pymysql.cursors import Cursor

from core.mysql.database import Database

_TABLE = "sync_call_count"
_THIS_MINUTE = "NOW() - INTERVAL SECOND(NOW()) SECOND"


class Priority(IntEnum):
    """The classes of work that share the calls, the most urgent first."""

    LIVE = 0
    SWEEP = 1
    BACKFILL = 2  # and all else that a person waits for, such as `verify`
    RETRY = 3  # of unproven windows
    AUDIT = 4

    @property
    def label(self) -> str:
        return "commands" if self is Priority.BACKFILL else self.name.lower()


class Calls(NamedTuple):
    priority: Priority
    stream: str
    calls: int


def count_one(database: Database, sql: Cursor, priority: Priority, stream: str) -> None:
    table = database.table(_TABLE)
    rows = sql.execute(
        f"INSERT INTO {table} (priority, minute, stream, calls) VALUES (%s, {_THIS_MINUTE}, %s, 1) "
        "ON DUPLICATE KEY UPDATE calls = calls + 1",
        [priority.value, stream],
    )
    if rows == 1:  # the first call of this minute
        sql.execute(f"DELETE FROM {table} WHERE priority = %s AND minute < NOW() - INTERVAL 25 HOUR", [priority.value])


def made(database: Database, sql: Cursor, priority: Priority, *, hours: int) -> int:
    """Returns the calls of one class in the last so many hours, and in the minute in which those began."""
    sql.execute(
        f"SELECT COALESCE(SUM(calls), 0) FROM {database.table(_TABLE)} "
        f"WHERE priority = %s AND minute >= {_THIS_MINUTE} - INTERVAL %s HOUR",
        [priority.value, hours],
    )
    return int(sql.fetchall()[0][0])


def of_last_hour(database: Database, sql: Cursor) -> list[Calls]:
    return by_stream(database, sql, list(Priority), hours=1)


def by_stream(database: Database, sql: Cursor, priorities: Sequence[Priority], *, hours: int) -> list[Calls]:
    sql.execute(
        f"SELECT priority, stream, SUM(calls) FROM {database.table(_TABLE)} "
        "WHERE priority IN %s AND minute > NOW() - INTERVAL %s HOUR GROUP BY 1, 2 ORDER BY 1, 3 DESC",
        [[priority.value for priority in priorities], hours],
    )
    return [Calls(Priority(priority), stream, int(calls)) for priority, stream, calls in sql.fetchall()]
