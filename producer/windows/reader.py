"""Reads a stream one window at a time, choosing how long each window is."""

import math
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import structlog

from core.errors import SettingsError
from core.settings.sections import PollerSettings
from core.settings.sources import variable
from core.settings.streams import StreamSettings
from core.state.unproven import MISCOUNTED, OUT_OF_CALLS, Crowded
from core.times import Window
from producer.cleaning.cleaner import Cleaner
from producer.erp.client import ErpClient, Query
from producer.erp.refusals import MaybeOutage, Refused, Uncounted, WindowTooLong
from producer.erp.replies import ReplyTooLarge
from producer.windows.crowds import Crowd, KnownCodes
from producer.windows.narrowing import ANY_FAILURE, MAYBE_THE_WINDOW, Doubts, Narrowing
from producer.windows.pages import ErpPages
from producer.windows.proof import Opening, Proof, Sighting
from producer.windows.sizing import TARGET_PAGES, Traffic, cheapest_span
from schemas.declaration import Declaration, Stream

_MOST_PAGES = 60
_MOST_PAGES_IN_A_SECOND = 10_000
_ARCHIVE_ATTEMPTS = 3
LASTING_SECONDS = 30
_SKIP_SECONDS = 3600  # for an unconfirmed pass that the ERP refuses and has never served

Deliver = Callable[[Sighting], None]

log = structlog.get_logger()


@dataclass(frozen=True)
class Effort:
    """How many calls a reader spends on a window before it leaves the rest unproven."""

    calls_a_page: int = 20
    least_calls: int = 100
    # A window is crowded if it has more pages than both of these allow. A crowded second is left after its first page.
    most_pages: float = math.inf
    most_pages_a_second: float = math.inf

    @classmethod
    def brief(cls, calls_per_minute: int) -> "Effort":
        """Returns the effort of a reader that later orders are waiting for."""
        return cls(3, 3, most_pages=max(calls_per_minute // 5, 10), most_pages_a_second=calls_per_minute / 60)

    def is_crowded(self, window: Window, opening: Opening) -> bool:
        return opening.pages > max(self.most_pages, self.most_pages_a_second * window.seconds)


FULL_EFFORT = Effort()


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


def endpoint_of(settings: PollerSettings, source: Declaration) -> str:
    gateway = settings.gateway_of(source)
    if not (endpoint := getattr(settings, source.name).endpoint or source.endpoints.get(gateway)):
        raise SettingsError(
            f"The {gateway} gateway has no known endpoint for {source.name}. "
            f"Set {variable(source.name, 'endpoint')}, or turn the stream off."
        )
    return str(endpoint)


def queries_for(stream: Stream, settings: PollerSettings, *, archive: bool) -> list[Query]:
    """Returns every query that it takes to read a window: one for each endpoint, pass and filter."""
    own, gateway = settings.of_stream(stream.name), settings.gateway_of(stream)
    endpoints = [(endpoint_of(settings, stream), False, stream.passes)]
    # The archive comes last, so that an order archived between the two reads is still seen.
    if archive and (archived := own.archive_on(stream, gateway)):
        endpoints.append((archived, True, stream.archive_passes or stream.passes))
    return [
        Query(stream, endpoint, one, is_archive, parameters, gateway)
        for endpoint, is_archive, passes in endpoints
        for parameters in passes
        for one in [*_filters(stream, own, is_archive=is_archive)] or [{}]
    ]


def _filters(stream: Stream, own: StreamSettings, *, is_archive: bool) -> Iterator[dict[str, str]]:
    for name, codes in own.filters(stream).items():
        size = 1 if is_archive else own.codes_per_call(stream, name)  # no archive is known to take several
        for first in range(0, len(codes), size):
            some = codes[first : first + size]
            yield {stream.plural_filters[name][0] if len(some) > 1 else name: ",".join(some)}


class WindowReader:
    def __init__(
        self,
        erp: ErpClient,
        queries: Sequence[Query],
        cleaner: Cleaner,
        page_size: int | None,
        *,
        effort: Effort = FULL_EFFORT,
        known_codes: KnownCodes = lambda _: (),
    ) -> None:
        stream = queries[0].stream
        self._effort = effort
        self._known_codes = known_codes
        self._longest = self._span = stream.longest_window
        self._queries = [ErpPages(erp, query, cleaner, page_size or stream.page_size) for query in queries]
        self._traffic = [Traffic() for _ in queries]
        self._failing_since: dict[int, float] = {}  # by the window's start
        self._served: set[ErpPages] = set()
        self._skipped_until: dict[ErpPages, float] = {}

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
                key = (sighting.identity, sighting.state)
                if key not in seen and sighting.modified not in borrowed:
                    seen.add(key)
                    deliver(sighting)

            return deliver_once

        for pages in self._queries:
            pages.restore()
        window = self._shortened(wanted)
        doubts: Doubts = {}
        waiting = [one for one in zip(self._queries, self._traffic, strict=True) if not self._is_skipped(one[0])]
        refused_once: set[ErpPages] = set()
        while waiting:
            pages, traffic = waiting.pop(0)
            try:
                window, found = self._read_query(pages, window, deliver_within, traffic)
            except Refused as refused:
                if pages in self._served or not pages.query.may_be_skipped_after(refused):
                    raise
                if pages in refused_once:
                    self._skip(pages, refused)
                else:  # ask again once the other passes have shown that the ERP serves the stream
                    refused_once.add(pages)
                    waiting.append((pages, traffic))
            else:
                self._served.add(pages)
                doubts |= found
        self._failing_since.pop(window.start, None)
        is_past_a_crowd = any(isinstance(reason, Crowded) for reason in doubts.values())
        longest = self._longest if is_past_a_crowd else 2 * self._span
        self._span = min(cheapest_span(self._traffic, self._longest), longest)
        return WindowResult(window, len(seen), sorted(doubts), doubts)

    def _read_query(
        self, pages: ErpPages, window: Window, deliver_within: Callable[[Window], Deliver], traffic: Traffic
    ) -> tuple[Window, Doubts]:
        """Reads the start of the window with one query. If the ERP fails on some seconds, it reads around them."""
        try:
            return self._read_start(pages, window, deliver_within, traffic)
        except ANY_FAILURE as failure:
            if not (isinstance(failure, MAYBE_THE_WINDOW) or self._has_kept_failing(window.start)):
                raise
            window = self._shortened(window)
            outlet = deliver_within(window)
            return window, Narrowing(pages, partial(self._read_all, pages, outlet), outlet).around(window, failure)

    def _skip(self, pages: ErpPages, refused: Refused) -> None:
        self._skipped_until[pages] = time.monotonic() + _SKIP_SECONDS
        log.info("The ERP refuses a pass", stream=pages.query.stream.name, **pages.query.parameters, said=refused.said)

    def _is_skipped(self, pages: ErpPages) -> bool:
        return time.monotonic() < self._skipped_until.get(pages, -math.inf)

    def count(self, window: Window, *, archive: bool) -> int:
        """Returns the ERP's count for a window of two seconds or more, at one call for each query."""
        if window.seconds > self._longest:
            half = window.first(window.seconds // 2)
            return sum(self.count(part, archive=archive) for part in (half, Window(half.end + 1, window.end)))
        try:
            return sum(pages.count(window) for pages in self._queries if pages.query.archive == archive)
        except WindowTooLong:
            if window.seconds < 4:
                raise
            self._longest = self._span = max(window.seconds // 2, 3)
            return self.count(window, archive=archive)

    def read_first_page(self, window: Window, deliver: Deliver) -> bool:
        """Delivers each query's first page, and returns whether that was all. It needs no proof, being one reply."""
        is_whole = True
        for pages in self._queries:
            pages.restore(past_end=False)
            opening = pages.open(window)
            for sighting in opening.sightings:
                deliver(sighting)
            is_whole &= opening.total <= len(opening.sightings) and not pages.doubts
        return is_whole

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
                if self._effort.is_crowded(window, opening):
                    for sighting in opening.sightings:
                        deliver_within(window)(sighting)
                    return window, {window: Crowded(opening.total)}
                proof = self._prove(pages, window, opening, deliver_within(window))
            except ReplyTooLarge as error:
                if not pages.shrink():
                    raise ReplyTooLarge(f"One order is too large to fetch. {error}") from None
            else:
                traffic.note(window, opening, proof)
                gave_up_early = proof.ran_out and self._effort is not FULL_EFFORT
                return window, dict.fromkeys(
                    proof.unproven, OUT_OF_CALLS if gave_up_early else MISCOUNTED
                ) | pages.doubts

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
            except Uncounted:  # a shorter window may fit into one reply
                if window.seconds == 1:
                    raise
                self._span = max(window.seconds // 4, 1)
            else:
                if opening.pages > _MOST_PAGES_IN_A_SECOND and window.seconds == 1:
                    raise MaybeOutage(f"The ERP counts {opening.total:,} orders in {window}, which cannot be right.")
                if window.seconds == 1 or not (opening.pages > _MOST_PAGES or self._effort.is_crowded(window, opening)):
                    return window, opening
                is_long = opening.pages > _MOST_PAGES
                self._span = max(1, window.seconds * TARGET_PAGES // opening.pages if is_long else window.seconds // 2)
            window = self._shortened(window)

    def _prove(self, pages: ErpPages, window: Window, opening: Opening, deliver: Deliver) -> Proof:
        def gather_crowd(second: Window, first_page: Opening) -> Iterator[Sighting]:
            return Crowd(pages, second, self._known_codes).gather(first_page)

        for _ in range(_ARCHIVE_ATTEMPTS):
            proof = Proof(pages, deliver, gather_crowd=gather_crowd)
            # One call has opened the window.
            with pages.at_most(max(self._effort.calls_a_page * opening.pages, self._effort.least_calls) - 1):
                proof.read(window, opening)
            if not pages.query.archive or opening.pages <= 1:
                return proof
            # An archive window can grow, and a newcomer could stand in for an order that was skipped.
            first, opening = opening, pages.open(window)
            if opening.total == first.total:
                return proof
        proof.unproven = [window]
        return proof
