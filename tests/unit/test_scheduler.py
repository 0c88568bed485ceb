"""Whose turn it is, and what each kind of failure means, on a clock that only sleeping and turns move."""

import pytest
from structlog.testing import capture_logs

from core.errors import Failure, Stopped, Unavailable
from core.runtime.lifecycle import Lifecycle
from producer.erp.refusals import AccountRefused, Refused
from producer.scheduler import FailurePolicy, Scheduler


class Clock(Lifecycle):
    time = 0

    def sleep(self, seconds):
        self.time += 1
        assert self.time < 1000, "no job got a turn"


class Scripted:
    """Each turn takes 2 seconds, and raises its next outcome or waits that long. After the last, the program stops."""

    def __init__(self, clock, stream, *outcomes):
        self.stream, self.turns = stream, []
        self._clock, self._outcomes = clock, [*outcomes, Stopped()]

    def take_over(self):
        return self._clock.time

    def take_turn(self):
        self.turns.append(self._clock.time)
        self._clock.time += 2
        if isinstance(outcome := self._outcomes.pop(0), Exception):
            raise outcome
        return self._clock.time + outcome


@pytest.fixture
def clock():
    return Clock()


def run(clock, *jobs, holds=lambda _: True, ends_with=Stopped, **policy):
    """Returns whether each turn was reported as working."""
    worked = []
    policy = FailurePolicy(retry_seconds=10, **policy)
    with pytest.raises(ends_with):
        Scheduler(clock, holds, policy, now=lambda: clock.time, report=lambda _, ok: worked.append(ok)).run(jobs)
    return worked


def test_jobs_with_a_backlog_take_turns_and_one_without_its_lease_waits(clock):
    first, second, standby = (Scripted(clock, name, 0, 0, 0) for name in "abc")
    run(clock, first, second, standby, holds=lambda stream: stream != "c" or clock.time >= 8)
    assert (first.turns, second.turns, standby.turns) == ([0, 4, 8, 14], [2, 6, 10], [12])


@pytest.mark.parametrize(
    ("error", "policy", "again_at"),
    [
        (Unavailable(), {}, 12),
        (Unavailable(), {"counts_from_start": True}, 10),
        (Refused(), {"seconds_after_refusal": lambda _: 60}, 62),
        (Failure(), {"keeps_running": True}, 12),
        (KeyError(), {"keeps_running": True}, 302),
    ],
)
def test_a_failed_turn_is_reported_and_tried_again(clock, error, policy, again_at):
    job = Scripted(clock, "a", error, 5)
    assert run(clock, job, **policy) == [False, True]
    assert job.turns == [0, again_at, again_at + 7]


@pytest.mark.parametrize("error", [AccountRefused(), Failure(), KeyError()])
def test_what_waiting_cannot_mend_ends_the_poller(clock, error):
    assert run(clock, Scripted(clock, "a", error), ends_with=type(error), seconds_after_refusal=lambda _: 1) == []


def test_only_an_outage_is_waited_out_and_a_lasting_failure_is_logged_once(clock):
    job, waits = Scripted(clock, "a", Failure("x"), Failure("x"), Unavailable("y"), Failure("x")), []
    with capture_logs() as logged:
        run(clock, job, keeps_running=True, after_outage=lambda: waits.append(len(job.turns)))
    assert (waits, [line["reason"] for line in logged]) == ([3], ["x", "y", "x"])


def test_a_job_rests_after_a_bug_even_if_its_lease_goes_and_comes_back(clock):
    job = Scripted(clock, "a", KeyError("a bug"))
    run(clock, job, holds=lambda _: not 10 < clock.time < 20, keeps_running=True)
    assert job.turns == [0, 302]
