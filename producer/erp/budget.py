"""Limits the account's calls to so many in any minute. MySQL counts them, so the limit holds over all processes."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum

import structlog
from pymysql.cursors import Cursor

from core.errors import Unavailable
from core.mysql.database import Database

# The ERP counts a call from its arrival, a little after we do.
_MINUTE = 60.5
_ASK_AGAIN_SECONDS = 0.25
_LONGEST_SHARED_BAN = 600
# Each priority leaves this share of the budget to the one above it.
_HEADROOM = 0.05
_NOTICEABLE_SECONDS = 5
_LONG_WAIT_SECONDS = 90
_WAITING = "Waiting for this minute's ERP calls to become free"

log = structlog.get_logger()


class Priority(IntEnum):
    LIVE = 0
    SWEEP = 1
    BACKFILL = 2


class OwnBudget:
    """Counts only its own calls."""

    def __init__(self, calls_per_minute: int, sleep: Callable[[float], None]) -> None:
        self._sleep = sleep
        self._own_calls: deque[float] = deque(maxlen=calls_per_minute)

    def take(self) -> None:
        """Waits for a call."""
        if len(self._own_calls) == self._own_calls.maxlen:
            if (wait := self._own_calls[0] + _MINUTE - time.monotonic()) > _NOTICEABLE_SECONDS:
                log.info(_WAITING, seconds=round(wait))
            self._sleep(wait)
        self._wait_for_others()
        self._own_calls.append(time.monotonic())

    def hold_everyone(self, seconds: float) -> None:
        """Makes every process wait, for when the ERP says that the account calls too often."""

    def _wait_for_others(self) -> None:
        pass


class Budget(OwnBudget):
    """Takes calls from the shared budget, for one thread. With MySQL away, only live reads go on."""

    def __init__(
        self, database: Database, calls_per_minute: int, priority: Priority, sleep: Callable[[float], None]
    ) -> None:
        super().__init__(calls_per_minute, sleep)
        self._database = database
        self._priority = priority
        # A call that becomes free is under the higher priority's ceiling first, and so goes to it.
        self._ceiling = max(1, calls_per_minute - priority * math.ceil(_HEADROOM * calls_per_minute))
        self._spacing = 60 / calls_per_minute

    def _wait_for_others(self) -> None:
        tell_at, warn_at = time.monotonic() + _NOTICEABLE_SECONDS, time.monotonic() + _LONG_WAIT_SECONDS
        try:
            while wait := self._try_to_take():
                if time.monotonic() > tell_at:
                    tell_at = math.inf
                    log.info(_WAITING)
                if time.monotonic() > warn_at:
                    warn_at += _LONG_WAIT_SECONDS
                    log.warning(
                        "Still waiting for an ERP call: the account is banned, or more urgent reads use them all"
                    )
                self._sleep(min(wait, 1))
        except Unavailable:
            if self._priority is not Priority.LIVE:
                raise

    def hold_everyone(self, seconds: float) -> None:
        with suppress(Unavailable), self._database.transaction() as sql:
            self._lock(sql)
            sql.execute(
                f"UPDATE {self._database.table('sync_budget')} "
                "SET banned_until = GREATEST(banned_until, NOW(6) + INTERVAL %s MICROSECOND)",
                [int(min(seconds, _LONGEST_SHARED_BAN) * 1e6)],
            )

    def _try_to_take(self) -> float:
        """Returns 0 if it took a call, and otherwise how long to wait."""
        calls = self._database.table("sync_call")
        with self._database.transaction() as sql:
            if (banned := self._lock(sql)) > 0:
                return banned
            sql.execute(f"DELETE FROM {calls} WHERE called_at < NOW(6) - INTERVAL {_MINUTE} SECOND")
            sql.execute(
                "SELECT COUNT(*), MIN(priority), "
                f"TIMESTAMPDIFF(MICROSECOND, MAX(IF(priority = %s, called_at, NULL)), NOW(6)) FROM {calls}",
                [self._priority.value],
            )
            [(used, highest, since_last)] = sql.fetchall()
            if used >= self._ceiling:
                return _ASK_AGAIN_SECONDS
            # Beside more urgent work, no bursts: after one, no call would become free for a minute.
            if since_last is not None and highest < self._priority and since_last < self._spacing * 1e6:
                return float(self._spacing - since_last / 1e6)
            sql.execute(f"INSERT IGNORE INTO {calls} (called_at, priority) VALUES (NOW(6), %s)", [self._priority.value])
            return 0

    def _lock(self, sql: Cursor) -> float:
        """Returns the seconds that are left of a ban."""
        budget = self._database.table("sync_budget")
        sql.execute(f"INSERT INTO {budget} (slot, banned_until) VALUES (1, NOW(6)) ON DUPLICATE KEY UPDATE slot = 1")
        sql.execute(f"SELECT TIMESTAMPDIFF(MICROSECOND, NOW(6), banned_until) FROM {budget}")
        return float(sql.fetchall()[0][0] / 1e6)
