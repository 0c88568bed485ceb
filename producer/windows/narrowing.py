"""Finds the seconds that make the ERP fail on a window, and reads all the others."""

from collections.abc import Callable
from dataclasses import dataclass, field

from core.errors import Failure
from core.times import Window, merge
from producer.erp.refusals import MaybeOutage, QueryFailed, Refused, UnknownCode
from producer.windows.pages import ErpPages
from producer.windows.proof import Sighting

# One order in the window can cause these. So can an outage, and only another question tells the two apart.
MAYBE_THE_WINDOW = (QueryFailed, UnknownCode)
# These are worth that question only when they have lasted.
SELDOM_THE_WINDOW = (MaybeOutage, Refused)
ANY_FAILURE = MAYBE_THE_WINDOW + SELDOM_THE_WINDOW
Doubts = dict[Window, str]  # unproven windows, each with the reason

_CONTROLS_BEFORE = (60, 86400 + 60, 8 * 86400)  # seconds before the window; the other question is about these
_MOST_FAILURES = 64  # finding one second in an hour takes 12
_MOST_FAILED_PAGES = 4
_MOST_PAGES = 10_000


@dataclass
class Narrowing:
    pages: ErpPages
    read: Callable[[Window], Doubts]
    deliver: Callable[[Sighting], None]
    _doubts: Doubts = field(default_factory=dict)
    _failed_pages: int = 0
    _expected: tuple[type[Failure], ...] = MAYBE_THE_WINDOW

    def around(self, window: Window, failure: Failure) -> Doubts:
        """Reads all of the window that it can, and returns the rest. Raises `failure` if other windows fail too."""
        self._expected = MAYBE_THE_WINDOW if isinstance(failure, MAYBE_THE_WINDOW) else ANY_FAILURE
        with self.pages.without_retries():
            if not any(self._answers(window.start - seconds) for seconds in _CONTROLS_BEFORE):
                raise failure
            failed, failures = [(window, failure)], 0
            while failed:
                part, failure = failed.pop()
                if part.seconds > 1 and failures < _MOST_FAILURES:
                    left = part.first(part.seconds // 2)
                    halves = [(half, self._try(half)) for half in (Window(left.end + 1, part.end), left)]
                    failed += (bad := [(half, error) for half, error in halves if error])
                    failures += len(bad)
                elif part.seconds > 1 or not self._read_second(part):
                    self._doubts[part] = (isinstance(failure, Refused) and failure.said) or str(failure)
        merged = merge(self._doubts, apart=0)
        return {whole: next(why for part, why in self._doubts.items() if part.start in whole) for whole in merged}

    def _answers(self, second: int) -> bool:
        self.pages.restore()
        try:
            self.pages.open(Window(second, second))
        except self._expected:
            return False
        return not self.pages.doubts

    def _try(self, part: Window, *, past_end: bool | None = None) -> Failure | None:
        self.pages.restore(past_end=past_end)
        try:
            self._doubts |= self.read(part)
        except self._expected as failure:
            return failure
        return None

    def _read_second(self, second: Window) -> bool:
        """Returns whether one second could be read whole. If not, it delivers the orders that can be had.

        A question must span two seconds, and the other one may be at fault, so it tries both neighbours.
        """
        for past_end in (True, False):
            if not self._try(second, past_end=past_end):
                return self.pages.reaches(second.end)
        self.pages.restore()
        self._failed_pages = 0
        self._read_pages(second, range(_MOST_PAGES), self.pages.size)
        return False

    def _read_pages(self, second: Window, numbers: range, size: int) -> None:
        """Reads these pages. A page that fails is read again, one order at a time."""
        for number in numbers:
            if self._failed_pages >= _MOST_FAILED_PAGES:
                return
            try:
                sightings = self.pages.page(second, number, size)
            except self._expected:
                self._failed_pages += 1
                if size > 1:
                    self._read_pages(second, range(number * size, (number + 1) * size), 1)
                continue
            if not sightings:
                return
            for sighting in sightings:
                self.deliver(sighting)
