"""Runs wdtsync's own commands as real processes, cut off from the user's settings."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Self

_MODULES = {"poller": "producer", "consumer": "consumer", "wdtsync": "ops"}


def environment_with(settings: dict[str, str]) -> dict[str, str]:
    # With the user's settings, a demo could reach their real ERP.
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith("WDTSYNC_")}
    return inherited | {"no_proxy": "127.0.0.1"} | settings


class Program(subprocess.Popen[bytes]):
    def __init__(self, command: list[str], folder: Path, settings: dict[str, str], log: Path) -> None:
        self._log = log
        with log.open("wb") as output:
            super().__init__(
                [sys.executable, "-m", _MODULES[command[0]], *command[1:]],
                cwd=folder,
                env=environment_with(settings),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    @property
    def output(self) -> str:
        return self._log.read_text("utf-8", errors="replace")


class Programs:
    """Kills whatever is still running when it is left as a context manager."""

    def __init__(self, folder: Path, settings: dict[str, str]) -> None:
        self.settings = settings
        self.kind = Program
        self._folder = folder
        self._started: list[Program] = []

    def start(self, *command: str, **settings: str) -> Program:
        log = self._folder / f"{len(self._started)}-{command[0]}.log"
        self._started.append(self.kind(list(command), self._folder, self.settings | settings, log))
        return self._started[-1]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for program in self._started:
            program.kill()
            program.wait()


def of_account(name: str, settings: dict[str, str]) -> dict[str, str]:
    """Puts variables such as WDTSYNC_ERP_SID under a named account."""
    return {key.replace("WDTSYNC_", f"WDTSYNC_ACCOUNTS_{name.upper()}_"): value for key, value in settings.items()}
