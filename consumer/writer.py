"""Writes a batch of orders in one transaction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from pymysql.cursors import Cursor

from consumer import offsets
from consumer.offsets import Stretch
from core import ledger
from core.account import claim_account
from core.mysql import Database
from core.orders import Order
from core.streams import LINE_KEY, STREAMS, Stream


class Writer:
    def __init__(self, database: Database, min_transfer_status: int) -> None:
        self._database = database
        self._min_transfer_status = min_transfer_status

    def write(self, orders: Sequence[Order], stretches: Iterable[Stretch] = ()) -> int:
        """Safe to repeat, in any order, beside other writers. Returns how many orders were not outdated."""
        written = 0
        with self._database.transaction() as sql:
            for sid in {order.sid for order in orders}:
                claim_account(self._database, sql, sid)
            for stream in STREAMS.values():
                admitted = ledger.admit(self._database, sql, stream, (o for o in orders if o.stream is stream))
                kept = {order.id: order for order in admitted if order.belongs_in_tables(self._min_transfer_status)}
                self._store(sql, stream, list(kept.values()))
                self._remove(sql, stream, [order.id for order in admitted if order.id not in kept])
                written += len(admitted)
            offsets.advance(self._database, sql, stretches)
        return written

    def _store(self, sql: Cursor, stream: Stream, orders: Sequence[Order]) -> None:
        if not orders:
            return
        headers = [[*map(order.header.get, stream.header_columns)] for order in orders]
        self._upsert(sql, stream.table, stream.header_columns, headers, also=["synced_at = NOW(6)"])
        self._delete_vanished_lines(sql, stream, orders)
        lines = [
            [*map(line.get, stream.line_columns), order.header["modified"]] for order in orders for line in order.lines
        ]
        self._upsert(sql, stream.line_table, [*stream.line_columns, "header_modified"], lines)

    def _delete_vanished_lines(self, sql: Cursor, stream: Stream, orders: Sequence[Order]) -> None:
        table = self._database.table(stream.line_table)
        current = {(order.id, line[LINE_KEY]) for order in orders for line in order.lines}
        sql.execute(
            f"SELECT {stream.key}, {LINE_KEY} FROM {table} WHERE {stream.key} IN %s",
            [[order.id for order in orders]],
        )
        vanished = defaultdict(list)
        for order_id, line_id in set(sql.fetchall()) - current:
            vanished[order_id].append(line_id)
        # Order by order: one wide DELETE may scan the table and wait on other members' rows.
        sql.executemany(f"DELETE FROM {table} WHERE {stream.key} = %s AND {LINE_KEY} IN %s", list(vanished.items()))

    def _remove(self, sql: Cursor, stream: Stream, ids: Sequence[int]) -> None:
        for table in (stream.line_table, stream.table):
            sql.executemany(f"DELETE FROM {self._database.table(table)} WHERE {stream.key} = %s", [[i] for i in ids])

    def _upsert(
        self,
        sql: Cursor,
        table: str,
        columns: Iterable[str],
        rows: Sequence[Sequence[Any]],
        also: Sequence[str] = (),
    ) -> None:
        """Names only our columns, so that users' own keep their values."""
        names = [f"`{column}`" for column in columns]
        updates = [*(f"{name} = VALUES({name})" for name in names), *also]
        # Only placeholders in VALUES: a constant there makes PyMySQL send one statement a row.
        sql.executemany(
            f"INSERT INTO {self._database.table(table)} ({', '.join(names)}) "
            f"VALUES ({', '.join(['%s'] * len(names))}) ON DUPLICATE KEY UPDATE {', '.join(updates)}",
            rows,
        )
