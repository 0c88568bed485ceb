"""`wdtsync trace` and `wdtsync resync`."""

import time

from sandbox.erp.books import Entry
from sandbox.erp.contract import TRADE, stamp
from sandbox.ports import HOST, free_port
from tests.support.records import TEN, place, place_trades, trade, transfer


def trace(pipeline, number, status=0, **settings):
    return pipeline.run("wdtsync", "trace", number, status=status, **settings).output


def test_it_follows_an_order_through_every_stage(pipeline, erp, since):
    place(erp, trade(1, created=stamp(since), receivable="12.5", receiver_name="张三"), since + 5)
    assert "No poller has read this stream yet" in trace(pipeline, "JY1")
    pipeline.run("poller", "--window", "--since", stamp(since))
    waiting = trace(pipeline, "JY1")
    assert "Consumer lag" in waiting
    assert f"modified {stamp(since + 5)}, waiting" in waiting
    pipeline.run("consumer", "--drain")
    landed = trace(pipeline, " JY1 ")
    assert "MySQL has the ERP's current version" in landed
    assert landed.count("receivable 12.5000, 1 line") == 2
    assert "张三" not in landed
    assert "MySQL has the ERP's current version" in trace(pipeline, "jy1，")
    assert "Nothing in transfers has" in pipeline.run("wdtsync", "trace", "JY1", "--stream=transfers", status=1).output

    pipeline.rows("UPDATE @sales_trade SET receivable = 1")
    assert "changed (receivable is 1.0000 in MySQL and 12.5000 in the ERP)" in trace(pipeline, "JY1")
    erp.books.save(TRADE, trade(1), time.time() + 60)
    assert "Not polled yet" in trace(pipeline, "JY1")
    erp.books.remove(TRADE, 1)
    assert "Only MySQL has it" in trace(pipeline, "JY1")
    assert "Nothing in trades or transfers has this number" in trace(pipeline, "JY1'OR'1", status=1)


def test_it_takes_the_numbers_that_a_buyer_gives_and_several_at_once(pipeline, erp):
    for key, parcel in ((1, "SF123456789012"), (2, "YT77"), (3, "YT77")):
        order = trade(key, logistics_no=parcel)
        order["goods_list"][0]["src_tid"] = f"410000000000000000{key}"
        place(erp, order)
    pipeline.sync()
    by_parcel = pipeline.run("wdtsync", "trace", "sf", "1234", "5678", "9012").output
    assert "sf123456789012 is the tracking number of sales order JY1." in by_parcel
    assert by_parcel.count("field for field") == 1
    several = trace(pipeline, "订单号：4100000000000000001\nYT77，JY404", status=1)
    assert "4100000000000000001 is the platform order number of sales order JY1." in several
    assert "YT77 is the tracking number of sales order JY2, sales order JY3." in several
    assert (several.count("field for field"), several.count("Nothing in trades")) == (3, 1)
    assert "at most 50 numbers" in trace(pipeline, ",".join(f"JY{n}" for n in range(51)), status=2)


def test_it_says_why_an_order_is_not_there(pipeline, erp, since):
    shops = {"TRADES_SHOP_NO": "A"}
    pipeline.rows("ALTER TABLE @sales_trade ADD CONSTRAINT small CHECK (paid < 100)")
    place(erp, trade(1, shop_no="B\x1b[2J"), since)
    place(erp, trade(2, shop_no="A", paid="500"), since)
    place(erp, trade(3, shop_no="A"), TEN)
    erp.books.archive(3)
    erp.books.plant(TRADE, Entry(4, since, {"trade_no": "JY4", "shop_no": "A", "modified": stamp(since)}))
    place(erp, transfer(5, status=20), since)
    pipeline.catch_up(since, **shops)
    place(erp, trade(6, shop_no="A"), since)
    for number, reason in {
        "JY1": "its shop_no B\\u001b[2J is not in WDTSYNC_TRADES_SHOP_NO",
        "JY2": "set aside as a dead letter",
        "JY3": "before the poller's start",
        "JY4": "(open): it has no usable trade_id",
        "TF5": "its status 20 is below WDTSYNC_TRANSFERS_MIN_STATUS",
        "JY6": "Poller and sweep have passed its time",
    }.items():
        assert reason in trace(pipeline, number, **shops)


def test_it_shows_the_rest_when_the_erp_is_away(pipeline, erp):
    place_trades(erp, [TEN])
    pipeline.sync()
    output = trace(pipeline, "JY1", status=1, ERP_URL=f"http://{HOST}:{free_port()}/router/qm")
    assert all(text in output for text in ("could not ask", "1 message in", "written at"))


def test_resync_fetches_orders_and_transfers_and_names_what_it_cannot(pipeline, erp):
    place(erp, trade(1, cs_remark="first"), TEN + 100)
    pipeline.sync()
    place(erp, trade(1, cs_remark="modified went backwards"), TEN)
    place(erp, trade(2))
    erp.books.archive(2)
    place(erp, transfer(3))
    output = pipeline.run("wdtsync", "resync", "JY1，JY404", "JY2\nTF3", status=1).output
    assert "JY404: not published" in output
    pipeline.run("consumer", "--drain")
    assert pipeline.differences() == []
    assert pipeline.cursor() == 0
