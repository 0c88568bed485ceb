"""Audits one stream's past, window by window: it compares counts, and reads a window whole if they differ.

A past window can only lose orders. So once the edits up to the moment of the ERP's count have landed, the tables say
how many it held at that moment. A vanished order and a missing one cancel out, so a count only screens.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from core.state import audit, gaps, unproven
from core.state.audit import AuditWindow
from core.state.holdings import Holdings
from core.times import Window, merge, start_of_day
from producer.audit.mending import Mender, Outcome
from producer.connections import Connections
from producer.erp.refusals import AccountRefused, Refused, Uncounted
from producer.windows.extractor import Extractor
from schemas.declaration import Stream

_FEW_PAGES = 3


def window_seconds(stream: Stream) -> int:
    return min(stream.longest_window, stream.audit_window)


def as_counted(stream: Stream) -> Stream:
    """Returns the stream with the passes that a count takes."""
    return stream.by_business_date if stream.counted_by else stream


class WindowAudit:
    def __init__(self, connections: Connections, stream: Stream) -> None:
        own = connections.settings.of_stream(stream.name)
        self.windows: list[AuditWindow] = []
        self._connections = connections
        self._database = connections.database
        self._stream = stream
        self._page_size = own.page_size or stream.page_size
        self._holdings = Holdings(self._database, stream, own.filters(stream))
        self._current = Mender(connections, stream, archive=False)
        self._with_archive = Mender(connections, stream, archive=True)
        self._counter = Extractor(connections, as_counted(stream), archive=True)
        self._unsettled: Sequence[Window] = ()

    def plan(self, since: int) -> None:
        """Loads the windows from `since` on, and adds those that have been filled since the last call."""
        database, stream, length = self._database, self._stream, window_seconds(self._stream)
        # On a grid that starts at a Beijing midnight, so that a window stays the same from day to day.
        first = since - (since - start_of_day(0)) % length
        last = self._connections.aged_horizon()()
        with database.transaction() as sql:
            ranges = audit.covered(database, sql, stream)
            parts = (
                Window(max(start, one.start), min(start + length - 1, one.end, last))
                for one in ranges
                for start in range(first + max(one.start - first, 0) // length * length, one.end + 1, length)
            )
            self.windows = audit.plan(database, sql, stream.name, [part for part in parts if part.seconds > 0])

    def refresh(self) -> None:
        """Notes the windows that others are still working on. A difference there is no news."""
        database, name = self._database, self._stream.name
        with database.transaction() as sql:
            self._unsettled = [
                *self._holdings.in_flight(sql),
                *(row.window for row in unproven.read(database, sql, name)),
                *(gap.window for gap in gaps.open_gaps(database, sql) if gap.stream == name),
            ]

    def judge_counts(self) -> AuditWindow | None:
        """Closes the counts that agree with the tables, and returns a window whose count does not. It makes no call."""
        if not (waiting := [one for one in self._settled() if one.counted_at]):
            return None
        with self._database.transaction() as sql:
            landed = self._holdings.landed_through(sql)
        for one in waiting:
            is_final = landed >= one.counted_at
            if not is_final and one.checked_at >= one.tried_at:
                continue
            held = self._held(one)
            if held - one.erp_count == one.surplus:
                # Before the edits have landed, it agrees only for now, and is judged again.
                one.checked_at = one.tried_at
                if is_final:
                    self._close(one, surplus=one.surplus)
                else:
                    self._save(one)
            elif is_final or max(held, one.erp_count) <= self._page_size:  # reading one page is as cheap as waiting
                return one
        return None

    def next_to_count(self, now: float, period: float) -> AuditWindow | None:
        due = (one for one in self._settled() if self._next_count(one, period) <= now)
        return min(due, key=lambda one: (one.checked_at, -one.window_start), default=None)

    def next_to_read(self, now: float, period: float) -> AuditWindow | None:
        due = (one for one in self._settled() if one.read_at + period <= now and one.checked_at >= one.tried_at)
        return min(due, key=lambda one: (one.read_at, -one.window_start), default=None)

    def count(self, one: AuditWindow) -> None:
        # Saved before the call, so that a window which always fails cannot take all the calls.
        one.counted_at, one.tried_at, one.tries = 0, int(time.time()), one.tries + 1
        self._save(one)
        if one.window.seconds > 1:  # the ERP may refuse equal bounds
            with suppress(Uncounted):
                one.erp_count = self._counter.count(one.window)
                one.counted_at = math.ceil(self._connections.erp.clock.now())
                self._save(one)
                return
        self._mend(one, self._archived(one))

    def investigate(self, one: AuditWindow) -> None:
        """Finds out why a window's count differs from ours, by the cheapest means that can tell."""
        held = self._held(one)
        surplus, one.counted_at = held - one.erp_count, 0
        self._save(one)  # so it is counted again a little later, unless what follows closes it
        if surplus < min(one.surplus, 0) and held > self._page_size and one.tries == 1:
            return  # we hold fewer, which an edit at the moment of the count would explain
        if (archived := self._archived(one)) == surplus > one.surplus >= 0:  # more orders were archived
            one.checked_at = one.tried_at
            self._close(one, surplus=surplus)
        elif self._mend(one, archived, self._differing_parts(one.window, with_archive=bool(archived))):
            # Nothing differs, so the cause is harmless, such as an ERP that leaves out the last second.
            count = self._counter.count(one.window)
            self._close(one, surplus=surplus if self._held(one) - count == surplus else archived)

    def read(self, one: AuditWindow, *, most_pages: float) -> None:
        """Reads a window whole, unless it has too many pages. This also finds edits that left `modified` alone."""
        one.read_at = int(time.time())
        self._save(one)
        if self._held(one) <= most_pages * self._page_size:
            self._mend(one, self._archived(one))

    def _differing_parts(self, window: Window, *, with_archive: bool) -> list[Window]:
        """Narrows a long window down by counting its halves. That needs counts which an edit does not change."""
        if not self._stream.counted_by or window.seconds < 4 or self._held_in(window) <= _FEW_PAGES * self._page_size:
            return [window]
        first, parts = window.first(window.seconds // 2), []
        for half in (first, Window(first.end + 1, window.end)):
            count = self._counter.count(half) + (self._counter.count(half, archive=True) if with_archive else 0)
            if count != self._held_in(half):
                parts += self._differing_parts(half, with_archive=with_archive)
        return merge(parts, apart=0)

    def _mend(self, one: AuditWindow, archived: int, parts: Sequence[Window] | None = None) -> bool:
        """Reads the window or these parts of it, and returns whether they are proven to hold what the tables hold."""
        started, parts = int(time.time()), [one.window] if parts is None else parts
        outcomes = [(self._with_archive if archived else self._current).mend(part) for part in parts]
        outcome = Outcome(all(each.is_proven for each in outcomes), sum(each.differences for each in outcomes))
        if parts == [one.window]:
            one.read_at = started
        if outcome.is_proven:
            one.checked_at = started
            self._close(one, surplus=archived if outcome.differences else one.surplus)
        else:
            self._save(one)
        return outcome.is_proven and not outcome.differences

    def _archived(self, one: AuditWindow) -> int:
        """Returns the archive's count. If it is not granted, its orders become suspects that are held back."""
        try:
            return self._counter.count(Window(min(one.window_start, one.window_end - 1), one.window_end), archive=True)
        except AccountRefused:
            raise
        except Refused:
            return 0
        except Uncounted:
            return 2  # at least, or it could have been counted

    def _held(self, one: AuditWindow) -> int:
        return self._held_in(one.window, at=one.counted_at or None)

    def _held_in(self, window: Window, *, at: int | None = None) -> int:
        with self._database.snapshot() as sql:
            return self._holdings.count(sql, window, at=at)

    def _settled(self) -> Iterator[AuditWindow]:
        return (one for one in self.windows if not any(map(one.window.overlaps, self._unsettled)))

    def _next_count(self, one: AuditWindow, period: float) -> float:
        """Returns when a window is due. After a try that did not check it, that is sooner, by a wait that doubles."""
        if one.tries and not one.counted_at:
            wait = max(self._connections.settings.poll.sweep_delay, 1) * 2.0 ** min(one.tries - 1, 20)
            return one.tried_at + min(wait, period)
        return max(one.checked_at, one.tried_at) + period

    def _close(self, one: AuditWindow, *, surplus: int) -> None:
        one.counted_at = one.erp_count = one.tries = 0
        one.surplus = surplus
        self._save(one)

    def _save(self, one: AuditWindow) -> None:
        with self._database.transaction() as sql:
            audit.save(self._database, sql, self._stream.name, [one])
