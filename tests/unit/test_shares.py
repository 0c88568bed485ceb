"""Who gets the account's calls, and how the polls stretch to fit them."""

from collections import Counter, deque

import pytest

from core.state.calls import Priority
from producer.erp.shares import Caller, may_call
from producer.windows.intervals import Intervals
from schemas.streams import STREAMS
from tests.support.reading import poller_settings

LIVE, SWEEP, COMMAND, RETRY, AUDIT = (Caller(priority, "trades") for priority in Priority)


def last_minute(greedy, limit=55):
    """Each caller asks four times a second for five minutes, the first of them always first."""
    calls, waiting = deque(), set()
    for tick in range(1200):
        while calls and calls[0][0] <= tick - 240:
            calls.popleft()
        for caller in greedy:
            if may_call(caller, limit, Counter(one for _, one in calls), waiting):
                calls.append((tick, caller))
            else:
                waiting.add(caller)
        assert len(calls) <= limit
    return Counter(caller for _, caller in calls)


@pytest.mark.parametrize("order", [1, -1])
def test_every_class_gets_its_floor_however_greedy_the_others_are(order):
    got = last_minute([LIVE, SWEEP, COMMAND, RETRY, AUDIT][::order])
    assert got[AUDIT] == 0
    assert all(got[one] >= floor for one, floor in {LIVE: 24, SWEEP: 13, COMMAND: 10, RETRY: 5}.items()), got


def test_what_one_class_leaves_goes_to_the_most_urgent_that_wants_it():
    assert last_minute([COMMAND, LIVE]) == {LIVE: 44, COMMAND: 11}
    assert last_minute([AUDIT, RETRY]) == {RETRY: 46}
    assert last_minute([AUDIT]) == {AUDIT: 44}


def test_ten_busy_streams_share_their_class():
    streams = [Caller(Priority.LIVE, f"stream {number}") for number in range(10)]
    got = last_minute([*streams, SWEEP])
    assert min(got[one] for one in streams) >= 3
    assert got[SWEEP] == 14


def test_a_stream_with_a_backlog_leaves_room_for_the_next_poll_of_another():
    used = {LIVE: 51, (quiet := Caller(Priority.LIVE, "transfers")): 3}
    assert [may_call(caller, 55, used, ()) for caller in (LIVE, quiet)] == [False, True]


def test_slow_streams_leave_orders_their_floor_and_the_last_call():
    slow = [Caller(Priority.LIVE, f"slow {number}") for number in range(7)]
    used, names = {LIVE: 6, slow[0]: 2, SWEEP: 46}, [one.stream for one in slow]
    assert [may_call(caller, 55, used, slow, names) for caller in (LIVE, slow[0])] == [True, False]


def test_slow_streams_take_turns_and_never_wait_longer_than_their_interval(erp):
    names = ["refunds", "stockouts", "returns"]
    settings = poller_settings(erp, "qimen", **{name: {"enabled": True} for name in names})
    turns = Intervals(settings, settings.enabled_streams())
    first = [turns.next_poll(name, 2410, 240) for name in names]
    assert first == [2640, 2490, 2415]
    assert [turns.next_poll(name, at - 1, 240) - at for name, at in zip(names, first, strict=True)] == [240] * 3
    assert turns.next_poll("trades", 2410, 10) == 2420


def intervals(erp, **sections):
    return Intervals(poller_settings(erp, "qimen", **sections), [STREAMS["trades"], STREAMS["transfers"]])


def test_intervals_that_fit_are_left_alone(erp):
    assert intervals(erp).of_live() == {"trades": 10, "transfers": 10}


def test_the_stream_that_changes_least_is_stretched_first(erp):
    both = intervals(erp, poll={"interval": 4})
    both.note("trades", 50, 100)
    both.note("transfers", 1, 100)
    assert both.of_live() == {"trades": 4, "transfers": pytest.approx(4.9, abs=0.2)}


def test_fifty_filter_codes_fit_and_leave_the_sweep_its_share(erp):
    both = intervals(erp, transfers={"from_warehouse_no": [f"W{number}" for number in range(50)]})
    both.note("trades", 50, 100)
    live = both.of_live()
    assert 60 / live["trades"] + 50 * 60 / live["transfers"] <= 55 / 2
    assert (live["trades"], live["transfers"]) == (pytest.approx(13, abs=1), pytest.approx(135, abs=5))
    assert 51 * 60 / both.of_sweep() <= 55 / 4


def test_at_a_peak_the_sweep_starts_fewer_windows(erp):
    both = intervals(erp)
    calm = both.of_sweep()
    both.note("trades", 4000, 100)
    assert (round(calm), both.of_sweep()) == (15, 60)
