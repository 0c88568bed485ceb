"""Wholesale orders land, and what is past a limit is named."""

import gzip
import json
import random
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from core.errors import Unavailable
from core.model.orders import MOST_BYTES, MOST_LINES
from producer.erp.replies import PastLimit, ReplyTooLarge, parse
from sandbox.erp.contract import TRADE, stamp
from sandbox.erp.server import Reply
from sandbox.ports import HOST
from tests.support.reading import client, fetch, read
from tests.support.records import HOUR, ONE_WINDOW, TEN, order, place, place_trades, trade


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


@contextmanager
def endless_server(chunks, **headers):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_response_only(200)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            with suppress(ConnectionError):
                for chunk in chunks():
                    self.wfile.write(chunk)

    with HTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://{HOST}:{server.server_port}/router/qm"
        server.shutdown()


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


def test_a_page_that_is_too_large_is_read_in_smaller_ones(erp):
    ids = place_trades(erp, [TEN + n for n in range(30)])
    for trade_id in (3, 4):
        place(erp, trade(trade_id, cs_remark="x" * 600_000), TEN + trade_id)
    delivered, unproven = read(erp, max_reply_mb=1)
    assert (sorted(delivered), unproven) == (sorted(ids), [])


def test_one_order_past_the_reply_limit_is_named_with_its_second(pipeline, erp):
    place(erp, trade(1, cs_remark="x" * 2**20))
    output = pipeline.run("poller", "--window", HOUR, ERP_MAX_REPLY_MB=1, status=1).output
    assert all(text in output for text in ("limit of 1 MiB", "WDTSYNC_ERP_MAX_REPLY_MB", f"{stamp(TEN)}/{stamp(TEN)}"))


def test_a_reply_with_no_end_is_refused_also_when_compressed(erp):
    for chunk, headers in [(b" " * 2**16, {}), (gzip.compress(b" " * 2**24), {"Content_Encoding": "gzip"})]:
        with (
            endless_server(lambda chunk=chunk: iter(lambda: chunk, None), **headers) as url,
            pytest.raises(ReplyTooLarge),
        ):
            fetch(client(erp, url=url, max_reply_mb=2))


def test_a_reply_that_only_trickles_times_out(erp):
    pace = threading.Event()
    with (
        endless_server(lambda: iter(lambda: pace.wait(0.01) or b" ", None)) as url,
        pytest.raises(Unavailable, match="TimeoutError"),
    ):
        fetch(client(erp, url=url, timeout=0.1))


def test_a_reply_that_is_dense_or_deep_is_refused_unparsed():
    with pytest.raises(ReplyTooLarge, match="commas and brackets"):
        parse(b"[" + b"{}," * 30_000 + b"{}]", 1)
    with pytest.raises(PastLimit, match="500 levels"):
        parse(b"[" * 501 + b"]" * 501, 1)
    brackets_in_text = ["\\", "[{" * 600, '"' + "[" * 600, "]" * 600]
    assert parse(json.dumps(brackets_in_text).encode(), 1) == brackets_in_text
    with pytest.raises(PastLimit):
        parse(b'["' + b"]" * 600 + b'",' + b"[" * 500 + b"]" * 501, 1)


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
