"""Windows that go to the back: later orders do not wait for them, and a count or a person can settle them."""

import time

from sandbox.erp.contract import TRADE, stamp, unstamp
from tests.support.pipeline import wait_for_log, wait_until
from tests.support.records import place, place_trades, trade, transfer


def asks_for(call, second):
    return unstamp(call.parameters["start_time"]) <= second <= unstamp(call.parameters["end_time"])


def test_later_orders_and_transfers_land_while_a_crowded_second_is_read(pipeline, erp):
    second = int(time.time()) - 20
    place_trades(erp, [second] * 600)
    pipeline.start("consumer")
    settings = {"ERP_CALLS_PER_MINUTE": 120, "TRADES_PAGE_SIZE": 10, "POLL_INTERVAL": 2}
    pipeline.start("poller", "--since", stamp(second - 3), **settings)
    wait_until(lambda: pipeline.rows("SELECT 1 FROM @sync_call WHERE priority = 3"))
    place(erp, trade(1000), time.time())
    place(erp, transfer(7), time.time())
    wait_until(lambda: 1000 in pipeline.trade_ids() and pipeline.rows("SELECT 1 FROM @stock_transfer"))

    status = pipeline.report("status")
    [crowd] = status["streams"]["trades"]["crowded_seconds"]
    assert (crowd["second"], crowd["orders"]) == (stamp(second), 600)
    assert 0 < crowd["landed"] < 600
    assert status["streams"]["trades"]["complete_through"] is None
    callers = {(one["class"], one["stream"]) for one in status["erp_calls"]["last_hour"]}
    assert callers >= {("live", "trades"), ("live", "transfers"), ("retry", "trades")}
    assert "of its 600 orders have landed" in pipeline.run("wdtsync", "status").output


def test_a_count_settles_a_second_that_is_edited_during_every_pass(pipeline, erp):
    erp.quirks.sort, second = "id", int(time.time()) - 20
    ids = place_trades(erp, [second] * 300)
    unread = iter(range(11, 300))  # of the second page, which is read last

    def edit(call):
        if asks_for(call, second) and call.parameters["page_no"] == "20":
            erp.books.save(TRADE, trade(next(unread)))

    erp.intercept = edit
    pipeline.start("consumer")
    poller = pipeline.start("poller", "--stream", "trades", "--since", stamp(second - 3), TRADES_PAGE_SIZE=10)
    wait_for_log(poller, "A count proved a crowded second complete")
    assert pipeline.trade_ids() == ids
    wait_until(lambda: not pipeline.rows("SELECT 1 FROM @sync_unproven"))


def test_a_count_does_not_settle_a_second_that_lacks_an_order(pipeline, erp):
    erp.quirks.sort, erp.quirks.never_sent, second = "id", ("JY20",), int(time.time()) - 20
    place_trades(erp, [second] * 40)
    pipeline.start("consumer")
    pipeline.start("poller", "--stream", "trades", "--since", stamp(second - 3), TRADES_PAGE_SIZE=10)
    wait_until(lambda: any(call.parameters["page_size"] == "1" for call in list(erp.calls)))
    [attempts] = pipeline.column("SELECT MAX(attempts) FROM @sync_unproven")
    wait_until(lambda: pipeline.rows("SELECT 1 FROM @sync_unproven WHERE attempts > %s", attempts))


def test_one_command_accepts_a_range_and_records_who_and_why(pipeline, erp, since):
    place_trades(erp, [since + 100 * number for number in range(1, 4)])
    erp.quirks.never_sent = ("JY1", "JY2", "JY3")
    pipeline.run("poller", "--window", "--stream", "trades", "--since", stamp(since), status=1)
    accept = ["wdtsync", "accept", "--reason", "工单 4711", "--since"]
    assert "nothing was accepted" in pipeline.run(*accept, "2020-01-01", "--until", "2020-01-02", status=1).output
    assert "--reason" in pipeline.run("wdtsync", "accept", "--since", "1h", "--reason", " ", status=2).output

    assert "still unproven" in pipeline.run(*accept, "1h", "--until", stamp(since + 150), "--by", "李会计").output
    assert pipeline.column("SELECT MIN(window_start) > %s FROM @sync_unproven", stamp(since + 150)) == [1]
    pipeline.run(*accept, "1h")
    [(first, reason), *_, (second, _)] = [
        (row["accepted_by"], row["reason"]) for row in pipeline.rows("SELECT * FROM @sync_accepted ORDER BY id")
    ]
    assert (first, reason, "@" in second) == ("李会计", "工单 4711", True)

    pipeline.catch_up(since)  # the sweep meets the same doubt, and does not record it again
    assert pipeline.completeness()["complete_through"] > since + 300
    assert pipeline.report("status")["streams"]["trades"]["accepted_ranges"][0]["since"] >= stamp(since)
