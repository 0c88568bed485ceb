"""Sets the pace of the changes in the simulated ERP, and keeps its clock. A subclass says what the changes are."""

import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from chaos.plan import Plan
from sandbox.erp.contract import Kind
from sandbox.erp.server import SimulatedErp

# No row is ever stamped further than this behind the furthest that the ERP's clock has been.
MOST_LATENESS = 12


class Workload(ABC):
    def __init__(self, erp: SimulatedErp, plan: Plan) -> None:
        self._books = erp.books
        self._rng = random.Random(f"{plan.seed} workload")
        self._rate = plan.steps_per_second
        self.furthest = 0.0
        self._is_paused = False

    @abstractmethod
    def write_history(self, steps: int, start: int, end: int) -> None:
        """Writes the past that the backfill will read."""

    @abstractmethod
    def write_late_rows(self, count: int, seconds: float) -> None:
        """Writes rows that show up only now, with a `modified` in the past."""

    @abstractmethod
    def write_old_orders(self, count: int, start: int, end: int) -> None:
        """Writes orders into a range that nothing has read yet. They are never edited."""

    @abstractmethod
    def bulk_edit(self, count: int) -> int:
        """Changes many orders in the same second, and returns how many."""

    @abstractmethod
    def in_use(self, kind: Kind) -> set[int]:
        """Returns the documents that may yet be edited or archived. The caller holds the books' lock."""

    @abstractmethod
    def merge_away(self, is_suitable: Callable[[int], bool]) -> bool:
        """Merges a suitable order into another, so that it vanishes. Returns whether there was such a pair."""

    @abstractmethod
    def delete(self, kind: Kind, document_id: int) -> None:
        """Deletes a document that is not in use."""

    @abstractmethod
    def _live_step(self) -> None:
        """Makes one change. The caller holds the books' lock."""

    def trade(self, closing_time: threading.Event) -> None:
        due = time.monotonic()
        while not closing_time.wait(0.02):
            now = time.monotonic()
            due = max(due, now - 1)  # a starved thread must not make up for it all at once
            while due < now:
                due += 1 / self._rate
                with self._books.lock:
                    if not self._is_paused:
                        self._live_step()

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._books.lock:
            self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False

    def move_clock(self, seconds: float) -> bool:
        with self._books.lock:
            if self._now() + seconds < self.furthest - MOST_LATENESS:
                return False
            self._books.quirks.seconds_ahead += seconds
            return True

    def _now(self) -> float:
        now = self._books.now()
        self.furthest = max(self.furthest, now)
        return now

    def _late(self, seconds: float) -> float:
        return max(self._now() - seconds, self.furthest - MOST_LATENESS)
