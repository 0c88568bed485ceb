"""Hands a test's emptied database on to the next, since migrating one costs more than most tests do."""

import gc
import re
import time
import uuid
from contextlib import contextmanager, suppress

import pymysql

from core.mysql.migrations import migrate

_CHANGES_OTHER_THAN_TO_ROWS = (
    "SHOW GLOBAL STATUS WHERE variable_name RLIKE '^Com_(alter|create|drop|rename|grant|revoke)'"
)
_OTHER_SESSIONS = "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()"
_BESIDE_THE_TABLES = (
    "SELECT @@character_set_database, @@collation_database",
    "SELECT routine_name FROM information_schema.routines WHERE routine_schema = DATABASE()",
    "SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()",
    "SELECT event_name FROM information_schema.events WHERE event_schema = DATABASE()",
    "SELECT * FROM mysql.db WHERE db = DATABASE()",
    "SELECT * FROM mysql.tables_priv WHERE db = DATABASE()",
)
_MIGRATIONS = ("jry_wdt_sync_migration", "jry_wdt_sync_series_migration")
# MySQL ends a session a moment after its client has gone.
_SESSION_END_SECONDS = 1


def new_name():
    return f"t{uuid.uuid4().hex[:12]}"


class Databases:
    def __init__(self, mysql):
        self._mysql, self._spare = mysql, []
        self._streams = {}  # by database: its edition, and the optional streams that it is made with
        self._as_migrated = {}  # by database: its tables, its migrations and its definitions
        self._changes_before = None

    def take(self, streams=(), edition="enterprise"):
        """Returns the name of a database that has just these optional streams, or of one that is yet to be made."""
        fitting = [name for name in self._spare if self._streams[name] == {*streams, edition}]
        return self._spare.pop(self._spare.index(fitting[-1])) if fitting else new_name()

    def prepare(self, pipeline):
        """Migrates the pipeline's database if it is new, and notes how it is before the test."""
        if is_new := pipeline.name not in self._as_migrated:
            migrate(pipeline.database, pipeline.optional_streams)
            self._streams[pipeline.name] = {*(one.name for one in pipeline.optional_streams), pipeline.edition}
        with self._cursor(pipeline.name) as sql:
            if is_new:
                self._as_migrated[pipeline.name] = _tables(sql), _migrations(sql), _definitions(sql)
            self._changes_before = self._changes(sql)

    def give_back(self, name):
        """Empties it and drops added tables. Keeps it only if it is then as migrated, and nobody could write more."""
        tables, migrations, definitions = self._as_migrated[name]
        # The test may have dropped it, or stopped the server.
        with suppress(pymysql.Error), self._cursor(name) as sql:
            if not _is_left_alone(sql) or _migrations(sql) != migrations:
                return
            if self._changes(sql) != self._changes_before:
                for table, kind in _tables(sql).items() - tables.items():
                    sql.execute(f"DROP {kind} {_quoted(table)}")
                if _definitions(sql) != definitions:
                    return
            sql.execute("BEGIN")
            for table, kind in tables.items():
                if kind == "TABLE" and table not in _MIGRATIONS:
                    sql.execute(f"DELETE FROM {table}")
            sql.execute("COMMIT")
            self._spare.append(name)

    def _changes(self, sql):
        """Returns a value that changes when the server restarts, or anyone changes any table, user or right on it."""
        return self._mysql.process, _ask(sql, _CHANGES_OTHER_THAN_TO_ROWS)

    @contextmanager
    def _cursor(self, name):
        with self._mysql.connect(name) as connection, connection.cursor(pymysql.cursors.Cursor) as sql:
            yield sql


def _is_left_alone(sql):
    deadline = time.monotonic() + _SESSION_END_SECONDS
    while sql.execute(_OTHER_SESSIONS):
        if time.monotonic() > deadline:
            return False
        gc.collect()  # closes the connections that code in this process has let go of
        time.sleep(0.02)
    return True


def _migrations(sql):
    return [_ask(sql, f"TABLE {table}") for table in _MIGRATIONS]


def _tables(sql):
    """Returns TABLE or VIEW for each name."""
    return {name: kind.removeprefix("BASE ") for name, kind in _ask(sql, "SHOW FULL TABLES")}


def _definitions(sql):
    created = [_ask(sql, f"SHOW CREATE TABLE {_quoted(table)}")[0][1] for table in _tables(sql)]
    without_counters = [re.sub(r" AUTO_INCREMENT=\d+", "", statement) for statement in created]
    return without_counters, [_ask(sql, question) for question in _BESIDE_THE_TABLES]


def _quoted(name):
    return f"`{name.replace('`', '``')}`"


def _ask(sql, statement):
    sql.execute(statement)
    return sql.fetchall()
