"""Each figure, and each way in which something could count twice. Every total is also read from all the views."""

from datetime import date
from decimal import Decimal

import pytest

from core.finance.figures import Figures
from tests.support.books import DAY, OCTOBER, asked, goods, line
from tests.support.pages import run_documented

pytestmark = pytest.mark.streams

LATER = "2025-11-10 12:30:00"


def sold(sales, refunds=0):
    figures = {"sales": sales, "refunds": refunds, "net_sales": sales - refunds, "gross_margin": sales - refunds}
    return {name: amount for name, amount in figures.items() if amount}


def test_each_figure_is_booked_on_its_own_day(tables):
    lines = line("A-1", "100.10", share_post=8), line("A-2", 50, spec_no="Y", actual_num=2)
    tables.order(1, *lines, trade_status=110, pay_time="2025-11-01 00:00:00", trade_time=LATER, shop_name="旗舰店")
    shipped = goods("40.5", "100.10", share_post=8), goods("10.3333", 50, spec_no="Y", goods_count="1.5")
    tables.stockout(1, *shipped, consign_time="2025-11-02 23:59:59")
    tables.refund(1, 1, -50, asked("A-2", -50, spec_no="Y"), type=2, finish_time="2025-11-30 23:59:59")
    tables.stockin(1, goods(10, spec_no="Y", goods_count=2), shop_no="S2")
    tables.order(2, line("B-1", 7), pay_time="2025-10-31 23:59:59")
    tables.order(3, line("C-1", 9), pay_time="2025-12-01 00:00:00")

    assert tables.totals() == {
        **dict.fromkeys(["sales", "shipped_sales"], Decimal("158.10")),
        **{"cost": 56, "refunds": 50, "returned_cost": 20},
        **{"net_sales": Decimal("108.10"), "gross_margin": Decimal("72.10")},
    }
    assert tables.totals(OCTOBER) == sold(7)
    with tables.books() as books:
        assert books.documents == {"trades": 1, "stockouts": 1, "refunds": 1, "returns": 1}
        assert [(*row[:3], row.figures.gross_margin) for row in books.by_shop_and_day()] == [
            (date(2025, 11, 1), "S1", "旗舰店", Decimal("158.10")),
            (date(2025, 11, 2), "S1", "旗舰店", -56),
            (date(2025, 11, 10), "S2", None, 20),
            (date(2025, 11, 30), "S1", "旗舰店", -50),
        ]
        assert [(row.spec_no, *row[3:6], row.figures.gross_margin) for row in books.by_sku()] == [
            ("X", 1, 1, 0, Decimal("67.60")),
            ("Y", 2, Decimal("1.5"), 2, Decimal("4.5")),
        ]


def test_only_documents_that_took_effect_count(tables):
    tables.order(1, line("A-1", 1000))
    for key, columns in enumerate([{"trade_status": 5}, {"pay_time": None}, {"deleted_at": DAY}], 2):
        tables.order(key, line(f"B{key}-1", 100), **columns)
    tables.order(5, line("C-1", 2000), trade_type=None, trade_status=None)
    for key, status in enumerate([95, 110, 113, 5, 55, None]):
        tables.stockout(key, goods(2**key), status=status)
    for key, status in enumerate([69, 71, 90, 10, 30, 60, 70, 80, None]):
        tables.refund(key, 1, 2**key, process_status=status)
    for key, status in enumerate([60, 80, 10, 20, 30, None]):
        tables.stockin(key, goods(2**key), status=status)
    tables.stockout(9, goods(500), deleted_at=DAY)
    tables.refund(9, 1, 500, deleted_at=DAY)
    tables.stockin(9, goods(500), deleted_at=DAY)
    assert tables.totals() == sold(3000, 7) | {"cost": 7, "returned_cost": 3, "gross_margin": 2989}


def test_amounts_with_no_sku_have_a_row_of_their_own(tables):
    tables.order(1, line("A-1", 100), line("A-2", 5, spec_no=None), receivable=112)
    tables.refund(1, 1, 30, asked("A-1", 20))
    tables.refund(2, 1, 4)
    assert tables.totals() == sold(112, 34)
    with tables.books() as books:
        rows = [(row.spec_no, row.sold_units, row.figures.sales, row.figures.refunds) for row in books.by_sku()]
    assert rows == [("X", 1, 100, 20), (None, 1, 12, 14)]


def test_an_exchange_costs_goods_and_moves_no_money(tables):
    tables.order(1, line("A-1", 100), trade_status=110)
    tables.stockout(1, goods(40, 100))
    tables.refund(1, 1, 100, asked("A-1", 100), type=3)
    tables.stockin(1, goods(40))
    for key, kind in enumerate([3, 5, 6, 7, 8], 2):
        tables.order(key, line("A-1", 100), trade_type=kind, trade_status=95)
        tables.stockout(key, goods(1, 100), trade_type=kind)
    assert tables.totals() == sold(100) | {"shipped_sales": 100, "cost": 45, "returned_cost": 40, "gross_margin": 95}


def test_an_extra_payment_is_neither_a_sale_nor_a_refund(tables):
    tables.order(1, line("A-1", 100))
    tables.refund(1, 1, 15, asked("A-1", 15), type=5)
    assert tables.totals() == sold(100) | {"extra_payments": 15}


@pytest.mark.parametrize("ended", [{"trade_status": 5}, {"deleted_at": DAY}])
def test_the_refund_of_an_order_that_is_left_out_is_left_out_too(tables, ended):
    tables.order(1, line("A-1", 100), **ended)
    tables.order(2, line("A-1", 100), trade_type=7)  # a reshipment is no sale, so it does not take the refund over
    tables.order(3, line("B-1", 1000))
    tables.refund(1, 1, 1, asked("A-1", 1), type=1)
    tables.refund(2, 1, 2)
    tables.refund(3, 0, 4, sales_tid="JY1")
    tables.refund(4, 0, 8, asked("A-1", 8))
    tables.refund(5, None, 16, tid="A")
    tables.refund(6, 99, 32, asked("Z-1", 32))  # money went out, and nothing says that its sale is left out
    assert tables.totals() == sold(1000, 32)


def test_a_split_counts_each_part_once(tables):
    tables.order(1, line("A-1", 60), line("A-2", 20))
    tables.order(2, line("A-2", 20), line("A-3", 5), split_from_trade_id=-1, modified=LATER)
    assert tables.totals() == sold(105)


def test_a_split_of_a_split_is_not_taken_for_a_merge(tables):
    tables.order(1, line("A-1", 50))
    tables.order(2, line("A-2", 30), split_from_trade_id=1)
    tables.order(3, line("A-1", 50), split_from_trade_id=2, modified=LATER)
    assert tables.totals() == sold(130)


def test_a_refund_follows_its_line_into_a_part_of_a_split(tables):
    tables.order(1, line("A-1", 100), trade_status=5)
    tables.order(2, line("A-2", 200), line("A-3", 50), split_from_trade_id=1)
    tables.order(3, line("A-3", 50), split_from_trade_id=-1, trade_status=5)
    tables.order(4, line("B-1", 400))
    tables.order(5, line("B-2", 70), split_from_trade_id=4, trade_status=5)
    tables.refund(1, 1, 100, asked("A-1", 100))
    tables.refund(2, 1, 20, asked("A-2", 20))  # counts: its line has moved to a part that stands
    tables.refund(3, 3, 50, asked("A-3", 50))  # the other half of that line stands, but this half was cancelled
    tables.refund(4, 4, 70, asked("B-2", 70))  # its line has moved to a part that was cancelled
    tables.refund(5, 5, 3, tid="B")
    tables.refund(6, 0, 7, asked("A-3", 7), sales_tid="JY3")
    assert tables.totals() == sold(650, 20)


@pytest.mark.parametrize(
    "absorbed", [{"trade_status": 5}, {"deleted_at": LATER}, {}], ids=["cancelled", "deleted", "not yet marked"]
)
def test_a_merge_counts_each_line_once_and_keeps_its_refunds(tables, absorbed):
    tables.order(1, line("A-1", 100), **absorbed)
    tables.order(2, line("B-1", 30), line("A-1", 100), modified=LATER)
    tables.refund(1, 1, 10, asked("A-1", 10))
    tables.refund(2, 1, 1, tid="A")
    tables.refund(3, 1, 2)
    assert tables.totals() == sold(130, 13)
    tables.change("trades", 2, trade_status=5)
    assert tables.totals() == {}


def test_a_merged_order_counts_once_when_its_line_is_split_off_again(tables):
    tables.order(1, line("A-1", 100))
    tables.order(2, line("B-1", 30), modified=LATER)
    tables.order(3, line("A-1", 100), split_from_trade_id=2, modified=LATER)
    assert tables.totals() == sold(130)


def test_orders_that_share_a_line_count_until_the_erp_says_that_one_is_gone(tables):
    tables.order(1, line("A-1", 50))
    tables.order(2, line("A-1", 50), line("B-1", 7), split_from_trade_id=1, modified=LATER)
    tables.suspect(1, merged_into=2)
    assert tables.totals() == sold(107)
    tables.pipeline.rows("UPDATE @sync_vanished SET missed_at = noticed_at")
    assert tables.totals() == sold(57)


@pytest.mark.parametrize("state", ["found", "kept"])
def test_an_order_that_the_erp_still_has_is_not_taken_for_merged(tables, state):
    tables.order(1, line("A-1", 50))
    tables.order(2, line("A-1", 50), line("B-1", 7), modified=LATER)
    tables.suspect(1, merged_into=2, state=state)
    assert tables.totals() == sold(107)


def test_an_order_that_is_entered_again_after_a_cancelled_merge_counts(tables):
    tables.order(1, line("A-1", 50), line("B-1", 7), trade_status=5)
    tables.order(2, line("A-1", 50), modified=LATER)
    assert tables.totals() == sold(50)


def test_a_stream_that_is_turned_off_gives_null_though_its_rows_remain(tables):
    tables.order(1, line("A-1", 100))
    tables.stockout(1, goods(40, 100))
    tables.refund(1, 1, 10)
    tables.pipeline.rows("REPLACE INTO @sync_stream (stream, enabled) VALUES ('stockouts', 0)")
    streams = ["trades", "refunds", "returns"]
    assert tables.totals(streams=streams) == {"sales": 100, "refunds": 10, "net_sales": 90}
    with tables.books(streams=streams) as books:
        assert books.totals == Figures(sales=100, refunds=10, extra_payments=0, returned_cost=0, net_sales=90)
    with tables.books(streams=[]) as books:
        assert (books.totals, [*books.by_shop_and_day()], [*books.by_sku()]) == (Figures(), [], [])


@pytest.mark.streams("returns")
def test_a_stream_that_is_not_installed_gives_null(tables):
    tables.order(1, line("A-1", 100))
    assert tables.totals(streams=["trades", "returns"]) == {"sales": 100}
    [row] = tables.pipeline.rows("SELECT sales, cost, refunds, returned_cost, net_sales FROM @v_finance_by_shop")
    assert list(row.values()) == [100, None, None, 0, None]


def test_the_documented_query(tables):
    tables.order(1, line("A-1", 100), pay_time="2026-11-30 23:59:59", shop_name="旗舰店")
    tables.stockout(1, goods(40), consign_time="2026-11-01 00:00:00")
    tables.refund(1, 1, 10, finish_time="2026-12-01 00:00:00")
    assert run_documented(tables.pipeline, "reference/figures", "The views") == [("S1", "旗舰店", 100, 60)]


def test_only_the_chosen_shops_count(tables):
    tables.order(1, line("A-1", 100), shop_no="it's 100%")
    tables.order(2, line("B-1", 30))
    tables.refund(1, 2, 10)
    for shops, sales in [(["it's 100%"], 100), ([], 0)]:
        with tables.books(shops=shops) as books:
            assert (books.totals.sales, books.totals.refunds) == (sales, 0)
            assert sum(row.figures.sales for row in books.by_sku()) == sales


@pytest.mark.parametrize("view", ["v_finance_by_shop", "v_finance_by_sku", "v_finance_by_document"])
def test_a_view_reads_only_the_days_that_are_asked_for(tables, view):
    tables.order(1, line("A-1", 100))
    others = "WITH RECURSIVE n (i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 999) SELECT i, %s, %s FROM n"
    for table, columns in {"sales_trade": "trade_id, pay_time", "sales_stockout": "stockout_id, consign_time"}.items():
        tables.pipeline.rows(f"INSERT INTO @{table} ({columns}, modified) {others}", "2025-10-10", DAY)

    def rows_read():
        counts = tables.pipeline.rows("SHOW GLOBAL STATUS LIKE 'Innodb_rows_read'")
        return int(counts[0]["Value"])

    before = rows_read()
    tables.pipeline.rows("SET @since = '2025-11-01', @until = '2025-12-01'".replace(" @", "\t@"))
    assert tables.pipeline.column(f"SELECT sales FROM @{view} WHERE day >=@since AND day <@until") == [100]
    assert rows_read() - before < 500
