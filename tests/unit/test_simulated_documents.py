"""The simulated ERP's refunds, stock-outs, stock-ins, purchases, goods and stock, with the traps of each."""

import json

import pytest
import requests

from sandbox.erp import gate
from sandbox.erp.contract import (
    ARCHIVED_RETURN,
    ARCHIVES,
    OPTIONAL_KINDS,
    PRODUCT,
    PURCHASE,
    RECEIPT,
    REFUND,
    RETURN,
    STOCK,
    STOCKOUT,
    stamp,
)
from sandbox.erp.gate import ErpError
from sandbox.erp.server import client_settings
from tests.support.records import TEN

LATER = TEN + 7200


def rows(erp, kind, at=TEN, gateway="qimen", **parameters):
    window = {"start_time": stamp(at), "end_time": stamp(at + 3599)} if at else {}
    return erp.queries.answer(gateway, kind, window | parameters).get(kind.list_key, [])


def values(erp, kind, field, at=TEN, **parameters):
    return sorted(row[field] for row in rows(erp, kind, at, **parameters))


def call(erp, gateway, kind):
    url = client_settings(gateway, "127.0.0.1", erp.port)["WDTSYNC_ERP_URL"]
    form = {"sid": gate.SID, "start_time": stamp(TEN), "end_time": stamp(TEN + 30 * 86400 - 1)}
    if gateway == "direct":
        url, form = f"{url}/{kind.file}", form | {"appkey": gate.APP_KEY, "timestamp": str(int(erp.books.now()))}
        form["sign"] = gate.direct_signature(form, gate.APP_SECRET)
    else:
        form |= {"method": kind.method or "wdt.his.stockin.order.query.refund", "format": "json", "v": "2.0"}
        form |= {"app_key": gate.APP_KEY, "target_app_key": gate.TARGET_APP_KEY, "timestamp": stamp(erp.books.now())}
        form["sign_method"] = "md5"
        form["sign"] = gate.qimen_signature(form, gate.APP_SECRET)
    reply = json.loads(requests.post(url, form, timeout=10).content)
    return reply.get("response", reply)


def test_both_gateways_serve_each_endpoint_and_its_archive_and_count_the_calls(erp):
    for kind in OPTIONAL_KINDS:
        erp.documents.add(kind, TEN)
        if kind in ARCHIVES:
            erp.books.archive(erp.documents.add(kind, TEN), kind)
    for kind in [*OPTIONAL_KINDS, *(ARCHIVES[kind] for kind in (REFUND, STOCKOUT, RETURN))]:
        [row] = call(erp, "direct", kind)[kind.list_key]
        assert kind.header_fields.keys() - row.keys() == ({"rec_id"} if kind is STOCK else set())
        through_qimen = call(erp, "qimen", kind)
        if kind is ARCHIVED_RETURN:
            assert (through_qimen["code"], erp.call_counts[kind]) == (22, 1)
        else:
            assert (through_qimen[kind.list_key][0][kind.number_key], erp.call_counts[kind]) == (
                row[kind.number_key],
                2,
            )


@pytest.mark.parametrize(("kind", "platforms"), [(REFUND, ["3"]), (STOCKOUT, ["2", "3"]), (RETURN, ["3"])])
def test_the_direct_gateway_omits_platforms_and_qimen_withholds_their_buyers(erp, kind, platforms):
    for platform in (1, 2, 3):
        erp.documents.add(kind, TEN, platform_id=platform, **{"swap_mobile" if kind is REFUND else "nick_name": "130"})
    assert values(erp, kind, "platform_id", gateway="direct") == platforms
    assert values(erp, kind, "swap_mobile" if kind is REFUND else "nick_name") == ["1**", "1**", "130"]


@pytest.mark.parametrize(("kind", "cap"), [(REFUND, 40), (RETURN, 50), (RECEIPT, 50)])
def test_a_page_above_the_cap_is_refused_or_shortened(erp, kind, cap):
    for _ in range(cap + 1):
        erp.documents.add(kind, TEN)
    with pytest.raises(ErpError, match="2220"):
        rows(erp, kind, page_size=str(cap + 1))
    erp.quirks.oversized_page = "shortened"
    assert len(rows(erp, kind, page_size="100")) == cap


@pytest.mark.parametrize(
    ("switches", "parameters", "when_shipped", "when_modified"),
    [
        ({}, {}, [95, 100, 110], []),
        ({"shipped_statuses": "95_and_110"}, {}, [95, 110], []),
        ({}, {"status": "110"}, [110], []),
        ({}, {"status": "5"}, [], [5]),
        ({}, {"status": "110", "is_by_modified": "1"}, [], [110]),
        ({"is_by_modified": "ignored"}, {"status": "110", "is_by_modified": "1"}, [110], []),
        ({}, {"is_by_modified": "1"}, [], [95, 100, 110]),
        ({"is_by_modified_alone": "every_status"}, {"is_by_modified": "1"}, [], [5, 55, 95, 100, 110]),
        ({"is_by_modified_alone": "ignored"}, {"is_by_modified": "1"}, [95, 100, 110], []),
        ({}, {"status": "100"}, [100], []),
        ({"unlisted_statuses": "empty"}, {"status": "100"}, [], []),
        ({}, {"status": "5,55"}, [], [5]),
        ({"status_lists": "honoured"}, {"status": "5,55"}, [], [5, 55]),
    ],
)
def test_the_status_decides_what_the_window_of_stockouts_selects_on(
    erp, switches, parameters, when_shipped, when_modified
):
    for name, value in switches.items():
        setattr(erp.quirks, name, value)
    for status in (5, 55, 95, 100, 110):
        erp.documents.change(STOCKOUT, erp.documents.add(STOCKOUT, TEN), LATER, status=status)
    found = [values(erp, STOCKOUT, "status", at, **parameters) for at in (TEN, LATER)]
    assert found == [when_shipped, when_modified]


def test_a_stockout_line_comes_once_for_each_bin(erp):
    erp.documents.add(STOCKOUT, TEN, [{"rec_id": 7, "goods_count": 3}])
    lists = [rows(erp, STOCKOUT, **parameters)[0]["details_list"] for parameters in ({}, {"is_no_position": "1"})]
    found = [[(line["rec_id"], line["goods_count"]) for line in lines] for lines in lists]
    assert found == [[(7, "1.0000"), (7, "2.0000")], [(7, "3.0000")]]


@pytest.mark.parametrize("kind", [RETURN, RECEIPT])
def test_stockins_default_to_status_80_and_so_may_their_look_ups(erp, kind):
    for status in (10, 60, 80):
        erp.documents.add(kind, TEN, status=status, stockin_no=f"RK{status}")
    assert [values(erp, kind, "stockin_no", **one) for one in ({}, {"status": "60"})] == [["RK80"], ["RK60"]]
    assert values(erp, kind, "stockin_time", None, stockin_no="RK10") == [stamp(TEN)]
    erp.quirks.look_ups_keep_default_status = True
    assert [len(rows(erp, kind, None, stockin_no="RK10", **one)) for one in ({}, {"status": "10"})] == [0, 1]
    erp.quirks.warehouse_look_ups = False
    assert values(erp, kind, "stockin_no", stockin_no="RK10") == ["RK80"]
    with pytest.raises(ErpError, match="2160"):
        rows(erp, kind, None, stockin_no="RK10")


def test_the_window_of_receipts_may_follow_their_purchase(erp):
    erp.documents.add(PURCHASE, TEN, purchase_no="CG1")
    erp.documents.add(RECEIPT, LATER, purchase_no="CG1")
    assert [len(rows(erp, RECEIPT, at)) for at in (TEN, LATER)] == [0, 1]
    erp.quirks.receipt_window = "purchase"
    assert [len(rows(erp, RECEIPT, at)) for at in (TEN, LATER)] == [1, 0]


def test_refunds_are_selected_by_three_times_and_found_by_four_numbers(erp):
    numbers = {"refund_no": "TK1", "src_no": "R1", "sales_tid": "JY1", "tid": "T1"}
    refund = erp.documents.add(REFUND, TEN, **numbers, actual_refund_amount=5)
    erp.documents.change(REFUND, refund, LATER, finish_time=TEN + 3600)
    hours = (TEN, TEN + 3600, LATER)
    found = [[len(rows(erp, REFUND, at, time_type=time_type)) for at in hours] for time_type in "012"]
    assert found == [[0, 0, 1], [0, 1, 0], [1, 0, 0]]
    for parameter, number in zip(("refund_no", "src_refund_no", "trade_no", "tid"), numbers.values(), strict=True):
        assert values(erp, REFUND, "refund_id", None, **{parameter: number}) == [refund]

    assert "refund_out_goods_list" not in rows(erp, REFUND, LATER)[0]
    erp.quirks.empty_exchange_list, erp.quirks.refunds_negative, erp.quirks.refunds_name_orders = "null", True, False
    [row] = rows(erp, REFUND, LATER)
    assert (row["refund_out_goods_list"], row["actual_refund_amount"], row["sales_tid"]) == (None, "-5.0000", "")

    erp.documents.change(REFUND, refund, LATER, process_status=10)
    erp.quirks.cancelled_refunds_hidden = True
    assert [len(rows(erp, REFUND, LATER, **one)) for one in ({}, {"process_status": "10"})] == [0, 1]


def skus(erp, at=TEN, **parameters):
    return sorted(sku["spec_no"] for row in rows(erp, PRODUCT, at, **parameters) for sku in row["spec_list"])


def test_disabled_goods_and_their_stock_are_left_out(erp):
    erp.documents.add(PRODUCT, TEN, [{"spec_no": "A"}, {"spec_no": "B", "deleted": 1735689600}])
    erp.documents.add(PRODUCT, TEN, [{"spec_no": "C"}], deleted=7)
    assert [skus(erp), skus(erp, deleted="1")] == [["A"], ["A", "B", "C"]]
    for code in "ABC":
        erp.documents.add(STOCK, TEN, spec_no=code)
    erp.documents.add(STOCK, TEN, spec_no="D", is_deleted=1)

    def stocked(**parameters):
        return "".join(values(erp, STOCK, "spec_no", **parameters))

    assert [stocked(), stocked(is_deleted="1"), stocked(spec_is_deleted="1")] == ["AD", "A", "ABCD"]
    erp.quirks.deleted_stock_rows = "hidden"
    assert [stocked(), stocked(is_deleted="0")] == ["A", "AD"]


@pytest.mark.parametrize(
    ("sku_edit", "spec_list", "listed", "modified"),
    [
        ("moves_product", "whole", ["A", "B"], LATER),
        ("moves_product", "changed", ["B"], LATER),
        ("brings_product", "whole", ["A", "B"], TEN),
        ("unseen", "whole", [], TEN),
    ],
)
def test_what_the_edit_of_a_sku_brings_into_a_window(erp, sku_edit, spec_list, listed, modified):
    erp.quirks.sku_edit, erp.quirks.spec_list = sku_edit, spec_list
    goods = erp.documents.add(PRODUCT, TEN, [{"spec_no": "A"}, {"spec_no": "B"}], goods_no="G")
    erp.documents.change_sku(goods, "B", LATER, retail_price=9)
    assert skus(erp, LATER) == listed
    [row] = rows(erp, PRODUCT, None, goods_no="G")
    assert (row["modified"], [sku["retail_price"] for sku in row["spec_list"]]) == (
        stamp(modified),
        ["0.0000", "9.0000"],
    )


def test_older_goods_have_no_modified_and_no_spec_id(erp):
    erp.documents.add(PRODUCT, TEN)
    erp.quirks.old_goods = True
    [row] = rows(erp, PRODUCT)
    assert not {"modified", "spec_id"} & {*row, *row["spec_list"][0]}
    assert row["goods_modified"] == row["spec_list"][0]["spec_modified"] == stamp(TEN)


def test_stock_is_current_only_and_a_warehouse_alone_gives_the_last_hour(erp):
    erp.documents.add(STOCK, TEN, spec_no="DORMANT")
    erp.documents.change(STOCK, erp.documents.add(STOCK, TEN, spec_no="BUSY", stock_num=5), stock_num=4)
    assert values(erp, STOCK, "spec_no") == ["DORMANT"]
    assert values(erp, STOCK, "stock_num", None, warehouse_no="WH01") == ["4.0000"]
    assert [len(rows(erp, STOCK, None, spec_no="DORMANT", warehouse_no=code)) for code in ("WH01", "WH02")] == [1, 0]
