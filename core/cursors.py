"""How far a stream has been read, and which windows behind that point are not yet proven complete."""

import time
from collections.abc import Iterable

from core.account import claim_account
from core.mysql import Database
from core.times import Window, start_of_day, to_second, to_text

_LONGEST_REVISIT_WAIT = 3600


class Cursor:
    """Moves in memory first and is saved when MySQL allows: a stale saved cursor costs only duplicates."""

    def __init__(self, database: Database, sid: str, stream: str, name: str, *, since: int | None) -> None:
        """Opens the saved cursor, or places a new one so that `since` is the first second to read."""
        self._database = database
        self._sid = sid
        self._stream = stream
        self._name = name
        self._cursors = database.table("sync_cursor")
        self._unproven = database.table("sync_unproven")
        self._unsaved_unproven: list[Window] = []
        first = start_of_day(time.time()) if since is None else since
        with database.transaction() as sql:
            placed = sql.execute(
                f"INSERT IGNORE INTO {self._cursors} (stream, name, read_from, read_through) VALUES (%s, %s, %s, %s)",
                [stream, name, to_text(first), to_text(first - 1)],
            )
            # A first run that failed, say on a wrong secret, must not pin the start of the next.
            placed += sql.execute(
                f"UPDATE {self._cursors} SET read_from = %s, read_through = %s "
                "WHERE stream = %s AND name = %s AND read_through < read_from AND read_from > %s",
                [to_text(first), to_text(first - 1), stream, name, since and to_text(since)],
            )
            sql.execute(f"SELECT read_through FROM {self._cursors} WHERE stream = %s AND name = %s", [stream, name])
            self.through = self._saved_through = to_second(sql.fetchall()[0][0])
        self.is_new = bool(placed)

    def advance(self, through: int, unproven: Iterable[Window]) -> None:
        """Only for a window whose every message the broker has confirmed."""
        self.through = max(self.through, through)
        self._unsaved_unproven += unproven

    def save(self) -> None:
        if self.through == self._saved_through:
            return
        # One transaction: the saved cursor never passes an unproven window that is not on record.
        with self._database.transaction() as sql:
            claim_account(self._database, sql, self._sid)
            sql.executemany(self._record_unproven, [self._row(window, 0) for window in self._unsaved_unproven])
            sql.execute(
                f"UPDATE {self._cursors} SET read_through = GREATEST(read_through, CAST(%s AS DATETIME)) "
                "WHERE stream = %s AND name = %s",
                [to_text(self.through), self._stream, self._name],
            )
        self._saved_through = self.through
        self._unsaved_unproven = []

    def unproven(self, *, first_wait: float = 0) -> dict[Window, int]:
        """Those due another attempt, with their attempts so far. The wait doubles with each."""
        with self._database.transaction() as sql:
            sql.execute(
                f"SELECT window_start, window_end, attempts FROM {self._unproven} WHERE stream = %s AND "
                "TIMESTAMPDIFF(SECOND, tried_at, NOW()) >= LEAST(%s, %s * POW(2, LEAST(attempts, 20))) "
                "ORDER BY tried_at",
                [self._stream, _LONGEST_REVISIT_WAIT, first_wait],
            )
            return {Window(to_second(start), to_second(end)): tries for start, end, tries in sql.fetchall()}

    def replace_unproven(self, window: Window, remaining: Iterable[Window], attempts: int) -> None:
        with self._database.transaction() as sql:
            sql.execute(
                f"DELETE FROM {self._unproven} WHERE stream = %s AND window_start = %s AND window_end = %s",
                [self._stream, to_text(window.start), to_text(window.end)],
            )
            sql.executemany(self._record_unproven, [self._row(part, attempts) for part in remaining])

    @property
    def _record_unproven(self) -> str:
        columns = "stream, window_start, window_end, attempts"
        return f"INSERT IGNORE INTO {self._unproven} ({columns}) VALUES (%s, %s, %s, %s)"

    def _row(self, window: Window, attempts: int) -> tuple[str, str, str, int]:
        return self._stream, to_text(window.start), to_text(window.end), attempts
