"""Connects to MySQL and runs transactions."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import pymysql
from pymysql.constants import CLIENT
from pymysql.cursors import Cursor

from core.errors import SettingsError, Unavailable
from core.mysql.connection import BoundedCursor, Connection
from core.mysql.errors import Rejected, describe, meaning
from core.mysql.tls import tls_options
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
    f"SET time_zone = '+08:00', {_USUAL_MODE}, wait_timeout = {_IDLE_SECONDS}, net_read_timeout = {_IDLE_SECONDS}, "
    "innodb_lock_wait_timeout = {0}, lock_wait_timeout = {0}"
)


def quoted(name: str) -> str:
    """Quotes a table's or column's name. The name may hold `%`, so its statement must take no arguments."""
    return "`" + name.replace("`", "``") + "`"


def column_list(names: Iterable[str]) -> str:
    """Quotes the names, and puts commas between them."""
    return ", ".join(map(quoted, names))


@contextmanager
def taking_zero_dates(sql: Cursor) -> Iterator[None]:
    """Lets MySQL accept zero and invalid dates, so that a copied table's values stay as they are.

    The mode is not put back after an error, because the connection is dropped then.
    """
    sql.execute(f"SET sql_mode = '{_STRICT},ALLOW_INVALID_DATES'")
    yield
    sql.execute(f"SET {_USUAL_MODE}")


class Database:
    """One connection to MySQL. It opens on demand and is dropped after any error, so that it follows a failover."""

    def __init__(self, settings: MysqlSettings, *, impatient: bool = False) -> None:
        """Does not connect yet.

        `impatient` is for a caller with other work: it soon gives up on a hung server, and does not try again for a
        while.
        """
        self.address = settings.url
        self.prefix = settings.table_prefix
        self.edition = settings.edition
        self.checks_certificate = settings.tls_mode.startswith("verify")
        self._tls = tls_options(settings)
        self._connection: Connection | None = None
        self._impatient = impatient
        self._has_worked = False
        self._paused: tuple[float, str] = (0, "")  # until when, and why

    def table(self, name: str) -> str:
        return f"`{self.prefix}{name}`"

    @contextmanager
    def transaction(self, *, patient: bool = False) -> Iterator[Cursor]:
        """Yields a cursor, and commits at the end. After `Unavailable` the commit may or may not have happened.

        `patient` is for DDL on a large table, which may take any time. It holds for as long as the connection.
        """
        started = time.monotonic()
        if started < self._paused[0]:
            raise Unavailable(self._paused[1])
        try:
            with self._translating_errors():
                if not (self._connection and _is_alive(self._connection)):
                    self._connection = self._connect(self.address.database)
                if patient:
                    self._connection._read_timeout = None  # type: ignore[attr-defined]
                yield BoundedCursor(self._connection)
                self._connection.commit()
            self._has_worked = True
        except BaseException as error:
            self.close()  # which rolls back, and unlike rollback() works on a dead connection
            if self._impatient and isinstance(error, Unavailable):
                self._paused = (time.monotonic() + min(time.monotonic() - started, 20), str(error))
            raise

    @contextmanager
    def snapshot(self) -> Iterator[Cursor]:
        """Yields a cursor in a transaction whose reads all see the same moment."""
        with self.transaction() as sql:
            sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")  # for this one only
            yield sql

    def create(self) -> None:
        name = quoted(self.address.database)
        with self._translating_errors(), self._connect(None) as connection:
            connection.cursor().execute(f"CREATE DATABASE IF NOT EXISTS {name} CHARACTER SET utf8mb4")

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(pymysql.Error):
                connection.close()

    def _connect(self, database: str | None) -> Connection:
        seconds = _IMPATIENT_SECONDS if self._impatient else _STATEMENT_SECONDS
        connection = Connection(
            host=self.address.host,
            port=self.address.port,
            user=self.address.user,
            password=self.address.password.get_secret_value().encode(),
            database=database,
            charset="utf8mb4",
            client_flag=CLIENT.LOCAL_FILES,
            init_command=_SESSION.format(seconds // 3),
            connect_timeout=CONNECT_SECONDS,
            read_timeout=CONNECT_SECONDS,
            write_timeout=seconds,
            **self._tls,
        )
        sql = connection.cursor()
        # REPEATABLE READ takes gap locks, which deadlock two writers of different new orders.
        sql.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        sql.execute("SELECT @@max_allowed_packet, @@local_infile, VERSION()")
        [(connection.max_packet, connection.allows_loads, version)] = sql.fetchall()
        connection.version = tuple(map(int, re.findall(r"\d+", version)[:3]))
        if not is_supported(version):
            connection.close()
            raise SettingsError(
                f"The server at {self.address} (WDTSYNC_MYSQL_URL) is version {version}. Use MySQL 8.0 or later."
            )
        # PyMySQL has one timeout for the handshake and for statements, and no public way to change it.
        connection._read_timeout = seconds  # type: ignore[attr-defined]
        return connection

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except pymysql.Error as error:
            kind = meaning(error, has_worked=self._has_worked)
            where = "" if kind is Rejected else f"Cannot use MySQL at {self.address} (WDTSYNC_MYSQL_URL): "
            raise kind(where + describe(error)) from None


def is_supported(version: str) -> bool:
    """Returns whether this is MySQL 8 or later. MariaDB and TiDB speak its protocol, but lack its SQL or locking."""
    return int(version.partition(".")[0]) >= 8 and not re.search("(?i)mariadb|tidb", version)


def _is_alive(connection: Connection) -> bool:
    """Returns whether the connection still works. Servers and proxies drop one that sits idle between polls."""
    try:
        connection.ping(reconnect=False)
    except pymysql.Error:
        return False
    return True
