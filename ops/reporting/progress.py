"""Shows progress through a range of time: a bar on a terminal, and a log line every few seconds anywhere else."""

import time
from datetime import timedelta
from typing import Self

import structlog
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn

from core.times import to_text
from core.words import counted

_LOG_SECONDS = 10

log = structlog.get_logger()


class RangeProgress:
    def __init__(self, stream: str, since: int, through: int, until: int) -> None:
        self._stream = stream
        self._before, self._resumed_at, self._until = since - 1, through, max(until, since)
        self._started = time.monotonic()
        self._next_log = 0.0
        console = Console(stderr=True)
        columns = ("{task.description}", BarColumn(20), TaskProgressColumn(), "{task.fields[detail]}")
        self._bar = Progress(*columns, console=console, disable=not console.is_terminal)
        self._task = self._bar.add_task(stream, total=1, detail="")
        self._bar.update(self._task, completed=self._share(through))

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def update(self, through: int, orders: int) -> None:
        now = time.monotonic()
        pace = (now - self._started) / max(through - self._resumed_at, 1)
        left = timedelta(seconds=round(pace * max(self._until - through, 0)))
        share, at = self._share(through), to_text(through)
        self._bar.update(self._task, completed=share, detail=f"{at[:16]}  {counted(orders, 'order')}  {left} left")
        if self._bar.disable and (now >= self._next_log or share == 1):
            self._next_log = now + _LOG_SECONDS
            percent = round(100 * share, 1)
            log.info("Progress", stream=self._stream, through=at, percent=percent, orders=orders, time_left=str(left))

    def _share(self, through: int) -> float:
        return min((through - self._before) / (self._until - self._before), 1)
