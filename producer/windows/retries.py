"""Reads unproven windows again, in spare calls, until each is proven or a person accepts it."""

import time
from collections.abc import Callable, Collection, Sequence
from functools import partial

import structlog

from core.state import in_flight, unproven
from core.state.cursors import LIVE, SWEEP
from core.state.holdings import Holdings
from core.state.in_flight import Published
from core.state.unproven import MISCOUNTED, OUT_OF_CALLS, Unproven
from core.times import LAST_SECOND, Window
from producer.connections import Connections
from producer.scheduler import Scheduler, rereading_policy
from producer.windows.difference_extractor import DifferenceExtractor
from producer.windows.extractor import Extractor
from schemas.declaration import Stream

_LONGEST_WAIT = 10  # seconds, for a window that has come to lie in the future
_LANDING_SECONDS = 120
_COUNTS = 3  # an edit in the very second of a count spoils it
_FEW_PAGES = 2

log = structlog.get_logger()


class Retries:
    """Works on the windows that some cursors of one stream have left unproven."""

    def __init__(self, extractor: Extractor, cursors: Collection[str] = (LIVE, SWEEP)) -> None:
        self.extractor = extractor
        self._cursors = cursors
        self._connections = connections = extractor.connections
        self._stream = stream = extractor.stream
        self._own = connections.settings.of_stream(stream.name)
        self._holdings = Holdings(connections.database, stream, self._own.filters(stream))

    def due(self, *, first_wait: float = 0) -> list[Unproven]:
        """Returns the windows to try now. The wait before each attempt starts at `first_wait` seconds and doubles."""
        database, latest = self._connections.database, self._connections.erp.clock.now() + _LONGEST_WAIT
        with database.transaction() as sql:
            rows = unproven.read(database, sql, self._stream.name, first_wait=first_wait)
        return [row for row in rows if row.cursor in self._cursors and row.window.end <= latest]

    def read_all(self) -> None:
        for row in self.due():
            self.read(row)

    def read(self, row: Unproven) -> None:
        """Reads the window again, and puts what is still unproven of it in the place of its record."""
        windows: list[Published] = []
        list(self.extractor.publish_again(row.window, move=windows.append))
        self.extractor.checkpoint.save(partial(self._replace, row, windows))

    def settle_by_count(self, row: Unproven) -> bool:
        """Proves a crowded second with one count, if the tables hold that many of its orders. Returns whether it did.

        The second can only lose orders, and we hold none that it never had. It needs running live reads and consumers.
        """
        second, database = row.window, self._connections.database
        page = self._own.page_size or self._stream.page_size
        is_about_the_count = row.crowd or row.reason in (MISCOUNTED, OUT_OF_CALLS)
        if not (second.seconds == 1 and is_about_the_count and self._stream.window_is_on_time):
            return False
        both = Window(second.start - 1, second.end)  # the ERP may refuse equal bounds
        for _ in range(_COUNTS):
            with database.transaction() as sql:
                held = self._holdings.count(sql, second)
            if held <= _FEW_PAGES * page:
                return False
            if (count := self.extractor.count(both)) < held / 2:  # the ERP may leave out a window's last second
                count += self.extractor.count(Window(second.start, second.end + 1))
            counted_at = int(self._connections.erp.clock.now()) + 1
            if count > 2 * held or not self._wait_until_landed(second, counted_at):
                return False
            with database.snapshot() as sql:
                held = self._holdings.count(sql, both, at=counted_at)
            if held == count:
                self._replace(row, [])
                log.info(
                    "A count proved a crowded second complete", stream=row.stream, window=str(second), orders=count
                )
                return True
            if abs(held - count) > page:
                break
        return False

    def _wait_until_landed(self, second: Window, moment: int) -> bool:
        deadline = time.monotonic() + _LANDING_SECONDS
        while time.monotonic() < deadline:
            with self._connections.database.snapshot() as sql:
                is_on_its_way = any(second.overlaps(one) for one in self._holdings.in_flight(sql))
                if not is_on_its_way and self._holdings.landed_through(sql, after=second.end) >= moment:
                    return True
            self._connections.lifecycle.sleep(1)
        return False

    def _replace(self, row: Unproven, windows: list[Published]) -> None:
        database = self._connections.database
        again = row._replace(attempts=row.attempts + 1)
        left = [new for one in windows for new in again.for_each(one.unproven, one.reasons)]
        with database.transaction() as sql:
            unproven.remove(database, sql, row)
            unproven.add(database, sql, left)
            vouched = LAST_SECOND if row.vouched_before is None else row.vouched_before
            in_flight.record(database, sql, "retry", windows, vouched)
        if windows and not left:
            log.info("Proved a window complete", stream=row.stream, window=str(row.window))


class _RetryJob:
    """Retries one stream's windows in the scheduler's turns: either its crowded seconds, or all the others."""

    def __init__(self, retries: Retries, interval: float, *, crowded: bool) -> None:
        self.stream = retries.extractor.stream.name
        self._retries = retries
        self._interval = interval
        self._crowded = crowded

    def take_over(self) -> float:
        return time.monotonic()

    def take_turn(self) -> float:
        retries = self._retries
        rows = [row for row in retries.due(first_wait=self._interval) if bool(row.crowd) == self._crowded]
        if not rows:
            return time.monotonic() + self._interval / 2
        if not retries.settle_by_count(rows[0]):
            retries.read(rows[0])
        return time.monotonic()


def keep_retrying(
    connections: Connections, streams: Sequence[Stream], is_ours: Callable[[str], bool], *, crowded: bool
) -> None:
    """Retries what live reading and the sweep leave unproven, until stopped. It needs a thread of its own."""
    structlog.contextvars.bind_contextvars(cursor="retry")
    interval = min(max(connections.settings.poll.interval, 1), _LONGEST_WAIT)
    jobs = [_RetryJob(Retries(DifferenceExtractor(connections, one)), interval, crowded=crowded) for one in streams]
    policy = rereading_policy("An unproven window will be tried again", interval, connections.wait_for_kafka)
    Scheduler(connections.lifecycle, is_ours, policy).run(jobs)
