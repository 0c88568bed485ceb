"""Keeps an account to one call at a time, because Flagship refuses a call while too many others are under way."""

import hashlib
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

import structlog

from core.errors import Unavailable
from core.mysql.database import Database
from core.runtime.lifecycle import GRACE_SECONDS, TICK_SECONDS, Lifecycle
from core.settings.sections import ErpSettings

_PATIENCE_SECONDS = 30  # twice what MySQL lets a silent process keep its lock
_THREAD_LOCKS: dict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)  # no account waits for another

log = structlog.get_logger()


class Turns:
    """Takes turns for one thread: with the other threads, and on Flagship with the other processes too."""

    def __init__(self, settings: ErpSettings, lifecycle: Lifecycle, database: Database | None) -> None:
        self._lifecycle = lifecycle
        self._thread_lock = _THREAD_LOCKS[str(settings.url), settings.sid]
        self._database = database if settings.edition == "flagship" else None

    @contextmanager
    def take(self) -> Iterator[None]:
        """Waits until no other call is under way, and keeps the others waiting until the block ends."""
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        while True:
            self._lifecycle.check(grace=GRACE_SECONDS)
            # No thread keeps one lock while it waits long for the other. So a hung MySQL does not hold up the other
            # threads, and a hung thread does not hold up the other processes.
            with _process_lock(self._database) if self._database else nullcontext(True) as is_free:
                if (is_free or time.monotonic() > give_up_at) and self._thread_lock.acquire(timeout=TICK_SECONDS):
                    try:
                        if not is_free:
                            log.warning("Calling the ERP out of turn, because another program keeps the lock in MySQL")
                        yield
                    finally:
                        self._thread_lock.release()
                    return


@contextmanager
def _process_lock(database: Database) -> Iterator[bool]:
    """Tries for a second to lock out the other processes, and yields False if one of them has the lock.

    MySQL frees the lock of a process that dies or goes silent. While MySQL is away, nobody is known to have it.
    """
    # A lock's name is limited to 64 characters.
    name = hashlib.sha256(f"wdtsync call {database.address.database} {database.prefix}".encode()).hexdigest()
    granted = None
    with suppress(Unavailable), database.transaction() as sql:
        sql.execute("SELECT GET_LOCK(%s, 1)", [name])
        [(granted,)] = sql.fetchall()
    try:
        yield granted != 0
    finally:
        if granted:
            with suppress(Unavailable), database.transaction() as sql:
                sql.execute("DO RELEASE_LOCK(%s)", [name])
