"""One call budget for all of an account's processes."""

import time
from itertools import pairwise

from producer.erp.budget import Budget, Priority
from sandbox.erp.contract import stamp, unstamp
from sandbox.erp.server import Reply
from tests.support.budget import calls_granted
from tests.support.pipeline import wait_until
from tests.support.records import HOUR


def let_pass(pipeline, seconds, calls=1000):
    pipeline.rows(
        f"UPDATE @sync_call SET called_at = called_at - INTERVAL {seconds} SECOND ORDER BY called_at LIMIT {calls}"
    )
    pipeline.rows(f"UPDATE @sync_caller SET refused_at = refused_at - INTERVAL {seconds} SECOND")


def test_processes_share_one_minute_of_calls(pipeline):
    mysql = pipeline.settings.mysql
    assert [calls_granted(mysql, Priority.LIVE, 12) for _ in range(3)] == [12, 8, 0]
    let_pass(pipeline, 61, calls=5)
    assert calls_granted(mysql, Priority.LIVE) == 5


def test_a_call_that_becomes_free_goes_to_live_then_the_sweep_then_backfill(pipeline):
    classes = [Priority.BACKFILL, Priority.SWEEP, Priority.LIVE]

    def granted():
        return [calls_granted(pipeline.settings.mysql, priority) for priority in classes]

    assert granted() == [18, 1, 1]
    for freed, expected in [(1, [0, 0, 1]), (2, [0, 1, 1]), (3, [1, 1, 1])]:
        let_pass(pipeline, 4)
        let_pass(pipeline, 61, calls=freed)
        assert granted() == expected


def test_beside_live_reads_a_backfill_spreads_its_calls(pipeline):
    mysql = pipeline.settings.mysql
    calls_granted(mysql, Priority.LIVE, 1)
    assert calls_granted(mysql, Priority.BACKFILL) == 1
    let_pass(pipeline, 3)
    assert calls_granted(mysql, Priority.BACKFILL) == 1


def test_a_ban_that_one_process_meets_holds_the_others(pipeline, erp):
    ban = {"flag": "failure", "code": 7, "sub_message": "This ban will last for 300 more seconds"}
    erp.intercept = lambda call: Reply.of({"response": ban})
    pipeline.start("poller", "--window", HOUR)
    wait_until(lambda: pipeline.rows("SELECT 1 FROM @sync_budget WHERE banned_until > NOW() + INTERVAL 200 SECOND"))
    assert calls_granted(pipeline.settings.mysql, Priority.LIVE) == 0


def test_backfills_and_a_poller_together_stay_within_the_budget_and_leave_room_for_live_reads(pipeline, erp):
    limit = {"ERP_CALLS_PER_MINUTE": 40}
    for year in (2023, 2024):
        pipeline.start("wdtsync", "backfill", "--since", f"{year}-01-01", **limit)
    wait_until(lambda: len(erp.calls) == 36)
    start = int(time.time())
    pipeline.start("poller", "--since", stamp(start - 5), **limit)
    wait_until(lambda: len(erp.calls) >= 40)
    assert all(unstamp(call.parameters["end_time"]) >= start - 5 for call in list(erp.calls)[36:])
    assert pipeline.column("SELECT COUNT(*) FROM @sync_call") == [40]


def test_a_backlog_in_one_stream_does_not_starve_the_other(pipeline, erp):
    pipeline.start("poller", "--since", stamp(time.time() - 29 * 86400))
    wait_until(lambda: pipeline.cursor("transfers") > time.time() - 3600)
    assert ["transfer" in call.parameters["method"] for call in list(erp.calls)].index(True) <= 1


def test_an_idle_stream_is_polled_less_often(pipeline, erp):
    start = int(time.time())
    pipeline.start("poller", "--stream", "trades", "--since", stamp(start), POLL_SWEEP_DELAY=3600)
    wait_until(lambda: len(erp.calls) >= 8)
    ends = [unstamp(call.parameters["end_time"]) for call in list(erp.calls)]
    assert min(ends[6] - ends[5], ends[7] - ends[6]) >= 2
    assert min(later - earlier for earlier, later in pairwise(ends[:6])) == 1


def test_a_class_that_waits_gets_its_floor_from_a_more_urgent_one(pipeline):
    mysql = pipeline.settings.mysql
    assert [calls_granted(mysql, Priority.LIVE), calls_granted(mysql, Priority.BACKFILL)] == [20, 0]
    let_pass(pipeline, 61)
    pipeline.rows("UPDATE @sync_caller SET refused_at = NOW(6)")
    assert calls_granted(mysql, Priority.LIVE) == 16


def test_a_sweep_that_was_only_paced_does_not_keep_the_audit_out(pipeline):
    live, sweep, audit = (
        Budget(pipeline.database, 300, priority, time.sleep)
        for priority in (Priority.LIVE, Priority.SWEEP, Priority.AUDIT)
    )
    for budget in (live, sweep, sweep):
        budget.take()
    audit.patience = 0
    audit.take()
    assert pipeline.column("SELECT COUNT(*) FROM @sync_call") == [4]
