"""Stands in front of the simulated ERP, delays each call a little, and on request records calls or spoils replies."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sandbox.erp.server import Call, Reply, SimulatedErp

# Without it, orders would hardly ever be edited between two pages of a window.
_LATENCY_SECONDS = 0.015

_OF_ONE_CALL = {"timestamp", "sign"}

Spoiler = Callable[[Reply], Reply]


class Front:
    def __init__(self, erp: SimulatedErp) -> None:
        self.spoiled = threading.Semaphore(0)  # released for each spoiled reply
        self._erp = erp
        self._spoiler: Spoiler | None = None
        self._most_in_a_row = math.inf
        self._in_a_row: Counter[frozenset[tuple[str, str]]] = Counter()  # spoiled replies, by question
        self._recorded: list[Call] | None = None
        erp.intercept = self._answer

    @contextmanager
    def spoiling(self, spoiler: Spoiler, *, most_in_a_row: float = math.inf) -> Iterator[None]:
        """Spares a question whose last `most_in_a_row` replies were spoiled, by this fault or by earlier ones."""
        self.spoiled = threading.Semaphore(0)
        self._most_in_a_row, self._spoiler = most_in_a_row, spoiler
        try:
            yield
        finally:
            self._spoiler = None

    @contextmanager
    def recording(self) -> Iterator[list[Call]]:
        self._recorded = []
        try:
            yield self._recorded
        finally:
            self._recorded = None

    def _answer(self, call: Call) -> Reply:
        time.sleep(_LATENCY_SECONDS)
        if (recorded := self._recorded) is not None:
            recorded.append(call)
        reply = self._erp.answer(call)
        question = frozenset(pair for pair in call.parameters.items() if pair[0] not in _OF_ONE_CALL)
        earlier = self._in_a_row.pop(question, 0)
        if (spoiler := self._spoiler) and earlier < self._most_in_a_row:
            self.spoiled.release()
            if (spoiled := spoiler(reply)) is not reply:
                self._in_a_row[question] = earlier + 1
            return spoiled
        return reply
