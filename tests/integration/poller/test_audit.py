"""The audit: what it finds in the past, and what that costs."""

import time

import pytest
import requests

from core.state import vanished
from sandbox.erp.contract import TRADE, stamp
from sandbox.ports import HOST, free_port
from schemas.streams.trades import TRADES
from tests.support.auditing import Past
from tests.support.pipeline import wait_until
from tests.support.records import order, place, place_trades, trade, transfer


@pytest.fixture
def past(pipeline):
    past = Past(pipeline)
    for number in range(1, 13):
        past.place(number, number % 4)
    past.fill()
    return past


def counts_in(calls):
    return [call for call in calls if call.parameters["page_size"] == "1" and "his" not in call.parameters["method"]]


def test_counts_come_first_and_whole_reads_find_what_counts_cannot(past, pipeline, erp):
    past.place(1, 1, paid="9.0000")  # an edit that leaves `modified` alone
    past.place(20, 2)  # a very late order, and one that vanished in the same hour
    erp.books.remove(TRADE, 2)
    assert pipeline.completeness()["audited_at"] is None
    calls = past.audit()
    assert calls[:4] == counts_in(calls)[:4]
    past.audit()
    assert past.marked() == {2}
    assert pipeline.differences() == []

    trades = pipeline.report("status")["streams"]["trades"]
    assert trades["audit"]["found"] == {"missing": 1, "different": 1, "deleted": 1}
    assert {one["number"] for one in trades["audit"]["latest"]} == {"JY1", "JY20", "JY2"}
    assert trades["audited_at"] == stamp(pipeline.completeness()["audited_at"])
    assert "Marked as deleted in the last 7 days: 1 of trades (JY2)" in pipeline.run("wdtsync", "status").output


def test_it_keeps_an_even_pace_and_never_passes_its_allowance(past, pipeline, erp):
    past.sections["audit"] = {"calls_per_day": 48}
    assert len(past.audit(2)) == 2
    assert pipeline.completeness()["audited_at"] is None
    pipeline.rows("UPDATE @sync_call_count SET minute = minute - INTERVAL 2 HOUR, calls = 0 WHERE priority = 4")
    pipeline.rows("INSERT INTO @sync_call_count VALUES (4, NOW() - INTERVAL 23 HOUR, 'trades', 47)")
    assert past.audit() == []  # the last few are kept for look-ups

    erp.books.remove(TRADE, 5)
    with pipeline.database.transaction() as sql:
        vanished.suspect_absent(pipeline.database, sql, TRADES, [5], noticed_at=0)
    assert len(past.audit()) == 1  # it stops before it has asked the archive
    assert past.audit() == []


def test_an_archived_hour_costs_one_more_call_and_only_once(past, pipeline, erp):
    for number in (1, 5):
        erp.books.archive(number)
    past.audit()
    pipeline.rows("UPDATE @sync_audit SET read_at = NOW() + INTERVAL 1 DAY")
    calls = past.audit()
    assert calls == counts_in(calls)
    assert len(calls) == 4
    assert not pipeline.rows("SELECT 1 FROM @sync_vanished UNION ALL SELECT 1 FROM @sync_finding")


def test_a_late_order_is_not_taken_for_an_archived_one_that_has_come_back(past, pipeline, erp):
    erp.books.archive(1)
    past.audit()
    pipeline.rows("UPDATE @sync_audit SET read_at = NOW() + INTERVAL 1 DAY")
    past.place(20, 1)  # so the two counts are equal again
    past.audit()
    assert pipeline.column("SELECT order_id FROM @sync_finding") == [20]


def test_an_order_that_leaves_after_the_count_hides_no_vanished_one(past, pipeline, erp):
    past.sections["trades"] = {"page_size": 2}  # so that these hours are too large to be read on a hunch
    past.audit()
    pipeline.rows("UPDATE @sync_audit SET read_at = NOW() + INTERVAL 1 DAY")
    erp.books.remove(TRADE, 1)
    past.audit()
    counted = time.time()
    wait_until(lambda: time.time() > counted + 2)
    place(erp, trade(5, shop_no="A"), time.time())
    past.poll()
    past.sections["poll"] = {"sweep_delay": 900}  # so that nothing is counted again
    past.audit()
    assert pipeline.column("SELECT order_id FROM @sync_vanished") == [1]


def test_it_covers_imported_time_and_nothing_before_its_days(pipeline, erp):
    past = Past(pipeline)
    past.sections["audit"]["days"] = 1
    past.start += 20 * 3600
    past.place(1, 0)
    past.place(2, 1)
    place(erp, trade(3), past.start - 86400)
    pipeline.publish(
        order(trade(1, shop_no="A"), past.start + 1).imported(), order(trade(4), past.start - 86400).imported()
    )
    pipeline.rows("INSERT INTO @sync_import VALUES ('trades', 'old', 4)")
    pipeline.catch_up(int(time.time()) - 5)
    past.audit(2)
    assert (past.marked(), pipeline.trade_ids()) == (set(), {1, 2, 4})
    assert pipeline.column("SELECT order_id FROM @sync_finding") == [2]


def test_a_running_poller_and_a_run_from_cron_both_audit(pipeline, erp, since):
    place_trades(erp, [since + 1, since + 2, since + 3])
    place(erp, transfer(1), since)
    pipeline.catch_up(since)
    auditing = {"AUDIT_CALLS_PER_DAY": 10**6, "POLL_SWEEP_DELAY": 1}
    place(erp, transfer(2), since + 5)
    pipeline.run("poller", "--window", **auditing)
    pipeline.start("consumer")
    wait_until(lambda: len(pipeline.rows("SELECT 1 FROM @stock_transfer")) == 2)

    erp.books.remove(TRADE, 2)
    pipeline.start("poller", METRICS_PORT=(port := free_port()), **auditing)
    assert wait_until(lambda: pipeline.column("SELECT trade_id FROM @sales_trade WHERE deleted_at IS NOT NULL")) == [2]
    wanted = ['findings_total{kind="deleted",stream="trades"} 1.0', 'audited_timestamp_seconds{stream="trades"}']
    wait_until(lambda: all(one in requests.get(f"http://{HOST}:{port}/metrics", timeout=30).text for one in wanted))
