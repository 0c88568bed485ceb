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
_POSTPONEMENTS = 5

log = structlog.get_logger()


class Retries:
    """Works on the windows that some cursors of one stream have left unproven."""

    def __init__(self, extractor: Extractor, cursors: Collection[str] = (LIVE, SWEEP)) -> None:
        self.extractor = extractor
        self._cursors = cursors
        self._connections = connections = extractor.connections
        self._stream = stream = extractor.stream
        own = connections.settings.of_stream(stream.name)
        self._page = own.page_size or stream.page_size
        self._holdings = Holdings(connections.database, stream, own.filters(stream))

    def due(self, *, first_wait: float = 0) -> list[Unproven]:
        """Returns the windows to try now. The wait before each attempt starts at `first_wait` seconds and doubles."""
        database, latest = self._connections.database, self._connections.erp.clock.now() + _LONGEST_WAIT
        with database.transaction() as sql:
            rows = unproven.read(database, sql, self._stream.name, first_wait=first_wait)
        return [row for row in rows if row.cursor in self._cursors and row.window.end <= latest]

    def read_all(self, *, only_untried: bool = False) -> None:
        proven: set[Window] = set()
        for row in self.due():
            if only_untried and row.attempts:
                continue
            if row.window in proven:  # both cursors had left it
                self._replace(row, [])
            elif self.read(row):
                proven.add(row.window)

    def read(self, row: Unproven) -> bool:
        """Reads the window again, and returns whether it is proven. What is not takes the place of its record."""
        windows: list[Published] = []
        list(self.extractor.publish_again(row.window, move=windows.append))
        self.extractor.checkpoint.save(partial(self._replace, row, windows))
        return not any(one.unproven for one in windows)

    def try_again(self, row: Unproven) -> None:
        """Tries the cheapest way that may prove a window. It needs running live reads and consumers."""
        database = self._connections.database
        with database.transaction() as sql:
            # An order that was edited into a later unread window would still be counted here.
            must_wait = any(one.start > row.window.end for one in self._holdings.unread(sql))
            is_countable = self._is_countable(row) and self._holdings.count(sql, row.window) > _FEW_PAGES * self._page
            if is_countable and must_wait and row.attempts < _POSTPONEMENTS:
                unproven.remove(database, sql, row)
                unproven.add(database, sql, [row._replace(attempts=row.attempts + 1)])
                return
        if not is_countable or must_wait or not self._settle_by_count(row):
            self.read(row)

    def _is_countable(self, row: Unproven) -> bool:
        # A count must wait for the consumers, so a small second is simply read, unless that has failed before.
        is_about_the_count = bool(row.crowd or (row.attempts and row.reason in (MISCOUNTED, OUT_OF_CALLS)))
        return is_about_the_count and row.window.seconds == 1 and self._stream.window_is_on_time

    def _settle_by_count(self, row: Unproven) -> bool:
        """Proves a second with one count, if the tables hold that many of its orders. Returns whether it did.

        The second can only lose orders, and we hold none that it never had.
        """
        second, database = row.window, self._connections.database
        both = Window(second.start - 1, second.end)  # the ERP may refuse equal bounds
        for _ in range(_COUNTS):
            with database.transaction() as sql:
                held = self._holdings.count(sql, second)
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
            if abs(held - count) > self._page:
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
        retries.try_again(rows[0])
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
