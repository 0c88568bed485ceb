"""Says which orders the tables hold in a window of time, for comparing with the ERP's count of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.state import unproven
from core.times import LAST_SECOND, Window, to_second, to_text
from schemas.declaration import Stream


def in_window(stream: Stream, alias: str) -> str:
    """Returns the condition for the headers that a window should show. Its two parameters are the window's ends."""
    date = stream.counted_by
    condition = f"{alias}.{date.field if date else stream.time} BETWEEN %s AND %s"
    return f"{condition} AND {alias}.{stream.status} >= {date.min_status}" if date and date.min_status else condition


@dataclass(frozen=True)
class Holdings:
    """The orders of one stream that the ERP should show: those that its filters let through, and have not vanished."""

    database: Database
    stream: Stream
    filters: Mapping[str, Sequence[str]]

    def ids(self, sql: Cursor, window: Window) -> set[int]:
        sql.execute(*self._select(self.stream.key, window))
        return {order_id for (order_id,) in sql.fetchall()}

    def count(self, sql: Cursor, window: Window, *, at: int | None = None) -> int:
        """Counts the orders whose newest version is in the window, or whose business date is, if that is what counts.

        With `at`, it adds those that history shows to have left the window only after that second. That needs
        a snapshot.
        """
        stream = self.stream
        sql.execute(*self._select("COUNT(*)", window))
        count = int(sql.fetchall()[0][0])
        if at is not None and stream.history and not stream.counted_by:
            condition, codes = self._passes_the_filters("old")
            sql.execute(
                f"SELECT COUNT(DISTINCT {stream.key}) FROM {self.database.table(f'{stream.table}_history')} old "
                f"JOIN {self.database.table(stream.table)} t USING ({stream.key}) WHERE old.valid_to > %s "
                f"AND old.valid_from BETWEEN %s AND %s AND t.{stream.time} > %s AND {condition}",
                [to_text(at), to_text(window.start), to_text(window.end), to_text(max(at, window.end)), *codes],
            )
            count += sql.fetchall()[0][0]
        return count

    def position(self, sql: Cursor) -> int:
        """Returns up to when live reading has landed, though it may have left some windows for later."""
        sql.execute(
            f"SELECT landed_through FROM {self.database.table('sync_status')} WHERE stream = %s", [self.stream.name]
        )
        return next((to_second(moment) for (moment,) in sql.fetchall() if moment), 0)

    def before_unread(self, sql: Cursor, *, after: int = 0) -> int:
        """Returns the second before the first window left for later, of those that start after the second `after`.

        An order that was edited into such a window looks unedited until the window is read.
        """
        windows = [*self.unread(sql), *self.in_flight(sql, "retry")]
        return min((one.start - 1 for one in windows if one.start > after), default=LAST_SECOND)

    def landed_through(self, sql: Cursor, *, after: int = 0) -> int:
        """Returns up to when the edits of orders are in the tables, for orders last seen before the second `after`."""
        return min(self.position(sql), self.before_unread(sql, after=after))

    def unread(self, sql: Cursor) -> list[Window]:
        """Returns the windows that live reading has left for later."""
        rows = unproven.read(self.database, sql, self.stream.name)
        return [row.window for row in rows if row.is_unread]

    def in_flight(self, sql: Cursor, name: str = "%") -> list[Window]:
        """Returns the windows that have messages in Kafka which are not yet written."""
        sql.execute(
            f"SELECT DISTINCT window_start, window_end FROM {self.database.table('sync_in_flight')} "
            "WHERE SUBSTRING_INDEX(topic, '.', -1) = %s AND name LIKE %s",
            [self.stream.name, name],
        )
        return [Window(to_second(start), to_second(end)) for start, end in sql.fetchall()]

    def _select(self, what: str, window: Window) -> tuple[str, list[object]]:
        stream = self.stream
        condition, codes = self._passes_the_filters("t")
        return (
            f"SELECT {what} FROM {self.database.table(stream.table)} t WHERE {in_window(stream, 't')} "
            f"AND t.deleted_at IS NULL AND {condition} AND NOT EXISTS (SELECT 1 FROM "
            f"{self.database.table('sync_vanished')} v WHERE v.stream = %s AND v.order_id = t.{stream.key} "
            f"AND v.modified = t.{stream.time} AND v.state <> 'found')",
            [to_text(window.start), to_text(window.end), *codes, stream.name],
        )

    def _passes_the_filters(self, alias: str) -> tuple[str, list[list[str]]]:
        condition = " OR ".join(f"{alias}.{name} IN %s" for name in self.filters) or "TRUE"
        return f"({condition})", [list(codes) for codes in self.filters.values()]
