"""The adapter for the Flagship edition: signatures, paging, values and errors."""

import json
import time
from pathlib import Path

import pytest

from core.errors import SettingsError, Unavailable
from core.settings.loader import validate
from core.settings.privacy import PrivacySettings
from core.settings.sections import PollerSettings
from core.times import Window
from producer.cleaning.cleaner import Cleaner
from producer.erp import signing
from producer.erp.client import Query
from producer.erp.editions.flagship_records import as_declared
from producer.erp.refusals import AccountRefused, BadCredentials, MaybeRefused, RateLimited, Refused, WindowTooLong
from producer.windows.reader import queries_for
from sandbox.erp.contract import STOCKOUT, TRADE, stamp
from sandbox.erp.flagship import gateways
from sandbox.erp.flagship.methods import DOCUMENTS
from sandbox.erp.server import Reply, client_settings
from sandbox.ports import HOST
from schemas.editions import ENTERPRISE, FLAGSHIP
from schemas.flagship.refunds import REFUNDS
from schemas.flagship.stockouts import STOCKOUTS
from schemas.flagship.trades import TRADES
from schemas.flagship.transfers import TRANSFERS
from tests.support.reading import NoWaiting, client, fetch, poller_settings, read
from tests.support.records import HOUR, ONE_WINDOW, TEN, place, place_trades, trade

VECTORS = json.loads((Path(__file__).parents[1] / "data/flagship-signing-vectors.json").read_text("utf-8"))
SERVERS = {"WDTSYNC_MYSQL_URL": f"mysql://unused@{HOST}/unused", "WDTSYNC_KAFKA_BOOTSTRAP_SERVERS": HOST}

both_gateways = pytest.mark.parametrize("gateway", ["direct", "qimen"])


def each_vector(*kinds):
    return pytest.mark.parametrize(
        "vector", [one for kind in kinds for one in VECTORS[kind]], ids=lambda one: one["name"]
    )


def flagship(erp, gateway="direct", **options):
    return client(erp, gateway, edition="flagship", **options)


def cleaned(stream, record, *, archive=False, **privacy):
    return Cleaner(stream, "sid", PrivacySettings(**privacy)).clean(as_declared(stream, record, archive=archive), 0)


@each_vector("direct")
def test_the_direct_signature(vector):
    signed = vector["params"] | {"body": vector["body"]}
    assert signing.sign_flagship(signed, vector["secret"]) == vector["expected"]
    assert gateways.packed(signed) == vector["packed"]


@each_vector("qimen", "qimen_inner_only")
def test_the_inner_signature_on_qimen(vector):
    assert signing.sign_flagship_in_qimen(vector["params"], vector["wdt_secret"]) == vector["wdt_sign"]


@each_vector("qimen")
def test_the_outer_signature_covers_the_inner_one(vector):
    signed = vector["params"] | {"wdt_sign": vector["wdt_sign"]}
    assert signing.sign_qimen(signed, vector["secret"]) == vector["expected"]


def test_both_editions_have_the_same_streams_tables_and_settings():
    def outline(edition):
        return [
            (name, one.table, one.enabled, [*map(one.table_of, one.lines)], one.filters, one.min_status, one.first_load)
            for name, one in edition.streams.items()
        ]

    assert outline(FLAGSHIP) == outline(ENTERPRISE)
    assert FLAGSHIP.directories.keys() == ENTERPRISE.directories.keys()


@pytest.mark.parametrize(
    ("gateway", "switches"),
    [
        ("direct", {"flagship_times": "milliseconds", "flagship_decimal_places": 12, "flagship_empty_fields": "empty"}),
        ("qimen", {"flagship_times": "milliseconds"}),
        ("qimen", {"flagship_times": "datetime", "flagship_qimen_quotes_numbers": False}),
    ],
)
def test_every_field_of_every_stream_finds_its_column_and_its_value(erp, gateway, switches):
    settings, erp_client = poller_settings(erp, gateway, "flagship"), flagship(erp, gateway)

    def headers():
        found = {}
        for name, stream in FLAGSHIP.streams.items():
            cleaner = Cleaner(stream, "sid", PrivacySettings())
            [record] = erp_client.fetch(queries_for(stream, settings, archive=False)[0], ONE_WINDOW, 0, 100).records
            order = cleaner.clean(record, 0)
            assert (order.modified, dict(cleaner.extra_counts)) == (stamp(TEN), {}), name
            found[name] = order.header, order.lines
        return found

    for method in DOCUMENTS.values():
        erp.documents.add(method.books, TEN)
    as_documented = headers()
    for name, value in switches.items():
        setattr(erp.quirks, name, value)
    assert headers() == as_documented


def test_only_what_has_taobaos_documents_goes_through_qimen_unless_a_stream_says_otherwise(erp):
    def gateways_of(**sections):
        settings = poller_settings(erp, "qimen", "flagship", **sections)
        return {name for name, one in FLAGSHIP.declarations.items() if settings.gateway_of(one) == "qimen"}

    assert gateways_of() == {"trades", "refunds", "stockouts", "returns"}
    assert gateways_of(refunds={"gateway": "direct"}, shops={"gateway": "QIMEN"}) == {
        "trades",
        "stockouts",
        "returns",
        "shops",
    }
    with pytest.raises(SettingsError, match="no known endpoint for transfers"):
        queries_for(TRANSFERS, poller_settings(erp, "qimen", "flagship", transfers={"gateway": "qimen"}), archive=False)


@both_gateways
@pytest.mark.parametrize("end_time", ["inclusive", "exclusive"])
def test_a_window_of_several_pages_is_proven_and_counted_only_once(erp, gateway, end_time):
    erp.quirks.end_time = end_time
    ids = place_trades(erp, [TEN + number * 3599 // 249 for number in range(250)])
    delivered, unproven = read(erp, stream=TRADES, gateway=gateway)
    assert (sorted(delivered), unproven) == (sorted(ids), [])
    counted = {(call.parameters["page_no"] == "0", call.parameters["calc_total"]) for call in erp.calls if call.json}
    assert counted == ({(True, "1"), (False, "0")} if gateway == "direct" else set())


@pytest.mark.parametrize("no_count", ["absent", "zero"])
def test_with_no_count_windows_shrink_to_one_short_reply_and_a_fuller_second_stays_unproven(erp, no_count):
    erp.quirks.flagship_qimen_counts, erp.quirks.flagship_no_count, erp.quirks.sort = False, no_count, "id"
    ids = place_trades(erp, [TEN + 20] * 130 + [TEN + 40 + number for number in range(60)])
    delivered, unproven = read(erp, Window(TEN, TEN + 119), TRADES)
    assert set(delivered) == ids
    # A request reaches one second past its window, so the second before is as full.
    assert {second - TEN for second in range(TEN, TEN + 120) if any(second in one for one in unproven)} == {19, 20}


@both_gateways
def test_a_page_that_comes_empty_loses_no_order(erp, gateway):
    ids = place_trades(erp, [TEN + number for number in range(5)])
    erp.quirks.flagship_empty_pages = 2
    delivered, unproven = read(erp, stream=TRADES, gateway=gateway)
    assert set(delivered) == ids or unproven
    assert set(delivered) | set(read(erp, stream=TRADES, gateway=gateway)[0]) == ids


@pytest.mark.parametrize("unlisted", ["honoured", "refused"])
def test_stockouts_of_every_status_are_read_and_the_archived_ones_too(erp, unlisted):
    erp.quirks.unlisted_statuses = unlisted
    ids = [erp.documents.add(STOCKOUT, TEN + 5, status=status) for status in (5, 54, 55, 95, 5, 110)]
    for stockout_id in ids[4:]:
        erp.books.archive(stockout_id, STOCKOUT)
    assert sorted(read(erp, stream=STOCKOUTS, gateway="direct")[0]) == ids[:4]
    delivered, unproven = read(erp, stream=STOCKOUTS, gateway="direct", archive=True)
    assert (sorted(delivered), unproven) == (ids, [])


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        (1740794400999, "2025-03-01 10:00:00"),
        ("1740794400000", "2025-03-01 10:00:00"),
        ("2025-03-01 10:00:00.0", "2025-03-01 10:00:00"),
        *((nothing, None) for nothing in ("", 0, "0", -28800000, "0000-00-00 00:00:00")),
    ],
)
def test_a_time_is_text_or_epoch_milliseconds(sent, stored):
    record = {"trade_id": 1, "modified": 1740794400000, "pay_time": sent, "detail_list": [{"created": sent}]}
    order = cleaned(TRADES, record)
    assert (order.header["pay_time"], order.lines[0]["created"], order.header.get("extra")) == (stored, stored, None)


def test_a_number_that_is_no_time_in_milliseconds_is_kept_as_it_came():
    order = cleaned(TRADES, {"trade_id": 1, "modified": stamp(TEN), "pay_time": 1740794400, "detail_list": []})
    assert (order.header["pay_time"], json.loads(order.header["extra"])) == (None, {"pay_time": 1740794400})


def test_an_exchange_keeps_its_lines_apart_and_its_receiver_private():
    swap = {"swap_receiver_name": "王示例", "swap_order_detail_list": [{"merchant_no": "A", "price": "0.333333333333"}]}
    record = {"refund_id": 1, "modified": stamp(TEN), "swap_order": swap, "detail_list": [{"spec_id": 7}]}
    order = cleaned(REFUNDS, record, archive=True, mode="drop")
    [sent] = order.more_lines["refund_out_goods_list"]
    assert (sent["merchant_no"], sent["price"]) == ("A", "0.333333333333")
    assert (order.lines[0]["sys_spec_id"], order.lines[0]["spec_id"], order.is_thin) == (7, None, True)
    assert "示例".encode() not in order.encode()


@pytest.mark.parametrize("wrapped", ["direct", "in the response", "as a sub_code"])
@pytest.mark.parametrize(
    ("status", "text", "kind", "is_retried"),
    [
        (100, "超过每分钟最大调用频率限制,请稍后重试", RateLimited, True),
        (100, "超过每分钟最大并发次数限制，请稍后重试", RateLimited, True),
        (100, "invalid http status 502", Unavailable, True),
        (99, "未知错误", Unavailable, True),
        (100, "您的查询时间过宽,查询时间不能大于60分钟", WindowTooLong, False),
        (100, "接口权限不足", Refused, False),
        (100, "单据不存在", Refused, False),
        (100, "没有人见过的错误", Refused, False),
        (1, "app auth fail", BadCredentials, False),
        (2, "shop_no", Refused, False),
        (6, "IP 不在白名单", AccountRefused, False),
    ],
)
def test_an_error_is_judged_by_its_status_and_its_text(erp, wrapped, status, text, kind, is_retried):
    plain = {"status": status, "message": f"{text} {gateways.SECRET}"}
    failure = {"flag": "failure", "code": 15, "sub_code": str(status), "sub_message": plain["message"]}
    body = {"direct": plain, "in the response": {"response": plain}, "as a sub_code": {"response": failure}}[wrapped]
    erp.intercept = lambda _: Reply.of(body)
    with pytest.raises(kind, match=text) as raised:
        fetch(flagship(erp, "direct" if wrapped == "direct" else "qimen"), TRADES)
    assert (len(erp.calls) > 1, gateways.SECRET in str(raised.value)) == (is_retried, False)


@pytest.mark.parametrize("body", [{"data": {"total_count": 0}}, {"status": 0, "data": [{"rec_id": 1}], "total": 1}])
def test_a_reply_of_another_shape_is_no_empty_page(erp, body):
    erp.intercept = lambda _: Reply.of(body)
    with pytest.raises((Unavailable, Refused, MaybeRefused)):
        fetch(flagship(erp), TRADES)


@both_gateways
def test_a_number_finds_an_old_order_and_an_absent_one_is_an_answer(erp, gateway):
    place(erp, trade(1))
    now = Window(int(time.time()) - 60, int(time.time()))
    found, absent = (fetch(flagship(erp, gateway), TRADES, now, trade_no=number) for number in ("JY1", "JY2"))
    assert ([one["trade_id"] for one in found.records], absent.records, absent.doubt) == ([1], [], "")


def test_a_clock_that_is_over_two_minutes_off_is_corrected_by_the_reply(erp):
    erp.quirks.seconds_ahead = 150
    erp.documents.add(TRADE, TEN)
    page = flagship(erp, lifecycle=NoWaiting()).fetch(Query(TRADES, TRADES.endpoints["direct"], {}), HOUR, 0, 1)
    assert page.total == 1


@pytest.mark.parametrize(
    ("gateway", "changed", "said"),
    [
        ("direct", {"ERP_APP_SECRET": "no-salt"}, "WDTSYNC_ERP_APP_SECRET: Flagship issues it as secret:salt"),
        ("qimen", {"ERP_DIRECT_APP_SECRET": "a：b"}, "WDTSYNC_ERP_DIRECT_APP_SECRET: .* plain colon"),
        ("qimen", {"ERP_DIRECT_URL": None}, "WDTSYNC_ERP_DIRECT_URL: not set"),
        ("direct", {"TRADES_GATEWAY": "qimen"}, "needs WDTSYNC_ERP_GATEWAY=qimen"),
        ("qimen", {"ERP_EDITION": "enterprise", "SHOPS_GATEWAY": "direct"}, "only on Flagship"),
        ("direct", {"ERP_EDITION": "旗舰版"}, "WDTSYNC_ERP_EDITION: .*'enterprise' or 'flagship'"),
    ],
)
def test_a_wrong_setting_is_named(gateway, changed, said):
    values = SERVERS | gateways.client_settings(gateway, HOST, 1) | {f"WDTSYNC_{n}": v for n, v in changed.items()}
    with pytest.raises(SettingsError, match=said):
        validate(PollerSettings, {name: value for name, value in values.items() if value})


def test_flagships_secret_under_enterprise_gets_a_hint(erp):
    with pytest.raises(Refused, match="set WDTSYNC_ERP_EDITION=flagship"):
        fetch(client(erp, "direct", app_secret="secret:salt"))
    assert validate(PollerSettings, SERVERS | client_settings("direct", HOST, 1)).erp.edition_hint == ""
