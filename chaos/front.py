"""Stands in front of the simulated ERP, delays each call a little, and on request records calls or spoils replies."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sandbox.erp.server import Call, Reply, SimulatedErp

# Without it, orders would hardly ever be edited between two pages of a window.
_LATENCY_SECONDS = 0.015

Spoiler = Callable[[Reply], Reply]


class Front:
    def __init__(self, erp: SimulatedErp) -> None:
        self.spoiled = threading.Semaphore(0)  # released for each spoiled reply
        self._erp = erp
        self._spoiler: Spoiler | None = None
        self._recorded: list[Call] | None = None
        erp.intercept = self._answer

    @contextmanager
    def spoiling(self, spoiler: Spoiler) -> Iterator[None]:
        self.spoiled = threading.Semaphore(0)
        self._spoiler = spoiler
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
        if spoiler := self._spoiler:
            self.spoiled.release()
            return spoiler(reply)
        return reply
