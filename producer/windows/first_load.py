"""Reads all of a stream's past in spare calls, for a stream whose old documents are still in use.

An empty window says nothing about earlier ones, so it always goes back to the setting `first_load_from`.
"""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial

import structlog

from core.errors import Unavailable
from core.state import first_load
from core.state.cursors import LIVE, saved_position
from core.state.first_load import Part
from core.times import Window, to_text
from producer.connections import Connections
from producer.scheduler import LONGEST_RETRY_SECONDS, Scheduler, rereading_policy
from producer.windows.extractor import Extractor
from producer.windows.retries import Retries
from producer.windows.scan import Scan, require_proven
from schemas.declaration import Stream

_RUN_SECONDS = 120  # after which a one-shot run leaves the rest to the next, so that it holds up no orders

log = structlog.get_logger()


class FirstLoad:
    """Keeps its progress only in MySQL, so any poller can go on with it."""

    def __init__(self, connections: Connections, stream: Stream) -> None:
        self.stream = stream.name
        self.extractor = Extractor(connections, stream, archive=True, quiet=True)
        self._connections = connections
        self._since = connections.settings.of_stream(stream.name).first_load_since()
        self._pause = _pause(connections)
        self._is_planned = False
        self._read_early: set[str] = set()  # the names of parts

    def take_over(self) -> float:
        self._is_planned = False
        return time.monotonic()

    def take_turn(self) -> float:
        if self._read_a_window():
            return time.monotonic()
        retries = self._retries()
        for row in retries.due(first_wait=self._pause):
            retries.read(row)
        return time.monotonic() + self._pause

    def read_for_a_while(self) -> None:
        """Does a one-shot run's share of the work."""
        deadline = time.monotonic() + _RUN_SECONDS
        while time.monotonic() < deadline and self._read_a_window():
            pass
        if any(part.seconds_left for part in self._parts()):
            log.info("The first load goes on in the next run", stream=self.stream)
        retries = self._retries()
        retries.read_all()
        left = retries.due()
        what_next = "They are on record, and the next run reads them again."
        require_proven([(self.stream, [row.window for row in left])], what_next, (row.reason for row in left))

    def _read_a_window(self) -> bool:
        """Reads the next window of the newest part that has one, and returns whether there was any."""
        connections = self._connections
        unread = [part for part in self._parts() if part.seconds_left]
        for part in unread:
            # No sweep follows, so the cursor passes only what is old enough to need none. It waits for the last
            # minutes as a whole, since following the clock would cost a call for every second.
            aged, end = connections.aged_horizon(), part.range.end
            if aged() < end:
                end -= math.ceil(connections.settings.poll.sweep_delay)
            if part.through >= end or aged() < end:
                self._read_ahead(part)
                continue
            scan = Scan(connections, self.extractor, part.name, since=part.range.start, kind=first_load.KIND)
            if scan.advance(connections.aged_horizon(at_most=end), must_save=True):
                if len(unread) == 1 and scan.cursor.through >= part.range.end:
                    log.info("The first load is read", stream=self.stream, since=to_text(self._since))
                return True
        return False

    def _read_ahead(self, part: Part) -> None:
        """Publishes, once, what the part's cursor may not pass yet, so that those documents need not wait."""
        if part.name not in self._read_early:
            connections = self._connections
            horizon = connections.horizon(connections.settings.poll.settle, at_most=part.range.end)
            save = partial(connections.note_in_flight, "range")
            list(self.extractor.publish_range(part.through + 1, horizon, save=save))
            self._read_early.add(part.name)

    def _parts(self) -> list[Part]:
        database, stream = self._connections.database, self.extractor.stream
        with database.transaction() as sql:
            if self._is_planned and (parts := first_load.saved(database, sql, self.stream)):
                return parts
            if not (live := saved_position(database, sql, self.stream, LIVE, lock=True)):
                raise Unavailable(f"The live cursor of {self.stream} is missing from MySQL.")
            first_load.plan(database, sql, stream, Window(min(self._since, live.start - 1), live.start - 1))
            parts = first_load.saved(database, sql, self.stream)
        self._is_planned = True
        return parts

    def _retries(self) -> Retries:
        return Retries(self.extractor, [part.name for part in self._parts()])


def keep_loading(connections: Connections, streams: Sequence[Stream], is_ours: Callable[[str], bool]) -> None:
    """Works on the first loads until stopped. It needs a thread of its own."""
    structlog.contextvars.bind_contextvars(cursor=first_load.NAME)
    policy = rereading_policy("The first load will try again", _pause(connections), connections.wait_for_kafka)
    Scheduler(connections.lifecycle, is_ours, policy).run([FirstLoad(connections, stream) for stream in streams])


def _pause(connections: Connections) -> float:
    return min(max(connections.settings.poll.interval, 1), LONGEST_RETRY_SECONDS)
