"""Decides when a thread's jobs take their turns, and what each kind of failure means for a job.

Each thread of a running poller has one scheduler. Between the threads, `producer/erp/budget.py` shares out the calls.
"""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

import structlog

from core.errors import Failure, Stopped, Unavailable
from core.runtime.lifecycle import TICK_SECONDS, Lifecycle
from producer.erp.refusals import AccountRefused, Refused

LONGEST_RETRY_SECONDS = 10
_SECONDS_AFTER_A_BUG = 300
_INTERVALS_AFTER_A_REFUSAL = 6

log = structlog.get_logger()


class Job(Protocol):
    """One way of reading one stream. Its times are by the scheduler's clock."""

    stream: str

    def take_over(self) -> float:
        """Prepares to read, as this poller has just got the stream's lease. Returns when the first turn is due."""

    def take_turn(self) -> float:
        """Does a small piece of work, such as one window. Returns when the next turn is due."""


@dataclass(frozen=True, kw_only=True)
class FailurePolicy:
    """How the jobs of one scheduler go on after a failed turn."""

    retry_seconds: float
    counts_from_start: bool = False  # whether the failed turn's own time is part of `retry_seconds`
    retry_message: str = "Will try again"
    after_outage: Callable[[], None] = lambda: None  # may block, for example until Kafka is back
    seconds_after_refusal: Callable[[Refused], float] | None = None  # may raise, to end the poller
    keeps_running: bool = False  # whether a failure that waiting cannot mend stops only its own stream


def rereading_policy(retry_message: str, interval: float, after_outage: Callable[[], None]) -> FailurePolicy:
    """Returns the policy for reading the past again. Live reading meets the same refusals, and records them."""

    def seconds_after_refusal(refused: Refused) -> float:
        log.warning(retry_message, stream=refused.stream, reason=refused.said or str(refused))
        return _INTERVALS_AFTER_A_REFUSAL * interval

    return FailurePolicy(
        retry_seconds=interval,
        counts_from_start=True,
        retry_message=retry_message,
        after_outage=after_outage,
        seconds_after_refusal=seconds_after_refusal,
    )


class Scheduler:
    def __init__(
        self,
        lifecycle: Lifecycle,
        holds_lease: Callable[[str], bool],
        policy: FailurePolicy,
        *,
        now: Callable[[], float] = time.monotonic,
        report: Callable[[str, bool], None] = lambda _stream, _worked: None,
    ) -> None:
        """`report` is told after each turn which stream had it, and whether it worked."""
        self._lifecycle = lifecycle
        self._holds_lease = holds_lease
        self._policy = policy
        self._now = now
        self._report = report
        self._last_failures: dict[Job, str] = {}
        self._resting_until: dict[Job, float] = {}  # after a bug, even if the lease goes and comes back

    def run(self, jobs: Sequence[Job], *, watching: Sequence[Future[None]] = ()) -> None:
        """Gives turns until the program stops, or until a thread in `watching` fails.

        The job that has been due the longest goes first, so a backlog in one stream starves no other.
        """
        due: dict[Job, float] = {}  # only the jobs whose lease we hold
        latest = self._now()
        while True:
            self._lifecycle.check()
            if self._now() < latest - 1:  # the clock went back, so every planned turn would come too late
                due = dict.fromkeys(due, -math.inf)
            latest = self._now()
            for ended in filter(Future.done, watching):
                ended.result()
            for job in jobs:
                if not self._holds_lease(job.stream):
                    due.pop(job, None)
                elif job not in due:
                    due[job] = max(job.take_over(), self._resting_until.get(job, -math.inf))
            if (wait := min(due.values(), default=math.inf) - self._now()) > 0:
                self._lifecycle.sleep(min(wait, TICK_SECONDS))  # no longer, as a lease may come or go
            else:
                job = min(due, key=due.__getitem__)
                due[job] = self._give_turn(job)

    def _give_turn(self, job: Job) -> float:
        """Returns when the job is next due."""
        started = self._now()
        try:
            due = job.take_turn()
        except (Stopped, AccountRefused):  # no stream can go on
            raise
        except Exception as error:
            due = self._after_failure(job, error, started)
            self._last_failures[job] = str(error)
            self._report(job.stream, False)
            if isinstance(error, Unavailable):
                self._policy.after_outage()
        else:
            self._last_failures.pop(job, None)
            self._report(job.stream, True)
        return due

    def _after_failure(self, job: Job, error: Exception, started: float) -> float:
        """Returns when to try again, or raises the error if it must end the poller."""
        policy = self._policy
        wait_from = started if policy.counts_from_start else self._now()
        if isinstance(error, Refused) and policy.seconds_after_refusal:  # the ERP refuses this stream
            return self._now() + policy.seconds_after_refusal(error)
        if isinstance(error, Unavailable):  # an outage, which may pass
            log.warning(policy.retry_message, stream=job.stream, reason=str(error))
            return wait_from + policy.retry_seconds
        if not policy.keeps_running:
            raise error
        if isinstance(error, Failure):  # a person must mend it, so it is logged once
            if str(error) != self._last_failures.get(job):
                log.error("Stopped this stream until it is mended", stream=job.stream, reason=str(error))
            return wait_from + policy.retry_seconds
        log.exception("Unexpected error; this is a bug in wdtsync", stream=job.stream)
        self._resting_until[job] = wait_from + _SECONDS_AFTER_A_BUG
        return self._resting_until[job]
