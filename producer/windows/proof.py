"""Reads a past window and proves that no order in it was skipped.

The ERP pages by offset, in no promised order, and an order that is edited leaves the window mid-read, which
shifts the rest. But a past window can only shrink. So once we have seen as many distinct orders as it held
when we began, we have seen them all. A count taken afterwards would prove nothing: an order that left after
being read hides one that was skipped. Nor does a count that the pages contradict, by holding more rows.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from core.times import Window

_FRESH_STARTS = 2
_FEW_PAGES = 6
_CROWD_PAGES = 3
_MOST_PASSES = 16
_MOST_FRUITLESS_PASSES = 4
_MOST_UNCOUNTED_PAGES = 10_000

Seen = dict[Hashable, int | None]  # each record's `modified`, by its identity


class Sighting(NamedTuple):
    """One record, as one reply showed it."""

    identity: Hashable
    modified: int | None  # the second by which the window selected it, or at least a likely one
    record: Any
    fetched_at: int
    asked: Window | None = None  # the window that it came in
    state: Hashable = None  # differs if the record has changed between two sightings


class Opening(NamedTuple):
    """Page 0, with the window's count at that moment and the page size that the ERP really serves."""

    sightings: list[Sighting]
    total: int
    size: int

    @property
    def pages(self) -> int:
        return -(-self.total // self.size)


class Pages(Protocol):
    def open(self, window: Window) -> Opening: ...

    def page(self, window: Window, number: int, size: int) -> list[Sighting]: ...


class OutOfCalls(Exception):
    """The pages have cost all the calls that this reading may spend."""


@dataclass
class Proof:
    pages: Pages
    deliver: Callable[[Sighting], None]  # gets every record that counts towards the proof, repeats included
    unproven: list[Window] = field(default_factory=list)
    tie_calls: int = 0  # spent on seconds whose orders came in another order on each page
    fell_short: bool = False
    ran_out: bool = field(default=False, kw_only=True)  # of calls
    # Yields the orders of a crowded second with shuffled ties, in fewer calls than passes over its pages would take.
    gather_crowd: Callable[[Window, Opening], Iterable[Sighting]] | None = field(default=None, kw_only=True)

    def read(self, window: Window, opening: Opening, fresh_starts: int = _FRESH_STARTS) -> None:
        """Delivers every order of the window, and adds to `unproven` any part for which that cannot be shown.

        If one pass falls short, it tries these remedies, cheapest first: read the tied seconds, start afresh, cut the
        window into slices, and collect orders over many passes.
        """
        try:
            if not self._read_crowd(window, opening):
                self._read_pages(window, opening, fresh_starts)
        except OutOfCalls:
            self.fell_short = self.ran_out = True
            self.unproven.append(window)

    def _read_crowd(self, window: Window, opening: Opening) -> bool:
        """Reads the window if it is a crowded second with shuffled ties, and returns whether it was."""
        if not (self.gather_crowd and window.seconds == 1 and opening.pages > _CROWD_PAGES):
            return False
        seen, again = self._keep(opening.sightings), self.pages.open(window)
        if 2 * len(seen.keys() & self._keep(again.sightings)) > len(seen):
            return False
        self.fell_short = True
        for sighting in self.gather_crowd(window, again):
            seen |= self._keep([sighting])
        last = self.pages.open(window)
        # A count that stops at some limit shows in rows past its end.
        for number in (last.pages - 1, last.pages):
            seen |= self._keep(self.pages.page(window, max(number, 0), last.size))
        seen |= self._keep([*again.sightings, *last.sightings])
        if len(seen) > opening.total >= last.total:
            return False  # the count is too low, so only paging past it finds every order
        if not last.total <= opening.total == len(seen):
            self.unproven.append(window)
        return True

    def _read_pages(self, window: Window, opening: Opening, fresh_starts: int) -> None:
        seen, repeated, overflowed = self._pass(window, opening)
        if len(seen) >= opening.total and not overflowed:
            return
        reopening = self.pages.open(window)
        seen |= self._keep(reopening.sightings)  # orders that left have shifted others onto page 0
        total = max(opening.total, reopening.total)  # a late row must not stand in for a skipped one
        edited = reopening.total != opening.total
        # With no edit, an order that came twice took the place of another of its second, at a page break.
        if not (edited or overflowed) and len(repeated) < opening.pages and window.seconds > 2:
            self._read_tied_seconds(window, repeated, opening.size, seen, total)
        if len(seen) >= total and not overflowed:
            return
        self.fell_short = True
        grew = overflowed and reopening.total > opening.total  # only a pass after the new count can prove it
        if fresh_starts and (grew or (edited and reopening.pages <= _FEW_PAGES)):
            self.read(window, reopening, fresh_starts - 1)  # cheaper than slices, and likely to be enough
            return
        # One call is one snapshot, so a slice of one page proves itself. Leave room for the orders not seen.
        room = opening.size // 2 if overflowed else opening.size * len(seen) // total
        slices = cut(window, seen.values(), capacity=max(1, min(room, opening.size - 1)))
        if len(slices) == 1 and window.seconds > 1 and window.end + 1 in seen.values():
            slices = [window.first(window.seconds - 1), Window(window.end, window.end)]  # away from the borrowed second
        if len(slices) > 1 and not grew:
            self._read_slices(slices)
        elif overflowed or not self._gather(window, total, set(seen)):
            self.unproven.append(window)

    def _read_slices(self, slices: Sequence[Window]) -> None:
        for part in slices:
            try:
                self.read(part, self.pages.open(part))
            except OutOfCalls:
                self.ran_out = True
                self.unproven.append(Window(part.start, slices[-1].end))
                return

    def _read_tied_seconds(self, window: Window, seconds: set[int], size: int, seen: Seen, total: int) -> None:
        """Asks for each of these seconds in a call of its own, and adds its orders to `seen` until none is missing."""
        for second in sorted(seconds):
            if len(seen) >= total:
                return
            self.tie_calls += 1
            start = min(second, window.end - 1)
            seen |= self._keep(self.pages.page(Window(start, start + 1), 0, size))

    def _pass(self, window: Window, opening: Opening) -> tuple[Seen, set[int], bool]:
        """Reads every page once.

        Returns the orders seen, the seconds of those that came twice, and whether more rows came than were counted.
        """
        seen, repeated = self._keep(opening.sightings), set()
        last, on_last_page = max(opening.pages - 1, 0), len(opening.sightings)
        # Backwards, because an order that leaves shifts the later ones onto pages that are still to come.
        for number in range(last, 0, -1) if seen else ():
            page = self._keep(sightings := self.pages.page(window, number, opening.size))
            on_last_page = len(sightings) if number == last else on_last_page
            repeated |= {page[identity] for identity in page if identity in seen}
            seen |= page
        overflowed = last * opening.size + on_last_page > opening.total
        # A full last page may not be the last. Some servers repeat it for any later number.
        for number in range(last + 1, last + _MOST_UNCOUNTED_PAGES) if on_last_page == opening.size else ():
            page = self._keep(self.pages.page(window, number, opening.size))
            if page.keys() <= seen.keys():
                break
            seen |= page
            overflowed = True
        return seen, {second for second in repeated if second is not None and second in window}, overflowed

    def _keep(self, sightings: Sequence[Sighting]) -> Seen:
        for sighting in sightings:
            self.deliver(sighting)
        return {sighting.identity: sighting.modified for sighting in sightings}

    def _gather(self, window: Window, total: int, seen: set[Hashable]) -> bool:
        """Collects ids over several passes of a window that cannot be cut. Returns whether they reach its count."""
        # An order that leaves unseen puts its count out of reach, so each new count starts a collection too.
        collections = {total: seen}
        fruitless, ever_seen = 0, set(seen)
        for _ in range(_MOST_PASSES):
            opening = self.pages.open(window)
            # A count that grew means late rows, which could stand in for skipped ones.
            collections = {count: ids for count, ids in collections.items() if count >= opening.total}
            newest = collections.setdefault(opening.total, set())
            seen_now, _, overflowed = self._pass(window, opening)
            if overflowed:
                break
            found = seen_now.keys()
            found_more, ever_seen = not found <= ever_seen, ever_seen | found
            fruitless = fruitless + 1 if found <= newest else 0
            for ids in collections.values():
                ids.update(found)
            if any(len(ids) >= count for count, ids in collections.items()):
                return True
            # While a long window is being edited, nearly every pass loses an order before it sees it.
            is_hopeless = opening.pages > _FEW_PAGES and len(collections) > 2 and not found_more
            if fruitless == _MOST_FRUITLESS_PASSES or is_hopeless:
                break
        return False


def cut(window: Window, seconds: Iterable[int | None], capacity: int) -> list[Window]:
    """Cuts the whole window into slices. Each holds at most `capacity` of `seconds`, or is a single second."""
    slices = []
    start, held = window.start, 0
    for second, count in sorted(Counter(s for s in seconds if s is not None and s in window).items()):
        if held + count > capacity and second > start:
            slices.append(Window(start, second - 1))
            start, held = second, 0
        held += count
        if held > capacity:
            slices.append(Window(start, second))
            start, held = second + 1, 0
    if start <= window.end:
        slices.append(Window(start, window.end))
    return slices
