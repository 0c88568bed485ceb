"""Each documented query, against totals worked out from the simulated ERP's own records."""

from collections import Counter, defaultdict
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from types import SimpleNamespace

import pytest

from sandbox.erp.contract import TRADE, TRANSFER, WAREHOUSE, stamp, unstamp
from sandbox.erp.quirks import Quirks
from sandbox.erp.server import SimulatedErp
from schemas.streams.transfers import TRANSFERS
from tests.support.marks import mark
from tests.support.pages import run_documented
from tests.support.pipeline import WITH_DIRECTORIES, Pipeline
from tests.support.records import TEN, order

SINCE, UNTIL = stamp(TEN + 6 * 3600), stamp(TEN + 40 * 3600)
DELETED_AT = TEN + 49 * 3600

pytestmark = pytest.mark.xdist_group("queries")  # so that only one worker fills the shop


@pytest.fixture(scope="module")
def shop(installed_servers, tmp_path_factory):
    """Two days of trade, of which every version has gone through Kafka. Then the ERP deleted some orders."""
    versions = defaultdict(list)
    with (
        SimulatedErp(Quirks(calls_per_minute=100_000), seed=5) as erp,
        Pipeline(*installed_servers, erp, tmp_path_factory.mktemp("queries"), name="queries") as pipeline,
    ):
        erp.books.on_version = lambda kind, entry: versions[kind, entry.id].append(entry.record)
        erp.business.write_history(1500, TEN, TEN + 48 * 3600)
        assert all(erp.business.sales.events[event] for event in ("split", "merge", "cancel", "refund", "edit_line"))
        pipeline.initialise()
        pipeline.publish(*(order(record, unstamp(record["modified"])) for one in versions.values() for record in one))
        pipeline.run("poller", "--window", "--stream", "shops", "--stream", "warehouses", **WITH_DIRECTORIES)
        pipeline.run("consumer", "--drain")
        pipeline.rows("INSERT INTO @sync_history_start VALUES ('trades', 'poller', %s)", stamp(TEN))  # as if polled
        gone = {kind: [entry.id for entry in erp.books.entries(kind)][::7] for kind in (TRADE, TRANSFER)}
        gone[TRANSFER] += [entry.id for entry in erp.books.entries(TRANSFER) if _is_in_transit(entry.record)][:1]
        mark(pipeline, gone[TRADE], at=DELETED_AT)
        mark(pipeline, gone[TRANSFER], TRANSFERS, at=DELETED_AT)
        for kind, ids in gone.items():
            for order_id in set(ids):
                erp.books.remove(kind, order_id)

        def query(heading, page="how-to/queries", **variables):
            return run_documented(pipeline, page, heading, since=SINCE, until=UNTIL, **variables)

        lives = [one for (kind, _), one in versions.items() if kind is TRADE]
        kept = [life for life in lives if int(life[0]["trade_id"]) not in gone[TRADE]]
        paid = [life[-1] for life in kept if SINCE <= life[-1]["pay_time"] < UNTIL]
        sold = [trade for trade in paid if trade["trade_status"] != "5"]
        yield SimpleNamespace(erp=erp, pipeline=pipeline, query=query, lives=lives, kept=kept, paid=paid, sold=sold)


def _is_in_transit(transfer):
    return any(Decimal(line["out_num"]) > Decimal(line["in_num"]) for line in transfer["details_list"])


def test_sales_by_day_and_shop(shop):
    amounts = defaultdict(list)
    for trade in shop.sold:
        key = date.fromisoformat(trade["pay_time"][:10]), trade["shop_no"], trade["shop_name"]
        amounts[key].append(Decimal(trade["receivable"]))
    assert len(amounts) == 12
    assert set(shop.query("Sales by day and shop")) == {(*key, len(one), sum(one)) for key, one in amounts.items()}


def test_top_skus(shop):
    units, sales = Counter(), Counter()
    for line in (line for trade in shop.sold for line in trade["goods_list"]):
        units[line["spec_no"], line["goods_name"]] += Decimal(line["actual_num"])
        sales[line["spec_no"], line["goods_name"]] += Decimal(line["share_amount"])
    assert shop.query("Top SKUs") == [(*sku, units[sku], amount) for sku, amount in sales.most_common()]
    postage = sum(Decimal(trade["post_amount"]) for trade in shop.sold)
    assert sales.total() + postage == sum(row[-1] for row in shop.query("Sales by day and shop"))


def test_refunds(shop):
    orders, amounts = Counter(), Counter()
    for trade in shop.paid:
        if refunded := [Decimal(line["share_amount"]) for line in trade["goods_list"] if line["refund_status"] == "5"]:
            orders[trade["shop_no"]] += 1
            amounts[trade["shop_no"], trade["trade_status"] == "5"] += sum(refunded)
    assert {cancelled for _, cancelled in amounts} == {False, True}
    assert set(shop.query("Refunds")) == {(c, orders[c], amounts[c, False], amounts[c, True]) for c in orders}


def test_hours_from_payment_to_shipping(shop):
    waits = defaultdict(list)
    for life in shop.kept:
        shipped = next((version for version in life if version["trade_status"] == "95"), None)
        if shipped and SINCE <= shipped["pay_time"] < UNTIL:
            waits[shipped["warehouse_no"]].append(unstamp(shipped["modified"]) - unstamp(shipped["pay_time"]))
    assert len(waits) == 3
    assert set(shop.query("Hours from payment to shipping")) == {
        (code, len(one), (Decimal(sum(one)) / len(one) / 3600).quantize(Decimal("0.01"), ROUND_HALF_UP))
        for code, one in waits.items()
    }


def test_stock_in_transit(shop):
    names, units = shop.erp.books.directories.records[WAREHOUSE], Counter()
    for transfer in (entry.record for entry in shop.erp.books.entries(TRANSFER)):
        route = names[transfer["from_warehouse_no"]]["name"], names[transfer["to_warehouse_no"]]["name"]
        for line in transfer["details_list"]:
            units[*route, line["spec_no"]] += Decimal(line["out_num"]) - Decimal(line["in_num"])
    assert +units
    assert set(shop.query("Stock in transit")) == {(*key, count) for key, count in (+units).items()}


def test_incremental_export(shop):
    told_to_remove = {row[0] for row in shop.query("Incremental export", last="2000-01-01") if row[-1]}
    assert told_to_remove == {int(life[0]["trade_id"]) for life in shop.lives if life not in shop.kept}
    latest = {int(life[-1]["trade_id"]): life[-1] for life in shop.lives}
    shop.pipeline.rows("UPDATE @sales_trade SET synced_at = '2025-04-01 11:00'")
    # One was stamped before the last export, and committed after it.
    late, emptied = min(latest), next(i for i, trade in latest.items() if not trade["goods_list"])
    shop.pipeline.rows("UPDATE @sales_trade SET synced_at = '2025-04-01 11:59' WHERE trade_id = %s", late)
    shop.pipeline.rows("UPDATE @sales_trade SET synced_at = '2025-04-01 12:01' WHERE trade_id = %s", emptied)
    exported = [(row[0], row[4]) for row in shop.query("Incremental export", last="2025-04-01 12:00:00")]
    assert sorted(exported[:-1]) == sorted((late, int(line["rec_id"])) for line in latest[late]["goods_list"])
    assert exported[-1] == (emptied, None)


def test_as_of_a_time(shop):
    at = shop.lives[40][1]["modified"]  # on the very second of a change
    expected = set()
    for life in shop.lives:
        for trade in [version for version in life if version["modified"] <= at][-1:]:
            header = int(trade["trade_id"]), trade["trade_no"], int(trade["trade_status"]), Decimal(trade["receivable"])
            lines = [(int(g["rec_id"]), g["spec_no"], Decimal(g["share_amount"])) for g in trade["goods_list"]]
            expected |= {(*header, *line) for line in lines or [(None, None, None)]}
    rows = shop.query("As of a time", "concepts/history", at=at)
    assert (set(rows), len(rows)) == (expected, len(expected))


def test_as_of_a_time_has_an_order_until_it_is_marked_as_deleted(shop):
    for at, lives in ((DELETED_AT - 1, shop.lives), (DELETED_AT, shop.kept)):
        rows = shop.query("As of a time", "concepts/history", at=stamp(at))
        assert {row[0] for row in rows} == {int(life[0]["trade_id"]) for life in lives}


def test_status_changes(shop):
    life = next(one for one in shop.lives if [v["trade_status"] for v in one] == ["10", "30", "30", "55", "95", "110"])
    rows = shop.query("Status changes", "concepts/history", number=life[0]["trade_no"])
    labels = [None, "待付款", "待客审", "已确认（已审核）", "已发货", "已完成"]
    times = [life[place]["modified"] for place in (0, 1, 3, 4, 5)]
    assert [(str(at), *change) for at, *change in rows] == list(zip(times, labels, labels[1:], strict=False))
