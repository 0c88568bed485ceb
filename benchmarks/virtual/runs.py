"""Starts a process for each case and way of paging, several at a time, and collects what they found."""

import os
import pickle
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.sites import Servers
from benchmarks.virtual.stage import Case
from core.errors import Failure
from sandbox.erp.quirks import Quirks
from sandbox.programs import environment_with

_ROOT = Path(__file__).parents[2]
_SETTINGS = {"WDTSYNC_ERP_CALLS_PER_MINUTE": "60", "WDTSYNC_MYSQL_SSL_MODE": "disabled"}
_REAL_PATIENCE = 3600


@dataclass(frozen=True)
class Run:
    case: str
    paging: str
    figures: dict[str, str]
    values: dict[str, Any]
    virtual_seconds: float
    real_seconds: float


class Runner:
    def __init__(self, servers: Servers, logs: Path, settings: Mapping[str, str], *, real_time: bool) -> None:
        self.failures: list[str] = []
        self._servers = servers
        self._logs = logs
        self._settings = dict(settings)
        self._real_time = real_time
        self._processes: list[subprocess.Popen[bytes]] = []
        self._stopping = False

    def run_all(self, cases: Sequence[Case], erps: Mapping[str, Quirks], jobs: int) -> Iterator[Run]:
        """Yields each run as it ends. One that fails is noted in `failures`, and does not stop the others."""
        with ThreadPoolExecutor(jobs) as pool:
            longest_first = sorted(cases, key=lambda case: -case.minutes)
            futures = [
                pool.submit(self._run, case, paging, quirks)
                for case in longest_first
                for paging, quirks in erps.items()
                if paging.startswith(case.paging)
            ]
            try:
                for future in as_completed(futures):
                    try:
                        yield future.result()
                    except Failure as failure:
                        self.failures.append(str(failure))
            finally:
                self._stopping = True
                pool.shutdown(wait=False, cancel_futures=True)
                for process in self._processes:
                    process.kill()

    def _run(self, case: Case, paging: str, quirks: Quirks) -> Run:
        title, started = f"{case.name}, {paging}", time.monotonic()
        log = self._logs / f"{re.sub(r'[^a-z0-9]+', '-', title.replace(',', ''))}.log"
        with self._servers.site("virtual") as site, log.open("wb") as output:
            replacements = case.prepare(site.folder)
            path = {"PYTHONPATH": os.pathsep.join(map(str, [*replacements, _ROOT]))}
            if replacements or case.settings:
                site.run("wdtsync", "init", **case.settings | path)
            (site.folder / "run").write_bytes(pickle.dumps((case, quirks, site.mysql, site.name)))
            process = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.virtual", *(["--real-time"] if self._real_time else [])],
                cwd=site.folder,
                env=environment_with(site.settings | _SETTINGS | case.settings | self._settings | path),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            self._processes.append(process)
            try:
                process.wait(0 if self._stopping else _REAL_PATIENCE + self._real_time * 60 * case.minutes)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
                raise Failure(f"The run of {title} took too long. Its log is {log}.") from None
            if process.returncode:
                last_line = log.read_text("utf-8", errors="replace").strip().rpartition("\n")[2]
                raise Failure(f"The run of {title} failed. Its log, {log}, ends: {last_line}")
            outcome, seconds = pickle.loads((site.folder / "result").read_bytes())
        return Run(case.name, paging, outcome.figures, outcome.values, seconds, time.monotonic() - started)
