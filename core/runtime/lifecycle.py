"""Lets a program wait, show that it is alive, and stop cleanly."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextvars import copy_context
from functools import partial
from types import FrameType
from typing import TypeVar

import structlog
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from core.errors import Stopped, Unavailable

# How long work under way may take to finish after a stop signal. Docker kills after 10 s.
GRACE_SECONDS = 5.0
TICK_SECONDS = 0.1

T = TypeVar("T")
log = structlog.get_logger()


def in_background(work: Callable[[], T]) -> Future[T]:
    """Runs `work` in a daemon thread, for the same account.

    An executor's thread could keep a stopping process alive on a hung server.
    """
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    return outcome


class Lifecycle:
    """Knows whether the program was asked to stop, and has ways to wait that end when it is."""

    def __init__(self, whole: "Lifecycle | None" = None) -> None:
        """With `whole`, this is for a part of that program. The part stops with the whole, but can also stop alone."""
        self._whole = whole
        # Of the threads that are watched.
        self._alive_at: dict[threading.Thread, float] = (
            whole._alive_at if whole else {threading.main_thread(): time.monotonic()}
        )
        # Not a threading.Event: setting one from a signal handler can deadlock.
        self._stop_asked_at: float | None = None
        self._failures: list[BaseException] = []

    @property
    def alive_at(self) -> float:
        """Returns the last moment by which every watched thread had shown that it is not hung."""
        return min(moment for thread, moment in list(self._alive_at.items()) if thread.is_alive())

    @alive_at.setter
    def alive_at(self, moment: float) -> None:
        self._alive_at[threading.main_thread()] = moment

    def watch_this_thread(self) -> None:
        """Makes the program count as hung if this thread hangs. The main thread is always watched."""
        for ended in [thread for thread in list(self._alive_at) if not thread.is_alive()]:
            self._alive_at.pop(ended, None)
        self._alive_at[threading.current_thread()] = time.monotonic()

    def stop_on_signals(self) -> None:
        """Makes the first SIGTERM or Ctrl-C ask for a clean stop, and the second end the process."""
        signals = (signal.SIGTERM, signal.SIGINT)

        def handle(_: int, __: FrameType | None) -> None:
            self.stop()
            if os.isatty(2):  # not through the logger, whose lock may be held
                os.write(2, b"\nStopping. Press Ctrl-C again to quit at once.\n")
            for number in signals:
                signal.signal(number, signal.SIG_DFL)

        for number in signals:
            signal.signal(number, handle)

    def stop(self) -> None:
        self._stop_asked_at = self._stop_asked_at or time.monotonic()

    @property
    def stopping(self) -> bool:
        return self._stopping_since is not None

    @property
    def _stopping_since(self) -> float | None:
        return self._stop_asked_at or (self._whole._stopping_since if self._whole else None)

    def check(self, *, grace: float = 0) -> None:
        """Marks the program as alive, and raises `Stopped` from `grace` seconds after a stop was asked."""
        now = time.monotonic()
        if (thread := threading.current_thread()) in self._alive_at:
            self._alive_at[thread] = now
        if (since := self._stopping_since) is not None and now >= since + grace:
            raise Stopped

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self.check()
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, TICK_SECONDS))
            self.check()

    def run_together(self, jobs: Sequence[Callable[[], None]]) -> None:
        """Runs the first job here and the others in threads. All stop when one ends; the first failure is raised."""
        others = [in_background(partial(self._run_then_stop, job)) for job in jobs[1:]]
        try:
            self._run_then_stop(jobs[0])
        finally:
            wait(others, 2)
            if self._failures:
                raise self._failures[0] from None

    def _run_then_stop(self, job: Callable[[], None]) -> None:
        """Runs the job, and then stops the others. A failure is noted first, so that their stopping cannot hide it."""
        try:
            job()
        except BaseException as error:
            if not isinstance(error, Stopped):
                self._failures.append(error)
            raise
        finally:
            self.stop()

    def wait_out(self, action: Callable[[], T], *, patience: float, quiet: bool = False) -> T:
        """Repeats `action` while it raises `Unavailable`, for up to `patience` seconds."""

        def report(state: RetryCallState) -> None:
            log.warning("Waiting to try again", reason=str(state.outcome and state.outcome.exception()))

        return Retrying(
            retry=retry_if_exception_type(Unavailable),
            wait=wait_exponential(multiplier=0.25, max=5),
            stop=stop_after_delay(patience),
            sleep=self.sleep,
            before_sleep=None if quiet else report,
            reraise=True,
        )(action)
