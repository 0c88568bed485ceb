"""`wdtsync forget`, and every way by which a buyer's details could come back."""

import time

import pytest

from consumer.sinks.prepared import prepare
from consumer.sinks.writer import Writer
from core.mysql.database import Database
from core.runtime.lifecycle import in_background
from core.settings.privacy import PrivacySettings
from core.times import to_text
from producer.cleaning.cleaner import Cleaner
from sandbox.erp.books import Entry
from sandbox.erp.contract import REFUND, RETURN, STOCKOUT, TRADE, stamp
from sandbox.erp.gate import SID
from schemas.streams.stockouts import STOCKOUTS
from tests.support.buyers import PHONE
from tests.support.pipeline import wait_for_log, wait_until
from tests.support.records import TEN, order, trade

OTHER = "13800000000"
SALES = "trades", "refunds", "stockouts", "returns"
ONLY_SALES = {f"{name}_ENABLED": False for name in ("TRANSFERS", "PURCHASES", "RECEIPTS", "PRODUCTS", "STOCK")}


def tables_with(pipeline, text):
    tables = pipeline.column("SHOW FULL TABLES WHERE table_type <> 'VIEW'")
    return {table.removeprefix("jry_wdt_") for table in tables if text in str(pipeline.rows(f"TABLE {table}"))}


def messages(pipeline):
    names = [*SALES, *(f"json.{name}" for name in SALES), "dead-letters"]
    return {(name, one.partition(), one.offset()): one.value() for name in names for one in pipeline.messages(name)}


def topics_with(found, text):
    return {name for (name, *_), value in found.items() if text.encode() in value}


@pytest.mark.streams
@pytest.mark.parametrize("_", [pytest.param("enterprise"), pytest.param("flagship", marks=pytest.mark.flagship)])
def test_a_forgotten_phone_is_in_no_table_and_no_new_message_after_replays_and_repairs(pipeline, erp, since, _):
    add, buyer = erp.documents.add, {"receiver_mobile": PHONE, "shop_no": "TM/01", "checker_name": "王审", "paid": 7}
    first = add(TRADE, since, [{"src_tid": "T1", "remark": PHONE}], trade_no="JY1", **buyer)
    add(TRADE, since, [{"src_tid": "T1"}], trade_no="JY2", **buyer)  # split from the first
    add(TRADE, since, [{"src_tid": "T1"}], trade_no="JY3", **buyer | {"receiver_mobile": OTHER, "shop_no": "S2"})
    add(STOCKOUT, since, stockout_no="CK1", trade_no="JY2", receiver_mobile=PHONE)
    add(REFUND, since, [{"sales_tid": "JY1"}], refund_no="TK1", sales_tid="JY1", remark=PHONE)
    add(RETURN, since, stockin_no="RK1", refund_no="TK1", remark=PHONE)
    add(REFUND, since, [], refund_no="TK0", shop_no="TM/01", tid="T1", sales_tid="", refund_reason=PHONE)
    period = "--since", stamp(since), "--until", stamp(since + 60)

    def run(*command, status=0):
        return pipeline.run(*command, status=status, **ONLY_SALES).output

    def land():
        run("consumer", "--drain")
        run("wdtsync", "mirror", "--drain")

    run("poller", "--window", f"{stamp(since)}/{stamp(since + 60)}")
    erp.documents.change(TRADE, first, since + 1, paid=8)
    run("wdtsync", "resync", "JY1")
    land()
    assert tables_with(pipeline, PHONE) >= {"sales_trade_history", "sales_stockout", "refund", "refund_stockin"}
    before, versions = messages(pipeline), pipeline.rows("SELECT digest, paid FROM @sales_trade_history")
    assert len(topics_with(before, PHONE)) == 8

    assert "--yes" in run("wdtsync", "forget", "JY1", status=1)
    assert "JY404" in run("wdtsync", "forget", "JY1", "JY404", "--yes", status=1)
    assert "different buyers" in run("wdtsync", "forget", "T1", "--yes", status=1)
    assert not pipeline.rows("TABLE @sync_forgotten")
    said = run("wdtsync", "forget", "订单号：jy1", "--yes")
    assert "6 documents" in said
    assert to_text(time.time() + 38 * 86400)[:7] in said  # 30 days, a segment of 7, and the rest of the last day
    assert tables_with(pipeline, PHONE) == set()
    mirrored = max((one for one in pipeline.mirrored() if one["trade_no"] == "JY1"), key=lambda one: one["version"])
    assert (mirrored["receiver_mobile"], float(mirrored["paid"])) == (None, 8)
    run("wdtsync", "verify", *period)

    run("wdtsync", "replay", "--from-start", "--yes")
    run("consumer", "--drain")
    assert tables_with(pipeline, PHONE) == set()
    pipeline.rows("DELETE FROM @sales_stockout")
    add(REFUND, since + 2, [{"sales_tid": "JY2"}], refund_no="TK2", sales_tid="JY2", remark=PHONE)
    add(TRADE, since + 2, [{"src_tid": "T1"}], trade_no="JY4", **buyer)
    add(
        STOCKOUT,
        since + 2,
        stockout_no="CK4",
        trade_no="JY4",
        src_trade_no="T1",
        shop_no="TM/01",
        receiver_mobile=PHONE,
    )
    run("wdtsync", "verify", *period, "--repair", status=1)
    land()
    pipeline.run("wdtsync", "mirror", "--drain", KAFKA_GROUP=f"{pipeline.prefix}-again")
    new = {place: value for place, value in messages(pipeline).items() if place not in before}
    assert (topics_with(new, PHONE), tables_with(pipeline, PHONE)) == (set(), set())
    assert topics_with(new, "CK1") >= {"stockouts", "json.stockouts"}
    assert "refund" in tables_with(pipeline, "TK2")
    assert pipeline.rows("SELECT digest, paid FROM @sales_trade_history WHERE trade_no <> 'JY4'") == versions
    kept = pipeline.rows("SELECT receiver_mobile, checker_name FROM @sales_trade ORDER BY trade_no")
    assert [tuple(row.values()) for row in kept] == [(None, "王审"), (None, "王审"), (OTHER, "王审"), (None, "王审")]


def test_dead_letters_and_extra_lose_the_details_and_keep_all_else(pipeline, erp):
    buyer = {"receiver_mobile": PHONE, "mobile2": PHONE, "paid": "a lot"}
    erp.books.plant(TRADE, Entry(7, TEN, trade("?", trade_no="JY7", receiver_mobile=OTHER, big="x" * 2**20)))
    erp.books.plant(TRADE, Entry(8, TEN + 1, trade("?", [{"remark": PHONE}], trade_no="JY8", **buyer)))
    pipeline.rows("ALTER TABLE @sales_trade ADD CONSTRAINT not_nine CHECK (trade_id <> 9)")
    pipeline.publish(order(trade(1, **buyer)), order(trade(9, **buyer)))
    pipeline.sync()
    letters = pipeline.open_letters()
    assert (len(letters), "sales_trade" in tables_with(pipeline, PHONE)) == (3, True)

    pipeline.publish(order(trade(1, **buyer), TEN + 1))
    pipeline.run("wdtsync", "mirror", "--drain")
    forgetting = pipeline.start("wdtsync", "forget", "JY1,JY8", "JY9", "--yes")
    wait_for_log(forgetting, "Let the consumers catch up")
    pipeline.run("consumer", "--drain")
    assert "2 dead letters" in pipeline.finish(forgetting).output
    winners = {one["trade_id"]: one for one in sorted(pipeline.mirrored(), key=lambda one: one["version"])}
    assert (winners.keys(), PHONE in str(winners)) == ({1, 9}, False)
    assert OTHER in pipeline.run("wdtsync", "dlq", "show", "JY7").output
    pipeline.rewind()
    pipeline.sync()
    assert PHONE not in str(pipeline.dead_letters())
    assert pipeline.open_letters() == letters
    pipeline.rows("ALTER TABLE @sales_trade DROP CHECK not_nine")
    pipeline.run("wdtsync", "dlq", "retry", "JY9")
    assert pipeline.column("SELECT extra FROM @sales_trade") == ['{"paid": "a lot", "mobile2": null}'] * 2
    assert tables_with(pipeline, PHONE) == set()


def test_it_waits_for_a_write_under_way_and_refuses_a_number_that_ties_a_crowd(pipeline):
    writer = Writer(pipeline.database, 40)
    writer.write(
        [order(trade(number, [{"src_tid": "T1" if number > 1 else "T2"}])) for number in (1, *range(100, 201))]
    )
    assert "more than 100 documents" in pipeline.run("wdtsync", "forget", "JY100", "--yes", status=1).output
    with pipeline.database.transaction() as sql:
        # A part of the same platform order, which `forget` cannot see yet.
        writer.write_within(sql, [prepare(order(trade(2, [{"src_tid": "T2"}], receiver_mobile=PHONE)))])
        forgetting = pipeline.start("wdtsync", "forget", "JY1", "--yes")
        waiting = "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT%FOR UPDATE'"
        wait_until(lambda: pipeline.rows(waiting) or forgetting.poll() is not None)
    pipeline.finish(forgetting)
    assert (2 in pipeline.trade_ids(), tables_with(pipeline, PHONE)) == (True, set())


@pytest.mark.streams("stockouts")
def test_a_follower_that_another_connection_has_not_committed_yet_is_erased_too(pipeline):
    Writer(pipeline.database, 40).write([order(trade(1, [{"src_tid": "T1"}]))])
    pipeline.run("wdtsync", "forget", "JY1", "--yes")
    record = {
        "stockout_id": "1",
        "trade_no": "JY2",
        "receiver_mobile": PHONE,
        "modified": stamp(TEN),
        "details_list": [],
    }
    stockout = Cleaner(STOCKOUTS, SID, PrivacySettings()).clean(record, 0)
    other = Writer(Database(pipeline.settings.mysql), 40)
    with pipeline.database.transaction() as sql:
        Writer(pipeline.database, 40).write_within(sql, [prepare(stockout)])
        # Only this order, a new part of the forgotten one, ties the stock-out to the buyer.
        writing = in_background(lambda: other.write([order(trade(2, [{"src_tid": "T1"}]))]))
        waiting = "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'SELECT 1%sync_account%FOR UPDATE'"
        wait_until(lambda: pipeline.rows(waiting) or writing.done())
    assert writing.result() == 1
    assert pipeline.column("SELECT receiver_mobile FROM @sales_stockout") == [None]
    assert tables_with(pipeline, PHONE) == set()
