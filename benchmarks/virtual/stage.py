"""Runs the simulated ERP, the poller and the consumer as threads of one process, so that they share the clock."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.virtual.clock import Clock
from benchmarks.virtual.workload import Workload
from core.errors import Failure
from core.runtime import logs
from core.runtime.lifecycle import Lifecycle, in_background
from core.settings.sections import PollSettings
from sandbox.erp.contract import CHINA, Kind, stamp, unstamp
from sandbox.erp.quirks import Quirks
from sandbox.erp.server import Call, SimulatedErp, client_settings
from sandbox.ports import HOST
from sandbox.servers import MysqlServer

CALL_SECONDS = 0.2
SWEEP_DELAY: float = PollSettings.model_fields["sweep_delay"].default
# With one poller, no lease ever moves. Renewing them and looking at them so often would take most of a long run.
_SLOWER_LEASES = {
    "producer.lease": {"_RENEW_SECONDS": 60, "_LEASE_SECONDS": 360},
    "producer.scheduler": {"TICK_SECONDS": 5},
}
_COMMANDS = {"poller": "producer.cli", "consumer": "consumer.cli", "wdtsync": "ops.cli"}


@dataclass(frozen=True)
class Outcome:
    figures: dict[str, str]  # by title, as the report shows them
    values: dict[str, Any]  # the numbers behind them; None stands for "never"


class Case(ABC):
    """One thing to measure."""

    minutes: float  # by the clock, after which it gives up
    paging = ""  # the only way of paging to run it with, if not both

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def settings(self) -> dict[str, str]:
        """Returns what the case sets for every command, `wdtsync init` included."""
        return {}

    def prepare(self, folder: Path) -> list[Path]:
        """Returns the folders whose packages replace the product's own, after making them in `folder`."""
        return []

    @abstractmethod
    def measure(self, stage: "Stage") -> Outcome: ...


class Question(NamedTuple):
    """A call, as the ERP saw it."""

    at: float
    method: str
    parameters: dict[str, str]

    def window(self, *kinds: Kind) -> range:
        """Returns the seconds that it asks these endpoints about. There are none if it asks anything else."""
        if "start_time" not in self.parameters or all(kind.method != self.method for kind in kinds):
            return range(0)
        return range(unstamp(self.parameters["start_time"]), unstamp(self.parameters["end_time"]) + 1)


class Behind(NamedTuple):
    """How many seconds old the claims in `sync_status` are, for the stream that is furthest behind."""

    landed: float
    complete: float


@dataclass
class Stage:
    erp: SimulatedErp
    workload: Workload
    connection: Any
    questions: list[Question] = field(default_factory=list)
    since: int = 0  # where the poller's cursors start
    _programs: dict[str, Future[None]] = field(default_factory=dict)

    def start(self, *command: str) -> Future[None]:
        main = import_module(_COMMANDS[command[0]]).main
        running = self._programs[command[0]] = in_background(lambda: main(command[1:], standalone_mode=False))
        return running

    def start_pipeline(self, since: float | None = None, **settings: str) -> None:
        os.environ.update(settings)
        self.since = int(time.time() if since is None else since)
        self.start("consumer")
        self.start("poller", "--since", stamp(self.since))

    def every(self, seconds: float, *, minutes: float) -> Iterator[float]:
        """Yields the time at this interval, for so many minutes. It fails if a program has failed."""
        end = time.time() + 60 * minutes
        while time.time() < end:
            time.sleep(seconds)
            for name, running in self._programs.items():
                if running.done() and (error := running.exception()):
                    raise Failure(f"`{name}` ended with {error!r}.")
            yield time.time()

    def rows(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        """Runs a query, in which `@` stands for the tables' prefix."""
        with self.connection.cursor() as sql:
            sql.execute(statement.replace("@", "jry_wdt_"), values or None)
            return [tuple(row.values()) for row in sql.fetchall()]

    def ids(self, statement: str, *values: object) -> set[int]:
        return {row[0] for row in self.rows(statement, *values)}

    def behind(self, stream: str = "%") -> Behind:
        """Looks at one stream, or at all. One that claims nothing yet is as far behind as its cursor's start."""
        rows = self.rows("SELECT landed_through, complete_through FROM @sync_status WHERE stream LIKE %s", stream)
        claims = zip(*rows, strict=True)
        oldest = (min(at.replace(tzinfo=CHINA).timestamp() if at else self.since for at in one) for one in claims)
        return Behind(*(time.time() - second for second in oldest))

    def calls_a_minute(self, since: float) -> float:
        return 60 * sum(question.at >= since for question in self.questions) / (time.time() - since)

    def _take_call(self, call: Call) -> None:
        time.sleep(CALL_SECONDS)
        self.questions.append(question := Question(time.time(), call.parameters["method"], call.parameters))
        self.workload.catch_up(question.at)


class _DatetimeByTheClock(datetime):
    @classmethod
    def now(cls, tz: tzinfo | None = None) -> "_DatetimeByTheClock":
        return cls.fromtimestamp(time.time(), tz)


def _sleep_in_one_go(lifecycle: Lifecycle, seconds: float) -> None:
    """Stands in for `Lifecycle.sleep`, which wakes ten times a second to look for a stop signal."""
    lifecycle.check()
    time.sleep(max(seconds, 0))
    lifecycle.check()


def perform(clock: Clock, case: Case, quirks: Quirks, mysql: MysqlServer, database: str) -> tuple[Outcome, float]:
    """Returns what the case found, and how many seconds it took by the clock."""
    Lifecycle.sleep = _sleep_in_one_go  # type: ignore[method-assign,assignment]
    Lifecycle.stop_on_signals = lambda _: None  # type: ignore[method-assign,assignment]
    for module, timings in _SLOWER_LEASES.items():
        vars(import_module(module)).update(timings)
    vars(logs)["datetime"] = _DatetimeByTheClock
    started, erp = time.time(), SimulatedErp(quirks, seed=1)
    with clock.starting_servers():
        erp.__enter__()
    os.environ.update(client_settings("qimen", HOST, erp.port))
    stage = Stage(erp, Workload(erp.books), mysql.connect(database))
    erp.intercept = stage._take_call
    return case.measure(stage), time.time() - started


def duration(seconds: float | None, limit_minutes: float = 0) -> str:
    """Writes a time for the report. None is a wait that had not ended when the run did."""
    if seconds is None:
        return f"never (gave up after {duration(60 * limit_minutes)})"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 3 * 3600 else f"{seconds / 3600:.1f} h"
