"""Stores how far a stream has been read, and which windows behind that point are not yet proven complete.

Two of a cursor's times need a word. A range is *aged* if it was older than the sweep delay when it was read, so that
it needs no sweep. A time is *vouched* for once every order modified up to then is published, even one that was edited
while it was being read, and so moved to a later window.
"""

import time
from typing import NamedTuple

import pymysql.cursors
import structlog

from core.mysql.database import Database
from core.state import claim, history_start, in_flight, unproven
from core.state.account import claim_account
from core.state.in_flight import Published
from core.state.unproven import Unproven
from core.times import LAST_SECOND, Window, start_of_day, to_second, to_text

# The kinds of cursor. A stream has one live cursor and one sweep cursor, and each is named after its kind.
LIVE = "live"
SWEEP = "sweep"
BACKFILL = "backfill"
RECOVER = "recover"
_OTHER = "other"
_OWN_ROWS = "stream = %s AND name = %s"

log = structlog.get_logger()


class CursorKind(NamedTuple):
    """What a cursor is for. Only a backfill makes time before the live cursor's start count as complete."""

    name: str
    with_archive: bool = False  # whether a backfill also reads the ERP's archive

    @classmethod
    def from_cursor_name(cls, name: str) -> "CursorKind":
        """Returns the kind of a cursor that was given none. Earlier releases put it in the cursor's name."""
        first_word, space, _ = name.partition(" ")
        if first_word not in ((BACKFILL, RECOVER) if space else (LIVE, SWEEP)):
            return cls(_OTHER)
        return cls(first_word, with_archive=first_word == BACKFILL and not name.endswith("no-archive"))


class CaughtUp(NamedTuple):
    """A poll that reached the present."""

    through: int
    at: int  # when it had finished reading


class CursorPosition(NamedTuple):
    """A cursor's row in `sync_cursor`. Times are Unix seconds, and both ends are included."""

    start: int
    through: int
    aged: Window | None  # the latest range that was too old to need a sweep when it was read
    caught_up: CaughtUp
    vouched: int  # orders up to here are published, even those that have been edited since
    peak: int = 0  # how far it had come before the ERP's clock last went back


def saved_position(
    database: Database, sql: pymysql.cursors.Cursor, stream: str, name: str, *, lock: bool = False
) -> CursorPosition | None:
    sql.execute(
        "SELECT read_from, read_through, caught_up_through, caught_up_at, vouched_through, aged_from, aged_through, "
        f"peak_through FROM {database.table('sync_cursor')} WHERE {_OWN_ROWS} {'FOR UPDATE' if lock else ''}",
        [stream, name],
    )
    if not (row := sql.fetchone()):
        return None
    start, through, caught_up, at, vouched, *aged, peak = (to_second(moment) if moment else 0 for moment in row)
    return CursorPosition(start, through, Window(*aged) if any(aged) else None, CaughtUp(caught_up, at), vouched, peak)


def create(
    database: Database,
    sql: pymysql.cursors.Cursor,
    stream: str,
    name: str,
    kind: CursorKind,
    start: int,
    goal: int | None = None,
) -> None:
    """Adds a cursor that has read nothing yet, unless one of that name exists."""
    sql.execute(
        f"INSERT INTO {database.table('sync_cursor')} (stream, name, kind, with_archive, "
        "read_from, read_through, caught_up_through, caught_up_at, vouched_through, goal) "
        "VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s) ON DUPLICATE KEY UPDATE name = name",
        [stream, name, *kind, *map(to_text, (start, start - 1, start - 1, 0, 0)), goal and to_text(goal)],
    )


class StreamCursor:
    """A cursor that moves in memory and is saved when MySQL allows. A stale saved cursor costs only duplicates."""

    def __init__(
        self, database: Database, sid: str, stream: str, name: str, *, since: int | None, kind: CursorKind | None = None
    ) -> None:
        """Opens the saved cursor, or creates one that starts at `since`, or else at midnight."""
        self._database = database
        self._sid = sid
        self._key = self._stream, self._name = stream, name
        self._kind = kind or CursorKind.from_cursor_name(name)
        self._cursors = database.table("sync_cursor")
        self._unproven = database.table("sync_unproven")
        self._unsaved: list[Published] = []
        with database.transaction() as sql:
            fill_kinds(database, sql)
            if since is not None:
                # A first run that failed, say on a wrong secret, must not pin the start of the next.
                sql.execute(
                    f"DELETE FROM {self._cursors} WHERE {_OWN_ROWS} AND read_through < read_from AND read_from > %s",
                    [*self._key, to_text(since)],
                )
            self.position = self._saved = self._lock(sql, start_of_day(time.time()) if since is None else since)
            self._moved_at = self._saved_moved_at(sql)

    @property
    def through(self) -> int:
        return self.position.through

    @property
    def seconds_since_moved(self) -> float:
        return time.monotonic() - self._moved_at

    def advance(self, published: Published, *, aged_through: int = 0) -> None:
        """Moves past a confirmed window, in memory. The part of it up to `aged_through` needs no sweep."""
        window, aged = published.window, self.position.aged
        self._moved_at = time.monotonic()
        # Up to the peak, a stored version may outrank a later edit, which only the sweep mends.
        if self.position.peak < window.start <= aged_through:
            start = aged.start if aged and aged.end + 1 == window.start else window.start
            aged = Window(start, min(window.end, aged_through))
        self.position = self.position._replace(through=max(self.through, window.end), aged=aged)
        self.note(published)

    def note_caught_up(self, now: int, *, vouch_through: int) -> None:
        """Notes that a poll has reached the present, and vouches for the poll before it, up to `vouch_through`.

        An order that is edited during a poll leaves its window, so only a later poll can vouch for that window.
        """
        earlier = self.position.caught_up
        if self.through >= earlier.at:
            vouched = max(self.position.vouched, min(vouch_through, earlier.through))
            self.position = self.position._replace(caught_up=CaughtUp(self.through, now), vouched=vouched)

    def skip_to(self, through: int) -> None:
        self.position = self.position._replace(through=max(self.through, through))

    def note(self, published: Published) -> None:
        """Keeps a window's offsets and unproven parts for the next `save`, without moving the cursor."""
        if published.spans or published.unproven:
            self._unsaved.append(published)

    def save(self, *, reread: Window | None = None, attempts: int = 0) -> None:
        """Saves the cursor and all that was noted, and takes over any progress that another process has saved.

        `reread` is an unproven window that was read again. What was noted of that reading replaces its record.
        """
        # One transaction: the saved cursor never passes a window whose messages and doubts are not on record.
        with self._database.transaction() as sql:
            saved = self._lock(sql, self.position.start)
            if saved.through < self._saved.through:
                # The record of what we published since is gone too, so do as a restarted poller would.
                log.warning(
                    "MySQL's cursor went back, as after a restore or a clock jump; reading on from there",
                    stream=self._stream,
                    cursor=self._name,
                    since=to_text(saved.through + 1),
                )
                position = saved
            else:
                position = max(saved, self.position, key=lambda one: one.through)._replace(
                    caught_up=max(saved.caught_up, self.position.caught_up),
                    vouched=max(saved.vouched, self.position.vouched),
                    peak=saved.peak,
                )
                if reread:
                    unproven.remove(self._database, sql, Unproven(*self._key, reread))
                self._record(sql, self._unsaved, attempts, saved.vouched)
                if position != saved:
                    self._update(sql, position)
                history_start.note_poll(
                    self._database, sql, self._stream, last=saved.caught_up.at, now=position.caught_up.at
                )
            if position.through != self.through:
                self._moved_at = self._saved_moved_at(sql)
        self.position = self._saved = position
        self._unsaved = []

    def go_back(self, through: int, *, swept_through: int) -> None:
        """Takes every cursor of the stream back, for an ERP that will stamp these times again."""
        values = {"stream": self._stream, "through": to_text(through), "swept": to_text(swept_through)}
        with self._database.transaction() as sql:
            saved = self._lock(sql, self.position.start)
            self._record(sql, self._unsaved, 0, min(saved.vouched, swept_through))
            sql.execute(
                f"UPDATE {self._cursors} SET peak_through = GREATEST(COALESCE(peak_through, %(peak)s), %(peak)s), "
                "read_through = LEAST(read_through, GREATEST(read_from - INTERVAL 1 SECOND, "
                "  CAST(IF(name = %(sweep)s, %(swept)s, %(through)s) AS DATETIME))), "
                "caught_up_through = LEAST(caught_up_through, read_through), aged_from = NULL, aged_through = NULL, "
                "caught_up_at = LEAST(caught_up_at, %(through)s), vouched_through = LEAST(vouched_through, %(swept)s) "
                "WHERE stream = %(stream)s AND (name IN (%(own)s, %(sweep)s) OR read_through > %(through)s)",
                values | {"own": self._name, "sweep": SWEEP, "peak": to_text(max(saved.through, self.through))},
            )
            # What lay ahead is read again when its time has come.
            sql.execute(
                f"UPDATE IGNORE {self._unproven} SET window_end = %(through)s "
                "WHERE stream = %(stream)s AND window_start <= %(through)s AND window_end > %(through)s",
                values,
            )
            sql.execute(f"DELETE FROM {self._unproven} WHERE stream = %(stream)s AND window_end > %(through)s", values)
            position = self._lock(sql, self.position.start)
        self.position = self._saved = position
        self._unsaved, self._moved_at = [], time.monotonic()

    def aim_at(self, goal: int) -> None:
        """Records the last second that a backfill will read, so that `status` can show its progress."""
        with self._database.transaction() as sql:
            sql.execute(f"UPDATE {self._cursors} SET goal = %s WHERE {_OWN_ROWS}", [to_text(goal), *self._key])

    def unproven(self, *, first_wait: float = 0) -> dict[Window, int]:
        """Returns the unproven windows that are due again, with their attempts so far. Each doubles the wait."""
        return {row.window: row.attempts for row in self._unproven_rows(first_wait)}

    def reasons(self) -> list[str]:
        """Says why its windows are unproven."""
        return [row.reason for row in sorted(self._unproven_rows()) if row.reason]

    def _unproven_rows(self, first_wait: float = 0) -> list[Unproven]:
        with self._database.transaction() as sql:
            rows = unproven.read(self._database, sql, self._stream, first_wait=first_wait)
        return [row for row in rows if row.cursor == self._name]

    def _saved_moved_at(self, sql: pymysql.cursors.Cursor) -> float:
        """Returns when the saved cursor last moved, on the monotonic clock, since MySQL's clock may differ."""
        sql.execute(f"SELECT TIMESTAMPDIFF(SECOND, moved_at, NOW()) FROM {self._cursors} WHERE {_OWN_ROWS}", self._key)
        [(seconds,)] = sql.fetchall()
        return time.monotonic() - max(int(seconds), 0)

    def _lock(self, sql: pymysql.cursors.Cursor, start: int) -> CursorPosition:
        """Locks and returns the saved position. If there is none, it creates one at `start`."""
        while not (saved := saved_position(self._database, sql, *self._key, lock=True)):
            create(self._database, sql, *self._key, self._kind, start)
        return saved

    def _update(self, sql: pymysql.cursors.Cursor, position: CursorPosition) -> None:
        claim_account(self._database, sql, self._sid)
        aged = [to_text(position.aged.start), to_text(position.aged.end)] if position.aged else [None, None]
        sql.execute(
            f"UPDATE {self._cursors} SET read_through = %s, caught_up_through = %s, caught_up_at = %s, "
            f"vouched_through = %s, aged_from = %s, aged_through = %s WHERE {_OWN_ROWS}",
            [*map(to_text, (position.through, *position.caught_up, position.vouched)), *aged, *self._key],
        )

    def _record(self, sql: pymysql.cursors.Cursor, windows: list[Published], attempts: int, vouched: int) -> None:
        in_flight.record(self._database, sql, self._name, windows, vouched)
        for one in (one for one in windows if one.unproven):
            like = Unproven(*self._key, one.window, attempts)
            if self._name == LIVE:  # it may hide an order that was edited out of an earlier window in doubt
                through = claim.vouched(self._database, sql, self._stream).through
                like = like._replace(vouched_before=min(vouched, through))
            unproven.add(self._database, sql, like.for_each(one.unproven, one.reasons))


def ranges_read(database: Database, stream: str) -> list[Window]:
    """Returns all that the live cursor has read or will read, and what backfills have read with the archive."""
    with database.transaction() as sql:
        sql.execute(
            f"SELECT name, read_from, read_through FROM {database.table('sync_cursor')} WHERE stream = %s "
            "AND (name = %s OR kind = %s AND with_archive)",
            [stream, LIVE, BACKFILL],
        )
        rows = sql.fetchall()
    return [Window(to_second(start), LAST_SECOND if name == LIVE else to_second(end)) for name, start, end in rows]


def fill_kinds(database: Database, sql: pymysql.cursors.Cursor) -> None:
    """Gives a kind to each cursor that an earlier release, still running after an upgrade, has added without one."""
    table = database.table("sync_cursor")
    sql.execute(f"SELECT stream, name FROM {table} WHERE kind IS NULL ORDER BY stream, name")
    sql.executemany(
        f"UPDATE {table} SET kind = %s, with_archive = %s, moved_at = moved_at WHERE {_OWN_ROWS} AND kind IS NULL",
        [(*CursorKind.from_cursor_name(name), stream, name) for stream, name in sql.fetchall()],
    )


def forget(database: Database, sql: pymysql.cursors.Cursor, stream: str, name: str) -> None:
    for table in ("sync_cursor", "sync_unproven"):
        sql.execute(f"DELETE FROM {database.table(table)} WHERE {_OWN_ROWS}", [stream, name])
