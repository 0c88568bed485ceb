"""Reads a stream one window at a time, choosing how long each window is."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from core.errors import Unavailable
from core.settings import PollerSettings
from core.streams import Stream
from core.times import Window
from producer.cleaning import Cleaner
from producer.erp.client import ErpClient, Query
from producer.erp.refusals import WindowTooLong
from producer.erp.replies import ReplyTooLarge
from producer.pages import ErpPages
from producer.proof import Opening, Proof, Sighting
from producer.sizing import TARGET_PAGES, Traffic, cheapest_span

_MOST_PAGES = 60
_MOST_PAGES_IN_A_SECOND = 10_000
_ARCHIVE_ATTEMPTS = 3


@dataclass(frozen=True)
class Reading:
    window: Window
    records: int
    unproven: list[Window]


def queries_for(stream: Stream, settings: PollerSettings, *, archive: bool) -> list[Query]:
    """The archive comes last, so that an order archived between the two reads is still seen."""
    own, gateway = settings.of_stream(stream.name), settings.erp.gateway
    endpoints = [(own.endpoint or stream.endpoints[gateway], False)]
    if archive and stream.archive_endpoints:
        endpoints.append((settings.trades.archive_endpoint or stream.archive_endpoints[gateway], True))
    filters = [{name: code} for name in stream.filters for code in getattr(own, name)] or [{}]
    return [Query(stream, endpoint, one, is_archive) for endpoint, is_archive in endpoints for one in filters]


class WindowReader:
    def __init__(self, erp: ErpClient, queries: Sequence[Query], cleaner: Cleaner, page_size: int | None) -> None:
        stream = queries[0].stream
        self._longest = self._span = stream.longest_window
        self._queries = [ErpPages(erp, query, cleaner, page_size or stream.page_size) for query in queries]
        self._traffic = [Traffic() for _ in queries]

    def read(self, wanted: Window, deliver: Callable[[Sighting], None]) -> Reading:
        """Reads `wanted`, or as much of its start as makes one window, and delivers each record once."""
        seen: set[Hashable] = set()

        def deliver_once(sighting: Sighting) -> None:
            key = (sighting.identity, sighting.modified)
            # The second before `wanted` comes along when a window of one second has to borrow it.
            if key not in seen and sighting.modified != wanted.start - 1:
                seen.add(key)
                deliver(sighting)

        window = wanted.first(self._span)
        unproven: set[Window] = set()
        for pages, traffic in zip(self._queries, self._traffic, strict=True):
            window, opening, proof = self._read_in_bounded_replies(pages, window, deliver_once)
            unproven.update(proof.unproven)
            traffic.note(window, opening, proof)
        self._span = min(cheapest_span(self._traffic, self._longest), 2 * self._span)
        return Reading(window, len(seen), sorted(unproven))

    def _read_in_bounded_replies(
        self, pages: ErpPages, window: Window, deliver: Callable[[Sighting], None]
    ) -> tuple[Window, Opening, Proof]:
        pages.restore()
        while True:
            try:
                window, opening = self._open(pages, window)
                return window, opening, _prove(pages, window, opening, deliver)
            except ReplyTooLarge as error:
                if not pages.shrink():
                    raise ReplyTooLarge(f"One order is too large to fetch. {error}") from None

    def _open(self, pages: ErpPages, window: Window) -> tuple[Window, Opening]:
        """Shortens the window until the ERP takes it and it is not crowded."""
        while True:
            try:
                opening = pages.open(window)
            except WindowTooLong:
                if window.seconds <= 2:
                    raise
                self._longest = self._span = window.seconds // 2
            else:
                if opening.pages > _MOST_PAGES_IN_A_SECOND and window.seconds == 1:
                    raise Unavailable(f"The ERP counts {opening.total:,} orders in {window}, which cannot be right.")
                if opening.pages <= _MOST_PAGES or window.seconds == 1:
                    return window, opening
                self._span = max(1, window.seconds * TARGET_PAGES // opening.pages)
            window = window.first(self._span)


def _prove(pages: ErpPages, window: Window, opening: Opening, deliver: Callable[[Sighting], None]) -> Proof:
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
