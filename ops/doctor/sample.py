"""Takes a sample of one stream's recent records for `wdtsync doctor --probe`, and asks the ERP about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from core.errors import Failure
from core.times import Window, to_second
from producer.cleaning.cleaner import Cleaner
from producer.erp.client import ErpClient, Page, Query
from producer.erp.refusals import PageTooLarge, WindowTooLong

Record = dict[str, Any]

CHANGED = "the records changed meanwhile"
LARGEST_PAGE = 100
_USUAL_CAPS = (LARGEST_PAGE, 40, 30)
# How long ago each window that is tried ends. A recent one loses rows to edits between our calls.
_AGES = (3600, 7200, 60, 12 * 3600, 24 * 3600)


class CouldNotTell(Exception):
    """The account's data does not show the answer. The message says why."""


@dataclass(frozen=True)
class Reading:
    query: Query
    window: Window
    page: Page

    @property
    def records(self) -> list[Record]:
        return [record for record in self.page.records if isinstance(record, dict)]

    @property
    def count(self) -> int:
        return self.page.total or len(self.page.records)


Sighting = tuple[Reading, Record]


class Sample:
    """Holds the first page of each of the stream's passes."""

    def __init__(self, erp: ErpClient, queries: Sequence[Query], cleaner: Cleaner) -> None:
        self.erp, self.cleaner, self.stream = erp, cleaner, queries[0].stream
        self.span = self.stream.longest_window
        self.size = LARGEST_PAGE
        self.refused_size: int | None = None
        self.refused: list[Query] = []
        self.readings: list[Reading] = []
        self._now = int(erp.clock.now())
        for query in queries:
            try:
                self.readings.append(self._fullest_window(query))
            except Failure as failure:
                if not query.may_be_skipped_after(failure):
                    raise
                self.refused.append(query)
        self.fullest = max(self.readings, key=lambda reading: reading.count)

    def read(self, query: Query, window: Window) -> Reading:
        return Reading(query, window, self.erp.fetch(query, window, 0, self.size))

    def with_parameters(self, parameters: Mapping[str, str]) -> Query:
        return replace(self.fullest.query, parameters=parameters)

    def second(self, record: Record, field: str = "") -> int | None:
        """Returns one of the record's times, by default that of its last change, unless it is too recent to ask for."""
        time = self.cleaner.peek(record, field or self.stream.time)
        return to_second(time) if time and to_second(time) < self._now - 2 else None

    def status(self, record: Record) -> int | None:
        status: int | None = self.cleaner.peek(record, self.stream.status)
        return status

    def around(self, query: Query, second: int, record: Record) -> Record | None:
        """Returns the record as the query sends it in a window of three seconds, or None if it does not."""
        reading = self.read(query, Window(second - 1, second + 1))
        found = self._among(reading, record)
        if not found and (reading.count > len(reading.records) or len(reading.records) == self.size):
            raise CouldNotTell("too many records share a second")
        return found

    def look_up(self, parameters: Mapping[str, str], record: Record) -> Record | None:
        """Returns the record as its number finds it, with a window that it is not in."""
        if not (number := self.cleaner.peek(record, self.stream.number)):
            raise CouldNotTell("a record has no number")
        query = replace(self.with_parameters(parameters), filter={self.stream.number: number})
        start = self.fullest.window.start
        return self._among(self.read(query, Window(start - 120, start - 60)), record)

    def unchanged(self, missed: Sequence[Sighting]) -> list[Sighting]:
        """Returns those of the records that are still as they were, since an edit explains why a query missed one."""

        def state(record: Record | None) -> tuple[int | None, int | None] | None:
            return (self.second(record), self.status(record)) if record else None

        again = {id(reading): reading for reading, _ in missed}
        again = {key: self.read(reading.query, reading.window) for key, reading in again.items()}
        same = [one for one in missed if state(self._among(again[id(one[0])], one[1])) == state(one[1])]
        if missed and not same:
            raise CouldNotTell(CHANGED)
        return same

    def _among(self, reading: Reading, record: Record) -> Record | None:
        wanted = self.cleaner.id_of(record)
        return next((one for one in reading.records if wanted and self.cleaner.id_of(one) == wanted), None)

    def _fullest_window(self, query: Query) -> Reading:
        tried = []
        for age in _AGES if self.span <= 86400 else [60]:
            tried.append(self._first_page(query, self._now - age))
            if tried[-1].count > LARGEST_PAGE:
                break
        return max(tried, key=lambda reading: reading.count)

    def _first_page(self, query: Query, end: int) -> Reading:
        while True:
            try:
                return self.read(query, Window(end - self.span + 1, end))
            except PageTooLarge:
                if not (smaller := [size for size in (*_USUAL_CAPS, self.stream.page_size) if size < self.size]):
                    raise
                self.refused_size, self.size = self.size, max(smaller)
            except WindowTooLong:
                if self.span < 60:
                    raise
                self.span //= 2
