"""Fetches one query's pages in the form that the proof needs, whichever way this ERP counts and caps them."""

import json
import math
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import structlog

from core.times import Window, to_second
from producer.cleaning.cleaner import Cleaner
from producer.erp.client import ErpClient, Page, Query
from producer.erp.refusals import PageTooLarge, QueryFailed, Uncounted
from producer.windows.proof import Opening, OutOfCalls, Sighting

# Page caps of older ERP releases, largest first.
_OLDER_CAPS = (40, 30)
_ENDS_TO_BE_SURE = 3  # one odd row must not cost every later window its last second
_MANY_ROWS = 10  # of one second on one page, which cannot all be odd
_FEW_PAGES = 3

log = structlog.get_logger()


class ErpPages:
    def __init__(self, erp: ErpClient, query: Query, cleaner: Cleaner, size: int) -> None:
        self._erp = erp
        self.query = query
        self._cleaner = cleaner
        self.size = self._usual_size = size
        self.doubts: dict[Window, str] = {}  # of the pages since `restore`
        # Until rows show that the ERP includes `end_time`, each question reaches one second further.
        self.asks_past_end = True
        self._calls_left = math.inf
        self._included_ends: set[int] = set()
        self._includes_end = False
        self._opened: Window | None = None
        self._longest_page = 0
        self._insisted: bool | None = None
        self._retry_failed = True

    def reaches(self, end: int) -> bool:
        """Says whether the last questions surely took in this second, their window's last."""
        return self.asks_past_end or self._includes_end or end in self._included_ends

    def open(self, window: Window) -> Opening:
        """Fetches page 0. The way to ask for a window is settled when it is first opened."""
        if window == self._opened:  # or the rows of two different borrowed seconds would count towards one proof
            return self._open(window)
        self._opened = window
        self.asks_past_end = not self._includes_end if self._insisted is None else self._insisted
        opening = self._open(window)
        borrowed = sum(one.modified is not None and one.modified not in window for one in opening.sightings)
        if window.seconds == 1 and opening.pages > _FEW_PAGES and borrowed >= _MANY_ROWS and self._can_turn_round:
            # The crowd may be the neighbour's, so try the other neighbour.
            self.asks_past_end = not self.asks_past_end
            if (other := self._open(window)).total <= opening.total:
                return other
            self.asks_past_end = not self.asks_past_end
        return opening

    @property
    def _can_turn_round(self) -> bool:
        return self._insisted is None and self._includes_end

    def _open(self, window: Window) -> Opening:
        page = self._first_page(window)
        # While the extra second is not over, a new order in it could stand in for a skipped one.
        if page.fetched_at // 10**6 == self._asked(window).end and (page.total or 0) > len(page.records):
            self._erp.wait_until(self._asked(window).end + 1)
            page = self._first_page(window)
        total = page.total
        if total is None and len(page.records) < min(self.size, *_OLDER_CAPS):
            total = len(page.records)  # below every cap, so this is the whole window
        elif total is None:
            # Some releases count 0 on the last page. A page of one is not the last. The count has to be
            # older than the rows that it proves, so fetch those again.
            total = self._fetch(window, 0, 1).total
            if total is None:
                raise Uncounted(f"The ERP gave no total_count for {window}, so it cannot be proven complete.")
            page = self._first_page(window)
        # A first page that is short of both our size and the count shows the ERP's own cap.
        # One as long as an older cap may be full too, whatever the count says.
        served, self._longest_page = len(page.records), max(self._longest_page, len(page.records))
        is_capped = 0 < served < total or (served in _OLDER_CAPS and served == self._longest_page)
        size = min(served, self.size) if is_capped else self.size
        return Opening(self._sightings(window, page), total, size)

    def page(self, window: Window, number: int, size: int) -> list[Sighting]:
        return self._sightings(window, self._fetch(window, number, size))

    def count(self, window: Window) -> int:
        """Returns the ERP's count for just these bounds, in one call. They must not be equal."""
        page = self._erp.fetch(self.query, window, 0, 1)
        if page.doubt:
            raise QueryFailed(f"The ERP's count for {window} cannot be trusted. {page.doubt}")
        if page.total is not None or not page.records:
            return page.total or 0
        # Some releases count 0 on the last page, and others never count.
        if self._erp.fetch(self.query, window, 1, 1).records:
            raise Uncounted(f"The ERP gave no total_count for {window}.")
        return 1

    def free_filters(self) -> list[str]:
        """Returns the filters that can split a window, and that the query does not use already."""
        query = self.query
        return [name for name in query.stream.split_by if name not in {*query.filter, *query.parameters}]

    def code_of(self, sighting: Sighting, name: str) -> str:
        """Returns the code by which this filter would select a record, or nothing."""
        code = self._cleaner.peek(sighting.record, self.query.stream.split_by[name])
        return "" if code is None else str(code)

    @contextmanager
    def only(self, codes: dict[str, str]) -> Iterator[None]:
        """Narrows the query by more filters during the block."""
        whole = self.query
        replaced = {plural for name, (plural, _) in whole.stream.plural_filters.items() if name in codes}
        self.query = replace(whole, filter={n: c for n, c in whole.filter.items() if n not in replaced} | codes)
        try:
            yield
        finally:
            self.query = whole

    def shrink(self) -> bool:
        """Asks for fewer orders at a time until `restore`, if it can: a page of wholesale orders may be huge."""
        size, self.size = self.size, max(1, self.size // 10)
        return self.size < size

    def restore(self, *, past_end: bool | None = None) -> None:
        """Resets the page size and the doubts before a window. `past_end` insists on one way to ask for it."""
        self.size, self.doubts, self._insisted = self._usual_size, {}, past_end
        self._opened = None
        self.asks_past_end = not self._includes_end if past_end is None else past_end

    @contextmanager
    def at_most(self, calls: int) -> Iterator[None]:
        """Makes a fetch raise `OutOfCalls` after so many in the block."""
        self._calls_left = calls
        try:
            yield
        finally:
            self._calls_left = math.inf

    @contextmanager
    def without_retries(self) -> Iterator[None]:
        """Turns retries off, for questions that are expected to fail."""
        self._retry_failed = False
        try:
            yield
        finally:
            self._retry_failed = True

    def _first_page(self, window: Window) -> Page:
        while True:
            try:
                return self._fetch(window, 0, self.size)
            except PageTooLarge:
                if self.size <= min(_OLDER_CAPS):
                    raise
                self.size = self._usual_size = next(cap for cap in _OLDER_CAPS if cap < self.size)
                log.info("The ERP wants smaller pages", stream=self.query.stream.name, page_size=self.size)

    def _fetch(self, window: Window, number: int, size: int) -> Page:
        if self._calls_left <= 0:
            raise OutOfCalls
        self._calls_left -= 1
        page = self._erp.fetch(self.query, self._asked(window), number, size, retry_failed=self._retry_failed)
        if page.doubt:
            self.doubts[window] = page.doubt
        return page

    def _asked(self, window: Window) -> Window:
        if self.asks_past_end:
            return Window(window.start, window.end + 1)
        # The ERP may refuse equal bounds, so a single second borrows the one before it.
        return Window(min(window.start, window.end - 1), window.end)

    def _sightings(self, window: Window, page: Page) -> list[Sighting]:
        sightings, asked, stream = [], self._asked(window), self.query.stream
        copies: Counter[str] = Counter()
        for record in page.records:
            identity: Hashable = self._cleaner.id_of(record)
            if identity is None:
                # Known by its content. Copies on one page are surely different rows.
                content = json.dumps(record, sort_keys=True)
                copies[content] += 1
                identity = (content, copies[content])
            modified = self._cleaner.peek(record, stream.time)
            state = modified, self._cleaner.peek(record, stream.status)
            if stream.window_is_on_time and modified:
                sightings.append(Sighting(identity, to_second(modified), record, page.fetched_at, asked, state))
            else:
                sightings.append(
                    Sighting(identity, self._likely_second(record, window), record, page.fetched_at, None, state)
                )
        may_learn = stream.window_is_on_time and not (page.doubt or self._includes_end)
        if may_learn and (at_end := sum(one.modified == asked.end for one in sightings)):
            self._included_ends.add(asked.end)
            self._includes_end = len(self._included_ends) >= _ENDS_TO_BE_SURE or at_end >= _MANY_ROWS
        return sightings

    def _likely_second(self, record: Any, window: Window) -> int | None:
        """Guesses by which of its times a record was selected. A wrong guess only makes the proof cut less well."""
        stream, date = self.query.stream, self.query.stream.business_date
        names = [stream.time]
        if date:
            names.insert(0 if self.query.parameters == date.parameters else 1, date.field)
        times = filter(None, (self._cleaner.peek(record, name) for name in names))
        return next((second for second in map(to_second, times) if second in window), None)
