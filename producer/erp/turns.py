"""Keeps an account to one call at a time, because Flagship refuses a call while too many others are under way."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from core.errors import Unavailable
from core.mysql.database import Database
from core.runtime.lifecycle import GRACE_SECONDS, TICK_SECONDS, Lifecycle
from core.settings.sections import ErpSettings

_THREAD_LOCKS: dict[tuple[str, str], threading.Lock] = defaultdict(threading.Lock)  # no account waits for another


class Turns:
    """Takes turns for one thread: with the other threads, and on Flagship with the other processes too."""

    def __init__(self, settings: ErpSettings, lifecycle: Lifecycle, database: Database | None) -> None:
        self._lifecycle = lifecycle
        self._thread_lock = _THREAD_LOCKS[str(settings.url), settings.sid]
        self._database = database if settings.edition == "flagship" else None

    @contextmanager
    def take(self) -> Iterator[None]:
        """Waits until no other call is under way, and keeps the others waiting until the block ends."""
        # In this order, a thread that waits for a hung MySQL does not hold up live reading.
        with self._among_processes(self._database) if self._database else nullcontext(), self._among_threads():
            yield

    @contextmanager
    def _among_threads(self) -> Iterator[None]:
        while not self._thread_lock.acquire(timeout=TICK_SECONDS):
            self._lifecycle.check(grace=GRACE_SECONDS)
        try:
            yield
        finally:
            self._thread_lock.release()

    @contextmanager
    def _among_processes(self, database: Database) -> Iterator[None]:
        """Holds a lock in MySQL, which frees it if the process dies or goes silent. Without MySQL, it holds none."""
        # A lock's name is limited to 64 characters.
        name = hashlib.sha256(f"wdtsync call {database.address.database} {database.prefix}".encode()).hexdigest()
        is_held = False
        with suppress(Unavailable), database.transaction() as sql:
            while not is_held:
                self._lifecycle.check(grace=GRACE_SECONDS)
                sql.execute("SELECT GET_LOCK(%s, 1)", [name])
                is_held = sql.fetchone() == (1,)
        try:
            yield
        finally:
            if is_held:
                with suppress(Unavailable), database.transaction() as sql:
                    sql.execute("DO RELEASE_LOCK(%s)", [name])
