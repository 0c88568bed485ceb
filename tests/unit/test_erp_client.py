import json
import threading
import time
from pathlib import Path

import pytest

from core.errors import Failure, Unavailable
from core.settings.privacy import PrivacySettings
from producer.cleaning.cleaner import Cleaner
from producer.erp.clock import ErpClock
from producer.erp.refusals import BadCredentials, RateLimited, WindowTooLong
from producer.erp.signing import sign_direct, sign_qimen
from sandbox.erp import gate
from sandbox.erp.server import Reply
from sandbox.ports import HOST, free_port
from schemas.streams.trades import TRADES
from schemas.streams.transfers import TRANSFERS
from tests.support.reading import NoWaiting, client, fetch
from tests.support.records import place, trade, transfer

DATA = Path(__file__).parents[1] / "data"
VECTORS = json.loads((DATA / "signing-vectors.json").read_bytes())
GATEWAYS = ["qimen", "direct"]


def example(name):
    return Reply((DATA / "replies" / f"{name}.json").read_bytes())


def answer_first_with(erp, *replies):
    waiting = list(replies)
    erp.intercept = lambda call: waiting.pop(0) if waiting else None


@pytest.mark.parametrize("sign", [sign_direct, gate.direct_signature])
@pytest.mark.parametrize("vector", VECTORS["direct"], ids=lambda vector: vector["name"])
def test_direct_signing_vectors(sign, vector):
    assert sign(vector["params"], vector["secret"]) == vector["expected"]


@pytest.mark.parametrize("sign", [sign_qimen, gate.qimen_signature])
@pytest.mark.parametrize("vector", VECTORS["qimen"], ids=lambda vector: vector["name"])
def test_qimen_signing_vectors(sign, vector):
    assert sign(vector["params"], vector["secret"]) == vector["expected"]


@pytest.mark.parametrize(
    ("gateway", "method"), [("direct", "md5"), ("qimen", "md5"), ("qimen", "hmac"), ("qimen", "hmac-sha256")]
)
def test_a_chinese_filter_is_signed_and_the_reply_is_utf8_whatever_its_header_says(erp, gateway, method):
    erp.quirks.content_type = "text/html; charset=gbk"
    place(erp, transfer(1, from_warehouse_no="𠮷 一号仓&=+", remark="备货📦"))
    page = fetch(client(erp, gateway, sign_method=method), TRANSFERS, from_warehouse_no="𠮷 一号仓&=+")
    assert [record["remark"] for record in page.records] == ["备货📦"]


@pytest.mark.parametrize("gateway", GATEWAYS)
@pytest.mark.parametrize(("name", "stream"), [("trade", TRADES), ("transfer", TRANSFERS)])
def test_every_field_of_the_example_replies_has_a_column(erp, gateway, name, stream):
    erp.intercept = lambda call: example(f"{gateway}-{name}")
    [record] = fetch(client(erp, gateway), stream).records
    cleaner = Cleaner(stream, "sid", PrivacySettings())
    assert len(cleaner.clean(record, 0).lines) == len(record[stream.line_list]) > 0
    assert not cleaner.extra_counts


@pytest.mark.parametrize("gateway", GATEWAYS)
def test_an_empty_reply_is_an_empty_page(erp, gateway):
    erp.intercept = lambda call: example(f"{gateway}-empty")
    page = fetch(client(erp, gateway))
    assert (page.records, page.total) == ([], 0)


@pytest.mark.parametrize(
    ("name", "kind", "said"),
    [
        ("direct-error-rate-limit", RateLimited, "1012: 示例：调用过于频繁"),
        ("direct-error-window", WindowTooLong, "2180: 示例：时间跨度过大"),
        ("qimen-error-erp-as-errorcode", WindowTooLong, "2180"),
        ("qimen-error-erp-as-sub-code", RateLimited, "15/1012"),
        ("qimen-error-gateway", BadCredentials, "25: Invalid signature. Check WDTSYNC_ERP_APP_SECRET"),
        ("qimen-error-rate-limit", RateLimited, "12 more seconds"),
    ],
)
def test_the_example_errors_are_told_apart(erp, name, kind, said):
    erp.intercept = lambda call: example(name)
    with pytest.raises(Failure, match=said) as raised:
        fetch(client(erp, name.split("-")[0]))
    assert raised.type is kind


@pytest.mark.parametrize("gateway", GATEWAYS)
@pytest.mark.parametrize(
    "reply",
    [
        Reply(b""),
        Reply(b"{}"),
        Reply(b"[]"),
        Reply(b"null"),
        Reply(b"<html>Bad gateway</html>"),
        Reply(b'{"total_count":0,"trades":[]}'),
        Reply(b'{"response":{"total_count":0,"trades":[]}}'),
        Reply(b'{"code":null,"response":{"errorcode":null}}'),
        Reply(b'{"code":0,"trades":"none","response":{"errorcode":0,"trades":"none"}}'),
        Reply(b'{"code":0,"response":{"errorcode":0},"trades":[{"trade_id'),
        Reply(b'{"code":0,"orders":[{}],"response":{"errorcode":0,"orders":[{}]}}'),
        Reply(b'{"code":0,"response":{"errorcode":0}}', 500),
        Reply(b'{"code":0,"response":{"errorcode":0}}', 302),
        Reply(b'{"code":0,"response":{"errorcode":0}}', 403),
    ],
    ids=str,
)
def test_a_reply_that_does_not_say_success_is_never_an_empty_page(erp, gateway, reply):
    erp.intercept = lambda call: reply
    with pytest.raises(Failure):
        fetch(client(erp, gateway))


@pytest.mark.parametrize(
    ("gateway", "reply"),
    [
        ("direct", Reply(b"", 502)),
        ("direct", Reply(b"", 429)),
        ("direct", Reply(b'{"code":0,"tra')),
        ("direct", Reply.of({"code": 1020, "message": "系统错误"})),
        ("qimen", Reply.of({"response": {"flag": "failure", "code": 10}})),
        ("qimen", Reply.of({"error_response": {"code": 15, "sub_code": "isp.http-read-timeout"}})),
    ],
    ids=str,
)
def test_passing_faults_are_retried_with_growing_waits(erp, gateway, reply):
    place(erp, trade(1))
    answer_first_with(erp, reply, reply, reply)
    lifecycle = NoWaiting()
    assert fetch(client(erp, gateway, lifecycle)).total == 1
    assert lifecycle.waits == [1, 2, 4]


def test_a_ban_is_waited_out_for_as_long_as_the_erp_says(erp):
    answer_first_with(erp, example("qimen-error-rate-limit"))
    lifecycle = NoWaiting()
    fetch(client(erp, lifecycle=lifecycle))
    assert lifecycle.waits == [12]


@pytest.mark.parametrize("style", ["errorcode", "sub_code", "error_response"])
@pytest.mark.parametrize("gateway", GATEWAYS)
@pytest.mark.parametrize("setting", ["sid", "app_key", "app_secret"])
def test_wrong_credentials_are_named_and_not_retried(erp, style, gateway, setting):
    erp.quirks.qimen_errors = style
    with pytest.raises(Failure, match=f"WDTSYNC_ERP_{setting.upper()}"):
        fetch(client(erp, gateway, **{setting: "mistyped"}))
    assert len(erp.calls) == 1


def test_a_stalled_reply_times_out_and_is_asked_for_again(erp):
    place(erp, trade(1))
    released = threading.Event()
    erp.intercept = lambda call: released.wait() and None if len(erp.calls) == 1 else None
    assert fetch(client(erp, timeout=0.5)).total == 1
    released.set()


def test_an_unreachable_erp_is_named_without_the_signed_url(erp):
    with pytest.raises(Unavailable, match=r"WDTSYNC_ERP_URL.*Connection refused") as raised:
        fetch(client(erp, url=f"http://{HOST}:{free_port()}/router/qm"))
    assert gate.APP_KEY not in str(raised.value)


@pytest.mark.parametrize("gateway", GATEWAYS)
@pytest.mark.parametrize("ahead", [-3600, -200, 0, 200, 3600])
def test_the_clock_follows_the_date_header_and_is_never_ahead_of_it(erp, gateway, ahead):
    erp.quirks.seconds_ahead = ahead
    erp_client = client(erp, gateway)
    started = time.time()
    fetch(erp_client)
    assert ahead - 1 - (time.time() - started) <= erp_client.clock.offset <= ahead


@pytest.mark.parametrize("date", ["", "soon", "Fri, 25 Dec 99999 00:00:00 GMT", "Fri, 32 Dec 2026 00:00:00 GMT"])
def test_a_senseless_date_header_is_ignored(date):
    assert ErpClock().offset_shown_by(date, 0, 1) == 0


def test_a_stale_timestamp_is_retried_though_another_thread_has_just_set_the_clock(erp):
    erp_client = client(erp)
    erp_client.clock.offset = 3600
    erp.intercept = lambda call: setattr(erp_client.clock, "offset", 0)
    assert (fetch(erp_client).records, len(erp.calls)) == ([], 2)


def test_with_no_date_header_a_wrong_clock_is_named(erp):
    erp.quirks.seconds_ahead, erp.quirks.date_header = 3600, False
    with pytest.raises(Failure, match="Set this machine's clock"):
        fetch(client(erp))
