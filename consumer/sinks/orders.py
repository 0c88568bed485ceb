"""Writes the latest version of each order, header and lines together."""

from collections import defaultdict
from collections.abc import Container, Sequence

from pymysql.cursors import Cursor

from consumer.sinks import history
from consumer.sinks.prepared import PreparedOrder
from core.mysql.database import Database
from core.mysql.errors import Rejected
from core.mysql.upsert import overwrite, upsert
from core.state import history_start, ledger
from schemas.declaration import USUAL_LINE_KEY, Stream
from schemas.streams import STREAMS


class OrderSink:
    def __init__(self, database: Database, min_transfer_status: int, *, keep_history: bool) -> None:
        self._database = database
        self._keep_history = keep_history
        self._min_transfer_status = min_transfer_status

    def write(self, sql: Cursor, messages: Sequence[object]) -> int:
        orders = [message for message in messages if isinstance(message, PreparedOrder)]
        return sum(
            self._write_stream(sql, stream, [order for order in orders if order.stream is stream])
            for stream in STREAMS.values()
        )

    def _write_stream(self, sql: Cursor, stream: Stream, orders: Sequence[PreparedOrder]) -> int:
        admitted = ledger.admit(self._database, sql, stream, orders)
        _refuse_to_drop_lines(admitted, {order.id for order in orders if order.lines and not order.may_lack_lines})
        kept = {order.id: order for order in admitted if order.belongs_in_tables(self._min_transfer_status)}
        self._store(sql, stream, list(kept.values()))
        self._remove(sql, stream, [order.id for order in admitted if order.id not in kept])
        if self._keep_history:
            history.record(self._database, sql, stream, orders)
        elif orders:
            history_start.note_disabled(self._database, sql, stream.name)
        return len(admitted)

    def _store(self, sql: Cursor, stream: Stream, orders: Sequence[PreparedOrder]) -> None:
        if not orders:
            return
        headers = [order.header_values for order in orders]
        columns = [*stream.header_columns]
        updates = [*overwrite(columns), "synced_at = NOW(6)"]
        upsert(sql, self._database.table(stream.table), columns, headers, updates, key=[stream.key])
        self._delete_vanished_lines(sql, stream, orders)
        lines = (line for order in orders for line in order.lines_with(order.header["modified"]))
        columns = [*stream.line_columns, "header_modified"]
        table = self._database.table(stream.line_table)
        upsert(sql, table, columns, lines, overwrite(columns), key=[stream.key, USUAL_LINE_KEY])

    def _delete_vanished_lines(self, sql: Cursor, stream: Stream, orders: Sequence[PreparedOrder]) -> None:
        table = self._database.table(stream.line_table)
        current = {(order.id, line[USUAL_LINE_KEY]) for order in orders for line in order.lines}
        sql.execute(
            f"SELECT {stream.key}, {USUAL_LINE_KEY} FROM {table} WHERE {stream.key} IN %s",
            [[order.id for order in orders]],
        )
        vanished = defaultdict(list)
        for order_id, line_id in set(sql.fetchall()) - current:
            vanished[order_id].append(line_id)
        _refuse_to_drop_lines(orders, vanished)
        # Order by order: one wide DELETE may scan the table and wait on other members' rows.
        sql.executemany(
            f"DELETE FROM {table} WHERE {stream.key} = %s AND {USUAL_LINE_KEY} IN %s", list(vanished.items())
        )

    def _remove(self, sql: Cursor, stream: Stream, ids: Sequence[int]) -> None:
        for table in (stream.line_table, stream.table):
            sql.executemany(f"DELETE FROM {self._database.table(table)} WHERE {stream.key} = %s", [[i] for i in ids])


def _refuse_to_drop_lines(orders: Sequence[PreparedOrder], with_lines: Container[int]) -> None:
    """The ERP may leave out an empty list. That is believed only of an order that has no lines to lose."""
    for order in orders:
        if order.may_lack_lines and order.id in with_lines:
            raise Rejected(f"the ERP sent it without a readable {order.stream.line_list}, so the stored lines are kept")
