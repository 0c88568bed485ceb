"""Reads a stream one window at a time, choosing how long each window is."""

import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from core.errors import SettingsError
from core.settings.sections import PollerSettings
from core.settings.sources import variable
from core.times import Window
from producer.cleaning.cleaner import Cleaner
from producer.erp.client import ErpClient, Query
from producer.erp.refusals import MaybeOutage, WindowTooLong
from producer.erp.replies import ReplyTooLarge
from producer.windows.narrowing import ANY_FAILURE, MAYBE_THE_WINDOW, Doubts, Narrowing
from producer.windows.pages import ErpPages
from producer.windows.proof import Opening, Proof, Sighting
from producer.windows.sizing import TARGET_PAGES, Traffic, cheapest_span
from schemas.declaration import Stream

_MOST_PAGES = 60
_MOST_PAGES_IN_A_SECOND = 10_000
_ARCHIVE_ATTEMPTS = 3
LASTING_SECONDS = 30
_MISCOUNTED = "The ERP's count and the orders that it sent do not agree."

Deliver = Callable[[Sighting], None]


@dataclass(frozen=True)
class WindowResult:
    window: Window
    records: int
    unproven: list[Window]
    reasons: Mapping[Window, str] = field(default_factory=dict)  # for those

    def with_doubts_of(self, second_looks: Iterable["WindowResult"]) -> "WindowResult":
        reasons = dict(self.reasons)
        for look in second_looks:
            reasons |= look.reasons
        return replace(self, unproven=sorted({*self.unproven, *reasons}), reasons=reasons)


def queries_for(stream: Stream, settings: PollerSettings, *, archive: bool) -> list[Query]:
    """Returns every query that it takes to read a window: one for each endpoint, pass and code of a filter."""
    own, gateway = settings.of_stream(stream.name), settings.erp.gateway
    filters = [{name: code} for name, codes in own.filters(stream).items() for code in codes] or [{}]
    if not (current := own.endpoint or stream.endpoints.get(gateway)):
        raise SettingsError(
            f"The {gateway} gateway has no known endpoint for {stream.name}. "
            f"Set {variable(stream.name, 'endpoint')}, or turn the stream off."
        )
    endpoints = [(current, False, stream.passes)]
    # The archive comes last, so that an order archived between the two reads is still seen.
    if archive and (archived := own.archive_on(stream, gateway)):
        endpoints.append((archived, True, stream.archive_passes or stream.passes))
    return [
        Query(stream, endpoint, one, is_archive, parameters)
        for endpoint, is_archive, passes in endpoints
        for parameters in passes
        for one in filters
    ]


class WindowReader:
    def __init__(self, erp: ErpClient, queries: Sequence[Query], cleaner: Cleaner, page_size: int | None) -> None:
        stream = queries[0].stream
        self._longest = self._span = stream.longest_window
        self._queries = [ErpPages(erp, query, cleaner, page_size or stream.page_size) for query in queries]
        self._traffic = [Traffic() for _ in queries]
        self._failing_since: dict[int, float] = {}  # by the window's start

    def read(self, wanted: Window, deliver: Deliver) -> WindowResult:
        """Reads `wanted`, or as much of its start as makes one window, and delivers each record once."""
        reading = self._read_one(wanted, deliver)
        if reading.window.end == wanted.end - 1:  # as of a whole hour, when the question reaches a second further
            last = self._read_one(Window(wanted.end, wanted.end), deliver)
            return replace(reading, window=wanted, records=reading.records + last.records).with_doubts_of([last])
        return reading

    def _read_one(self, wanted: Window, deliver: Deliver) -> WindowResult:
        seen: set[Hashable] = set()

        def deliver_within(window: Window) -> Deliver:
            borrowed = (window.start - 1, window.end + 1)  # a question may take in the second on either side

            def deliver_once(sighting: Sighting) -> None:
                key = (sighting.identity, sighting.modified)
                if key not in seen and sighting.modified not in borrowed:
                    seen.add(key)
                    deliver(sighting)

            return deliver_once

        for pages in self._queries:
            pages.restore()
        window = self._shortened(wanted)
        doubts: Doubts = {}
        for pages, traffic in zip(self._queries, self._traffic, strict=True):
            try:
                window, found = self._read_start(pages, window, deliver_within, traffic)
            except ANY_FAILURE as failure:
                if not (isinstance(failure, MAYBE_THE_WINDOW) or self._has_kept_failing(window.start)):
                    raise
                window = self._shortened(window)
                outlet = deliver_within(window)
                found = Narrowing(pages, partial(self._read_all, pages, outlet), outlet).around(window, failure)
            doubts |= found
        self._failing_since.pop(window.start, None)
        self._span = min(cheapest_span(self._traffic, self._longest), 2 * self._span)
        return WindowResult(window, len(seen), sorted(doubts), doubts)

    def ask_the_time(self, second: int) -> None:
        """Makes one small call, for the sake of its `Date`."""
        self._queries[0].page(Window(second, second), 0, 1)

    def _has_kept_failing(self, start: int) -> bool:
        now = time.monotonic()
        return now - self._failing_since.setdefault(start, now) >= LASTING_SECONDS

    def _shortened(self, window: Window) -> Window:
        longest = self._longest - any(pages.asks_past_end for pages in self._queries)
        return window.first(max(min(self._span, longest), 1))

    def _read_all(self, pages: ErpPages, deliver: Deliver, wanted: Window) -> Doubts:
        doubts: Doubts = {}
        while wanted.seconds > 0:
            window, found = self._read_start(pages, wanted, lambda _: deliver, Traffic())
            wanted, doubts = Window(window.end + 1, wanted.end), doubts | found
        return doubts

    def _read_start(
        self, pages: ErpPages, window: Window, deliver_within: Callable[[Window], Deliver], traffic: Traffic
    ) -> tuple[Window, Doubts]:
        """Reads as much of the window's start as the ERP takes, in replies that are not too large."""
        while True:
            try:
                window, opening = self._open(pages, window)
                proof = _prove(pages, window, opening, deliver_within(window))
            except ReplyTooLarge as error:
                if not pages.shrink():
                    raise ReplyTooLarge(f"One order is too large to fetch. {error}") from None
            else:
                traffic.note(window, opening, proof)
                return window, dict.fromkeys(proof.unproven, _MISCOUNTED) | pages.doubts

    def _open(self, pages: ErpPages, window: Window) -> tuple[Window, Opening]:
        """Shortens the window until the ERP takes it and it is not crowded."""
        while True:
            pages.doubts.clear()
            try:
                opening = pages.open(window)
            except WindowTooLong:
                if window.seconds <= 2:
                    raise
                self._longest = self._span = window.seconds // 2
            else:
                if opening.pages > _MOST_PAGES_IN_A_SECOND and window.seconds == 1:
                    raise MaybeOutage(f"The ERP counts {opening.total:,} orders in {window}, which cannot be right.")
                if opening.pages <= _MOST_PAGES or window.seconds == 1:
                    return window, opening
                self._span = max(1, window.seconds * TARGET_PAGES // opening.pages)
            window = self._shortened(window)


def _prove(pages: ErpPages, window: Window, opening: Opening, deliver: Deliver) -> Proof:
    for _ in range(_ARCHIVE_ATTEMPTS):
        proof = Proof(pages, deliver)
        proof.read(window, opening)
        if not pages.query.archive or opening.pages <= 1:
            return proof
        # An archive window can grow, and a newcomer could stand in for an order that was skipped.
        first, opening = opening, pages.open(window)
        if opening.total == first.total:
            return proof
    proof.unproven = [window]
    return proof
