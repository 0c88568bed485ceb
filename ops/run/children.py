"""Starts processes that end when we do, and starts them again when they die."""

import ctypes
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import structlog

from core.errors import SettingsError
from core.runtime.lifecycle import TICK_SECONDS, Lifecycle

_SET_PARENT_DEATH_SIGNAL = 1
_STOP_SECONDS = 75  # a MySQL statement may take 60
_STEADY_SECONDS = 60  # a program that has run for this long did start well
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0

Process = subprocess.Popen[bytes]
log = structlog.get_logger()


def spawn(command: Sequence[Any], **options: Any) -> Process:
    """Starts a process that gets SIGTERM even if we are killed. Ctrl-C reaches only us, so that we set the order."""
    with_us = partial(ctypes.CDLL(None).prctl, _SET_PARENT_DEATH_SIGNAL, int(signal.SIGTERM))
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, preexec_fn=with_us, **options)


class Child:
    def __init__(self, name: str, start: Callable[[], Process]) -> None:
        self.name, self._start = name, start
        self.process: Process | None = None
        self._starts = 0
        self._start_at = self._pause = 0.0

    def keep_running(self) -> None:
        """Starts it if that is due. Raises `SettingsError` if it refused the settings at its very first start."""
        now = time.monotonic()
        if self.process and (status := self.process.poll()) is not None:
            was_steady = now - self._start_at > _STEADY_SECONDS
            if status == SettingsError.exit_status and self._starts == 1 and not was_steady:
                raise SettingsError(f"The {self.name} cannot start with these settings. The lines above say why.")
            self._pause = _FIRST_PAUSE if was_steady else min(max(2 * self._pause, _FIRST_PAUSE), _LONGEST_PAUSE)
            self.process, self._start_at = None, now + self._pause
            log.warning(
                "A program has ended, and starts again", program=self.name, status=status, in_seconds=self._pause
            )
        if not self.process and now >= self._start_at:
            self.process, self._start_at = self._start(), now
            self._starts += 1

    def finish(self, lifecycle: Lifecycle) -> int:
        """Runs it once, and returns its exit status."""
        self.process = self._start()
        while (status := self.process.poll()) is None:
            lifecycle.sleep(TICK_SECONDS)
        return status

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_STOP_SECONDS)
            self.process.kill()
            self.process.wait()
