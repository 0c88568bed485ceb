"""Shops and warehouses, and orders that name one before it has been read."""

import threading
import time

import pytest

from consumer.sinks.writer import Writer
from core.model.listings import Listing
from sandbox.erp.contract import SHOP, TRADE, WAREHOUSE, stamp
from sandbox.erp.gate import SID
from schemas.streams.shops import SHOPS
from schemas.streams.warehouses import WAREHOUSES
from tests.support.pipeline import WITH_DIRECTORIES, events, wait_for_log, wait_until
from tests.support.records import HOUR, order, place, trade, transfer


def shops(pipeline):
    return {row["shop_no"]: row["shop_name"] for row in pipeline.rows("SELECT * FROM @shop")}


def methods(erp):
    return [call.parameters["method"] for call in [*erp.calls]]


@pytest.mark.parametrize(
    ("gateway", "quirks", "size", "calls"),
    [
        ("qimen", {"total_count": "zero_on_last_page"}, 30, 6),
        ("direct", {"shops_counted": False, "oversized_page": "shortened"}, 100, 6),
    ],
)
def test_both_lists_land_whole_with_the_disabled_rows_and_ahead_of_orders(pipeline, erp, gateway, quirks, size, calls):
    pipeline.gateway = gateway
    for name, value in quirks.items():
        setattr(erp.quirks, name, value)
    for number in range(56):
        erp.books.directories.save(SHOP, shop_no=f"店 {number}", shop_name=f"🍵'{number}'")
    pipeline.sync(SHOPS_PAGE_SIZE=size, **WITH_DIRECTORIES)
    for table, directory, name in (("shop", SHOP, "shop_name"), ("warehouse", WAREHOUSE, "name")):
        rows = pipeline.rows(f"SELECT {directory.key}, {name}, is_disabled FROM @{table} WHERE NOT is_placeholder")
        listed = erp.books.directories.records[directory]
        assert {tuple(row.values()) for row in rows} == {(c, r[name], int(r["is_disabled"])) for c, r in listed.items()}
    for_orders = ["start_time" in call.parameters for call in erp.calls]
    assert for_orders == sorted(for_orders)
    assert for_orders.count(False) == calls


def test_a_row_that_a_shifting_page_hid_is_read_in_another_pass(pipeline, erp):
    records = erp.books.directories.records

    def disable_the_first(call):
        if call.parameters["page_no"] == "1":
            erp.books.directories.save(SHOP, shop_no="TM01", is_disabled="1")

    erp.intercept = disable_the_first
    pipeline.run("poller", "--stream", "shops", "--window", SHOPS_ENABLED=True, SHOPS_PAGE_SIZE=2)
    pipeline.run("consumer", "--drain")
    assert shops(pipeline).keys() == records[SHOP].keys()


def test_no_join_dangles_when_orders_arrive_before_any_shop(pipeline, erp):
    erp.business.write_history(300, HOUR.start, HOUR.end)
    place(erp, trade(1, shop_no="gone", warehouse_no="wh01"))
    pipeline.sync()

    def dangling():
        return [
            row
            for table, column, directory in [
                ("sales_trade", "shop_no", SHOPS),
                ("sales_trade", "warehouse_no", WAREHOUSES),
                ("stock_transfer", "from_warehouse_no", WAREHOUSES),
                ("stock_transfer", "to_warehouse_no", WAREHOUSES),
            ]
            for row in pipeline.rows(
                f"SELECT t.{column} FROM @{table} t LEFT JOIN @{directory.table} d ON d.{directory.key} = t.{column} "
                f"WHERE d.{directory.key} IS NULL"
            )
        ]

    assert (dangling(), set(pipeline.column("SELECT is_placeholder FROM @shop"))) == ([], {1})
    pipeline.sync(**WITH_DIRECTORIES)
    assert dangling() == []
    assert pipeline.column("SELECT warehouse_no FROM @warehouse WHERE name = '杭州总仓'") == ["WH01"]
    found = pipeline.report("status")["directories"]
    assert [(one["rows"], one["placeholders"], one["lag"]) for one in found.values()] == [(5, ["gone"], 0), (4, [], 0)]
    assert "placeholders for gone" in pipeline.run("wdtsync", "status").output


def test_the_later_fetch_wins_and_a_placeholder_never_replaces_a_row(pipeline):
    write = Writer(pipeline.database, 40).write
    old, new = (Listing(SHOPS, SID, at, {"shop_no": "A", "shop_name": name}) for at, name in ((1, "旧"), (2, "新")))
    for batch in ([new, old], [old], [order(trade(1, shop_no="A")), order(transfer(1, to_warehouse_no="B"))]):
        write(batch)
        assert pipeline.rows("SELECT shop_name, is_placeholder FROM @shop") == [
            {"shop_name": "新", "is_placeholder": 0}
        ]
    assert pipeline.column("SELECT warehouse_no FROM @warehouse WHERE is_placeholder") == ["B"]


def test_a_running_poller_reads_on_its_schedule_and_once_for_each_unseen_code(pipeline, erp):
    poller = pipeline.start("poller", "--since", stamp(time.time()), WAREHOUSES_INTERVAL=1, **WITH_DIRECTORIES)
    pipeline.start("consumer")
    wait_until(lambda: len(shops(pipeline)) == 5 and len(methods(erp)) >= 4)
    assert methods(erp)[:4] == 2 * [SHOP.method] + 2 * [WAREHOUSE.method]

    erp.books.directories.save(WAREHOUSE, warehouse_no="WH02", name="改名仓")
    erp.books.directories.save(SHOP, shop_no="NEW", shop_name="新店")
    with erp.books.lock:
        erp.books.save(TRADE, trade(1, shop_no="NEW"))
        erp.books.save(TRADE, trade(2, shop_no="NEVER"))
    wait_until(lambda: shops(pipeline).get("NEW") == "新店" and "NEVER" in shops(pipeline))
    assert pipeline.column("SELECT name FROM @warehouse WHERE warehouse_no = 'WH02'") == ["改名仓"]

    def shop_reads_after_another_look():
        wait_for_log(poller, "Published the whole list", poller.output.count("Published the whole list") + 4)
        return methods(erp).count(SHOP.method)

    assert shop_reads_after_another_look() == shop_reads_after_another_look()


def test_orders_go_on_when_the_lists_are_refused(pipeline, erp):
    erp.quirks.directories_refused = True
    place(erp, trade(1, shop_no="A"))
    [warning] = events(pipeline.sync(SHOPS_ENABLED=True), "Could not read the shops; orders go on")
    assert "WDTSYNC_SHOPS_ENABLED=false" in warning["remedy"]
    assert (pipeline.trade_ids(), shops(pipeline)) == ({1}, {"A": None})
    assert "9003" in pipeline.run("poller", "--window", "--stream", "shops", SHOPS_ENABLED=True, status=1).output
    assert "WDTSYNC_SHOPS_ENABLED" in pipeline.run("poller", "--stream", "shops", status=2).output
    assert "WDTSYNC_SHOPS_ENABLED=false" in pipeline.run("wdtsync", "doctor", SHOPS_ENABLED=True).output


def test_orders_go_on_while_the_lists_hang(pipeline, erp):
    released = threading.Event()
    erp.intercept = lambda call: None if "start_time" in call.parameters else released.wait() and None
    place(erp, trade(1))
    try:
        poller = pipeline.sync(SHOPS_ENABLED=True, ERP_TIMEOUT=300)
    finally:
        released.set()
    [warning] = events(poller, "Could not read the shops; orders go on")
    assert (pipeline.trade_ids(), "--stream shops" in warning["remedy"]) == ({1}, True)


def test_a_shop_that_mysql_refuses_is_a_dead_letter_and_can_be_retried(pipeline):
    pipeline.rows("ALTER TABLE @shop ADD CONSTRAINT not_jd CHECK (shop_no <> 'JD01')")
    pipeline.sync(SHOPS_ENABLED=True)
    assert [(letter["stream"], letter["number"]) for letter in pipeline.open_letters()] == [("shops", "JD01")]
    assert ("dead_letters", "shops") in [(one["kind"], one["stream"]) for one in pipeline.report("status")["problems"]]
    pipeline.rows("ALTER TABLE @shop DROP CHECK not_jd")
    pipeline.run("wdtsync", "dlq", "retry")
    assert (len(shops(pipeline)), pipeline.open_letters()) == (5, [])
