"""Hands a test's emptied database on to the next, since migrating one costs more than most tests do."""

import uuid
from contextlib import contextmanager, suppress

import pymysql

_CHANGES_OTHER_THAN_TO_ROWS = (
    "SHOW GLOBAL STATUS WHERE variable_name RLIKE '^Com_(alter|create|drop|rename|grant|revoke)'"
)
_MIGRATIONS = "jry_wdt_sync_migration"


def new_name():
    return f"t{uuid.uuid4().hex[:12]}"


class Databases:
    def __init__(self, mysql):
        self._mysql, self._spare = mysql, []

    def take(self):
        return self._spare.pop() if self._spare else new_name()

    def fingerprint(self, name):
        """It changes when the server restarts, or anyone changes any table, user or right on it."""
        with self._cursor(name) as sql:
            return self._fingerprint(sql)

    def give_back(self, name, fingerprint):
        """Keeps it only if nothing but its rows has changed, and nobody is left who could write more."""
        # The test may have dropped it, or stopped the server.
        with suppress(pymysql.Error), self._cursor(name) as sql:
            if self._fingerprint(sql) != fingerprint:
                return
            if [session["db"] for session in _ask(sql, "SHOW PROCESSLIST")].count(name) > 1:
                return
            for row in _ask(sql, "SHOW FULL TABLES WHERE table_type = 'BASE TABLE'"):
                if (table := row[f"Tables_in_{name}"]) != _MIGRATIONS:
                    sql.execute(f"DELETE FROM {table}")
            self._spare.append(name)

    def _fingerprint(self, sql):
        return self._mysql.process, _ask(sql, _CHANGES_OTHER_THAN_TO_ROWS), _ask(sql, f"TABLE {_MIGRATIONS}")

    @contextmanager
    def _cursor(self, name):
        with self._mysql.connect(name) as connection, connection.cursor() as sql:
            yield sql


def _ask(sql, statement):
    sql.execute(statement)
    return sql.fetchall()
