"""Marks of deletion: how they are built, stored and cleared, and what they do to history."""

import itertools
import json

import pytest

from consumer.sinks.writer import Writer
from core.model.orders import Order
from core.settings.privacy import PrivacySettings
from core.state.differences import differences
from core.state.marks import mark_for
from producer.cleaning.cleaner import Cleaner
from producer.cleaning.privacy import StoredPrivacy
from sandbox.erp.contract import stamp
from sandbox.erp.gate import SID
from schemas.streams.trades import TRADES
from schemas.streams.transfers import TRANSFERS
from tests.support.records import TEN, order, trade, transfer

GONE = TEN + 900
AT = GONE * 10**6


@pytest.fixture
def write(pipeline):
    writer = Writer(pipeline.database, 40)
    return lambda *orders: writer.write([Order.decode(one.stream, one.encode()) for one in orders])


@pytest.fixture
def mark(pipeline):
    return lambda order_id=1, stream=TRADES, at=AT, **more: mark_for(
        pipeline.database, stream, order_id, SID, at=at, **more
    )


def deleted_at(pipeline, table="sales_trade"):
    return pipeline.column(f"SELECT CONCAT(deleted_at) FROM @{table}")


def history(pipeline):
    rows = pipeline.rows("SELECT CONCAT(valid_from), CONCAT(valid_to) FROM @sales_trade_history ORDER BY valid_from")
    return [tuple(row.values()) for row in rows]


def empty(pipeline):
    for table in ("sales_trade", "sales_trade_goods_list", "sales_trade_history", "sync_ledger"):
        pipeline.rows(f"DELETE FROM @{table}")


def test_a_mark_changes_only_deleted_at_and_can_refill_the_tables_alone(pipeline, erp, write, mark):
    def rows():
        tables = ("sales_trade", "sales_trade_goods_list", "stock_transfer", "stock_transfer_details_list")
        found = [pipeline.rows(f"SELECT * FROM @{table} ORDER BY 1, 2") for table in tables]
        return [[row | {"synced_at": None, "deleted_at": None} for row in table] for table in found]

    erp.business.write_history(60, TEN, TEN + 600)
    pipeline.sync()
    write(order(trade(1, [{"rec_id": "1", "new": [1.5]}], new_field={"茶": "🍵"}, paid="0")))
    before, later = rows(), 2**52
    assert all(before)
    marks = [mark(row["trade_id"], at=later) for row in before[0]]
    marks += [mark(row["transfer_id"], TRANSFERS, later) for row in before[2]]
    for refill in (False, True):
        if refill:
            empty(pipeline)
        write(*marks)
        assert rows() == before
        for table in ("sales_trade", "v_sales_trade_goods_list", "v_stock_transfer", "v_stock_transfer_details_list"):
            assert set(deleted_at(pipeline, table)) == {stamp(later // 10**6)}


def test_there_is_no_mark_for_an_order_that_is_absent_marked_or_fetched_since(write, mark):
    write(order(trade(1), TEN, AT - 1), order(trade(2), TEN, AT), order(transfer(4, status=20)))
    assert [mark(2), mark(3), mark(4, TRANSFERS)] == [None, None, None]
    assert (mark().version, mark().deleted_at) == ((stamp(TEN), AT), stamp(GONE))
    write(mark())
    assert mark(at=AT + 1) is None


def test_the_mark_and_the_history_do_not_depend_on_the_order_of_arrival(pipeline, write, mark):
    first, last = order(trade(1, [1, 2]), TEN, 1), order(trade(1, [2]), TEN + 5, 2)
    write(first, last)
    gone, back = mark(), order(trade(1, [2]), TEN + 5, AT + 1)
    for messages, end in (([first, last, gone], stamp(GONE)), ([first, last, gone, back], None)):
        for arrivals in itertools.permutations(messages):
            for size in (1, 3):
                empty(pipeline)
                for start in range(0, len(arrivals), size):
                    write(*arrivals[start : start + size])
                assert deleted_at(pipeline) == [end]
                assert history(pipeline) == [(stamp(TEN), stamp(TEN + 5)), (stamp(TEN + 5), end)]


def test_a_version_never_ends_before_it_starts(pipeline, write, mark):
    write(order(trade(1), GONE + 60))
    write(mark())
    assert (deleted_at(pipeline), history(pipeline)) == ([stamp(GONE)], [(stamp(GONE + 60), stamp(GONE + 60))])


def test_a_marked_order_differs_from_the_same_order_in_the_erp(pipeline, write, mark):
    same = order(trade(1), TEN, AT + 1)
    write(order(trade(1)))
    assert differences(pipeline.database, [same], 0) == []
    write(mark())
    assert differences(pipeline.database, [same], 0) == [(same, (stamp(TEN), AT))]


def test_an_imported_order_is_marked_and_only_the_erp_clears_that(pipeline, write, mark):
    write(order(trade(1)).imported())
    write(mark())
    write(order(trade(1), TEN + 9).imported())
    assert (deleted_at(pipeline), history(pipeline)) == ([stamp(GONE)], [])
    write(order(trade(1), TEN, AT + 1))
    assert (deleted_at(pipeline), history(pipeline)) == ([None], [(stamp(TEN), None)])


def test_a_mark_removes_no_row_even_below_the_least_status(pipeline, write, mark):
    write(order(transfer(1, status=40)))
    Writer(pipeline.database, 90).write([mark(1, TRANSFERS)])
    assert deleted_at(pipeline, "v_stock_transfer_details_list") == [stamp(GONE)]


def test_the_erps_own_data_cannot_mark_an_order(pipeline, write):
    key, when = "wdtsync.deleted_at", stamp(GONE)
    others = {"deleted_at": when, f"erp.{key}": "taken", "nested": {key: when}, "extra": json.dumps({key: when})}
    write(order(trade(1, **others, **{key: when})))
    assert deleted_at(pipeline) == [None]
    assert json.loads(*pipeline.column("SELECT extra FROM @sales_trade")) == others | {f"erp.erp.{key}": when}


def test_a_mark_hides_what_was_stored_before_the_privacy_mode_and_hashes_nothing_twice(pipeline, write, mark):
    settings = PrivacySettings(mode="hash", key="k" * 16, drop=["logistics_no"])
    record = trade(
        1, [{"rec_id": "1", "remark": "李四"}], receiver_name="张三", logistics_no="SF1", new="王五", paid="x"
    )
    hidden = Cleaner(TRADES, SID, settings).clean(record | {"modified": stamp(TEN)}, 1)
    write(hidden)
    wanted = mark()
    assert wanted.header["receiver_name"] == hidden.header["receiver_name"] != "张三"
    for stored in (hidden, order(record, TEN, 2)):
        write(stored)
        assert mark(hide=StoredPrivacy(settings, TRADES).hide_row).encode() == wanted.encode()
