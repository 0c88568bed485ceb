"""Writes rows in two ways that cost MySQL less than an upsert does.

Each returns False if it was not possible or anything was unusual. The caller then upserts the same rows, so only an
INSERT decides which rows are refused, and with what error.
"""

import time
from collections.abc import Callable, Sequence

import pymysql
import structlog
from pymysql.constants import ER
from pymysql.cursors import Cursor

from core.errors import Unavailable
from core.mysql.connection import Connection
from core.mysql.database import column_list, quoted
from core.mysql.errors import meaning
from core.mysql.row_text import columns_of
from core.mysql.upsert import groups

_LOAD, _UPDATE = "LOAD DATA", "UPDATE"
_FEWEST_LOADED = 10  # a load takes four round trips
_REST_SECONDS = 600
_OLDEST_FOR_VALUES = (8, 0, 33)  # `VALUES ROW` came in 8.0.19, but older servers are not tested
_ROW_FORMAT = "CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' ENCLOSED BY '\\''"  # how SQL values are written

log = structlog.get_logger()


class Shortcuts:
    def __init__(self) -> None:
        self._resting_until = {_LOAD: 0.0, _UPDATE: 0.0}

    def insert(self, sql: Cursor, table: str, columns: Sequence[str], rows: Sequence[bytes]) -> bool:
        """Inserts new rows with `LOAD DATA LOCAL`, if the server allows it. MySQL then need not parse them as SQL."""
        connection = sql.connection
        if not (isinstance(connection, Connection) and connection.allows_loads) or self._rests(_LOAD):
            return False
        if len(rows) < _FEWEST_LOADED or max(map(len, rows)) > sql.max_stmt_length // 2:
            return False
        statement = f"LOAD DATA LOCAL INFILE 'rows' INTO TABLE {table} {_ROW_FORMAT} ({column_list(columns)})"
        sql.execute("SAVEPOINT before_load")
        # A load would silently invent a value for a user's column that has no default. An INSERT fails instead.
        sql.execute(f"INSERT INTO {table} ({column_list(columns)}) VALUES ({rows[0].decode()})")
        # A load skips a row or cuts a value with only a warning, even in a strict session.
        if self._try(_LOAD, lambda: connection.load(statement, b"\n".join(rows[1:])) == (len(rows) - 1, 0)):
            return True
        sql.execute("ROLLBACK TO before_load")
        return False

    def update(
        self,
        sql: Cursor,
        table: str,
        columns: Sequence[str],
        key: Sequence[str],
        stored: Sequence[bytes],
        rows: Sequence[bytes],
        more: Sequence[str] = (),
    ) -> bool:
        """Turns the `stored` rows into `rows`, and sends only the columns in which some row differs.

        The caller has locked the stored rows, and has paired them with the new ones by `key`. `more` has assignments
        that each row gets too.
        """
        connection, room = sql.connection, sql.max_stmt_length // 2 - 3 * len(column_list(columns))
        if not (isinstance(connection, Connection) and connection.version >= _OLDEST_FOR_VALUES):
            return False
        if self._rests(_UPDATE) or not all(stored) or max(map(len, rows), default=0) > room:
            return False

        def write() -> bool:
            done = 0
            for group in groups(rows, room):
                before, done = stored[done : done + len(group)], done + len(group)
                pairs = zip(columns, columns_of(before, len(columns)), columns_of(group, len(columns)), strict=True)
                sent = {name: new for name, old, new in pairs if name in key or old != new}
                sql.execute(_update_statement(table, key, sent, more))
                if sql.warning_count:
                    return False
            return True

        return self._try(_UPDATE, write)

    def _rests(self, kind: str) -> bool:
        return time.monotonic() < self._resting_until[kind]

    def _try(self, kind: str, write: Callable[[], bool]) -> bool:
        try:
            return write()
        except pymysql.Error as error:
            # A proxy may refuse such a statement with any error, or by hanging up. The next try must not meet that.
            if error.args[0] not in (ER.LOCK_DEADLOCK, ER.LOCK_WAIT_TIMEOUT):
                self._resting_until[kind] = time.monotonic() + _REST_SECONDS
                log.info("A quick write failed, so INSERT is used for a while", statement=kind, code=error.args[0])
            if meaning(error) is Unavailable:
                raise
            return False


def _update_statement(table: str, key: Sequence[str], columns: dict[str, list[bytes]], more: Sequence[str]) -> str:
    values = b"),ROW(".join(map(b",".join, zip(*columns.values(), strict=True))).decode()
    same_row = " AND ".join(f"t.{name} = v.{name}" for name in map(quoted, key))
    assignments = [f"t.{quoted(name)} = v.{quoted(name)}" for name in columns if name not in key]
    return (
        f"UPDATE (VALUES ROW({values})) v ({column_list(columns)}) STRAIGHT_JOIN {table} t FORCE INDEX (PRIMARY) "
        f"ON {same_row} SET {', '.join([*assignments, *more])}"
    )
