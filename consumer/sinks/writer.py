"""Hands a batch of messages to every sink, inside one transaction."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from pymysql.cursors import Cursor

from consumer.offsets import stored_offsets
from consumer.offsets.stored_offsets import OffsetRange
from consumer.sinks.account import AccountSink
from consumer.sinks.codes import CodeSink
from consumer.sinks.directories import DirectorySink
from consumer.sinks.orders import OrderSink
from consumer.sinks.prepared import Prepared, prepare
from consumer.sinks.tables import TableSink
from core.model.orders import Order
from core.mysql.database import Database
from schemas.streams import STREAMS


class Sink(Protocol):
    """Keeps one group of MySQL's tables up to date."""

    def write(self, sql: Cursor, messages: Sequence[object]) -> int:
        """Picks the messages that concern it out of a whole batch, and writes them without committing.

        It must be safe to repeat, with batches in any order, and beside other consumers. It raises `Rejected` if a
        message can never be written. It returns how many orders or copied rows it wrote that were not outdated.
        """


class Writer:
    def __init__(self, database: Database, min_status: Mapping[str, int] | int, *, keep_history: bool = True) -> None:
        """Takes the `min_status` setting of each stream that has one, or one number for all of them."""
        min_statuses = dict.fromkeys(STREAMS, min_status) if isinstance(min_status, int) else min_status
        self._database = database
        # Locks are taken in this order. Rows that all consumers share come last, so that they are locked briefly.
        self._sinks: list[Sink] = [
            AccountSink(database),
            OrderSink(database, min_statuses, keep_history=keep_history),
            TableSink(database),
            DirectorySink(database),
            CodeSink(database),
        ]

    def write(self, messages: Sequence[Order | Prepared], ranges: Iterable[OffsetRange] = ()) -> int:
        """Writes the messages in a transaction of their own. Returns how many were not outdated."""
        prepared = [prepare(message) for message in messages]
        with self._database.transaction() as sql:
            written = self.write_within(sql, prepared)
            stored_offsets.advance(self._database, sql, ranges)
        return written

    def write_within(self, sql: Cursor, messages: Sequence[Prepared]) -> int:
        """Writes the messages in the caller's transaction. Returns how many were not outdated."""
        return sum(sink.write(sql, messages) for sink in self._sinks)
