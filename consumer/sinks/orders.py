"""Writes the latest version of each order, header and lines together."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from functools import partial

from pymysql.cursors import Cursor

from consumer.sinks import history, snapshots
from consumer.sinks.current_rows import Difference, Key, updates, written_columns
from consumer.sinks.prepared import PreparedOrder, prepare_order
from core.model.erasure import erased, own_tags
from core.mysql.database import Database
from core.mysql.errors import Rejected
from core.mysql.shortcuts import Shortcuts
from core.mysql.upsert import upsert
from core.state import erasing, forgotten, history_start, ledger
from schemas.declaration import Lines, Stream


class OrderSink:
    def __init__(self, database: Database, min_statuses: Mapping[str, int], *, keep_history: bool) -> None:
        self._database = database
        self._keep_history = keep_history
        self._min_statuses = min_statuses
        self._forgotten = forgotten.Forgotten()
        self._shortcuts = Shortcuts()

    def write(self, sql: Cursor, messages: Sequence[object]) -> int:
        orders = [message for message in messages if isinstance(message, PreparedOrder)]
        orders = self._without_forgotten_buyers(sql, orders) if orders else orders
        # Whole versions go first, so that a thin one in the same batch finds their values.
        return sum(
            self._write_stream(sql, stream, alike, thin=thin)
            for stream in self._database.edition.streams.values()
            for thin in (False, True)
            if (alike := [order for order in orders if order.stream is stream and order.is_thin == thin])
        )

    def _without_forgotten_buyers(self, sql: Cursor, orders: Sequence[PreparedOrder]) -> list[PreparedOrder]:
        """Erases what a replay would put back. A new document of such a buyer joins the list, with its followers."""
        forgotten.lock(self._database, sql, to_change=False)
        listed, seen = self._forgotten.refresh(self._database, sql), set[int]()
        while places := {place for place, order in enumerate(orders) if listed.covers(order)} - seen:
            seen |= places
            if new := {tag for at in places for tag in own_tags(orders[at].stream, orders[at].header)} - listed.tags:
                # Waits for the other writers, who may hold a follower that they have not committed yet.
                forgotten.lock(self._database, sql, to_change=True)
                erasing.erase(self._database, sql, new)
                listed.refresh(self._database, sql)
        return [
            prepare_order(erased(one.whole())) if at in seen and one.whole else one for at, one in enumerate(orders)
        ]

    def _write_stream(self, sql: Cursor, stream: Stream, orders: Sequence[PreparedOrder], *, thin: bool) -> int:
        admitted = ledger.admit(self._database, sql, stream, orders)
        min_status = self._min_statuses.get(stream.name, 0)
        kept = {order.id: order for order in admitted if order.belongs_in_tables(min_status)}
        for lines in (one for one in stream.lines if not one.partial):
            with_lines = {order.id for order in orders if order.lines_of(lines) and lines.name not in order.unread}
            _refuse_to_drop_lines(admitted, lines, with_lines)
        changed = self._store(sql, stream, [*kept.values()], thin=thin)
        for lines in (one for one in stream.lines if one.partial):
            self._add_lines(sql, stream, lines, orders)
            self._upsert_lines(sql, stream, lines, changed, updates(lines, thin=thin))
            if lines.fallback_key:
                self._delete_stand_ins(sql, stream, lines, orders)
        self._remove(sql, stream, [order.id for order in admitted if order.id not in kept])
        if self._keep_history and stream.history:
            history.record(self._database, sql, stream, orders, () if thin else changed)
            history.fill_thin_versions(self._database, sql, stream, kept.values() if thin else ())
        else:
            history_start.note_disabled(self._database, sql, stream.name)
        if stream.snapshot:
            snapshots.record(self._database, sql, stream, orders)
        return len(admitted)

    def _store(self, sql: Cursor, stream: Stream, orders: list[PreparedOrder], *, thin: bool) -> list[PreparedOrder]:
        """Makes the headers and the whole lists of these orders right. Returns the orders that may have changed."""
        compare = partial(Difference, self._database, sql, stream, orders)
        headers, lists = compare(), {lines: compare(lines) for lines in stream.lines if not lines.partial}
        ids = headers.order_ids.union(*(one.order_ids for one in lists.values()))
        # Partial lists are not compared, so any order that has one may have changed.
        changed = [order for order in orders if order.id in ids or len(lists) < len(stream.lines)]
        headers.also_write((order.id,) for order in changed)  # so that `synced_at` covers the lines too
        headers.write(self._shortcuts, thin=thin)
        for lines, difference in lists.items():
            self._delete_vanished_lines(sql, stream, lines, orders, difference.vanished)
            difference.write(self._shortcuts, thin=thin)
        return changed

    def _upsert_lines(
        self, sql: Cursor, stream: Stream, lines: Lines, orders: Sequence[PreparedOrder], assignments: Sequence[str]
    ) -> None:
        if rows := [row for order in orders for row in order.lines_with(order.modified, of=lines)]:
            table, columns = self._database.table(stream.table_of(lines)), [*written_columns(lines)]
            upsert(sql, table, columns, rows, assignments, key=[stream.key, lines.key])

    def _add_lines(self, sql: Cursor, stream: Stream, lines: Lines, orders: Sequence[PreparedOrder]) -> None:
        """Keeps the lines of outdated versions too, since a later version of a partial list may not repeat them."""
        # MySQL assigns from left to right, so `header_modified`, which the condition reads, comes last.
        assignments = [
            f"`{name}` = IF(VALUES(header_modified) >= header_modified, VALUES(`{name}`), `{name}`)"
            for name in written_columns(lines)
        ]
        self._upsert_lines(sql, stream, lines, sorted(orders, key=lambda order: (order.id, order.version)), assignments)

    def _delete_stand_ins(self, sql: Cursor, stream: Stream, lines: Lines, orders: Sequence[PreparedOrder]) -> None:
        """Deletes each line that was stored under its fallback key, once the ERP has sent it with its own."""
        table, same = self._database.table(stream.table_of(lines)), ", ".join([stream.key, *lines.fallback_key])
        sql.execute(
            f"SELECT {stream.key}, MIN({lines.key}) FROM {table} WHERE {stream.key} IN %s GROUP BY {same} "
            f"HAVING MIN({lines.key}) < 0 AND MAX({lines.key}) > 0",
            [[order.id for order in orders]],
        )
        sql.executemany(f"DELETE FROM {table} WHERE {stream.key} = %s AND {lines.key} = %s", sql.fetchall())

    def _delete_vanished_lines(
        self, sql: Cursor, stream: Stream, lines: Lines, orders: Sequence[PreparedOrder], keys: Sequence[Key]
    ) -> None:
        table = self._database.table(stream.table_of(lines))
        vanished = defaultdict(list)
        for order_id, line_id in keys:
            vanished[order_id].append(line_id)
        _refuse_to_drop_lines(orders, lines, vanished)
        # Order by order: one wide DELETE may scan the table and wait on other members' rows.
        sql.executemany(f"DELETE FROM {table} WHERE {stream.key} = %s AND {lines.key} IN %s", list(vanished.items()))

    def _remove(self, sql: Cursor, stream: Stream, ids: Sequence[int]) -> None:
        for table in (*map(stream.table_of, stream.lines), stream.table):
            sql.executemany(f"DELETE FROM {self._database.table(table)} WHERE {stream.key} = %s", [[i] for i in ids])


def _refuse_to_drop_lines(orders: Sequence[PreparedOrder], lines: Lines, with_lines: Container[int]) -> None:
    """Rejects an order that came without this list, unless it has no lines to lose. The ERP may omit an empty list."""
    for order in orders:
        if lines.name in order.unread and order.id in with_lines:
            raise Rejected(f"the ERP sent it without a readable {lines.name}, so the stored lines are kept")
