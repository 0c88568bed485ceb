"""From the simulated ERP to rows, through both programs."""

import json
import time
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from core.times import BEIJING
from sandbox.erp.books import Entry
from sandbox.erp.contract import TRADE, stamp
from sandbox.erp.server import Reply
from tests.support.pipeline import events, wait_until
from tests.support.records import HOUR, TEN, place, trade

TEXTS = [
    "🙏𠮷",
    "'\"`; DROP TABLE x; --",
    "back\\slash\\",
    "100%s %(x)s %",
    "one\ntwo\r\n\tthree\0\x1a",
    " padded ",
    "NULL",
]
LARGEST = "99999999999999.9999"


@pytest.mark.parametrize(
    ("gateway", "switches"),
    [
        ("direct", {}),
        ("qimen", {"qimen_private_fields": "absent", "split_lines_keep_rec_id": False, "sort": "id"}),
        ("qimen", {"qimen_private_fields": "ciphertext", "transfer_line_ids": False}),
        ("qimen", {"qimen_private_fields": "empty", "qimen_integers_as_numbers": False, "rate_limit_per": "endpoint"}),
    ],
    ids=str,
)
def test_mysql_equals_the_erp_after_orders_changed_between_pages(pipeline, erp, gateway, switches):
    pipeline.gateway = gateway
    for name, value in switches.items():
        setattr(erp.quirks, name, value)
    since = time.time() - 5400
    erp.business.write_history(900, since, time.time())

    def keep_trading(call):
        for _ in range(5):
            erp.business.step()

    erp.intercept = keep_trading
    pipeline.run("poller", "--window", "--since", stamp(since), TRADES_PAGE_SIZE=20, POLL_SETTLE=1)
    erp.intercept = lambda call: None
    quiet_since = time.time()
    wait_until(lambda: time.time() > quiet_since + 1)
    pipeline.run("poller", "--window")
    pipeline.run("consumer", "--drain")
    assert len(pipeline.trade_ids()) > 100
    assert pipeline.differences() == []


@pytest.mark.parametrize("gateway", ["qimen", "direct"])
def test_awkward_values_land_exactly(pipeline, erp, gateway):
    pipeline.gateway = gateway
    big = 2**53 + 1
    for number, text in enumerate(TEXTS, start=1):
        place(erp, trade(number, [{"rec_id": 1, "goods_name": text}], cs_remark=text))
    money = {"paid": LARGEST, "receivable": Decimal(LARGEST), "discount": "1.50000", "profit": "-0.5", "tax": 3}
    odd_types = {"trade_no": 123, "shop_no": Decimal("1.10"), "shop_name": True, "is_sealed": True, "tags": None}
    nothing = {"buyer_message": "", "weight": "", "pay_time": "0000-00-00 00:00:00", "created": "2025-00-00 00:00:00"}
    place(erp, trade(big, [2**63 - 1], **money, **odd_types, **nothing))
    place(erp, trade(100, []))
    place(erp, trade(101, goods_list=None))
    poller = pipeline.sync()

    texts = pipeline.rows(
        "SELECT cs_remark, goods_name FROM @sales_trade JOIN @sales_trade_goods_list USING (trade_id) "
        "WHERE trade_id < 100 ORDER BY trade_id"
    )
    assert texts == [{"cs_remark": text, "goods_name": text} for text in TEXTS]
    [row] = pipeline.rows("SELECT * FROM @sales_trade WHERE trade_id = %s", big)
    assert [str(row[name]) for name in money] == [LARGEST, LARGEST, "1.5000", "-0.5000", "3.0000"]
    assert [row[name] for name in odd_types] == ["123", "1.10", "true", 1, None]
    assert {row[name] for name in [*nothing, "extra"]} == {None}
    lines = pipeline.rows("SELECT trade_id, rec_id FROM @sales_trade_goods_list WHERE trade_id >= 100")
    assert lines == [{"trade_id": big, "rec_id": 2**63 - 1}]
    assert {100, 101} <= pipeline.trade_ids()
    assert TEXTS[0] not in poller.output


def test_unknown_fields_and_unfit_values_go_to_extra_as_received(pipeline, erp):
    unfit = {
        "trade_no": "长" * 129,
        "paid": "1.00001",
        "tax": "1e15",
        "weight": "NaN",
        "trade_status": 2**31,
        "pay_time": "2025-02-30 10:00:00",
        "cs_remark": {"nested": [1, None]},
        "新字段": "🙏",
    }
    place(erp, trade(1, [{"rec_id": 1, "num": "三", "colour": "青"}], **unfit))
    poller = pipeline.sync()
    [header] = pipeline.rows("SELECT * FROM @sales_trade")
    assert json.loads(header["extra"]) == unfit
    assert {header.get(name) for name in unfit} == {None}
    assert json.loads(*pipeline.column("SELECT extra FROM @sales_trade_goods_list")) == {"num": "三", "colour": "青"}
    assert events(poller, "Published a window")[0]["values_in_extra"] == len(unfit) + 2


def test_broken_text_and_a_php_style_line_list_do_not_block_a_window(pipeline, erp):
    place(
        erp,
        trade(1, cs_remark="BROKEN", buyer_message="RAW") | {"goods_list": {"0": {"rec_id": 4}, "2": {"rec_id": 6}}},
    )
    erp.intercept = lambda call: Reply(erp.answer(call).body.replace(b"BROKEN", b"ok\xf0\x9f").replace(b"RAW", b"a\nb"))
    pipeline.sync()
    [row] = pipeline.rows("SELECT cs_remark, buyer_message, extra FROM @sales_trade")
    assert (row["cs_remark"], row["buyer_message"]) == (None, "a\nb")
    assert json.loads(row["extra"]) == {"cs_remark": "ok\\udcf0\\udc9f"}
    assert pipeline.column("SELECT rec_id FROM @sales_trade_goods_list") == [4, 6]


def test_records_with_no_usable_id_or_modified_are_kept_and_the_rest_lands(pipeline, erp):
    pipeline.gateway = "direct"
    good = {"modified": stamp(TEN), "goods_list": [], "receiver_mobile": "13000001234"}
    unusable = [
        good | {"trade_no": "JY-A"},
        good | {"trade_id": "0"},
        good | {"trade_id": "abc"},
        good | {"trade_id": str(2**63)},
        good | {"trade_id": "7", "modified": "0000-00-00 00:00:00"},
        good | {"trade_id": "8", "modified": "昨天"},
    ]
    for number, record in enumerate(unusable, start=100):
        erp.books.plant(TRADE, Entry(number, TEN, record))
    place(erp, trade(1))
    poller = pipeline.sync()
    assert pipeline.trade_ids() == {1}
    kept = [json.loads(letter["record"]) for letter in pipeline.dead_letters()]
    assert sorted(kept, key=str) == sorted(unusable, key=str)
    assert "13000001234" not in poller.output


def test_results_are_the_same_in_any_time_zones(pipeline, erp):
    place(erp, trade(1, pay_time="2025-03-09 02:30:00"), HOUR.end)  # a time that Los Angeles skipped
    place(erp, trade(2), HOUR.end + 1)
    pipeline.rows("SET GLOBAL time_zone = '-05:00'")
    try:
        pipeline.run("poller", "--window", "2025-03-01 10:00/2025-03-01T02:59:59Z", TZ="America/Los_Angeles")
        pipeline.run("consumer", "--drain", TZ="Pacific/Kiritimati", LC_ALL="C")
        [row] = pipeline.rows("SELECT modified, pay_time, synced_at FROM @sales_trade")
    finally:
        pipeline.rows("SET GLOBAL time_zone = SYSTEM")
    assert (str(row["modified"]), str(row["pay_time"])) == ("2025-03-01 10:59:59", "2025-03-09 02:30:00")
    assert abs(row["synced_at"].replace(tzinfo=BEIJING) - datetime.now(BEIJING)) < timedelta(minutes=10)


@pytest.mark.parametrize("moves_modified", [True, False])
def test_reading_again_picks_up_a_line_edit_whether_or_not_it_moved_modified(pipeline, erp, moves_modified):
    erp.quirks.line_edit_moves_modified = moves_modified
    erp.business.write_history(200, TEN, TEN + 600)
    pipeline.sync()
    edits = erp.business.sales.events["edit_line"]
    erp.business.write_history(600, TEN + 601, TEN + 1800)
    pipeline.sync()
    assert erp.business.sales.events["edit_line"] > edits
    assert pipeline.differences() == []


@pytest.mark.parametrize("fate", ["cancelled", "vanishes"])
def test_an_order_merged_away_is_cancelled_or_stays_as_last_seen(pipeline, erp, fate):
    erp.quirks.merged_away_order = fate
    erp.business.write_history(300, TEN, TEN + 600)
    pipeline.sync()
    erp.business.write_history(600, TEN + 601, TEN + 1800)
    pipeline.sync()
    differences = pipeline.differences()
    assert all(difference.endswith("only in MySQL") for difference in differences)
    assert bool(differences) == (fate == "vanishes")
