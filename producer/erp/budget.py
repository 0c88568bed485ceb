"""The call budget: at most so many calls in any 60 seconds."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Budget:
    def __init__(
        self, calls_per_minute: int, sleep: Callable[[float], None], now: Callable[[], float] = time.monotonic
    ) -> None:
        self._calls_per_minute = calls_per_minute
        self._sleep = sleep
        self._now = now
        self._ended: deque[float] = deque()

    @contextmanager
    def call(self) -> Iterator[None]:
        while self._ended and self._ended[0] <= self._now() - 60:
            self._ended.popleft()
        if len(self._ended) >= self._calls_per_minute:
            self._sleep(self._ended.popleft() + 60 - self._now())
        try:
            yield
        finally:
            # Counted from its end: the ERP counts it from some moment before that.
            self._ended.append(self._now())
