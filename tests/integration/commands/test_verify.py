"""`wdtsync verify`."""

import time
from decimal import Decimal

from sandbox.erp.books import Entry
from sandbox.erp.contract import TRADE, stamp
from tests.support.pipeline import wait_until
from tests.support.records import HOUR, TEN, place, place_trades, trade, transfer

THE_HOUR = ("--since", stamp(HOUR.start), "--until", stamp(HOUR.end))


def named(report, stream="trades"):
    return {(one["kind"], one["id"], one["number"]) for one in report["streams"][stream]["differences"]}


def test_it_names_exactly_the_damaged_orders_and_repair_mends_only_those(pipeline, erp):
    for trade_id in range(1, 9):
        place(erp, trade(trade_id, [1, 2], receivable="10.5000", receiver_name="张三"), TEN + trade_id)
    for record in (transfer(20, status=20), transfer(40, goods_count="7")):
        place(erp, record)
    pipeline.sync()
    erp.books.archive(8)
    assert "No differences in 9 " in pipeline.run("wdtsync", "verify", *THE_HOUR).output

    pipeline.rows("DELETE FROM @sales_trade WHERE trade_id IN (1, 8)")
    pipeline.rows("DELETE FROM @sales_trade_goods_list WHERE trade_id = 2 AND rec_id = 2")
    pipeline.rows("UPDATE @sales_trade SET receivable = 10.5001, receiver_name = '李四' WHERE trade_id = 3")
    place(erp, trade(4, [1, 2], receivable="10.5000"), TEN + 100)
    report = pipeline.report("verify", *THE_HOUR, status=1)
    kinds = {1: "missing", 2: "different", 3: "different", 4: "stale", 8: "missing"}
    assert (named(report), named(report, "transfers")) == ({(k, i, f"JY{i}") for i, k in kinds.items()}, set())
    assert report["streams"]["trades"]["days"] == [
        {
            "day": "2025-03-01",
            "erp": {"orders": 8, "amount": "84.0000"},
            "mysql": {"orders": 6, "amount": "63.0001"},
            "in_flight": 0,
        }
    ]
    assert report["streams"]["transfers"]["days"][0]["erp"] == {"orders": 1, "amount": "7.0000"}
    assert len(pipeline.published()) == 8

    output = pipeline.run("wdtsync", "verify", *THE_HOUR, "--repair", status=1).output
    assert "JY2 (trade_id 2): line 2 is missing" in output
    assert "receiver_name differs; receivable is 10.5001 in MySQL and 10.5000 in the ERP" in output
    assert [name for name in ("张三", "李四") if name in output + str(report)] == []
    assert sorted(order.id for order in pipeline.published()) == sorted([*range(1, 9), *kinds])
    pipeline.run("consumer", "--drain")
    assert pipeline.report("verify", *THE_HOUR)["agrees"]
    assert pipeline.differences() == []


def test_an_emptied_table_is_summed_up_and_replay_is_suggested(pipeline, erp):
    place_trades(erp, range(TEN, TEN + 60))
    pipeline.sync()
    pipeline.rows("DELETE FROM @sales_trade")
    output = pipeline.run("wdtsync", "verify", *THE_HOUR, status=1).output
    assert output.count("(trade_id ") == 50
    assert all(text in output for text in ("and 10 more", "60 differences", "`wdtsync replay`"))
    assert len(named(pipeline.report("verify", *THE_HOUR, status=1))) == 60


def test_what_only_mysql_has_is_named_and_never_deleted(pipeline, erp):
    place_trades(erp, [TEN] * 4)
    erp.books.plant(TRADE, Entry(5, TEN, {"trade_no": "JY5\x1b[2J[red]", "modified": stamp(TEN)}))
    pipeline.sync()
    erp.books.remove(TRADE, 1)
    erp.books.remove(TRADE, 2)
    pipeline.rows("DELETE FROM @sales_trade WHERE trade_id = 2")
    place(erp, trade(3, cs_remark="edited"), HOUR.end + 5000)  # out of the range, and never read
    report = pipeline.report("verify", *THE_HOUR, "--repair", status=1)
    assert named(report) == {
        ("only_in_mysql", 1, "JY1"),
        ("only_in_mysql", 2, None),
        ("stale", 3, "JY3"),
        ("unusable", None, "JY5\x1b[2J[red]"),
    }
    pipeline.run("consumer", "--drain")
    assert pipeline.trade_ids() == {1, 3, 4}
    assert pipeline.column("SELECT cs_remark FROM @sales_trade WHERE trade_id = 3") == ["edited"]
    assert "JY5\\u001b[2J[red]" in pipeline.run("wdtsync", "verify", *THE_HOUR, status=1).output
    assert len(pipeline.dead_letters()) == 1


def test_orders_in_flight_are_not_differences(pipeline, erp, since):
    place_trades(erp, [since + 10] * 12)
    pipeline.catch_up(since)
    in_kafka = pipeline.cursor() + 1
    for trade_id in (1, 20):
        place(erp, trade(trade_id, cs_remark="in Kafka"), in_kafka)
    wait_until(lambda: time.time() > in_kafka)
    pipeline.run("poller", "--window")
    unread = pipeline.cursor() + 1
    for trade_id in (2, 3, 4, 5, 6, 21):
        place(erp, trade(trade_id, cs_remark="not polled"), unread)
    wait_until(lambda: time.time() > unread + 2)

    trades = pipeline.report("verify", "--since", stamp(since))["streams"]["trades"]
    assert (trades["in_flight"], sum(day["mysql"]["orders"] for day in trades["days"])) == (8, 6)
    erp.calls.clear()
    earlier = pipeline.report("verify", "--since", stamp(since), "--until", stamp(since + 60))
    assert earlier["streams"]["trades"]["in_flight"] == 6
    assert not any("trade_no" in call.parameters for call in erp.calls)


def test_a_busy_pipeline_shows_no_difference_and_totals_match_sql(pipeline, erp, since):
    erp.business.write_history(600, since, time.time())
    settings = {"POLL_SETTLE": 1}
    pipeline.start("poller", "--since", stamp(since), **settings)
    pipeline.start("consumer")
    with erp.business.trading(steps_per_second=40):
        wait_until(pipeline.trade_ids)
        for until in ("now", "5s", "now"):
            assert pipeline.report("verify", "--since", stamp(since), "--until", until, **settings)["agrees"]
    wait_until(lambda: not pipeline.differences())
    days = pipeline.report("verify", "--since", stamp(since))["streams"]["trades"]["days"]
    assert [(day["erp"]["orders"], Decimal(day["erp"]["amount"])) for day in days] == [
        tuple(row.values())
        for row in pipeline.rows("SELECT COUNT(*), SUM(receivable) FROM @sales_trade GROUP BY DATE(modified)")
    ]


def test_repair_lands_a_version_whose_modified_went_backwards_and_removes_a_reopened_transfer(pipeline, erp):
    place(erp, trade(1, cs_remark="first"), TEN + 100)
    place(erp, transfer(2), TEN)
    pipeline.sync()
    place(erp, trade(1, cs_remark="second"), TEN + 50)
    place(erp, transfer(2, status=20), TEN + 50)
    report = pipeline.report("verify", *THE_HOUR, "--repair", status=1)
    assert (named(report), named(report, "transfers")) == ({("different", 1, "JY1")}, {("stale", 2, "TF2")})
    pipeline.run("consumer", "--drain")
    assert pipeline.differences() == []
