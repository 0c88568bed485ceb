"""The sweep: late rows, and publishing only differences."""

import time

from sandbox.erp.contract import TRADE, stamp, unstamp
from tests.support.pipeline import wait_until
from tests.support.records import place, place_trades, trade, transfer


def read_live(pipeline, since):
    pipeline.run("poller", "--window", "--since", stamp(since))
    pipeline.run("consumer", "--drain")


def sweep(pipeline, **settings):
    """Returns the ids that it published."""
    before = {
        (m.topic(), m.partition(), m.offset()) for name in ("trades", "transfers") for m in pipeline.messages(name)
    }
    pipeline.run("poller", "--window", POLL_SWEEP_DELAY=5, **settings)
    pipeline.run("consumer", "--drain")
    messages = pipeline.messages("trades") + pipeline.messages("transfers")
    return sorted(int(m.key()) for m in messages if (m.topic(), m.partition(), m.offset()) not in before)


def test_only_late_rows_and_differences_are_published(pipeline, erp, since):
    place_trades(erp, [since + n for n in range(6)])
    place(erp, trade(7, [{"rec_id": 1, "num": "1.5", "新": [1.5, "二"]}], paid="-0.00", b=1, a=None), since)
    place(erp, transfer(20, status=20), since)
    place(erp, transfer(40, status=40), since)
    read_live(pipeline, since)

    place(erp, trade(8), since + 1)
    place(erp, transfer(21, status=20), since)
    place(erp, trade(2, [1, 2]), since + 1)  # edited within its second
    pipeline.rows("DELETE FROM @sales_trade WHERE trade_id = 3")
    pipeline.rows("UPDATE @sales_trade_goods_list SET num = 1.0001 WHERE trade_id = 4")
    assert sweep(pipeline) == [2, 3, 4, 8, 21]
    assert [difference for difference in pipeline.differences() if "extra" not in difference] == []


def test_the_sweep_compares_orders_of_full_width(pipeline, erp, since):
    erp.business.write_history(400, since, since + 300)
    read_live(pipeline, since)
    calls = len(erp.calls)
    assert sweep(pipeline) == []
    assert any(call.parameters["start_time"] == stamp(since) for call in list(erp.calls)[calls:])


def test_a_range_that_was_old_when_first_read_is_not_swept(pipeline, erp):
    now = int(time.time())
    pipeline.run("poller", "--window", "--stream", "trades", "--since", stamp(now - 5 * 3600))
    assert pipeline.cursor(name="sweep") >= now - 900
    assert sum(unstamp(call.parameters["start_time"]) < now - 901 for call in erp.calls) == 5


def test_after_an_outage_the_unswept_rest_is_swept_and_the_outage_is_not(pipeline, erp):
    now = int(time.time())
    arguments = ["poller", "--window", "--stream", "trades", "--since", stamp(now - 10_600)]
    pipeline.run(*arguments, POLL_SETTLE=10_000, POLL_SWEEP_DELAY=10_900)  # as if run 10,000 seconds ago
    place(erp, trade(1), now - 10_300)
    pipeline.run(*arguments)
    assert [order.id for order in pipeline.published()] == [1]
    assert pipeline.cursor(name="sweep") >= now - 900
    assert (
        sum(now - 5000 in range(*(unstamp(c.parameters[t]) for t in ("start_time", "end_time"))) for c in erp.calls)
        == 1
    )


def test_a_version_whose_modified_went_backwards_wins_and_survives_a_replay(pipeline, erp, since):
    place(erp, trade(1, cs_remark="first"), since + 100)
    read_live(pipeline, since)
    place(erp, trade(1, cs_remark="second"), since + 50)
    assert sweep(pipeline) == [1]
    pipeline.rewind()
    pipeline.run("consumer", "--drain", BATCH_SIZE=1)
    assert pipeline.column("SELECT cs_remark FROM @sales_trade") == ["second"]
    assert pipeline.differences() == []


def test_an_order_edited_and_landed_during_the_sweep_does_not_go_back(pipeline, erp, since):
    place(erp, trade(1, cs_remark="old"), since)
    read_live(pipeline, since)

    def edit_after_answering(call):
        if call.parameters["start_time"] != stamp(since) or "trade" not in call.parameters["method"]:
            return None
        erp.intercept = lambda call: None
        reply = erp.answer(call)
        place(erp, trade(1, cs_remark="new"), since + 200)
        pipeline.sync(f"{stamp(since + 200)}/{stamp(since + 201)}")
        return reply

    erp.intercept = edit_after_answering
    sweep(pipeline)
    assert {order.header["cs_remark"] for order in pipeline.published() if order.version.modified > stamp(since)} == {
        "new"
    }
    assert pipeline.column("SELECT cs_remark FROM @sales_trade") == ["new"]


def test_a_running_poller_sweeps_up_a_late_row_and_never_before_it_is_due(pipeline, erp):
    start = int(time.time())
    pipeline.start("poller", "--stream", "trades", "--since", stamp(start), POLL_SWEEP_DELAY=8)
    pipeline.start("consumer")
    passed = wait_until(lambda: pipeline.cursor() > start + 1 and pipeline.cursor())
    erp.books.save(TRADE, trade(1), passed)
    wait_until(lambda: pipeline.trade_ids() == {1})
    assert pipeline.published()[0].version.fetched_at >= (passed + 8) * 1e6
    # Each call reaches what was due at that moment, so the usual window is no longer than the interval.
    # A question may reach one second past its window, and so end 7 seconds before it was asked.
    times = [
        [unstamp(call.parameters[name]) for name in ("start_time", "end_time", "timestamp")] for call in [*erp.calls]
    ]
    assert min(end - first for first, end, asked in times if asked - end in (7, 8, 9)) <= 1
