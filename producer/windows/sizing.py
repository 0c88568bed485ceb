"""Chooses the length of window that should take the fewest calls for each second that it covers.

A short window wastes calls on its half-empty last page. In a long one, an order is more likely to be edited
before its page is read, and the window must then be read again.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from core.times import Window
from producer.windows.proof import Opening, Proof

# More would save about 1% of the calls, lose more to a failure, and keep the other streams waiting.
TARGET_PAGES = 40
_REREAD_COST = 1.3  # calls for each page of a window that falls short
_NEXT_TO_NOTHING = 1e-9  # pages; the rate of an idle query fades until its spread rounds to 0
_RATE_MEMORY = 0.6
_EDIT_MEMORY = 0.95


@dataclass
class Traffic:
    """Statistics of one query's recent windows. Older windows count for less and less."""

    page_size: int = 1
    _orders: float = 0
    _seconds: float = 0
    _shortfalls: float = 0
    _exposure: float = 0  # of the passes that did not fall short
    _tie_calls: float = 0
    _page_breaks: float = 0

    def note(self, window: Window, opening: Opening, proof: Proof) -> None:
        self.page_size = opening.size
        self._orders = _RATE_MEMORY * self._orders + opening.total
        self._seconds = _RATE_MEMORY * self._seconds + window.seconds
        self._shortfalls = _EDIT_MEMORY * self._shortfalls + proof.fell_short
        if proof.fell_short:
            self._exposure /= 2  # so that a long calm is soon forgotten
        else:
            self._exposure = _EDIT_MEMORY * self._exposure + _exposure(opening.pages)
        self._tie_calls = _EDIT_MEMORY * self._tie_calls + proof.tie_calls
        self._page_breaks = _EDIT_MEMORY * self._page_breaks + max(opening.pages - 1, 0)

    @property
    def pages_a_second(self) -> float:
        return self._orders / self._seconds / self.page_size if self._seconds else 0

    def seconds_to_fill(self, pages: int) -> float:
        """Returns how long a window fills so many pages, with room for a little more than the recent rate."""
        return (pages - 1.2 * self._spread(pages)) / self.pages_a_second if self.pages_a_second else math.inf

    def expected_calls(self, seconds: int) -> float:
        if (mean := self.pages_a_second * seconds) < _NEXT_TO_NOTHING:
            return 1
        filled = NormalDist(mean, self._spread(mean))
        pages = 1 + sum(1 - filled.cdf(full) for full in range(1, math.ceil(mean) + 3))
        shortfalls = _exposure(pages) * self._shortfalls / (1 + self._exposure)
        ties = (pages - 1) * self._tie_calls / (1 + self._page_breaks)
        reopening = -math.expm1(-ties)
        return pages * (1 + _REREAD_COST * shortfalls) + ties + reopening

    def _spread(self, pages: float) -> float:
        """Returns the standard deviation in pages: a random count's variance, doubled as the rate is uncertain."""
        return math.sqrt(2 * pages / self.page_size)


def cheapest_span(queries: Sequence[Traffic], longest: int) -> int:
    """Returns the length of window, in seconds, that should cost the fewest calls for each second."""
    busiest = max(queries, key=lambda traffic: traffic.pages_a_second)
    # Never one second, which has to borrow the one before it.
    filling = [min(max(busiest.seconds_to_fill(pages), 2), longest) for pages in range(1, TARGET_PAGES + 1)]
    spans = {whole(seconds) for seconds in filling for whole in (math.floor, math.ceil)}
    cost = {span: sum(traffic.expected_calls(span) for traffic in queries) / span for span in spans}
    # Cutting a window short is a bet that the rate stays, so it must promise a clear gain.
    if longest in cost:
        cost[longest] *= 0.9
    return min(spans, key=cost.__getitem__)


def _exposure(pages: float) -> float:
    """Returns for how many calls, in all, the pages wait to be read. An edit in that time spoils the pass."""
    return pages * (pages - 1) / 2
