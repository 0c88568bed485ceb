"""A clock that runs at real speed while any thread works, and skips ahead when all of them wait.

A thread waits if it sleeps or is blocked on a lock. In anything else, such as a query to MySQL, it counts as working.
So a wait that the clock does not know of makes a run slower, and never makes its figures better.
"""

import _thread
import heapq
import itertools
import math
import queue
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

real_monotonic, real_sleep = time.monotonic, time.sleep

_ALARM_SECONDS = 0.005  # how late a sleeper may wake while other threads work
_SHORTEST_SLEEP = 0.001  # a shorter one only gives other threads a turn


class _Wait:
    def __init__(self, counted: bool) -> None:
        self.counted = counted
        self.over = False
        self.gate = _thread.allocate_lock()
        self.gate.acquire()


class Clock:
    def __init__(self, start: float, *, skips: bool = True) -> None:
        self.mutex = _thread.RLock()
        self._skips = skips
        self._skipped = 0.0
        self._epoch = start - real_monotonic()
        self._working = 1  # the thread that makes the clock
        self._alarms: list[tuple[float, int, _Wait]] = []
        self._order = itertools.count()
        self._thread = threading.local()
        self._thread.counted = True

    def monotonic(self) -> float:
        return real_monotonic() + self._skipped

    def time(self) -> float:
        return self._epoch + self.monotonic()

    def sleep(self, seconds: float) -> None:
        if seconds < _SHORTEST_SLEEP:
            real_sleep(seconds)
        else:
            self.begin_wait(seconds).gate.acquire()

    def install(self) -> None:
        """Puts this process on the clock for good. Do it before importing the code that must follow the clock."""
        start = threading.Thread.start
        vars(time).update(time=self.time, monotonic=self.monotonic, sleep=self.sleep)
        # Events, conditions, queues and futures are all built on these.
        lock = partial(_Lock, self)
        vars(threading).update(Lock=lock, _allocate_lock=lock, _CRLock=None, _time=self.monotonic)
        vars(queue).update(SimpleQueue=vars(queue)["_PySimpleQueue"], time=self.monotonic)

        def start_counted(thread: threading.Thread) -> None:
            serves = getattr(self._thread, "serves", False)
            vars(thread)["run"] = partial(self._run, thread.run, serves)
            self.add_work(1 if serves else 2)  # the thread's own, and one for as long as it takes to start
            start(thread)
            self.add_work(-1)

        threading.Thread.start = start_counted  # type: ignore[method-assign,assignment]
        _thread.start_new_thread(self._ring_in_real_time, ())

    @contextmanager
    def starting_servers(self) -> Iterator[None]:
        """Marks the threads that start in this block, and their own threads, as servers.

        A server works only while a client waits on a socket, which counts as work already. When the server sleeps, it
        does so in the client's name.
        """
        self._thread.serves = True
        try:
            yield
        finally:
            self._thread.serves = False

    def add_work(self, count: int) -> None:
        """Changes the number of things that are under way. The clock skips only while it is zero."""
        with self.mutex:
            self._working += count
            while self._skips and not self._working and self._alarms:
                due, _, wait = heapq.heappop(self._alarms)
                if not wait.over:
                    self._skipped += max(due - self.monotonic(), 0)
                    self.end_wait(wait)

    def begin_wait(self, seconds: float) -> _Wait:
        """Counts this thread as waiting. It must then acquire the gate, which opens in time or with `end_wait`."""
        wait = _Wait(getattr(self._thread, "counted", False))  # a thread of a C library is not
        with self.mutex:
            if seconds < math.inf:
                heapq.heappush(self._alarms, (self.monotonic() + seconds, next(self._order), wait))
            self.add_work(-wait.counted)
        return wait

    def end_wait(self, wait: _Wait) -> None:
        """Counts the thread as working at once, so that the clock cannot skip before it has woken."""
        with self.mutex:
            if not wait.over:
                wait.over = True
                self._working += wait.counted
                wait.gate.release()

    def _run(self, run: Any, serves: bool) -> None:
        self._thread.counted, self._thread.serves = True, serves
        try:
            run()
        finally:
            self._thread.counted = False
            self.add_work(0 if serves else -1)

    def _ring_in_real_time(self) -> None:
        while True:
            real_sleep(_ALARM_SECONDS)
            with self.mutex:
                while self._alarms and self._alarms[0][0] <= self.monotonic():
                    self.end_wait(heapq.heappop(self._alarms)[2])


class _Lock:
    """A `threading.Lock` that tells the clock who waits for it, and whose timeout is by that clock."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._held = False
        self._queue: deque[_Wait] = deque()
        self._handed_to: _Wait | None = None

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        with self._clock.mutex:
            if not self._held:
                self._held = True
                return True
            if not blocking or timeout == 0:
                return False
            self._queue.append(wait := self._clock.begin_wait(math.inf if timeout < 0 else timeout))
        wait.gate.acquire()
        return self._handed_to is wait

    def release(self) -> None:
        with self._clock.mutex:
            if not self._held:
                raise RuntimeError("release unlocked lock")
            while self._queue:
                if not (wait := self._queue.popleft()).over:
                    self._handed_to = wait
                    self._clock.end_wait(wait)
                    return
            self._held = False

    def locked(self) -> bool:
        return self._held

    def _at_fork_reinit(self) -> None:
        self._held = False
        self._queue.clear()

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()
