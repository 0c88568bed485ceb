"""Shares one reading of the servers among all who look, so that more viewers cost no more queries."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from core.runtime.lifecycle import in_background

WAIT_SECONDS = 0.3  # for a new reading, while the last one will still do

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
        coming, last = self._start(self._fresh)
        return (last if last and not wait([coming], WAIT_SECONDS).done else coming).result()

    def soon(self) -> Future[T]:
        """Returns a reading that will do, without waiting for it. It reads again only as often as that takes."""
        coming, last = self._start(max(self._usable / 2, self._fresh))
        return last or coming

    def _start(self, fresh: float) -> tuple[Future[T], Future[T] | None]:
        """Returns the newest reading, which may be under way, and the last one if that is still usable."""
        with self._lock:
            last = self._last
            age = time.monotonic() - last[0] if last else math.inf
            if not self._next or (last and self._next is last[1] and age > fresh):
                self._next = in_background(self._read)
                self._next.add_done_callback(self._keep)
            return self._next, last[1] if last and age < self._usable else None

    def _keep(self, reading: Future[T]) -> None:
        self._last = time.monotonic(), reading
