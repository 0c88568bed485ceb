"""Wholesale orders land, and what is past a limit is named."""

import json
import random
from contextlib import contextmanager

import psutil
import pytest

from core.model.orders import MOST_BYTES, MOST_LINES
from sandbox.erp.contract import TRADE, stamp
from sandbox.erp.server import Reply
from tests.support.records import HOUR, ONE_WINDOW, TEN, order, place, trade


def wholesale(erp, lines):
    record = erp.books.get(TRADE, erp.business.sales.place(TEN))
    return record | {"goods_list": [record["goods_list"][0] | {"rec_id": str(n)} for n in range(1, lines + 1)]}


@contextmanager
def max_allowed_packet(pipeline, size):
    pipeline.rows("SET GLOBAL max_allowed_packet = %s", size)
    try:
        yield
    finally:
        pipeline.rows("SET GLOBAL max_allowed_packet = DEFAULT")


def test_an_order_of_5000_lines_lands_even_through_a_small_max_allowed_packet(pipeline, erp):
    place(erp, wholesale(erp, 5000))
    with max_allowed_packet(pipeline, 2**18):
        pipeline.sync()
    assert pipeline.column("SELECT COUNT(*) FROM @sales_trade_goods_list") == [5000]
    assert pipeline.differences() == []


def test_a_row_above_max_allowed_packet_is_named_and_lands_once_that_is_raised(pipeline):
    pipeline.publish(order(trade(1)), order(trade(2, cs_remark="长" * 500_000)), order(trade(3)))
    with max_allowed_packet(pipeline, 2**20):
        pipeline.run("consumer", "--drain")
    [letter] = pipeline.open_letters()
    assert (letter["number"], "max_allowed_packet" in letter["reason"], pipeline.trade_ids()) == ("JY2", True, {1, 3})
    pipeline.run("wdtsync", "dlq", "retry")
    assert pipeline.column("SELECT CHAR_LENGTH(cs_remark) FROM @sales_trade WHERE trade_id = 2") == [500_000]


def test_orders_past_a_limit_are_kept_whole_on_a_topic_with_the_brokers_default_limit(pipeline, erp):
    pipeline.gateway = "direct"
    pipeline.limit_message_size("dead-letters", 1_048_588)
    too_long = trade(2, range(1, MOST_LINES + 2))
    too_large = trade(3, unknown=random.Random(1).randbytes(MOST_BYTES // 2).hex())
    for record in (trade(1), too_long, too_large):
        place(erp, record)
    pipeline.sync()
    assert pipeline.trade_ids() == {1}
    reasons = {letter["number"]: letter["reason"] for letter in pipeline.open_letters()}
    assert reasons["JY2"] == "its 25,001 lines are past the limit of 25,000"
    assert "past the limit of 16 MiB" in reasons["JY3"]
    kept = json.loads(pipeline.run("wdtsync", "dlq", "show", "JY3").output)["record"]
    assert kept == too_large | {"modified": stamp(TEN)}


def test_one_order_past_the_reply_limit_is_named_with_its_second(pipeline, erp):
    place(erp, trade(1, cs_remark="x" * 2**20))
    output = pipeline.run("poller", "--window", HOUR, ERP_MAX_REPLY_MB=1, status=1).output
    assert all(text in output for text in ("limit of 1 MiB", "WDTSYNC_ERP_MAX_REPLY_MB", f"{stamp(TEN)}/{stamp(TEN)}"))


def test_the_deepest_order_allowed_lands_and_deeper_ones_are_dead_letters(pipeline, erp):
    pipeline.gateway = "direct"
    deep = {levels: "[" * levels + "]" * levels for levels in (99, 100, 497)}
    orders = ",".join(f'{{"trade_id":{n},"trade_no":"JY{n}","modified":"{stamp(TEN)}","deep":{deep[n]}}}' for n in deep)
    body = f'{{"code":0,"total_count":3,"trades":[{orders}]}}'.encode()
    erp.intercept = lambda call: Reply(body) if "trade_query" in call.path else None
    pipeline.sync(ONE_WINDOW)
    assert json.loads(*pipeline.column("SELECT extra->'$.deep' FROM @sales_trade")) == json.loads(deep[99])
    assert ["levels of nesting" in letter["reason"] for letter in pipeline.open_letters()] == [True, True]
    assert "[" in pipeline.run("wdtsync", "dlq", "show", "JY497").output


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        (lambda: '"cs_remark":"🙏' + "x" * 63 * 2**20 + '"', 0),
        (lambda: ",".join(f'"key{n}":0' for n in range(2_000_000)), 0),
        (lambda: '"cs_remark":"' + "x" * 100 * 2**20 + '"', 1),
        (lambda: '"goods_list":[' + "{}," * 20_000_000 + "{}]", 1),
    ],
    ids=["wide text", "many fields", "long reply", "dense reply"],
)
def test_what_is_past_a_limit_is_named_under_a_memory_cap(pipeline, erp, fields, status):
    pipeline.gateway = "direct"
    body = f'{{"code":0,"total_count":1,"trades":[{{"trade_id":1,"modified":"{stamp(TEN)}",{fields()}}}]}}'.encode()

    def cap_and_answer(call):
        psutil.Process(poller.pid).rlimit(psutil.RLIMIT_DATA, (2**30, 2**30))
        return Reply(body)

    erp.intercept = cap_and_answer
    poller = pipeline.start("poller", "--stream", "trades", "--window", ONE_WINDOW)
    assert "past the limit" in pipeline.finish(poller, status).output
