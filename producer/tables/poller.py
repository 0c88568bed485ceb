"""The poller's work on copied tables. What is wrong with one table stops that table alone."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

import structlog

from core.errors import Failure, Stopped, Unavailable
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.lifecycle import TICK_SECONDS, Lifecycle
from core.settings.sections import ProgramSettings
from producer.lease import Lease
from producer.tables.extractor import TableExtractor
from producer.tables.reader import TableReader

# After a slow read, the source gets this many times as long in peace.
_REST = 4
_LONGEST_REST = 300

T = TypeVar("T")
log = structlog.get_logger()


def run(settings: ProgramSettings, lifecycle: Lifecycle, streams: Sequence[str]) -> None:
    """A thread for each, so that a download or a silent source holds up no other."""
    readers = [TableReader(TableExtractor(settings, lifecycle, stream)) for stream in streams]
    lifecycle.wait_out(lambda: require_current(readers[0].extractor.database), patience=math.inf)
    with Lease(Database(settings.mysql, impatient=True), streams) as lease:
        jobs = [partial(_keep_reading, reader, lease, settings.poll.interval) for reader in readers]
        lifecycle.run_together([lambda: lifecycle.sleep(math.inf), *jobs])


def run_to_now(settings: ProgramSettings, lifecycle: Lifecycle, stream: str) -> None:
    reader = TableReader(extractor := TableExtractor(settings, lifecycle, stream))
    try:
        _reported(extractor, extractor.check_setup)
        while not _reported(extractor, reader.step):
            pass
    finally:
        extractor.source.close()
    log.info("Finished", stream=stream, rows_read=reader.rows_read, published=extractor.published)


def _keep_reading(reader: TableReader, lease: Lease, poll_interval: float) -> None:
    extractor = reader.extractor
    interval, last_problem = max(extractor.settings.interval or poll_interval, 1), None
    while True:
        while not lease.holds(extractor.stream):
            extractor.lifecycle.sleep(TICK_SECONDS)
        started = time.monotonic()
        try:
            wait = interval if _reported(extractor, reader.step) else 0
            last_problem = None
        except Unavailable as error:
            log.warning("Will try again", stream=extractor.stream, reason=str(error))
            wait, last_problem = min(interval, 10), str(error)
        except Failure as failure:
            if str(failure) != last_problem:
                log.error("Stopped this stream until it is mended", stream=extractor.stream, reason=str(failure))
            wait, last_problem = min(interval, 10), str(failure)
        except Stopped:
            raise
        except Exception as error:  # a driver may raise anything, and orders must go on
            log.exception("Unexpected error; this is a bug in wdtsync", stream=extractor.stream)
            wait, last_problem = _LONGEST_REST, repr(error)
        lease.report(extractor.stream, working=last_problem is None)
        taken = time.monotonic() - started
        extractor.lifecycle.sleep(wait and max(wait - taken, 0 if last_problem else min(_REST * taken, _LONGEST_REST)))


def _reported(extractor: TableExtractor, step: Callable[[], T]) -> T:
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
