"""One order, window or stream in trouble holds back only its own claim, and never damages what is stored."""

import time
from dataclasses import replace

import pytest
import requests

from core.model.orders import Version
from core.times import Window
from sandbox.erp.contract import TRADE, stamp
from sandbox.erp.server import Reply
from sandbox.ports import HOST, free_port
from tests.support.pipeline import WITH_DIRECTORIES, wait_for_log, wait_until
from tests.support.records import HOUR, TEN, order, place, place_trades, trade, transfer


def problems(pipeline):
    return {(one["kind"], one["stream"]): one["text"] for one in pipeline.report("status")["problems"]}


def scrape(port):
    return requests.get(f"http://{HOST}:{port}/metrics", timeout=30).text


def test_a_deleted_topic_is_named_and_the_other_streams_are_still_shown(pipeline, erp, since):
    pipeline.catch_up(since)
    port, topic = free_port(), pipeline.settings.kafka.topic("transfers")
    wait_for_log(pipeline.start("consumer", METRICS_PORT=port), "Serving /metrics")
    wait_until(pipeline.members)
    pipeline.kafka.admin.delete_topics([topic])[topic].result()
    wait_until(lambda: 'wdtsync_kafka_stuck{stream="transfers"} 1' in scrape(port))
    assert "wdtsync init" in problems(pipeline)["kafka_stuck", "transfers"]
    assert [stream["lag"] for stream in pipeline.report("status")["streams"].values()] == [0, None]

    place(erp, trade(1), time.time() + 1)
    wait_until(lambda: time.time() > erp.books.entries(TRADE)[0].modified + 1)
    assert "wdtsync init" in pipeline.run("poller", "--window", status=1).output
    wait_until(pipeline.trade_ids)


def test_a_running_poller_goes_past_an_order_that_fails_and_fetches_it_once_it_can(pipeline, erp, since):
    place_trades(erp, [since + 100, since + 50, since + 200])
    erp.quirks.odd_order, erp.quirks.oddity = "JY1", "unknown_code"
    pipeline.start("poller", "--since", stamp(since), POLL_SWEEP_DELAY=0)
    pipeline.start("consumer")
    wait_until(lambda: pipeline.trade_ids() == {2, 3} and pipeline.completeness()["held_by"] == "unproven")
    assert pipeline.completeness()["complete_through"] is None  # the order may be older than its last edit
    said = problems(pipeline)["unproven", "trades"]
    assert ("9004" in said, "SECRET" in said) == (True, False)
    erp.quirks.odd_order = None
    wait_until(lambda: (pipeline.completeness()["complete_through"] or 0) > since + 600)
    assert pipeline.trade_ids() == {1, 2, 3}


def test_a_stream_that_is_not_granted_stops_no_other(pipeline, erp, since):
    erp.quirks.transfers_refused = True
    place(erp, transfer(1), since)
    assert "9003" in pipeline.run("poller", "--window", "--since", stamp(since), status=1, POLL_SWEEP_DELAY=0).output
    assert pipeline.completeness()["complete_through"] > since

    pipeline.rows("DELETE FROM @sync_refusal")
    port = free_port()
    poller = pipeline.start("poller", POLL_SWEEP_DELAY=0, METRICS_PORT=port)
    wait_until(lambda: pipeline.rows("SELECT 1 FROM @sync_refusal"))
    place(erp, trade(1), time.time() + 1)
    wait_until(pipeline.published)
    assert "9003" in problems(pipeline)["erp_refused", "transfers"]
    wait_until(lambda: 'wdtsync_erp_refused{stream="transfers"} 1' in scrape(port))
    assert 'wdtsync_erp_refused{stream="trades"} 0' in scrape(port)
    erp.quirks.transfers_refused = False
    wait_until(lambda: pipeline.published("transfers") and ("erp_refused", "transfers") not in problems(pipeline))
    assert poller.poll() is None


def test_a_refused_stream_or_an_unproven_range_holds_back_no_other_in_a_backfill_or_a_recovery(pipeline, erp):
    place(erp, transfer(1))
    pipeline.run("wdtsync", "backfill", "--since", stamp(TEN), "--until", stamp(TEN), status=1, TRADES_ENDPOINT="no")
    assert len(pipeline.published("transfers")) == 1

    place_trades(erp, [TEN, TEN + 86400])
    erp.quirks.odd_order = "JY1"
    for name, second in (("a", TEN), ("b", TEN + 86400)):
        pipeline.rows("INSERT INTO @sync_gap VALUES (%s, 'trades', %s, %s, NULL)", name, stamp(second), stamp(second))
    assert "1020" in pipeline.run("wdtsync", "recover", status=1).output
    assert (pipeline.column("SELECT id FROM @sync_gap"), [one.id for one in pipeline.published()]) == (["a"], [2])


def test_a_second_look_that_fails_is_a_doubt_for_the_sweep_and_for_verify(pipeline, erp, since):
    place(erp, trade(1, cs_remark="old"), since + 100)
    pipeline.catch_up(since, POLL_SWEEP_DELAY=900)
    place(erp, trade(1, cs_remark="new"), since + 50)
    busy, narrow = Reply.of({"response": {"errorcode": 1020}}), {stamp(since + 49), stamp(since + 50)}
    erp.intercept = lambda call: busy if call.parameters["start_time"] in narrow else None
    assert "Could not prove" in pipeline.run("wdtsync", "verify", "--since", stamp(since), status=1).output
    pipeline.run("poller", "--window", status=1, POLL_SWEEP_DELAY=0)
    erp.intercept = lambda call: None
    pipeline.catch_up(since)
    assert pipeline.differences() == []


@pytest.mark.parametrize("gateway", ["qimen", "direct"])
@pytest.mark.parametrize("form", [[], ["--window"]], ids=["running", "one-shot"])
def test_a_wrong_secret_ends_the_poller_with_only_the_true_remedy(pipeline, gateway, form):
    pipeline.gateway = gateway
    output = pipeline.run("poller", *form, status=1, ERP_APP_SECRET="mistyped", **WITH_DIRECTORIES).output
    assert ("WDTSYNC_ERP_APP_SECRET" in output, "ENABLED" in output, "WAREHOUSE_NO" in output) == (True, False, False)


def test_a_modified_in_2099_does_not_outrank_the_next_edit(pipeline, erp):
    place(erp, trade(1, cs_remark="first"))
    erp.quirks.odd_order, erp.quirks.oddity = "JY1", "year_2099"
    assert "2099" in pipeline.run("poller", "--window", HOUR, status=1).output
    erp.quirks.odd_order = None
    place(erp, trade(1, cs_remark="second"), TEN + 60)

    fetched = (TEN + 5) * 10**6
    released = replace(order(trade(2, cs_remark="first")), version=Version("2099-01-01 00:00:00", fetched))
    pipeline.publish(released)
    place(erp, trade(2, cs_remark="second"), TEN + 60)
    pipeline.sync()
    assert pipeline.column("SELECT cs_remark FROM @sales_trade") == ["second"] * 2
    assert pipeline.column("SELECT cs_remark FROM @sales_trade_history WHERE valid_to IS NULL") == ["second"] * 2


def test_an_upgrade_mends_a_stored_version_from_2099_and_fetches_the_edit_that_it_hid(pipeline, erp, since):
    place(erp, trade(1, cs_remark="first"), since + 10)
    pipeline.catch_up(since)
    fetched = since + 20
    pipeline.rows("UPDATE @sync_ledger SET modified = '2099-01-01', fetched_at = %s", fetched * 10**6)
    pipeline.rows("UPDATE @sales_trade_history SET valid_from = '2099-01-01', seen_at = %s", stamp(fetched))
    pipeline.rows("UPDATE @sales_trade_goods_list_history SET valid_from = '2099-01-01'")
    place(erp, trade(1, cs_remark="second"), since + 30)
    pipeline.sync(Window(since, since + 60))
    assert pipeline.column("SELECT cs_remark FROM @sales_trade") == ["first"]

    pipeline.rows("DELETE FROM @sync_migration WHERE version = 10")
    pipeline.run("wdtsync", "init")
    history = (
        "SELECT cs_remark, valid_from, valid_to FROM @sales_trade_history "
        "JOIN @sales_trade_goods_list_history USING (trade_id, valid_from, digest) ORDER BY valid_from"
    )
    assert [[*map(str, row.values())] for row in pipeline.rows(history)] == [
        ["first", stamp(fetched), stamp(since + 30)],
        ["second", stamp(since + 30), "None"],
    ]
    assert pipeline.completeness()["held_by"] == "unproven"
    pipeline.catch_up(since)
    assert pipeline.differences() == []


def test_a_transfer_whose_status_cannot_be_read_is_kept(pipeline, erp):
    pipeline.publish(order(transfer(1)), order(transfer(2)))
    place(erp, transfer(1), TEN + 1)
    place(erp, transfer(2, status="n/a"), TEN + 1)
    erp.quirks.odd_order, erp.quirks.oddity = "TF1", "no_status"
    pipeline.sync()
    both = "SELECT status FROM @stock_transfer JOIN @stock_transfer_details_list USING (transfer_id)"
    assert pipeline.column(both) == [None, None]


def test_lines_that_cannot_be_read_delete_none_that_are_stored(pipeline, erp):
    odd_lists = [None, "n/a", [{"rec_id": 1}, "n/a"]]
    unreadable = [{"goods_list": lines} for lines in odd_lists]
    unreadable += [{"goods_list": lines, "goods_type_count": "2"} for lines in ([], "n/a")]
    really_none = [{"goods_list": []}, {"goods_list": None, "goods_type_count": "0"}]
    edits = dict(enumerate(unreadable + really_none, start=1))
    pipeline.publish(*(order(trade(number, [1, 2])) for number in edits))
    for number, edit in edits.items():
        place(erp, trade(number) | edit, TEN + 1)
    assert "without a readable" in pipeline.run("poller", "--window", HOUR, status=1).output
    pipeline.run("consumer", "--drain")
    assert pipeline.column("SELECT trade_id FROM @sales_trade_goods_list ORDER BY 1") == sorted([1, 2, 3, 4, 5] * 2)
    # The others' headers count lines, so their window is unproven, and they were not published.
    assert {letter["number"] for letter in pipeline.open_letters()} == {"JY1", "JY2", "JY3"}
