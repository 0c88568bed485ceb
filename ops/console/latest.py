"""Shares one reading of the servers among all who look, so that more viewers cost no more queries."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from core.runtime.lifecycle import in_background

_WAIT_SECONDS = 0.3  # for a new reading, while the last one will still do

T = TypeVar("T")


class Latest(Generic[T]):
    def __init__(self, read: Callable[[], T], *, fresh: float, usable: float) -> None:
        """Reads again once a reading is `fresh` seconds old, and waits for that once it is `usable` seconds old."""
        self._read = read
        self._fresh, self._usable = fresh, usable
        self._lock = threading.Lock()
        self._next: Future[T] | None = None
        self._last: tuple[float, Future[T]] | None = None  # with the time at which it ended

    def get(self) -> T:
        with self._lock:
            last = self._last
            age = time.monotonic() - last[0] if last else math.inf
            if not self._next or (last and self._next is last[1] and age > self._fresh):
                self._next = in_background(self._read)
                self._next.add_done_callback(self._keep)
            coming = self._next
        if last and age < self._usable and not wait([coming], _WAIT_SECONDS).done:
            return last[1].result()
        return coming.result()

    def _keep(self, reading: Future[T]) -> None:
        self._last = time.monotonic(), reading
