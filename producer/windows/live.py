"""Live reading, which keeps a stream's cursor a few seconds behind the ERP's clock.

An order that is edited during a poll leaves the window that is being read, and only the next poll finds it. So the
time that one poll read counts as complete only after a follow-up poll.
"""

import math
import time
from datetime import datetime
from functools import partial

import structlog
from cronsim import CronSim

from core.errors import Unavailable
from core.state.cursors import LIVE, CursorKind
from core.state.in_flight import Published
from core.times import BEIJING, to_text
from producer.connections import Connections, Horizon
from producer.windows.day_ends import next_midnight, read_day_end
from producer.windows.extractor import Extractor
from producer.windows.intervals import Intervals
from producer.windows.reader import Effort
from producer.windows.retries import Retries
from producer.windows.scan import Scan
from schemas.declaration import Stream

# An idle stream is polled half as often after so many empty windows, and a third as often after twice that.
_IDLE_WINDOWS = 6
_LONGEST_IDLE_INTERVAL = 30
# A poll has caught up if it ends within so many seconds of where a new one would.
_CAUGHT_UP_SECONDS = 60
# A one-shot run makes at most so many follow-up polls, and waits at most so many seconds for one.
_MOST_FOLLOW_UPS = 5
_LONGEST_WAIT = 10
_CLOCK_NOISE = 3  # seconds; `Date` and `moved_at` are whole ones
_FURTHEST_BACK = 86400  # before this machine's time, which covers a wrong time zone

log = structlog.get_logger()


class Live:
    def __init__(
        self, connections: Connections, stream: Stream, since: int | None, *, intervals: Intervals | None = None
    ) -> None:
        self.stream = stream.name
        extractor = Extractor(connections, stream, effort=Effort.brief(connections.settings.erp.calls_per_minute))
        self.scan = Scan(connections, extractor, LIVE, since=since, kind=CursorKind(LIVE))
        self.connections = connections
        self._intervals = intervals or Intervals(connections.settings, [stream])
        self._poll = connections.settings.poll
        self._cron = connections.settings.of_stream(stream.name).cron
        self._keeps_snapshots = bool(stream.snapshot)
        self._empty_windows = 0
        self._needs_follow_up = self._behind = False
        start = self.scan.cursor.position.start
        log.info("Reading", stream=stream.name, since=to_text(self.scan.cursor.through + 1))
        if since not in (None, start):
            log.warning(
                "--since is ignored: the cursor exists. `wdtsync backfill` reads what came before it",
                stream=stream.name,
                cursor_started=to_text(start),
            )

    def catch_up(self) -> None:
        """Reads up to now, and then reads the unproven windows again."""
        self.read_to_now()
        Retries(Extractor(self.connections, self.scan.extractor.stream), [LIVE]).read_all()

    def look_again(self) -> None:
        """Ends a one-shot run with the follow-up poll that lets `complete_through` move, if that is still to come."""
        for _ in range(_MOST_FOLLOW_UPS):
            wait = self._next_follow_up() - self.connections.erp.clock.now()
            if wait > _LONGEST_WAIT or not (self._needs_follow_up or self._behind):
                return
            self.connections.lifecycle.sleep(wait)
            self.read_to_now(due_at=time.time() + min(wait, 0))

    def take_over(self) -> float:
        """Goes on from the last holder's progress, and returns when the stream is due."""
        self.save()
        return self.next_poll()

    def take_turn(self) -> float:
        """Reads one window, and returns when the stream is next due, by the ERP's clock."""
        horizon = self.connections.horizon(self._poll.settle)
        if published := self._advance(horizon, self.connections.aged_horizon(), must_save=False):
            self._empty_windows = 0 if published.records else self._empty_windows + 1
            self._intervals.note(self.stream, published.records, published.window.seconds)
        if self.scan.cursor.through < horizon():
            return self.connections.erp.clock.now()
        self._read_day_end()
        return self.next_poll()

    def save(self) -> bool:
        """Saves the cursor if MySQL can be reached, and returns whether it could."""
        self.scan.save(must_save=False)
        return self.scan.is_saved

    def next_poll(self) -> float:
        """Returns when the next poll is due, by the ERP's clock."""
        if self._behind or self._is_ahead():
            return self.connections.erp.clock.now()
        return min(
            self._next_on_schedule(),
            self._next_follow_up() if self._needs_follow_up else math.inf,
            next_midnight(self.scan.cursor.through) + self._poll.settle if self._keeps_snapshots else math.inf,
        )

    def read_to_now(self, *, due_at: float = math.inf) -> None:
        """Reads up to now. A poll that was due earlier does not wait for the end of a second that began since."""
        settle, overdue = self._poll.settle, max(time.time() - due_at, 0)
        horizon, aged = self.connections.horizon(min(settle + overdue, max(settle, 1))), self.connections.aged_horizon()
        while self._advance(horizon, aged, must_save=True):
            pass
        self._read_day_end()

    def _read_day_end(self) -> None:
        if self._keeps_snapshots and self.scan.is_saved and not self._behind:
            read_day_end(self.scan.extractor, self.scan.cursor.through)

    def _advance(self, horizon: Horizon, aged: Horizon, *, must_save: bool) -> Published | None:
        note_progress = partial(self._note_if_caught_up, horizon)
        advance = partial(self.scan.advance, horizon, aged, after_move=note_progress, must_save=must_save)
        self._follow_the_clock_back()
        published = advance()
        if not published and self._follow_the_clock_back():  # that window's reply showed it
            published = advance()
        if not published:
            self._behind = self._is_behind(horizon)
        return published

    def _note_if_caught_up(self, horizon: Horizon) -> None:
        cursor, poll = self.scan.cursor, self._poll
        self._behind = self._is_behind(horizon)
        if not self._behind:
            # A row may show up as late as the sweep delay, and be edited at once.
            wanted = cursor.through - math.ceil(max(poll.sweep_delay - poll.settle, 0))
            cursor.note_caught_up(int(self.connections.erp.clock.now()), vouch_through=wanted)
            self._needs_follow_up = cursor.position.vouched < wanted and not self._needs_follow_up

    def _is_behind(self, horizon: Horizon) -> bool:
        now = self.connections.erp.clock.now()
        return self.scan.cursor.through < max(horizon(), now - self._poll.settle - _CAUGHT_UP_SECONDS)

    def _last_moved(self) -> float:
        """Returns when the cursor last moved, as the ERP's clock now tells that moment."""
        return self.connections.erp.clock.now() - self.scan.cursor.seconds_since_moved

    def _is_ahead(self) -> bool:
        cursor = self.scan.cursor
        return cursor.through >= max(self._last_moved() + _CLOCK_NOISE, cursor.position.start)

    def _follow_the_clock_back(self) -> bool:
        """Takes the cursors back if they have passed times that the ERP has since stamped again, or will."""
        if not self._is_ahead():
            return False
        self.scan.extractor.ask_the_time()  # it may be our own clock that is wrong
        if not self._is_ahead():
            return False
        cursor, clock = self.scan.cursor, self.connections.erp.clock
        if clock.now() < time.time() - _FURTHEST_BACK:
            raise Unavailable(f"The ERP's clock went back to {to_text(clock.now())}. Reading waits until it is set.")
        moved = self._last_moved() - _CLOCK_NOISE
        was_through, through = cursor.through, int(moved - self._poll.settle)
        cursor.go_back(through, swept_through=max(min(through, int(moved - self._poll.sweep_delay)), 0))
        log.warning(
            "The ERP's clock went back, and the cursors with it",
            stream=self.stream,
            was_through=to_text(was_through),
            since=to_text(cursor.through + 1),
        )
        return True

    def _next_follow_up(self) -> float:
        """Returns when a poll can take in all that was edited during the last one."""
        return self.scan.cursor.position.caught_up.at + self._poll.settle

    def _next_on_schedule(self) -> float:
        """Returns the next regular poll. It counts from the cursor, so one that was missed is made up at once."""
        last_poll = self.scan.cursor.through + math.ceil(self._poll.settle)
        if self._cron:
            return next(CronSim(self._cron, datetime.fromtimestamp(last_poll, BEIJING))).timestamp()
        interval = self._intervals.of_live()[self.stream]
        when_idle = interval * min(1 + self._empty_windows // _IDLE_WINDOWS, 3)
        return self._intervals.next_poll(self.stream, last_poll, max(min(when_idle, _LONGEST_IDLE_INTERVAL), interval))
