"""Decides which running poller reads each stream.

The lease only saves ERP calls. Two readers at once would cost duplicates, and lose nothing.
"""

import os
import secrets
import socket
import threading
import time
from collections.abc import Sequence
from concurrent.futures import wait
from contextlib import suppress
from typing import Self

import structlog

from core.errors import Unavailable
from core.mysql.database import Database
from core.runtime.lifecycle import in_background
from core.state.streams import keep_enabled
from core.status import metrics

_LEASE_SECONDS = 12
_RENEW_SECONDS = 2
_FAILING_SECONDS = 10

log = structlog.get_logger()


class Lease:
    """Takes and renews the streams' leases while it is entered. A thread does that, so a long window loses none."""

    def __init__(self, database: Database, streams: Sequence[str]) -> None:
        self._database = database
        self._table = database.table("sync_lease")
        self._streams = sorted(streams)
        self._me = f"{socket.gethostname()[:200]}:{os.getpid()}:{secrets.token_hex(4)}"
        self._holders: dict[str, str] = {}
        self._failing_since: dict[str, float] = {}
        self._leaving = threading.Event()

    def __enter__(self) -> Self:
        self._keeping = in_background(self._keep)
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        wait([self._keeping], _RENEW_SECONDS)

    def holds(self, stream: str) -> bool:
        """Returns what MySQL last said. So while MySQL is away, the holder goes on and a standby keeps waiting."""
        if self._keeping.done():
            self._keeping.result()
        return self._holders.get(stream) == self._me

    def report(self, stream: str, *, working: bool) -> None:
        """Notes how a turn went. A holder that keeps failing lets its lease lapse, in case a standby does better."""
        if working:
            self._failing_since.pop(stream, None)
        else:
            self._failing_since.setdefault(stream, time.monotonic())

    def _seconds_wanted(self, stream: str) -> int:
        now = time.monotonic()
        return 0 if now - self._failing_since.get(stream, now) > _FAILING_SECONDS else _LEASE_SECONDS

    def _keep(self) -> None:
        while not self._leaving.is_set():
            with suppress(Unavailable):
                self._renew()
            self._leaving.wait(_RENEW_SECONDS)
        with suppress(Unavailable), self._database.transaction() as sql:
            sql.execute(f"DELETE FROM {self._table} WHERE holder = %s", [self._me])

    def _renew(self) -> None:
        with self._database.transaction() as sql:
            sql.executemany(
                f"INSERT INTO {self._table} (stream, holder, expires_at) "
                "VALUES (%s, %s, NOW(6) + INTERVAL %s SECOND) ON DUPLICATE KEY UPDATE "
                "holder = IF(expires_at < NOW(6), VALUES(holder), holder), "
                "expires_at = IF(holder = VALUES(holder), VALUES(expires_at), expires_at)",
                [(stream, self._me, self._seconds_wanted(stream)) for stream in self._streams],
            )
            sql.execute(f"SELECT stream, holder FROM {self._table} WHERE stream IN %s", [self._streams])
            holders = dict(sql.fetchall())
            # A poller with other settings must not hide a stream that is being read from `sync_status`.
            keep_enabled(self._database, sql, [stream for stream, holder in holders.items() if holder == self._me])
        for stream, holder in holders.items() - self._holders.items():
            log.info("Took the lease" if holder == self._me else "Standing by", stream=stream, holder=holder)
            self._failing_since.pop(stream, None)
            metrics.LEASE_HELD.labels(stream).set(holder == self._me)
        self._holders = holders
