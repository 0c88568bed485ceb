"""Replies from the ERP that are too large, too slow or too deeply nested."""

import gzip
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from core.errors import Unavailable
from producer.erp.replies import PastLimit, ReplyTooLarge, parse
from sandbox.ports import HOST
from tests.support.reading import client, fetch, read
from tests.support.records import TEN, place, place_trades, trade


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


def test_a_page_that_is_too_large_is_read_in_smaller_ones(erp):
    ids = place_trades(erp, [TEN + n for n in range(30)])
    for trade_id in (3, 4):
        place(erp, trade(trade_id, cs_remark="x" * 600_000), TEN + trade_id)
    delivered, unproven = read(erp, max_reply_mb=1)
    assert (sorted(delivered), unproven) == (sorted(ids), [])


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
