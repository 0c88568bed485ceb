"""Checks the MySQL server, the user's rights and the tables."""

import time
from collections.abc import Iterable, Iterator

import pymysql
from pymysql.constants import ER
from pymysql.cursors import Cursor

from core.errors import Failure
from core.model.orders import MOST_BYTES
from core.mysql.database import Database
from core.mysql.errors import ROW_LOGGING_REMEDY
from core.mysql.migrations import require_current
from core.state.account import check_account
from ops.doctor import Check, fail, ok, warn
from ops.doctor.shape import check_shape
from ops.doctor.shape import check_table as check_table
from schemas.declaration import Stream

_STATEMENT_BY_GRANT = {
    "SELECT": "SELECT 1 FROM {table} WHERE FALSE",
    "INSERT": "EXPLAIN INSERT INTO {table} () VALUES ()",
    "UPDATE": "EXPLAIN UPDATE {table} SET `{column}` = DEFAULT",
    "DELETE": "EXPLAIN DELETE FROM {table}",
}
_DENIED = {ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR}


def check_mysql(database: Database, sid: str | None, streams: Iterable[Stream] = ()) -> Iterator[Check]:
    subject = "MySQL"
    try:
        with database.transaction() as sql:
            yield from list(_check_server(database, sql))
        subject = "Migrations"
        require_current(database, streams)
        yield ok(subject, "all applied")
        subject = "Tables"
        with database.transaction() as sql:
            yield from [*_check_grants(database, sql), *check_shape(database, sql)]
        if sid:
            subject = "Account"
            with database.transaction() as sql:
                tied = check_account(database, sql, sid)
            yield ok(subject, "the tables belong to this account" if tied else "the tables belong to no account yet")
    except Failure as failure:
        yield fail(subject, failure)


def _check_server(database: Database, sql: Cursor) -> Iterator[Check]:
    sql.execute("SELECT VERSION(), @@read_only, @@max_allowed_packet, UNIX_TIMESTAMP()")
    [(version, read_only, packet, now)] = sql.fetchall()
    if read_only:
        yield fail(
            "MySQL", f"{database.address} is read-only. Point WDTSYNC_MYSQL_URL at the primary, or free its disk."
        )
    else:
        yield ok("MySQL", f"{version} at {database.address}")
    sql.execute("SHOW VARIABLES WHERE variable_name IN ('log_bin', 'binlog_format')")
    if dict(sql.fetchall()) == {"log_bin": "ON", "binlog_format": "STATEMENT"}:
        yield fail("MySQL", f"binlog_format is STATEMENT, so MySQL refuses every write. {ROW_LOGGING_REMEDY}")
    sql.execute("SHOW SESSION STATUS LIKE 'Ssl_version'")
    [(_, tls)] = sql.fetchall()
    unchecked = "" if database.checks_certificate else ", and the certificate is not checked; see WDTSYNC_MYSQL_SSL_CA"
    yield ok("MySQL", f"{tls}{unchecked}" if tls else "without TLS")
    if packet < MOST_BYTES:
        yield warn("MySQL", f"max_allowed_packet is {packet:,}, so a very large row is set aside. Raise it to 16M.")
    if abs(skew := now - time.time()) > 60:
        yield warn("MySQL", f"Its clock is {skew:+.0f} s off this machine's, so `synced_at` is too. Run NTP on both.")


def _check_grants(database: Database, sql: Cursor) -> Iterator[Check]:
    """Checks the user's rights by having statements planned. Roles and patterns make SHOW GRANTS hard to read."""
    sql.execute(
        "SELECT table_name, MIN(column_name) FROM information_schema.columns JOIN information_schema.tables "
        "USING (table_schema, table_name) WHERE table_schema = DATABASE() AND table_comment LIKE 'wdtsync:%%' "
        "AND LEFT(table_name, %s) = %s AND column_key = 'PRI' GROUP BY 1",
        [len(database.prefix), database.prefix],
    )
    lacking = set()
    for table, column in sql.fetchall():
        for right, statement in _STATEMENT_BY_GRANT.items():
            try:
                sql.execute(statement.format(table=f"`{table}`", column=column))
            except pymysql.Error as error:
                lacking.update([right] if error.args[0] in _DENIED else [])
    if not lacking:
        yield ok("Grants", ", ".join(_STATEMENT_BY_GRANT))
        return
    sql.execute("SELECT CURRENT_USER()")
    user, _, host = sql.fetchall()[0][0].rpartition("@")
    rights = ", ".join(right for right in _STATEMENT_BY_GRANT if right in lacking)
    yield fail("Grants", f"Run: GRANT {rights} ON `{database.address.database}`.* TO '{user}'@'{host}';")
