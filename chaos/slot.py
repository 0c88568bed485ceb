"""Runs one of the programs, and starts it again after a fault has killed it."""

import signal
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from chaos.relay import Relay
from sandbox.programs import Program

_STOP_SECONDS = 60


class Misbehaved(Exception):
    """The pipeline failed in some other way than by a lost, torn or stale order."""


class Slot:
    def __init__(self, name: str, command: Sequence[str], folder: Path, settings: dict[str, str], relay: Relay) -> None:
        self.name = name
        self.relay = relay
        self.claim = threading.Lock()  # held by whoever starts, stops or freezes the program
        self.program: Program | None = None
        self.starts = 0
        self._command = list(command)
        self._folder = folder
        self._settings = settings

    def start(self) -> None:
        self.starts += 1
        log = self._folder / f"{self.name}.{self.starts}.log"
        self.program = Program(self._command, self._folder, self._settings, log)

    def send(self, number: signal.Signals) -> bool:
        """Says whether there was a process to get it."""
        if self.program is None or self.program.poll() is not None:
            return False
        self.program.send_signal(number)
        return True

    def kill(self) -> bool:
        if not (self.program and self.send(signal.SIGKILL)):
            return False
        self.program.wait()
        self.program = None
        return True

    def run(self, seconds: float) -> None:
        """Runs a command that ends by itself, and waits for it."""
        self.start()
        if self.program and self.program.wait(seconds):
            raise self.failure("ended")

    def stop(self) -> bool:
        if not (self.program and self.send(signal.SIGTERM)):
            return False
        try:
            status = self.program.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            raise Misbehaved(f"{self.name} was still running {_STOP_SECONDS} s after SIGTERM") from None
        if status not in (0, -signal.SIGTERM):  # the latter while Python is still starting
            raise self.failure("answered SIGTERM")
        self.program = None
        return True

    def failure(self, what: str) -> Misbehaved:
        assert self.program
        last_words = self.program.output.splitlines()[-1:]
        return Misbehaved(f"{self.name}.{self.starts} {what} with status {self.program.returncode}: {last_words}")
