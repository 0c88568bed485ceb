"""`wdtsync backfill`, and reading the archive."""

import threading
import time

import pytest

from sandbox.erp.contract import ARCHIVED_TRADE, TRADE, stamp, unstamp
from sandbox.erp.server import Reply
from tests.support.pipeline import events, wait_until
from tests.support.records import TEN, order, place, place_trades, trade, transfer

DAY = ["wdtsync", "backfill", "--since", "2025-03-01", "--until", "2025-03-01"]


def is_archive(call):
    return "his" in call.path + call.parameters.get("method", "")


@pytest.mark.parametrize("gateway", ["qimen", "direct"])
def test_current_and_archived_orders_and_transfers_land(pipeline, erp, gateway):
    pipeline.gateway = gateway
    midnight = TEN - 10 * 3600
    place_trades(erp, [midnight - 1, midnight, TEN, TEN, midnight + 86399, midnight + 86400])
    place(erp, transfer(9))
    erp.books.archive(3)
    backfill = pipeline.run(*DAY)
    pipeline.run("consumer", "--drain")
    assert pipeline.trade_ids() == {2, 3, 4, 5}
    assert pipeline.column("SELECT transfer_id FROM @stock_transfer") == [9]
    assert len(erp.calls) == 25 + 25 + 1
    progress = [line for line in events(backfill, "Progress") if line["stream"] == "trades"]
    assert [progress[0]["percent"], progress[-1]["percent"], progress[-1]["time_left"]] == [4.2, 100, "0:00:00"]


def test_it_resumes_after_kill_9_and_reads_a_finished_range_again_only_when_asked(pipeline, erp):
    ids = place_trades(erp, [TEN + hour * 3600 for hour in range(-10, 14)])
    killed = threading.Event()
    erp.intercept = lambda call: killed.wait() and None if len(erp.calls) == 21 else None
    first = pipeline.start(*DAY)
    wait_until(lambda: len(erp.calls) == 21)
    first.kill()
    first.wait()
    killed.set()

    pipeline.run(*DAY)
    assert erp.calls[21].parameters["start_time"] == erp.calls[20].parameters["start_time"]
    assert sorted(order.id for order in pipeline.published()) == sorted(ids)
    calls = len(erp.calls)
    assert "--restart" in pipeline.run(*DAY).output
    assert len(erp.calls) == calls
    pipeline.run(*DAY, "--restart")
    assert len(erp.calls) == calls + 51


def test_it_moves_no_live_cursor_and_beats_no_newer_version(pipeline, erp):
    now = int(time.time())
    pipeline.run("poller", "--window", "--since", stamp(now - 9000), POLL_SETTLE=8000)
    live = pipeline.rows("SELECT * FROM @sync_cursor")
    pipeline.publish(order(trade(1, cs_remark="new"), now - 50))
    place(erp, trade(1, cs_remark="old"), now - 100)
    place(erp, trade(2), now - 100)
    pipeline.run("wdtsync", "backfill", "--since", stamp(now - 10_000))
    pipeline.run("consumer", "--drain", BATCH_SIZE=1)
    assert pipeline.column("SELECT cs_remark FROM @sales_trade ORDER BY trade_id") == ["new", None]
    assert pipeline.rows("SELECT * FROM @sync_cursor WHERE name IN ('live', 'sweep')") == live


def test_an_account_with_no_archive_is_told_the_flag(pipeline, erp):
    erp.intercept = lambda call: Reply.of({"response": {"errorcode": 9}}) if is_archive(call) else None
    assert "--no-archive" in pipeline.run(*DAY, status=1).output
    pipeline.run(*DAY, "--no-archive")


def test_an_end_before_the_start_is_bad_usage(pipeline):
    assert "before --since" in pipeline.run(*DAY[:-1], "2025-02-28", status=2).output


@pytest.mark.parametrize("moves_modified", [True, False])
def test_archived_orders_are_found_whether_or_not_archiving_moves_modified(pipeline, erp, moves_modified):
    erp.quirks.archiving_moves_modified = moves_modified
    since = int(time.time()) - 60
    erp.books.save(TRADE, trade(1), since)
    erp.books.archive(1)
    wait_until(lambda: time.time() > unstamp(erp.books.get(ARCHIVED_TRADE, 1)["modified"]) + 1)
    pipeline.run("wdtsync", "backfill", "--since", stamp(since))
    pipeline.run("consumer", "--drain")
    assert pipeline.differences() == []


def test_a_relative_since_resumes_too(pipeline, erp):
    command = ("wdtsync", "backfill", "--stream", "trades", "--no-archive", "--since", "5h")
    erp.intercept = lambda call: Reply(b"", 403) if len(erp.calls) == 4 else None
    pipeline.run(*command, status=1)
    failed_at, began = erp.calls[-1].parameters["start_time"], int(time.time())
    wait_until(lambda: time.time() > began + 1)
    pipeline.run(*command)
    assert erp.calls[4].parameters["start_time"] == failed_at
