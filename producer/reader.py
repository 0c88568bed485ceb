"""Reads a stream one window at a time, choosing how long each window is."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from core.settings import StreamSettings
from core.streams import Stream
from core.times import Window
from producer.cleaning import Cleaner
from producer.erp.client import ErpClient, Query
from producer.erp.refusals import WindowTooLong
from producer.pages import ErpPages
from producer.proof import Opening, Proof, Sighting

# Long windows waste fewer calls on half-empty last pages. Short ones lose less to a failure or an edit,
# and let the other streams have their turn.
_TARGET_PAGES = 25
_MOST_PAGES = 50
_PAGE_FILL_AFTER_EDITS = 0.8


@dataclass(frozen=True)
class Reading:
    window: Window
    records: int
    unproven: list[Window]


class WindowReader:
    def __init__(self, erp: ErpClient, stream: Stream, settings: StreamSettings, cleaner: Cleaner) -> None:
        self._longest = self._span = stream.longest_window
        filters = [{name: code} for name in stream.filters for code in getattr(settings, name)] or [{}]
        size = settings.page_size or stream.page_size
        self._queries = [ErpPages(erp, Query(stream, settings.endpoint, one), cleaner, size) for one in filters]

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
        next_span = 2 * self._span
        for pages in self._queries:
            window, opening = self._open(pages, window)
            proof = Proof(pages, deliver_once)
            proof.read(window, opening)
            unproven.update(proof.unproven)
            if opening.total:
                pages_wanted = _PAGE_FILL_AFTER_EDITS if proof.fell_short else _TARGET_PAGES
                next_span = min(next_span, _seconds_for(pages_wanted, window, opening))
        self._span = min(next_span, 2 * self._span, self._longest)
        return Reading(window, len(seen), sorted(unproven))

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
                if opening.pages <= _MOST_PAGES or window.seconds == 1:
                    return window, opening
                self._span = _seconds_for(_TARGET_PAGES, window, opening)
            window = window.first(self._span)


def _seconds_for(pages: float, window: Window, opening: Opening) -> int:
    return max(1, int(window.seconds * pages * opening.size / opening.total))
