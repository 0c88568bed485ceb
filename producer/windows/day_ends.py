"""Reads a day's end, for a stream that keeps snapshots.

A row that changes after midnight may replace a version of the old day that no poll has seen. That cannot be prevented,
but it can be known. Once the polls have passed midnight, one more look takes in the rows that are too new for them.
Every row that has changed since midnight is then published, and the time of that look becomes the day's `read_at`.
"""

import math
import time
from functools import partial

import structlog

from core.state import first_load, gaps, snapshots, unproven
from core.state.in_flight import Published
from core.times import Window, start_of_day, to_text
from producer.windows.extractor import Extractor

_DAY = 86400
_MOST_LOOKS = 3

log = structlog.get_logger()


def next_midnight(through: int) -> int:
    """Returns the end of the first day that a cursor has not passed."""
    return start_of_day(through + 1) + _DAY


def read_day_end(extractor: Extractor, through: int) -> None:
    """Reads the end of any day that still needs it. `through` is the live cursor, which must be saved and caught up."""
    connections, stream = extractor.connections, extractor.stream
    database = connections.database
    with database.transaction() as sql:
        snapshots.note_today(database, sql, stream, connections.erp.clock.now())
        if not snapshots.is_any_open(database, sql, stream, through):
            return
        # A row that is still to be read may yet change unseen.
        loaded = first_load.progress(database, sql, stream.name)
        is_lost = any(gap.stream == stream.name for gap in gaps.open_gaps(database, sql))
        if not (loaded and loaded.is_read) or is_lost or unproven.read(database, sql, stream.name):
            return
    if read_at := _look_at_the_present(extractor, through):
        with database.transaction() as sql:
            snapshots.note_read(database, sql, stream, through, at=read_at)
        log.info("Read the day's end", stream=stream.name, read_at=to_text(read_at))


def _look_at_the_present(extractor: Extractor, through: int) -> int | None:
    """Publishes the rows after the cursor, and returns the second by which it had them all, if it had.

    The ERP may refuse a window that ends in the future. So a row that changes again in the next second, before the ERP
    answers, is in no window. If the answer came that late, the look is repeated.
    """
    connections, clock = extractor.connections, extractor.connections.erp.clock
    for _ in range(_MOST_LOOKS):
        connections.erp.wait_until(max(math.ceil(clock.now()), through + 1))
        window = Window(through, int(clock.now()))  # from one second early, as the ERP may refuse equal bounds
        is_whole = extractor.send_first_page(window)
        answered_at = int(time.time() + clock.offset)  # not `now`, which may be held back on purpose
        published = partial(Published, window, 0, [])
        extractor.checkpoint.commit(published, partial(connections.note_in_flight, "day end"))
        if not is_whole:
            log.warning("Too many rows are changing to read the day's end now", stream=extractor.stream.name)
            return None
        if answered_at <= window.end:
            break
    return max(answered_at, window.end)
