"""Finding an order in the console, and what its page says."""

import re

import pytest

from tests.support.books import DAY, Tables, asked, goods, line
from tests.support.console import Console

pytestmark = pytest.mark.streams

LATER = "2025-11-12 09:00:00"
PLATFORM = "4100000000000000123"


@pytest.fixture
def tables(pipeline):
    return Tables(pipeline)


def orders_in(text):
    return re.findall(r"[Oo]rder (JY\d+)", text)


def test_any_number_finds_the_order_as_people_paste_it(tables):
    tables.order(1, line(f"{PLATFORM}-1", 10), logistics_no="SF123456789012")
    tables.order(2, line("1001-1", 10), line("1002-1", 10), logistics_no="EMS 77")
    tables.order(3, line("1003-1", 10))
    tables.order(4, src_tids="1004")
    tables.stockout(4, goods(4), trade_no="its number of old")
    tables.stockout(1, goods(4), trade_no="JY1", logistics_no="YT5550001")
    tables.refund(1, 1, 5, asked(f"{PLATFORM}-1", 5), src_no="880000000001", return_logistics_no="ZTO42")
    tables.stockin(1, goods(4), logistics_no="STO43")
    tables.refund(9, 99, 5, asked("ELSEWHERE9-1", 5))
    console = Console(tables.pipeline)
    for typed in (
        *("JY1", " jy1\t", "ＪＹ１", "\ufeffJY\u200b1", "订单号：JY1", "订单JY1。", "JY1,JY1", "JY 1", "（JY1）？"),
        *(PLATFORM, f"'{PLATFORM}", f'="{PLATFORM}"', "4100 0000 0000 0000 123", "410000000 0000000123"),
        *(
            "sf 1234 5678 9012",
            "顺丰 SF123456789012",
            "yt5550001",
            "ck1",
            "tk1",
            "880000000001",
            "zto42",
            "sto43",
            "RK1",
        ),
    ):
        assert orders_in(console.text("/orders", q=typed)) == ["JY1"], typed
    for typed, found in {
        "1002": ["JY2"],
        "ems 77": ["JY2"],
        "1002 1003": ["JY2", "JY3"],
        "JY3 SF 1234 5678 9012\r\n1001、JY404": ["JY3", "JY1", "JY2"],
        "JY2/JY3": ["JY2", "JY3"],
        "订单号 1004": ["JY4"],
        "ck4": ["JY4"],
        "%": [],
        "X'OR'1'='1": [],
        "😀\x00": [],
    }.items():
        assert orders_in(console.text("/orders", q=typed)) == found, typed
    assert "Refund TK9 (Refund without return): Completed. Its order is not" in console.text("/orders", q="elsewhere9")
    assert "Excel may have rounded" in console.text("/orders", q="4.1E+18")
    assert "at most 50 numbers" in console.text("/orders", 400, q=" ".join(f"JY{n}" for n in range(51)))
    assert "no such page" in console.text(f"/orders/{10**30}", 404)


def test_a_number_that_many_orders_have_lists_only_the_first(tables):
    for key in range(1, 13):
        tables.order(key, line(f"A{key}-1", 10), logistics_no="无")
    text = Console(tables.pipeline).text("/orders", q="无")
    assert len(orders_in(text)) == 10
    assert "More than 10 documents" in text


def test_the_page_says_whether_an_order_counts_and_agrees_with_the_close(tables):
    tables.order(1, line("A-1", "1234.5"))
    tables.order(2, line("B-1", 20), trade_status=5)
    tables.order(3, line("C-1", 30), pay_time=None)
    tables.order(4, line("D-1", 40), deleted_at=LATER)
    tables.order(5, line("A-9", 50), trade_type=3)
    tables.order(6, line("F-1", 60), shop_no="S2")
    tables.order(7, line("G-1", 70))
    tables.suspect(7)
    console = Console(tables.pipeline, TRADES_SHOP_NO="s1")
    for key, words in {
        1: "It counts in sales: 1,234.50 yuan, on 2025-11-10.",
        2: "It does not count in sales: it was cancelled.",
        3: "It does not count in sales: it is not paid",
        4: "It does not count in sales: the ERP no longer has it.",
        5: "It does not count in sales: it is a replacement",
        6: "It does not count in sales: a filter keeps its shop out",
        7: "70.00 yuan, on 2025-11-10. The ERP may have deleted or merged this order.",
    }.items():
        assert words in console.text(f"/orders/{key}")
    assert "JY5 is a replacement within the same platform order." in console.text("/orders/1")
    assert "Paid sales 1,304.50" in console.text("/close", month="2025年11月")


@pytest.mark.parametrize("ending", [{}, {"trade_status": 5}, {"deleted_at": LATER}], ids=str)
def test_a_merge_is_told_from_both_sides_and_a_refund_follows_its_goods(tables, ending):
    tables.order(1, line("A-1", 10), **ending)
    tables.order(2, line("A-1", 10), line("B-1", 20), modified=LATER)
    tables.refund(1, 1, 4, asked("A-1", 4), sales_tid="JY1")
    tables.stockin(1, goods(3))
    console = Console(tables.pipeline)
    gone, kept = console.text("/orders/1"), console.text("/orders", q="TK1")
    assert "It does not count in sales: it was merged into another order" in gone
    assert "It was merged into JY2." in gone
    for words in ("30.00 yuan", "JY1 was merged into it.", "It counts in: Refunds 4.00.", "Returned cost 3.00."):
        assert words in kept


def test_splits_and_other_orders_of_one_purchase_are_not_called_merges(tables):
    tables.order(1, line("A-1", 10))
    tables.order(2, line("A-1", 10), split_from_trade_id=-1, modified=LATER)
    tables.order(3, line("A-3", 10), split_from_trade_id=1)
    tables.order(4, line("B-1", 10), split_from_trade_id=99)
    tables.order(5, line("C-1", 10), trade_status=5)
    tables.order(6, line("C-1", 10), modified=LATER)
    tables.refund(5, 5, 4, asked("C-2", 4), sales_tid="JY5")
    tables.refund(4, 4, 4, asked("B-1", 4), process_status=20)
    tables.refund(3, 3, 4, asked("A-3", 4), type=3)
    tables.stockout(1, goods(4), trade_no="JY1", status=55, consign_time=None, modified=DAY)
    console = Console(tables.pipeline)
    pages = {key: console.text(f"/orders/{key}") for key in range(1, 7)}
    assert "JY2 was split from it. JY3 was split from it." in pages[1]
    assert "It does not count: it is not shipped." in pages[1]
    assert "It was split from JY1. It was split from the same order as JY3." in pages[2]
    assert "Refund TK4 (Refund without return): Awaiting approval. It does not count" in pages[4]
    assert "such as an exchange, pays nothing back" in pages[3]
    assert "It was split from #99, which is not in the database." in pages[4]
    assert "JY6 comes from the same platform order." in pages[5]
    assert "It does not count: its order does not count in sales either." in pages[5]
    assert [key for key, text in pages.items() if "merged" in text] == []
