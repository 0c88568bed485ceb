"""The simulated company: its books, its documents and its stock agree, and every kind of event occurs."""

import hashlib
import json
from collections import Counter, defaultdict
from datetime import date
from decimal import Decimal

import pytest

from sandbox.erp import catalogue
from sandbox.erp.company import refunds
from sandbox.erp.company.journal import Figures
from sandbox.erp.contract import (
    ALL_KINDS,
    KINDS,
    RECEIPT,
    REFUND,
    RETURN,
    STOCK,
    STOCKOUT,
    TRADE,
    TRANSFER,
    stamp,
    unstamp,
)
from sandbox.erp.quirks import Quirks
from sandbox.erp.server import SimulatedErp

MARCH, APRIL, DAY = unstamp("2025-03-01 00:00:00"), unstamp("2025-04-01 00:00:00"), 86400
CUP, _, TRAY = catalogue.GOODS[:3]
OTHER_WAYS = {
    "merged_away_order": "vanishes",
    "split_lines_keep_rec_id": False,
    "reapproval_keeps": "nothing",
    "unlisted_statuses_occur": True,
    "cost_revision": "silent",
}


def records(erp, kind):
    return [entry.record for entry in erp.books.entries(kind)]


@pytest.fixture(scope="module", params=[{}, OTHER_WAYS], ids=["usual", "other ways"])
def month(request):
    """A month, live steps after it, and some deletions."""
    with SimulatedErp(Quirks(**request.param), seed=3) as erp:
        company = erp.open_company(MARCH - DAY)
        company.write_history(400, MARCH, APRIL)
        for step in range(500):
            company.step(APRIL + step)
        for kind in (TRADE, REFUND, STOCKOUT):
            for document in sorted({entry.id for entry in erp.books.entries(kind)} - company.in_use(kind))[::15]:
                company.delete(kind, document)
        for step in range(500, 700):
            company.step(APRIL + step)
        return erp, company


def figures_in_the_documents(erp):
    """Yields a time, a shop, a SKU, a figure and an amount for each line that counts."""
    live = [order for order in records(erp, TRADE) if order["trade_status"] != "5"]
    sold = {line["src_oid"] for order in live for line in order["goods_list"]}
    for order in live:
        for line in order["goods_list"] if order["trade_type"] == "1" else []:
            amount = Decimal(line["share_amount"]) + Decimal(line["share_post"])
            yield order["pay_time"], order["shop_no"], line["spec_no"], "sales", amount
    for stockout in records(erp, STOCKOUT):
        for line in stockout["details_list"] if int(stockout["status"]) >= 95 else []:
            where = stockout["consign_time"], stockout["shop_no"], line["spec_no"]
            yield *where, "cost", Decimal(line["cost_price"]) * Decimal(line["goods_count"])
            if stockout["trade_type"] == "1":
                yield *where, "shipped_sales", Decimal(line["share_amount"]) + Decimal(line["share_post"])
    for refund in records(erp, REFUND):
        if refund["process_status"] in ("69", "71", "90") and refund["type"] != "3":
            where = refund["finish_time"], refund["shop_no"]
            if refund["type"] == "5":
                yield *where, None, "extra_payments", Decimal(refund["actual_refund_amount"])
            for line in refund["refund_order_list"]:
                if line["oid"] in sold or not refund["sales_tid"]:
                    yield *where, line["spec_no"], "refunds", Decimal(line["refund_order_amount"])
    for stockin in records(erp, RETURN):
        for line in stockin["details_list"] if int(stockin["status"]) >= 60 else []:
            cost = Decimal(line["cost_price"]) * Decimal(line["goods_count"])
            yield stockin["check_time"], stockin["shop_no"], line["spec_no"], "returned_cost", cost


@pytest.mark.parametrize(("start", "end"), [(MARCH, APRIL), (MARCH + 9 * DAY + 5, APRIL + 600)])
def test_the_journal_agrees_with_the_documents(month, start, end):
    erp, company = month
    by_day, by_sku = defaultdict(Counter), defaultdict(Counter)
    for time, shop_no, spec_no, figure, amount in figures_in_the_documents(erp):
        if amount and stamp(start) <= time < stamp(end):
            by_day[shop_no, date.fromisoformat(time[:10])][figure] += amount
            by_sku[spec_no][figure] += amount
    assert company.journal.by_shop_and_day(start, end) == {key: Figures(**sums) for key, sums in by_day.items()}
    assert company.journal.by_sku(start, end) == {key: Figures(**sums) for key, sums in by_sku.items()}
    totals = company.journal.totals(start, end)
    assert totals == Figures(**sum(by_sku.values(), Counter()))
    assert all(vars(totals).values())
    assert 0 < company.journal.totals(start, end, shops={"JD01"}).sales < totals.sales


def test_every_kind_of_event_and_exception_occurs(month):
    erp, company = month
    assert all(records(erp, kind) for kind in ALL_KINDS)
    assert {order["trade_type"] for order in records(erp, TRADE)} == {"1", "3", "7"}
    assert any("," in order["src_tids"] for order in records(erp, TRADE))
    assert any(order["split_from_trade_id"] != "0" for order in records(erp, TRADE))
    assert {refund["type"] for refund in records(erp, REFUND)} == set("12345")
    assert {stockout["status"] for stockout in records(erp, STOCKOUT)} >= {"5", "95", "110"}
    assert {stockin["status"] for stockin in records(erp, RETURN) + records(erp, RECEIPT)} >= {"10", "80"}
    assert {name for name, numbers in company.journal.exceptions.items() if numbers} == {
        *("shipped_without_stockout", "zero_cost", "refund_without_order"),
        *("refund_above_paid", "return_not_received", "vanished_order"),
    }


def test_stock_follows_the_documents():
    with SimulatedErp(Quirks(), seed=4) as erp:
        company = erp.open_company(MARCH - DAY)
        held = {place: balance.quantity for place, balance in company.journal.stock(MARCH).items()}
        company.write_history(200, MARCH, MARCH + 3600)
    for kind, status, sign in ((STOCKOUT, 95, -1), (RETURN, 60, 1), (RECEIPT, 60, 1)):
        for document in records(erp, kind):
            for line in document["details_list"] if int(document["status"]) >= status else []:
                held[document["warehouse_no"], line["spec_no"]] += sign * Decimal(line["goods_count"])
    for transfer in records(erp, TRANSFER):
        for line in transfer["details_list"]:
            held[transfer["from_warehouse_no"], line["spec_no"]] -= Decimal(line["out_num"])
            held[transfer["to_warehouse_no"], line["spec_no"]] += Decimal(line["in_num"])
    rows = {(row["warehouse_no"], row["spec_no"]): row for row in records(erp, STOCK)}
    assert {place: Decimal(row["stock_num"]) for place, row in rows.items()} == held
    assert company.journal.stock(APRIL) == {
        place: (held[place], Decimal(row["cost_price"])) for place, row in rows.items()
    }
    assert company.journal.stock_by_warehouse(APRIL) != company.journal.stock_by_warehouse(MARCH)
    assert max(entry.modified for kind in ALL_KINDS for entry in erp.books.entries(kind)) <= MARCH + 3600


def test_a_merge_moves_a_sale_to_the_day_of_the_order_that_is_left_and_a_cancellation_takes_its_refund(erp):
    erp.quirks.merged_away_order = "vanishes"
    company = erp.open_company(MARCH - DAY)
    first, second = (company.orders.place(MARCH, catalogue.SHOPS[0], [CUP, TRAY]) for _ in range(2))
    owed = sum(Decimal(erp.books.get(TRADE, order)["receivable"]) for order in (first, second))
    company.orders.pay(first, APRIL - 1)
    company.orders.pay(second, APRIL)
    refund = company.refunds.open(second, APRIL, refunds.BEFORE_SHIPPING, amount=Decimal(5))
    company.orders.merge(first, second, APRIL + 1)
    company.refunds.settle(refund, APRIL + 2)
    assert company.journal.totals(MARCH, APRIL) == Figures(sales=owed)
    assert company.journal.totals(APRIL, APRIL + DAY) == Figures(refunds=Decimal(5))
    company.orders.cancel(first, APRIL + 3)
    assert company.journal.totals(MARCH, APRIL + DAY) == Figures()


@pytest.mark.parametrize(
    ("kept", "ids", "line_ids"), [("stockout_id_and_line_ids", 1, 1), ("stockout_id", 1, 2), ("nothing", 2, 2)]
)
def test_a_stockout_gets_a_new_number_when_its_order_is_approved_again(erp, kept, ids, line_ids):
    erp.quirks.reapproval_keeps, versions = kept, []
    company = erp.open_company(MARCH)
    erp.books.on_version = lambda kind, entry: versions.append(entry.record) if kind is STOCKOUT else None
    order = company.orders.place(MARCH, goods=[CUP])
    for event in ("pay", "approve", "send_back", "approve"):
        getattr(company.orders, event)(order, MARCH)
    assert [version["status"] for version in versions] == ["55", "5", "55"]
    seen = [(one["order_no"], one["stockout_id"], one["details_list"][0]["rec_id"]) for one in versions]
    assert [len(set(column)) for column in zip(*seen, strict=True)] == [2, ids, line_ids]


def test_without_the_company_a_seed_gives_the_orders_that_it_always_gave(erp):
    erp.business.write_history(400, MARCH, APRIL)
    everything = json.dumps([erp.queries.everything("qimen", kind) for kind in KINDS])
    assert hashlib.sha256(everything.encode()).hexdigest()[:16] == "55dc333d6ced37d0"
