"""Adds to PyMySQL's connection and cursor what wdtsync needs: a limit on a statement's size, and loads from memory."""

import ssl
from typing import Any

import pymysql
from pymysql.constants import COMMAND, CR
from pymysql.cursors import Cursor
from pymysql.protocol import OKPacketWrapper

from core.mysql.errors import Rejected, TriggerError, comes_from_a_trigger
from core.mysql.tls import context

_LOAD_PACKET_BYTES = 2**16  # small, so that MySQL starts on the first rows while we send the rest


class Connection(pymysql.Connection):
    max_packet = 0
    version: tuple[int, ...] = ()
    allows_loads = False

    def load(self, statement: str, data: bytes) -> tuple[int, int]:
        """Runs a `LOAD DATA LOCAL` statement on `data`. Returns how many rows were stored, and how many warnings came.

        PyMySQL's own way stays off, because it sends whichever file the server asks for.
        """
        packets: Any = self  # PyMySQL has no public way to exchange them
        packets._execute_command(COMMAND.COM_QUERY, statement)
        if not packets._read_packet().is_load_local_packet():
            raise pymysql.OperationalError(CR.CR_COMMANDS_OUT_OF_SYNC, "The server did not ask for the rows")
        size = min(_LOAD_PACKET_BYTES, self.max_packet // 2)
        for start in range(0, len(data), size):
            packets.write_packet(data[start : start + size])
        packets.write_packet(b"")
        answer = OKPacketWrapper(packets._read_packet())
        return answer.affected_rows, answer.warning_count

    def _create_ssl_ctx(self, given: object) -> ssl.SSLContext:
        """Returns a TLS context. PyMySQL's default is unverified too, but spends 80 ms loading unused CAs."""
        return given if isinstance(given, ssl.SSLContext) else context("preferred")


class BoundedCursor(Cursor):
    """A cursor that refuses a statement above `max_allowed_packet`.

    MySQL would answer it by closing the connection, and it would be retried for ever.
    """

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._max_packet = connection.max_packet
        self.max_stmt_length = min(self.max_stmt_length, self._max_packet - 16)  # type: ignore[misc]

    def execute(self, query: Any, args: object = None) -> int:
        statement = query if args is None else self.mogrify(query, args)
        size = len(statement.encode() if isinstance(statement, str) else statement)
        if size + 4 > self._max_packet:
            raise Rejected(f"a row of {size:,} bytes is above MySQL's max_allowed_packet of {self._max_packet:,}")
        try:
            return super().execute(statement)
        except pymysql.Error as error:
            if comes_from_a_trigger(error, statement):
                raise TriggerError(*error.args) from None
            raise
