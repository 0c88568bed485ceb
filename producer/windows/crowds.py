"""Gathers the orders of a crowded second whose pages come in a new order on every call.

Each call is then a random sample, and the last few orders of a large crowd take very many samples to meet. So the
crowd is split by the ERP's filters, such as shop and warehouse, into parts of a page or two. Nothing here is a proof:
the caller counts the different orders, so a filter that works badly costs only calls.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from itertools import count

from core.times import Window
from producer.erp.refusals import AccountRefused, Refused
from producer.windows.pages import ErpPages
from producer.windows.proof import Opening, Sighting

# One order escapes this many passes' worth of samples only once in 100,000 times.
_FRUITLESS_PASSES = 12
_LAST_PAGE_EVERY = 8  # passes; it is short, and so a poor sample

KnownCodes = Callable[[str], Iterable[str]]  # takes a field such as `shop_no`


class Crowd:
    def __init__(self, pages: ErpPages, window: Window, known_codes: KnownCodes) -> None:
        self._pages = pages
        self._window = window
        self._known_codes = known_codes
        self._codes_seen: dict[str, dict[str, None]] = defaultdict(dict)  # by filter, in the order of first sight

    def gather(self, opening: Opening) -> Iterator[Sighting]:
        """Yields as many of the second's orders as it can find, with repeats."""
        return self._gather({}, opening, self._pages.free_filters())

    def _gather(self, within: dict[str, str], opening: Opening, filters: Sequence[str]) -> Iterator[Sighting]:
        seen: set[Hashable] = set()

        def keep(sightings: Iterable[Sighting]) -> Iterator[Sighting]:
            for sighting in sightings:
                seen.add(sighting.identity)
                yield sighting

        self._note_codes(opening.sightings)
        yield from keep(opening.sightings)
        for place, name in enumerate(filters):
            # Splitting costs a call for each code, and sampling about four for each page.
            if len(seen) < opening.total and 1 < len(self._codes_in(opening.sightings, name)) < 4 * opening.pages:
                covered = yield from self._split(within, opening, name, filters[place + 1 :], keep)
                if covered:
                    return
                break
        fruitless = 0
        for number in _pages_to_sample(opening):
            if len(seen) >= opening.total or fruitless >= _FRUITLESS_PASSES * opening.pages:
                return
            before = len(seen)
            with self._pages.only(within):
                sample = self._pages.page(self._window, number, opening.size)
            yield from keep(sample)
            fruitless = fruitless + 1 if len(seen) == before else 0

    def _split(
        self,
        within: dict[str, str],
        whole: Opening,
        name: str,
        later_filters: Sequence[str],
        keep: Callable[[Iterable[Sighting]], Iterator[Sighting]],
    ) -> Generator[Sighting, None, bool]:
        """Gathers the part for each code of one filter. Returns whether the parts add up to the whole."""
        counted, asked = 0, set[str]()
        for codes in (self._codes_in(whole.sightings, name), self._codes_seen[name], self._listed(name)):
            for code in [code for code in codes if code not in asked]:
                asked.add(code)
                if not (part := self._open(within | {name: code})):
                    continue
                if any(found != code for found in self._codes_in(part.sightings, name)):
                    return False  # the ERP ignores this filter
                counted += part.total
                yield from keep(self._gather(within | {name: code}, part, later_filters))
                if counted >= whole.total:
                    return True
            # Orders that were edited meanwhile are in no part.
            if (fresh := self._open(within)) and counted >= fresh.total:
                return True
        return False

    def _open(self, within: dict[str, str]) -> Opening | None:
        try:
            with self._pages.only(within):
                return self._pages.open(self._window)
        except AccountRefused:
            raise
        except Refused:  # as for a shop that is disabled
            return None

    def _listed(self, name: str) -> Iterator[str]:
        """Yields the codes of the shops or warehouses that the query covers. A sample seldom shows a small one."""
        yield from self._pages.query.codes_of(name) or self._known_codes(self._pages.query.stream.split_by[name])

    def _note_codes(self, sightings: Sequence[Sighting]) -> None:
        for name in self._pages.query.stream.split_by:
            self._codes_seen[name] |= self._codes_in(sightings, name)

    def _codes_in(self, sightings: Sequence[Sighting], name: str) -> dict[str, None]:
        return dict.fromkeys(filter(None, (self._pages.code_of(sighting, name) for sighting in sightings)))


def _pages_to_sample(opening: Opening) -> Iterator[int]:
    full = max(opening.total // opening.size, 1)
    for passes in count(1):
        yield from range(opening.pages if passes % _LAST_PAGE_EVERY == 0 else full)
