"""Checks of the MySQL server and the tables."""

import time
from collections.abc import Iterator

import pymysql
from pymysql.constants import ER
from pymysql.cursors import Cursor

from core.account import check_account
from core.errors import Failure
from core.migrations import require_current
from core.mysql import Database
from core.orders import MOST_BYTES
from core.streams import DIRECTORIES, STREAMS
from ops.doctor import Check, fail, ok, warn

_NEEDING = {
    "SELECT": "SELECT 1 FROM {table} WHERE FALSE",
    "INSERT": "EXPLAIN INSERT INTO {table} () VALUES ()",
    "UPDATE": "EXPLAIN UPDATE {table} SET `{column}` = DEFAULT",
    "DELETE": "EXPLAIN DELETE FROM {table}",
}
_DENIED = {ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR}


def check_mysql(database: Database, sid: str | None) -> Iterator[Check]:
    subject = "MySQL"
    try:
        with database.transaction() as sql:
            yield from list(_server(database, sql))
        subject = "Migrations"
        require_current(database)
        yield ok(subject, "all applied")
        subject = "Tables"
        with database.transaction() as sql:
            yield from [*_grants(database, sql), *_shape(database, sql)]
        if sid:
            subject = "Account"
            with database.transaction() as sql:
                tied = check_account(database, sql, sid)
            yield ok(subject, "the tables belong to this account" if tied else "the tables belong to no account yet")
    except Failure as failure:
        yield fail(subject, failure)


def _server(database: Database, sql: Cursor) -> Iterator[Check]:
    sql.execute("SELECT VERSION(), @@read_only, @@max_allowed_packet, UNIX_TIMESTAMP()")
    [(version, read_only, packet, now)] = sql.fetchall()
    if read_only:
        yield fail(
            "MySQL", f"{database.address} is read-only. Point WDTSYNC_MYSQL_URL at the primary, or free its disk."
        )
    else:
        yield ok("MySQL", f"{version} at {database.address}")
    sql.execute("SHOW SESSION STATUS LIKE 'Ssl_version'")
    [(_, tls)] = sql.fetchall()
    unchecked = "" if database.checks_certificate else ", and the certificate is not checked; see WDTSYNC_MYSQL_SSL_CA"
    yield ok("MySQL", f"{tls}{unchecked}" if tls else "without TLS")
    if packet < MOST_BYTES:
        yield warn("MySQL", f"max_allowed_packet is {packet:,}, so a very large row is set aside. Raise it to 16M.")
    if abs(skew := now - time.time()) > 60:
        yield warn(
            "MySQL", f"its clock is {skew:+.0f} s off this machine's, which shifts `synced_at`. Run NTP on both."
        )


def _grants(database: Database, sql: Cursor) -> Iterator[Check]:
    """By having statements planned, since roles and patterns make SHOW GRANTS hard to read."""
    sql.execute(
        "SELECT table_name, MIN(column_name) FROM information_schema.columns JOIN information_schema.tables "
        "USING (table_schema, table_name) WHERE table_schema = DATABASE() AND table_comment LIKE 'wdtsync:%%' "
        "AND LEFT(table_name, %s) = %s AND column_key = 'PRI' GROUP BY 1",
        [len(database.prefix), database.prefix],
    )
    lacking = set()
    for table, column in sql.fetchall():
        for right, statement in _NEEDING.items():
            try:
                sql.execute(statement.format(table=f"`{table}`", column=column))
            except pymysql.Error as error:
                lacking.update([right] if error.args[0] in _DENIED else [])
    if not lacking:
        yield ok("Grants", ", ".join(_NEEDING))
        return
    sql.execute("SELECT CURRENT_USER()")
    user, _, host = sql.fetchall()[0][0].rpartition("@")
    rights = ", ".join(right for right in _NEEDING if right in lacking)
    yield fail("Grants", f"Run: GRANT {rights} ON `{database.address.database}`.* TO '{user}'@'{host}';")


def _shape(database: Database, sql: Cursor) -> Iterator[Check]:
    wrong: list[Check] = []
    for stream in STREAMS.values():
        for name, wanted in ((stream.table, stream.header_columns), (stream.line_table, stream.line_columns)):
            wrong += check_table(sql, database.prefix + name, wanted)
            wrong += check_table(sql, f"{database.prefix}{name}_history", wanted)
    for directory in DIRECTORIES.values():
        wrong += check_table(sql, database.prefix + directory.table, directory.header_columns)
    yield from wrong or [ok("Tables", "every column is in place, and text is utf8mb4")]


def check_table(sql: Cursor, table: str, wanted: dict[str, str]) -> Iterator[Check]:
    ours = "table_schema = DATABASE() AND table_name = %s"
    sql.execute(
        "SELECT column_name, character_set_name, is_nullable = 'NO' AND column_default IS NULL AND extra = '' "
        f"FROM information_schema.columns WHERE {ours}",
        [table],
    )
    columns = {name: (charset, required) for name, charset, required in sql.fetchall()}
    if not columns:
        yield fail("Tables", f"{table} is missing, or hidden from this user. Restore it, or grant access to it.")
        return
    if missing := [name for name in wanted if name not in columns]:
        yield fail("Tables", f"{table} lacks {', '.join(missing)}. Restore the column(s).")
    if any(charset not in (None, "utf8mb4") for name, (charset, _) in columns.items() if name in wanted):
        yield fail(
            "Character set", f"Emoji would be refused. Run: ALTER TABLE {table} CONVERT TO CHARACTER SET utf8mb4;"
        )
    known = {*wanted, "synced_at", "header_modified", "valid_from", "digest", "seen_at", "last_seen_at"}
    if required := [name for name, (_, is_required) in columns.items() if is_required and name not in known]:
        yield fail("Tables", f"{table} has added column(s) {', '.join(required)}. Give each a default, or allow NULL.")
    sql.execute(
        f"SELECT DISTINCT index_name FROM information_schema.statistics WHERE {ours} "
        "AND NOT non_unique AND index_name <> 'PRIMARY'",
        [table],
    )
    for (index,) in sql.fetchall():
        yield fail("Tables", f"The unique index {index} of {table} lets one row overwrite another. Make it plain.")
