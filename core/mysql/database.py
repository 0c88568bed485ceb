"""The MySQL connection, and its errors sorted into "not now", "never" and "mend this"."""

import re
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pymysql
from pymysql.constants import CR, ER
from pymysql.cursors import Cursor

from core.errors import Failure, SettingsError, Unavailable
from core.mysql.tls import context, tls_options
from core.settings.sections import MysqlSettings

CONNECT_SECONDS = 5
# Above the lock wait, so that a blocked statement gets an answer instead of a cut connection.
_STATEMENT_SECONDS = 60
_IMPATIENT_SECONDS = 8
# MySQL ends a session that is silent for this long, and so frees the locks of a frozen or cut-off process.
_IDLE_SECONDS = 15
_STRICT = "STRICT_ALL_TABLES,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION"
_USUAL_MODE = f"sql_mode = '{_STRICT},NO_ZERO_DATE,NO_ZERO_IN_DATE'"
_SESSION = (
    f"SET time_zone = '+08:00', {_USUAL_MODE}, wait_timeout = {_IDLE_SECONDS}, "
    "innodb_lock_wait_timeout = {0}, lock_wait_timeout = {0}"
)
_TLS_REQUIRED = 3159
_STATEMENT_LOGGING = 1665
ROW_LOGGING_REMEDY = "Set the server's binlog_format to ROW (or MIXED), then restart wdtsync."
_USERS_CODE_REMEDY = "Mend or drop the trigger or view that causes it."
_LASTING_REMEDY = (
    "Waiting cannot mend this. Check the triggers and views on wdtsync's tables, and run `wdtsync doctor`."
)

# What passes by itself. MySQL's own errors wait only if they are listed here.
_OUTAGE_STATES = ("08", "40", "70")  # SQL's classes for connections, rolled-back transactions and interruptions
_OUTAGES = {
    *(ER.SERVER_SHUTDOWN, 1077, 1079, ER.QUERY_INTERRUPTED, 1927, 3024, 3032, 3168, 3169, 4031),  # stopped or killed
    *(ER.OPEN_AS_READONLY, 1223, ER.OPTION_PREVENTS_STATEMENT, 1792, 1836, 1874),  # read-only, as in a failover
    *(ER.ERROR_DURING_COMMIT, ER.ERROR_DURING_ROLLBACK, 1598, 3100, 3101, 3796),  # replication refused the commit
    *(ER.CANT_CREATE_FILE, ER.CANT_CREATE_TABLE, ER.CANT_OPEN_FILE, ER.DISK_FULL, ER.RECORD_FILE_FULL, 3675),  # disks
    *(ER.ERROR_ON_READ, ER.ERROR_ON_WRITE, ER.GET_ERRNO, 1812, 1814),  # likewise
    *(ER.OUTOFMEMORY, ER.OUT_OF_RESOURCES, ER.CANT_CREATE_THREAD, ER.LOCK_TABLE_FULL, 4081, 4082),  # memory
    *(ER.CON_COUNT_ERROR, ER.HOST_IS_BLOCKED, ER.TOO_MANY_USER_CONNECTIONS, ER.USER_LIMIT_REACHED, 1637),  # crowding
    *(ER.CANT_LOCK, ER.CHECKREAD, ER.LOCK_WAIT_TIMEOUT, ER.LOCK_DEADLOCK, 1689, 3058, 3572),  # locks
    *(3797, 3798, 3799),  # the replication group is changing
    *(1296, 1297, 1878, 1881, 3044, 3185),  # the storage engine lacks room, memory or its keys, or is recovering
    *(1412, 1615, 1684),  # someone is changing the table
    ER.UNKNOWN_ERROR,  # what many proxies say when they have no server
}
# The operating system's, the client's, and those of proxies and managed editions, such as ProxySQL's 9001.
_OUTAGE_RANGES = (range(1000), range(2000, 3000), range(7000, 2**16))
# Where an error's text names a table or column.
_NAMED = re.compile(r"(?:^Table|^Unknown column|for table) '(?:[^']*\.)?([^'.]+)'")

_REMEDIES = {
    ER.BAD_DB_ERROR: "Mend the name, or run `wdtsync init` to create it.",
    ER.NO_SUCH_TABLE: "Run `wdtsync init`, or restore the table if it was dropped.",
    CR.CR_SSL_CONNECTION_ERROR: "Check WDTSYNC_MYSQL_SSL_CA and WDTSYNC_MYSQL_SSL_MODE, and that the server has TLS.",
    ER.ACCESS_DENIED_ERROR: "In a URL, %XX is decoded; WDTSYNC_MYSQL_PASSWORD is taken as typed.",
    _TLS_REQUIRED: "Take WDTSYNC_MYSQL_SSL_MODE off `disabled`.",
    ER.BAD_FIELD_ERROR: "Restore the column.",
    ER.NO_DEFAULT_FOR_FIELD: "Give the added column a default, or let it be NULL.",
    ER.TABLEACCESS_DENIED_ERROR: "Grant it to the user in WDTSYNC_MYSQL_URL.",
    ER.COLUMNACCESS_DENIED_ERROR: "Grant it to the user in WDTSYNC_MYSQL_URL.",
    _STATEMENT_LOGGING: ROW_LOGGING_REMEDY,
    ER.VIEW_INVALID: _USERS_CODE_REMEDY,
    1442: _USERS_CODE_REMEDY,  # a trigger that writes to its own table
    1449: _USERS_CODE_REMEDY,  # its definer is gone
}
# SQL's classes for no row, an unforeseen CASE, bad data, broken constraints and a trigger's SIGNAL.
_VALUE_STATES = ("02", "20", "22", "23", "45")
_VALUE_ERRORS = {
    ER.BAD_NULL_ERROR: "a NULL in a NOT NULL column",
    ER.DUP_ENTRY: "a duplicate in a unique index",
    ER.TOO_BIG_ROWSIZE: "a row that is too large",
    ER.WARN_DATA_OUT_OF_RANGE: "a number out of range",
    ER.WARN_DATA_TRUNCATED: "a value that would be cut",
    ER.TRUNCATED_WRONG_VALUE: "a malformed time or number",
    ER.TRUNCATED_WRONG_VALUE_FOR_FIELD: "a value of the wrong type",
    ER.DATA_TOO_LONG: "a value that is too long",
    ER.ROW_IS_REFERENCED_2: "a row that a foreign key refers to",
    ER.NO_REFERENCED_ROW_2: "a row that fails a foreign key",
    ER.DIVISION_BY_ZERO: "a row that makes a division by zero",
    ER.WRONG_VALUE_FOR_TYPE: "a value that a function cannot take",
    ER.TOO_MANY_ROWS: "a row for which a trigger found several",
    ER.SUBQUERY_NO_1_ROW: "a row for which a trigger's subquery found several",
    ER.NET_PACKET_TOO_LARGE: "a row that is above a proxy's packet limit",
    ER.TRANS_CACHE_FULL: "a write that is above max_binlog_cache_size",
    ER.INVALID_CHARACTER_STRING: "text that is not valid in its character set",
    1526: "a row that fits no partition",
    1644: "a row that a trigger refused",
    3140: "malformed JSON",
    3157: "JSON nested too deeply",
    3231: "a write that is above the replication group's limit",
    3751: "a value that a functional index would cut",
    3819: "a row that fails a CHECK constraint",
    3854: "text that the column's character set lacks",
}


def quoted(name: str) -> str:
    """A table's or column's name. It may hold `%`, so its statement must take no arguments."""
    return "`" + name.replace("`", "``") + "`"


@contextmanager
def taking_zero_dates(sql: Cursor) -> Iterator[None]:
    """For copied tables, whose values stay as they are. After an error the connection is dropped anyway."""
    sql.execute(f"SET sql_mode = '{_STRICT},ALLOW_INVALID_DATES'")
    yield
    sql.execute(f"SET {_USUAL_MODE}")


class Rejected(Failure):
    """MySQL will never take one of the rows, however long we wait."""


class NoDatabase(SettingsError):
    """The server has no database of that name."""


class _Indirect(pymysql.OperationalError):
    """About a table or column that our statement does not name, so it comes from a trigger."""


# What each means at the start. Once the settings have worked, it may be a restore or a locked, full server, and waits.
_SETUP_ERRORS: dict[int, type[Failure]] = {
    ER.BAD_DB_ERROR: NoDatabase,
    CR.CR_SSL_CONNECTION_ERROR: SettingsError,
    _TLS_REQUIRED: SettingsError,
    ER.WRONG_DB_NAME: SettingsError,
    ER.ACCESS_DENIED_ERROR: SettingsError,
    ER.DBACCESS_DENIED_ERROR: SettingsError,
    ER.HOST_NOT_PRIVILEGED: SettingsError,
    ER.TABLEACCESS_DENIED_ERROR: Failure,
    ER.COLUMNACCESS_DENIED_ERROR: Failure,
    ER.SPECIFIC_ACCESS_DENIED_ERROR: Failure,
    **dict.fromkeys((1820, 1862, 3118, 3955), Failure),  # an expired password, or a locked account
    ER.NO_SUCH_TABLE: Unavailable,
    ER.BAD_FIELD_ERROR: Unavailable,
    ER.NO_DEFAULT_FOR_FIELD: Unavailable,
}


def meaning(error: pymysql.Error, *, has_worked: bool = True) -> type[Failure]:
    """Sorts an error: `Rejected` is one row's fault, `Unavailable` may pass, and any other needs a person."""
    code, state = _code_and_text(error)[0], getattr(error, "sqlstate", None) or ""
    if isinstance(error, _Indirect):
        return Failure
    # An ambiguous column is bad SQL, though MySQL files it under broken constraints.
    if code in _VALUE_ERRORS or (state.startswith(_VALUE_STATES) and code != ER.NON_UNIQ_ERROR):
        return Rejected
    if code in _SETUP_ERRORS:
        return Unavailable if has_worked else _SETUP_ERRORS[code]
    if code in _OUTAGES or state.startswith(_OUTAGE_STATES):
        return Unavailable
    is_bad_sql = isinstance(error, pymysql.ProgrammingError) or state.startswith("42")
    return Unavailable if not is_bad_sql and any(code in codes for codes in _OUTAGE_RANGES) else Failure


def describe(error: pymysql.Error) -> str:
    """Gives the cause and the remedy, without any value that MySQL quotes, which may be a buyer's details."""
    code, text = _code_and_text(error)
    kind = meaning(error)
    if kind is Rejected:
        if index := code in (ER.DUP_ENTRY, 1586) and re.search(r"for key '([^']*)'$", text):
            return f"MySQL refused a duplicate in the unique index {index[1]} (error {code}); make that index plain"
        return f"MySQL refused {_VALUE_ERRORS.get(code, 'a value')} (error {code})"
    if code not in _REMEDIES | _SETUP_ERRORS and code != CR.CR_CONN_HOST_ERROR:
        text = re.sub(r"(?s)(?<!\w)'.*", "…", text)
    remedy = _REMEDIES.get(code, _LASTING_REMEDY if kind is Failure else "")
    return f"{text} (error {code}). {_USERS_CODE_REMEDY if isinstance(error, _Indirect) else remedy}".strip()


def _code_and_text(error: pymysql.Error) -> tuple[int, str]:
    if isinstance(untrusted := getattr(error, "original_exception", None), ssl.SSLCertVerificationError):
        return CR.CR_SSL_CONNECTION_ERROR, f"its certificate failed the check: {untrusted.verify_message}"
    return (error.args[0], str(error.args[1])) if len(error.args) == 2 else (0, str(error))


def _is_indirect(error: pymysql.Error, statement: str | bytes) -> bool:
    code, text = _code_and_text(error)
    if code not in _SETUP_ERRORS or not (named := _NAMED.search(text)):
        return False
    sent = statement if isinstance(statement, str) else statement.decode(errors="replace")
    is_write = sent.startswith(("INSERT", "UPDATE", "DELETE"))
    return is_write and not re.search(rf"(?i)(?<!\w){re.escape(named[1])}(?!\w)", sent)


class _BoundedCursor(Cursor):
    """A statement above `max_allowed_packet` looks like a lost connection, and would be retried for ever."""

    def __init__(self, connection: "pymysql.Connection[Any]", max_packet: int) -> None:
        super().__init__(connection)
        self._max_packet = max_packet
        self.max_stmt_length = min(self.max_stmt_length, max_packet - 16)  # type: ignore[misc]

    def execute(self, query: Any, args: object = None) -> int:
        statement = query if args is None else self.mogrify(query, args)
        size = len(statement.encode() if isinstance(statement, str) else statement)
        if size + 4 > self._max_packet:
            raise Rejected(f"a row of {size:,} bytes is above MySQL's max_allowed_packet of {self._max_packet:,}")
        try:
            return super().execute(statement)
        except pymysql.Error as error:
            if _is_indirect(error, statement):
                raise _Indirect(*error.args) from None
            raise


class _Connection(pymysql.Connection):
    def _create_ssl_ctx(self, given: object) -> ssl.SSLContext:
        """PyMySQL's own default is unverified too, but spends 80 ms loading CAs that it never consults."""
        return given if isinstance(given, ssl.SSLContext) else context("preferred")


class Database:
    """One connection, opened on demand and dropped after any error, so that a failover is followed."""

    def __init__(self, settings: MysqlSettings, *, impatient: bool = False) -> None:
        """`impatient` is for a caller with other work: it soon gives up on a hung server, and then lets it be."""
        self.address = settings.url
        self.prefix = settings.table_prefix
        self.checks_certificate = settings.tls_mode.startswith("verify")
        self._tls = tls_options(settings)
        self._connection: pymysql.Connection[Cursor] | None = None
        self._impatient = impatient
        self._max_packet = 0
        self._has_worked = False
        self._resting: tuple[float, str] = (0, "")  # until when, and why

    def table(self, name: str) -> str:
        return f"`{self.prefix}{name}`"

    @contextmanager
    def transaction(self, *, patient: bool = False) -> Iterator[Cursor]:
        """Commits at the end of the block. After `Unavailable` the commit may or may not have happened.

        `patient` is for DDL on a large table, which may take any time. It holds for as long as the connection.
        """
        started = time.monotonic()
        if started < self._resting[0]:
            raise Unavailable(self._resting[1])
        try:
            with self._sorted_errors():
                if not (self._connection and _is_alive(self._connection)):
                    self._connection = self._connect(self.address.database)
                if patient:
                    self._connection._read_timeout = None  # type: ignore[attr-defined]
                yield _BoundedCursor(self._connection, self._max_packet)
                self._connection.commit()
            self._has_worked = True
        except BaseException as error:
            self.close()  # which rolls back, and unlike rollback() works on a dead connection
            if self._impatient and isinstance(error, Unavailable):
                self._resting = (time.monotonic() + min(time.monotonic() - started, 20), str(error))
            raise

    @contextmanager
    def snapshot(self) -> Iterator[Cursor]:
        """A transaction whose reads all see the same moment."""
        with self.transaction() as sql:
            sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")  # for this one only
            yield sql

    def create(self) -> None:
        name = quoted(self.address.database)
        with self._sorted_errors(), self._connect(None) as connection:
            connection.cursor().execute(f"CREATE DATABASE IF NOT EXISTS {name} CHARACTER SET utf8mb4")

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(pymysql.Error):
                connection.close()

    def _connect(self, database: str | None) -> "pymysql.Connection[Cursor]":
        seconds = _IMPATIENT_SECONDS if self._impatient else _STATEMENT_SECONDS
        connection = _Connection(
            host=self.address.host,
            port=self.address.port,
            user=self.address.user,
            password=self.address.password.get_secret_value().encode(),
            database=database,
            charset="utf8mb4",
            init_command=_SESSION.format(seconds // 3),
            connect_timeout=CONNECT_SECONDS,
            read_timeout=CONNECT_SECONDS,
            write_timeout=seconds,
            **self._tls,
        )
        sql = connection.cursor()
        # REPEATABLE READ takes gap locks, which deadlock two writers of different new orders.
        sql.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        sql.execute("SELECT @@max_allowed_packet, VERSION()")
        [(self._max_packet, version)] = sql.fetchall()
        if not is_supported(version):
            connection.close()
            raise SettingsError(
                f"The server at {self.address} (WDTSYNC_MYSQL_URL) is version {version}. Use MySQL 8.0 or later."
            )
        # PyMySQL has one timeout for the handshake and for statements, and no public way to change it.
        connection._read_timeout = seconds  # type: ignore[attr-defined]
        return connection

    @contextmanager
    def _sorted_errors(self) -> Iterator[None]:
        try:
            yield
        except pymysql.Error as error:
            kind = meaning(error, has_worked=self._has_worked)
            where = "" if kind is Rejected else f"Cannot use MySQL at {self.address} (WDTSYNC_MYSQL_URL): "
            raise kind(where + describe(error)) from None


def is_supported(version: str) -> bool:
    """These others speak MySQL's protocol, and lack its SQL or its locking."""
    return int(version.partition(".")[0]) >= 8 and not re.search("(?i)mariadb|tidb", version)


def _is_alive(connection: "pymysql.Connection[Cursor]") -> bool:
    """Servers and proxies drop connections that sit idle between polls."""
    try:
        connection.ping(reconnect=False)
    except pymysql.Error:
        return False
    return True
