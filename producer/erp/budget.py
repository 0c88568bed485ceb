"""Grants the account's calls one at a time, so many in any minute. MySQL counts them, over all processes."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import structlog
from pymysql.cursors import Cursor

from core.errors import Failure, Unavailable
from core.mysql.database import Database
from core.state import calls
from core.state.calls import Priority
from producer.erp.shares import Caller, may_call

__all__ = ["Budget", "NoCallLeft", "OwnBudget", "Priority", "log"]

# The ERP counts a call from its arrival, a little after we do.
_MINUTE = 60.5
_LONGEST_SHARED_BAN = 600
_LONGEST_SLEEP = 1
_WAITING_SECONDS = 3  # for which a caller that was refused counts as waiting
_NOTICEABLE_SECONDS = 5
_LONG_WAIT_SECONDS = 90
_WAITING = "Waiting for this minute's ERP calls to become free"

log = structlog.get_logger()


class NoCallLeft(Failure):
    """The day's allowance is used up, or the caller's patience."""


class _Wait(NamedTuple):
    seconds: float
    reason: str


class OwnBudget:
    """Counts only its own calls. Several threads may share it."""

    stream = ""  # that the next call is for

    def __init__(self, calls_per_minute: int, sleep: Callable[[float], None]) -> None:
        self._sleep = sleep
        self._own_calls: deque[float] = deque(maxlen=calls_per_minute)
        self._booking = threading.Lock()

    def take(self) -> None:
        """Waits for a call."""
        with self._booking:
            is_full = len(self._own_calls) == self._own_calls.maxlen
            wait = max(self._own_calls[0] + _MINUTE - time.monotonic(), 0) if is_full else 0
            self._own_calls.append(time.monotonic() + wait)
        if wait > _NOTICEABLE_SECONDS:
            log.info(_WAITING, seconds=round(wait))
        if wait:
            self._sleep(wait)

    def note_call(self) -> None:
        """Counts a call that another budget has granted."""
        with self._booking:
            self._own_calls.append(time.monotonic())

    def note_delay(self, seconds: float) -> None:
        """Notes that the last call was sent so many seconds after it was granted."""

    def hold_everyone(self, seconds: float) -> None:
        """Makes every process wait, for when the ERP says that the account calls too often."""


class Budget(OwnBudget):
    """Takes calls from the shared budget, for one thread."""

    def __init__(
        self,
        database: Database,
        calls_per_minute: int,
        priority: Priority,
        sleep: Callable[[float], None],
        *,
        fallback: OwnBudget | None = None,
        calls_per_day: int | None = None,
        slow_streams: Collection[str] = (),
    ) -> None:
        """With MySQL away, only live reads go on. They then keep to `fallback`, which a process's threads share."""
        super().__init__(calls_per_minute, sleep)
        self.patience = math.inf  # seconds to wait for one call
        self._database = database
        self._priority = priority
        self._calls_per_minute = calls_per_minute
        self._calls_per_day = calls_per_day
        self._slow_streams = slow_streams
        self._fallback = fallback or OwnBudget(calls_per_minute, sleep)
        self._granted_at: datetime | None = None

    def take(self) -> None:
        self._granted_at = None
        try:
            self._wait_for_a_call()
        except Unavailable:
            if self._priority is not Priority.LIVE:
                raise
            self._fallback.take()
        else:
            self._fallback.note_call()

    def note_delay(self, seconds: float) -> None:
        with suppress(Unavailable), self._database.transaction() as sql:
            self._lock(sql)
            sql.execute(
                f"UPDATE IGNORE {self._database.table('sync_call')} "
                "SET called_at = called_at + INTERVAL %s MICROSECOND WHERE called_at = %s",
                [int(seconds * 1e6), self._granted_at],
            )

    def hold_everyone(self, seconds: float) -> None:
        with suppress(Unavailable), self._database.transaction() as sql:
            self._lock(sql)
            sql.execute(
                f"UPDATE {self._database.table('sync_budget')} "
                "SET banned_until = GREATEST(banned_until, NOW(6) + INTERVAL %s MICROSECOND)",
                [int(min(seconds, _LONGEST_SHARED_BAN) * 1e6)],
            )

    def _wait_for_a_call(self) -> None:
        tell_at, warn_at = time.monotonic() + _NOTICEABLE_SECONDS, time.monotonic() + _LONG_WAIT_SECONDS
        is_expected = self._priority is Priority.AUDIT  # it has no floor
        give_up_at = time.monotonic() + self.patience
        while wait := self._try_to_take():
            if time.monotonic() > give_up_at:
                raise NoCallLeft(f"No ERP call became free. {wait.reason}")
            if time.monotonic() > tell_at and not is_expected:
                tell_at = math.inf
                log.info(_WAITING, reason=wait.reason)
            if time.monotonic() > warn_at and not is_expected:
                warn_at += _LONG_WAIT_SECONDS
                log.warning("Still waiting for an ERP call", reason=wait.reason)
            self._sleep(min(wait.seconds, _LONGEST_SLEEP))

    def _try_to_take(self) -> _Wait | None:
        """Takes a call, or says how long to wait and why."""
        database, me = self._database, Caller(self._priority, self.stream)
        with database.transaction() as sql:
            now, banned = self._lock(sql)
            if banned > 0:
                return _Wait(banned, "The ERP said that the account calls too often, and has banned it for a while.")
            if (
                self._calls_per_day is not None
                and calls.made(database, sql, me.priority, hours=24) >= self._calls_per_day
            ):
                raise NoCallLeft("The audit has used all of WDTSYNC_AUDIT_CALLS_PER_DAY in the last 24 hours.")
            if wait := self._wait_of(sql, me, now):
                sql.execute(
                    f"REPLACE INTO {database.table('sync_caller')} (priority, stream, refused_at) VALUES (%s, %s, %s)",
                    [me.priority.value, me.stream, now],
                )
                return wait
            # The row's key is its time, and a coarse clock may give two calls the same one.
            if not sql.execute(
                f"INSERT IGNORE INTO {database.table('sync_call')} (called_at, priority, stream) VALUES (%s, %s, %s)",
                [now, me.priority.value, me.stream],
            ):
                return _Wait(0.001, "Another call was made at this very moment.")
            calls.count_one(database, sql, me.priority, me.stream)
        self._granted_at = now
        return None

    def _wait_of(self, sql: Cursor, me: Caller, now: datetime) -> _Wait | None:
        recent, callers = self._database.table("sync_call"), self._database.table("sync_caller")
        sql.execute(f"DELETE FROM {recent} WHERE called_at < %s - INTERVAL {_MINUTE} SECOND", [now])
        sql.execute(
            f"SELECT priority, stream, COUNT(*), MIN(called_at), MAX(called_at) FROM {recent} GROUP BY 1, 2 UNION ALL "
            f"SELECT priority, stream, 0, NULL, refused_at FROM {callers} "
            f"WHERE refused_at BETWEEN %(now)s - INTERVAL {_WAITING_SECONDS} SECOND AND %(now)s",
            {"now": now},
        )
        rows = [(Caller(Priority(number), name), n, first, last) for number, name, n, first, last in sql.fetchall()]
        used = {caller: count for caller, count, *_ in rows if count}
        waiting = {caller: refused_at for caller, count, _, refused_at in rows if not count}
        served = {caller for caller, count, _, last in rows if count and last > waiting.get(caller, last)}
        if not may_call(me, self._calls_per_minute, used, waiting, self._slow_streams, served):
            oldest = min((first for _, count, first, _ in rows if count), default=now)
            return _Wait(max(_MINUTE - (now - oldest).total_seconds(), 0.01), _who_used(used))
        # Beside more urgent work, no bursts: after one, no call would become free for a minute.
        of_my_class = [last for caller, count, _, last in rows if count and caller.priority is me.priority]
        if of_my_class and any(caller.priority < me.priority for caller in used):
            spacing = 60 / self._calls_per_minute
            if 0 <= (since_last := (now - max(of_my_class)).total_seconds()) < spacing:
                return _Wait(spacing - since_last, _who_used(used))
        return None

    def _lock(self, sql: Cursor) -> tuple[datetime, float]:
        """Returns MySQL's time, and the seconds that are left of a ban."""
        budget = self._database.table("sync_budget")
        sql.execute(f"INSERT INTO {budget} (slot, banned_until) VALUES (1, NOW(6)) ON DUPLICATE KEY UPDATE slot = 1")
        sql.execute(f"SELECT NOW(6), banned_until FROM {budget}")
        [(now, banned_until)] = sql.fetchall()
        return now, (banned_until - now).total_seconds()


def _who_used(used: dict[Caller, int]) -> str:
    totals = {one: sum(count for caller, count in used.items() if caller.priority is one) for one in Priority}
    return f"The last minute's calls went to: {', '.join(f'{one.label} {n}' for one, n in totals.items() if n)}."
