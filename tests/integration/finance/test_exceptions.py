"""What each kind of exception lists, beside the look-alikes that it must not list."""

import pytest

from core.finance.exceptions import CHECKS
from tests.support.books import DAY, asked, goods, line

pytestmark = pytest.mark.streams

EARLIER, LATER, NEXT_MONTH = "2025-10-20 09:00:00", "2025-11-20 09:00:00", "2025-12-02 09:00:00"


def found(tables, kind, *fields):
    with tables.books() as books:
        return [tuple(getattr(one, name) for name in ("number", *fields)) for one in books.exceptions(kind)]


def test_shipped_without_stockout(tables):
    for key in range(1, 5):
        tables.order(key, line(f"A{key}-1", 10 * key), trade_status=95)
    tables.stockout(1, goods(1), status=5)
    tables.stockout(2, goods(1), deleted_at=DAY)
    tables.stockout(3, goods(1), consign_time=NEXT_MONTH)
    tables.stockout(4, goods(1), status=113, consign_time=None)
    tables.order(9, line("F-1", 90), trade_status=95)
    tables.order(5, line("B-1", 0), trade_status=110, trade_type=3, pay_time=None)
    tables.order(6, line("C-1", 5), trade_status=55)
    tables.order(7, line("D-1", 5), trade_status=95, deleted_at=DAY)
    tables.order(8, line("E-1", 5), trade_status=95, pay_time=EARLIER)
    expected = [("JY1", 10, "A1"), ("JY2", 20, "A2"), ("JY4", 40, "A4"), ("JY5", 0, "B"), ("JY9", 90, "F")]
    assert found(tables, "shipped_without_stockout", "amount", "reference") == expected


def test_zero_cost(tables):
    tables.stockout(1, goods(5, 10), goods(0, 20, spec_no="Y"), goods(None, 30, spec_no="Z"), goods(0, goods_count=0))
    tables.stockout(2, goods(0, 10), status=5)
    tables.stockout(3)
    assert found(tables, "zero_cost", "reference", "amount") == [("CK1", "Y", 20), ("CK1", "Z", 30), ("CK3", None, 0)]


def test_refund_without_order(tables):
    tables.order(1, line("A-1", 100), pay_time=EARLIER)
    tables.order(2, line("B-1", 100), trade_status=5)
    tables.refund(1, 99, 10, asked("Z-1", 10), tid="Z")
    tables.refund(2, 0, 10, asked("A-1", 10))
    tables.refund(3, 0, 10, sales_tid="JY1")
    tables.refund(4, 2, 10)
    tables.refund(5, 99, 10, process_status=20)
    assert found(tables, "refund_without_order", "amount", "reference") == [("TK1", 10, "Z")]


def test_refund_above_paid(tables):
    for key, name in enumerate("ABCDE", 1):
        tables.order(key, line(f"{name}-1", 100), pay_time=EARLIER)
    tables.refund(1, 1, 100)
    tables.refund(2, 1, 1, finish_time=NEXT_MONTH)
    tables.refund(3, 2, 40, finish_time=EARLIER)
    tables.refund(4, 0, 40, asked("B-1", 40), finish_time=EARLIER)
    tables.refund(5, 2, 15)
    tables.refund(6, 2, 6, finish_time=LATER)  # the one that passes 100
    tables.refund(7, 3, 20, type=5)
    tables.refund(8, 3, 120)
    tables.order(6, line("D-2", 50), split_from_trade_id=4)
    tables.refund(9, 4, 150, asked("D-1", 100), asked("D-2", 50))
    tables.refund(10, 5, 100, type=3)
    tables.refund(11, 5, -130, asked("E-1", -130))
    tables.order(7, line("F-1", 100), trade_status=5)
    tables.refund(12, 7, 900)
    tables.order(8, line("G-1", 0), trade_status=5)
    tables.refund(13, 8, 100)
    expected = [("TK11", 130, 100, "JY5"), ("TK12", 900, 100, "JY7"), ("TK6", 101, 100, "JY2")]
    assert found(tables, "refund_above_paid", "amount", "expected", "reference") == expected


def test_return_not_received(tables):
    for key in range(1, 5):
        tables.refund(key, 1, 10 * key, type=2, process_status=69)
    tables.stockin(1, goods(1), check_time=NEXT_MONTH)
    tables.stockin(2, goods(1), status=10)
    tables.stockin(3, goods(1), status=20)
    tables.stockin(4, goods(1), status=60, check_time=None)
    tables.refund(5, 1, 10, type=2, process_status=60)
    tables.refund(6, 1, 10, type=4)
    tables.refund(7, 1, 10, type=3)
    assert found(tables, "return_not_received", "amount") == [("TK2", 20), ("TK3", 30), ("TK4", 40), ("TK7", 0)]


def test_vanished_order(tables):
    tables.order(1, line("A-1", 10), deleted_at=LATER)
    tables.order(2, line("B-1", 20))
    tables.order(3, line("B-1", 20), line("C-1", 5), modified=LATER)
    tables.order(4, line("D-1", 40))
    tables.order(5, line("E-1", 50))
    tables.order(6, line("F-1", 60), deleted_at=LATER, pay_time=EARLIER)
    tables.suspect(4)
    tables.suspect(5, state="found")
    expected = [("JY1", "deleted", 10), ("JY2", "merged", 20), ("JY4", "suspected", 40)]
    assert found(tables, "vanished_order", "state", "amount") == expected


def test_a_check_that_needs_a_stream_that_is_off_is_not_empty_but_not_checked(tables):
    with tables.books(streams=["trades", "refunds"]) as books:
        results = {kind: (rows := books.exceptions(kind)) and list(rows) for kind in CHECKS}
    assert [kind for kind, rows in results.items() if rows is None] == [
        *("shipped_without_stockout", "zero_cost", "return_not_received")
    ]
    assert results["vanished_order"] == []
