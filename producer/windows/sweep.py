"""The sweep: reads everything a second time, later, and publishes what MySQL lacks or holds differently.

It finds rows that the ERP committed after the live cursor had passed their time.
"""

import math
import time
from collections.abc import Callable, Sequence
from functools import cache, partial

import structlog

from core.errors import Unavailable
from core.state.cursors import LIVE, SWEEP, CursorKind, CursorPosition, saved_position
from producer.connections import Connections
from producer.scheduler import Scheduler, rereading_policy
from producer.windows.difference_extractor import DifferenceExtractor
from producer.windows.intervals import Intervals
from producer.windows.reader import Effort
from producer.windows.scan import Scan
from schemas.declaration import Stream

log = structlog.get_logger()


class Sweep:
    """Follows the saved live cursor, so it needs nothing from live reading but what is in MySQL."""

    def __init__(self, connections: Connections, stream: Stream) -> None:
        self._connections = connections
        self._stream = stream
        effort = Effort.brief(connections.settings.erp.calls_per_minute)
        extractor = DifferenceExtractor(connections, stream, effort=effort)
        self.scan = Scan(connections, extractor, SWEEP, since=self._live().start, kind=CursorKind(SWEEP))

    def step(self, *, on_cron: bool = False) -> bool:
        """Sweeps one window, and returns whether more is due."""
        poll, cursor, live = self._connections.settings.poll, self.scan.cursor, self._live()
        self.scan.save()
        # A stream on a schedule is swept on it too.
        limit = min(live.through, live.through + poll.settle - poll.sweep_delay) if on_cron else live.through
        due = self._connections.aged_horizon(at_most=limit)
        # `live.aged` was already older than the sweep delay when live reading read it, so the sweep skips it.
        if live.aged and cursor.through + 1 in live.aged:
            cursor.skip_to(live.aged.end)
            self.scan.save()
        aged_ahead = live.aged.start - 1 if live.aged and cursor.through < live.aged.start else math.inf
        swept = self.scan.advance(lambda: int(min(due(), aged_ahead)), must_save=True)
        return swept is not None and cursor.through < due()

    def _live(self) -> CursorPosition:
        with self._connections.database.transaction() as sql:
            live = saved_position(self._connections.database, sql, self._stream.name, LIVE)
        if not live:
            raise Unavailable(f"The live cursor of {self._stream.name} is missing from MySQL.")
        return live


class _SweepJob:
    """Sweeps one stream in the scheduler's turns."""

    def __init__(self, connections: Connections, stream: Stream, interval: Callable[[], float]) -> None:
        self.stream = stream.name
        self._interval = interval
        self._on_cron = bool(connections.settings.of_stream(stream.name).cron)
        self._open = cache(partial(Sweep, connections, stream))  # in the first turn, as it needs MySQL

    def take_over(self) -> float:
        return time.monotonic()

    def take_turn(self) -> float:
        started, sweep = time.monotonic(), self._open()
        return time.monotonic() if sweep.step(on_cron=self._on_cron) else started + self._interval()


def keep_sweeping(
    connections: Connections,
    streams: Sequence[Stream],
    is_ours: Callable[[str], bool],
    *,
    intervals: Intervals | None = None,
) -> None:
    """Sweeps until stopped. It needs a thread of its own."""
    structlog.contextvars.bind_contextvars(cursor=SWEEP)
    interval = (intervals or Intervals(connections.settings, streams)).of_sweep
    policy = rereading_policy("The sweep will try again", interval(), connections.wait_for_kafka)
    jobs = [_SweepJob(connections, one, partial(interval, one.name)) for one in streams]
    Scheduler(connections.lifecycle, is_ours, policy).run(jobs)
