"""A declaration can describe each kind of document that the ERP has, in its Enterprise and Flagship editions."""

import json
from functools import partial
from types import SimpleNamespace

import fastavro
import pytest

from core.errors import SettingsError
from core.settings.privacy import PrivacySettings
from core.settings.streams import section_of
from ops.reporting.blind_spots import find
from producer.cleaning.cleaner import Cleaner, Unusable
from producer.windows.reader import queries_for
from schemas.declaration import Field, Lines, Stream
from schemas.generator import avro_schema
from schemas.generator.checks import check

NOW = "2026-11-11 08:00:00"
ARCHIVE = {"direct": "archive"}


def statuses(*codes, **also):
    return [{"status": str(code), **also} for code in codes]


def declare(table, key, *lists, more=(), time="modified", **options):
    """Gives it only the fields that its shape depends on. Each of `lists` is a name, with the options of `Lines`."""
    lines = []
    for name, of_list in lists:
        own = [
            Field(of_list.get("key", "rec_id"), "bigint", "键"),
            Field(key, "bigint", "键"),
            *of_list.get("fields", ()),
        ]
        lines.append(Lines(name, title="明细", **of_list | {"fields": own}))
    fields = [Field(key, "bigint", "键"), Field(time, "datetime", "时间"), *more]
    about = {"noun": table, "title": "单据", "record": "Document", "fields": fields, "lines": lines, "time": time}
    return Stream(table, {"direct": table}, "list", 40, key, table, **about | options)


def nested(name):
    return Field(name, "json", "嵌套")


DETAILS, DETAIL = ("details_list", {}), ("detail_list", {})
SPECS = ("spec_list", {"key": "spec_id", "partial": True, "fields": [nested("barcode_list")]})
BY_WAREHOUSE_AND_SKU = {
    "key_from": ("warehouse_no", "spec_no"),
    "more": [Field("warehouse_no", "varchar(128)", "仓库"), Field("spec_no", "varchar(128)", "单品")],
}
DOCUMENTS = {
    "refund": declare(
        "refund",
        "refund_id",
        ("refund_order_list", {"key": "order_id"}),
        ("refund_out_goods_list", {"optional": True}),
        archive_endpoints=ARCHIVE,
        omits_platforms=True,
    ),
    "sales stock-out": declare(
        "sales_stockout",
        "stockout_id",
        DETAILS,
        fixed_parameters={"is_no_position": "1"},
        passes=statuses(5, 55, 95, 105, 110, 113, is_by_modified="1"),
        window_is_on_time=False,
        archive_endpoints=ARCHIVE,
    ),
    "return stock-in": declare("refund_stockin", "stockin_id", DETAILS, passes=statuses(80, 10, 20, 30, 60)),
    "purchase stock-in": declare("purchase_stockin", "stockin_id", DETAILS, passes=statuses(80, 10, 20, 25, 30, 60)),
    "other stock-out": declare("stockout", "stockout_id", DETAILS, time="consign_time"),
    "purchase": declare("purchase", "purchase_id", DETAILS),
    "goods": declare(
        "goods", "goods_id", SPECS, time="goods_modified", window_is_on_time=False, fixed_parameters={"deleted": "1"}
    ),
    "bundle": declare("suite", "suite_id", ("specs_list", {})),
    "stock": declare("stock", "stock_id", history=False, interval=300, **BY_WAREHOUSE_AND_SKU),
    "Flagship order": declare("trade", "trade_id", DETAIL, longest_window=3600, archive_endpoints=ARCHIVE),
    "Flagship refund": declare(
        "refund",
        "refund_id",
        DETAIL,
        ("amount_detail_list", {"optional": True}),
        more=[nested("swap_order")],
        window=("modified_from", "modified_to"),
        archive_window=("start_time", "end_time"),
        archive_endpoints=ARCHIVE,
    ),
    "Flagship stock-out": declare(
        "sales_stockout",
        "stockout_id",
        ("details_list", {"fields": [nested("position_details_list")]}),
        ("logistics_list", {"optional": True}),
        passes=[{"status_type": "3", "status": "5,10,50,110"}],
        archive_passes=[{"status_type": "0"}, {"status_type": "1"}],
        archive_endpoints=ARCHIVE,
    ),
    "Flagship stock": declare("stock", "rec_id", fixed_parameters={"mask": "2"}, history=False),
}


def cleaned(stream, record, **privacy):
    return Cleaner(stream, "sid", PrivacySettings(**privacy)).clean({stream.time: NOW} | record, 0)


@pytest.mark.parametrize("name", DOCUMENTS)
def test_each_document_can_be_declared_and_its_record_fits_the_generated_schema(name):
    stream = DOCUMENTS[name]
    lists = {lines.name: [{lines.key: "7"}, {lines.key: "5"} if lines.partial else {}] for lines in stream.lines}

    check([stream])
    order = cleaned(stream, dict.fromkeys(stream.key_from or [stream.key], "1") | lists)

    assert [[line[one.key] for line in order.lines_of(one)] for one in stream.lines] == [
        [5 if one.partial else -2, 7] for one in stream.lines
    ]
    rows = {lines.name: [known(line) for line in order.lines_of(lines)] for lines in stream.lines}
    message = {"sid": "sid", "version": order.version._asdict(), "digest": order.digest} | known(order.header) | rows
    assert fastavro.validate(message, fastavro.parse_schema(json.loads(avro_schema.text(stream))))


def known(row):
    return {name: value for name, value in row.items() if value is not None}


def settings_for(stream, gateway, **own):
    section, erp = section_of(stream)(**own), SimpleNamespace(gateway=gateway)
    return SimpleNamespace(of_stream=lambda _: section, gateway_of=lambda _: gateway, erp=erp, **{stream.name: section})


def test_the_archive_may_take_other_passes():
    stream = DOCUMENTS["Flagship stock-out"]

    queries = queries_for(stream, settings_for(stream, "direct"), archive=True)

    assert [(query.endpoint, query.parameters["status_type"]) for query in queries] == [
        ("sales_stockout", "3"),
        ("archive", "0"),
        ("archive", "1"),
    ]


def test_a_gateway_may_lack_the_archive_or_the_endpoint():
    stream = DOCUMENTS["refund"]
    on_qimen = partial(settings_for, stream, "qimen")

    assert [query.endpoint for query in queries_for(stream, on_qimen(endpoint="mine"), archive=True)] == ["mine"]
    assert "The qimen gateway has no archive of refund." in [spot.text for spot in find(on_qimen(), [], [stream])]
    with pytest.raises(SettingsError, match="Set WDTSYNC_REFUND_ENDPOINT"):
        queries_for(stream, on_qimen(), archive=False)


def test_a_key_of_several_fields_always_gives_the_same_id_and_needs_them_all():
    stock = DOCUMENTS["stock"]

    assert cleaned(stock, {"warehouse_no": "WH1", "spec_no": "A-1"}).id == 4584173310472972229
    assert cleaned(stock, {"warehouse_no": "WH1A", "spec_no": "-1"}).id != 4584173310472972229
    with pytest.raises(Unusable, match="no usable warehouse_no and spec_no"):
        cleaned(stock, {"warehouse_no": "WH1"})


def test_only_an_optional_list_counts_as_empty_when_it_is_absent():
    assert list(cleaned(DOCUMENTS["refund"], {"refund_id": "1"}).unread_lists()) == ["refund_order_list"]


def test_a_line_of_a_partial_list_is_never_known_by_its_place():
    by_code = (
        "spec_list",
        {"partial": True, "key_from": ("spec_no",), "fields": [Field("spec_no", "varchar(128)", "单品")]},
    )
    older_goods = declare("goods", "goods_id", by_code)

    def keys(*codes):
        order = cleaned(older_goods, {"goods_id": "1", "spec_list": [{"spec_no": code} for code in codes]})
        return {line["spec_no"]: line["rec_id"] for line in order.lines}

    assert keys("A", "B") == keys("A") | keys("B")
    with pytest.raises(Unusable, match="a line of its spec_list has no key"):
        cleaned(DOCUMENTS["goods"], {"goods_id": "1", "spec_list": [{}]})


@pytest.mark.parametrize("mode", ["keep", "drop"])
def test_what_is_nested_deeper_is_kept_as_json_on_its_line(mode):
    spec = {"spec_id": "5", "barcode_list": [{"barcode": "690"}]}

    [line] = cleaned(DOCUMENTS["goods"], {"goods_id": "1", "spec_list": [spec]}, mode=mode).lines

    assert (json.loads(line["barcode_list"]), line.get("extra")) == ([{"barcode": "690"}], None)
