"""Runs the poller on copied tables, until stopped or once. What is wrong with one table stops that table alone."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

import structlog

from core.errors import Failure, Unavailable
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import ProgramSettings
from producer.lease import Lease
from producer.scheduler import LONGEST_RETRY_SECONDS, FailurePolicy, Scheduler
from producer.tables.extractor import TableExtractor
from producer.tables.reader import TableReader

# After a slow read, the source is left alone for this many times as long as the read took.
_REST = 4
_LONGEST_REST = 300

T = TypeVar("T")
log = structlog.get_logger()


def run(settings: ProgramSettings, lifecycle: Lifecycle, streams: Sequence[str]) -> None:
    """Reads each table in a thread of its own, so that a download or a silent source holds up no other."""
    readers = [TableReader(TableExtractor(settings, lifecycle, stream)) for stream in streams]
    lifecycle.wait_out(lambda: require_current(readers[0].extractor.database), patience=math.inf)
    with Lease(Database(settings.mysql, impatient=True), streams) as lease:
        jobs = [partial(_schedule, reader, lease, settings.poll.interval) for reader in readers]
        lifecycle.run_together([lambda: lifecycle.sleep(math.inf), *jobs])


def run_to_now(settings: ProgramSettings, lifecycle: Lifecycle, stream: str) -> None:
    reader = TableReader(extractor := TableExtractor(settings, lifecycle, stream))
    try:
        _reported(extractor, extractor.check_setup)
        while not _reported(extractor, reader.step):
            pass
    finally:
        extractor.close()
    log.info("Finished", stream=stream, rows_read=reader.rows_read, published=extractor.published)


class _TableJob:
    """Reads one table in the scheduler's turns."""

    def __init__(self, reader: TableReader, interval: float) -> None:
        self.stream = reader.extractor.stream
        self._reader = reader
        self._interval = interval

    def take_over(self) -> float:
        return time.monotonic()

    def take_turn(self) -> float:
        started = time.monotonic()
        is_up_to_date = _reported(self._reader.extractor, self._reader.step)
        now = time.monotonic()
        rest = min(_REST * (now - started), _LONGEST_REST)
        return max(started + self._interval, now + rest) if is_up_to_date else now


def _schedule(reader: TableReader, lease: Lease, poll_interval: float) -> None:
    interval = max(reader.extractor.settings.interval or poll_interval, 1)
    # A driver may raise anything, and orders must go on.
    policy = FailurePolicy(
        retry_seconds=min(interval, LONGEST_RETRY_SECONDS), counts_from_start=True, keeps_running=True
    )

    def report(stream: str, worked: bool) -> None:
        lease.report(stream, working=worked)

    Scheduler(reader.extractor.lifecycle, lease.holds, policy, report=report).run([_TableJob(reader, interval)])


def _reported(extractor: TableExtractor, step: Callable[[], T]) -> T:
    """Runs a step, and records for `wdtsync status` whether the table has stopped, and why."""
    try:
        result = step()
    except Unavailable:
        raise
    except Failure as failure:
        with suppress(Failure):
            extractor.report(str(failure))
        raise
    extractor.report(None)
    return result
