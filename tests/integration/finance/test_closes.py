"""Recording a close, and explaining later figures against it."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import datetime
from decimal import Decimal

import pytest

from core.errors import Failure, Unavailable
from core.finance import closes
from core.finance.figures import Figures
from tests.support.books import DAY, OCTOBER, asked, changes_since, goods, known, line
from tests.support.pipeline import wait_until

pytestmark = pytest.mark.streams

LATER, NEXT_MONTH = "2025-11-20 09:00:00", "2025-12-02 09:00:00"


def explained(tables, since, **scope):
    with tables.books(**scope) as books:
        changes = changes_since(books, since)
    return {one.number: (one.kind, {k: v for k, v in one.difference.amounts.items() if v}) for one in changes}


def stored(tables):
    """The ids that each close has stored."""
    ids = {}
    for row in tables.pipeline.rows("SELECT number, UNCOMPRESS(documents) AS documents FROM @sync_close_block"):
        ids.setdefault(row["number"], set()).update(map(int, json.loads(row["documents"])))
    return ids


def test_every_kind_of_change_is_listed_with_its_amount(tables):
    for key in range(1, 10):
        tables.order(key, line(f"A{key}-1", 10 * key))
    tables.stockout(1, goods(4, 10))
    tables.stockout(2, goods(8, 20))
    tables.refund(1, 3, 5, asked("A3-1", 5))
    tables.stockin(1, goods(2))
    first = tables.close()

    tables.change("trades", 1, cs_remark="This changes no figure.")
    tables.change("trades", 2, receivable="20.0001")
    tables.change("trades", 3, trade_status=5)
    tables.change("trades", 4, deleted_at=LATER)
    tables.change("trades", 5, pay_time=NEXT_MONTH)
    tables.change("trades", 6, pay_time=None)
    tables.change("trades", 7, pay_time=LATER)
    tables.pipeline.rows("DELETE FROM @sales_trade WHERE trade_id = 9")
    tables.order(2**62, line("B-1", 1), line("A8-1", 80), trade_no="新'\"\\%s😀", modified=LATER)
    tables.pipeline.rows("UPDATE @sales_stockout_details_list SET cost_price = 5 WHERE stockout_id = 1")
    tables.change("stockouts", 2, status=55)
    tables.change("returns", 1, status=10)

    assert explained(tables, first) == {
        "JY2": ("changed", {"sales": Decimal("0.0001")}),
        "JY3": ("cancelled", {"sales": -30}),
        "JY4": ("deleted", {"sales": -40}),
        "JY5": ("moved", {"sales": -50}),
        "JY6": ("not_counted", {"sales": -60}),
        "JY7": ("changed", {}),
        "JY8": ("merged", {"sales": -80}),
        "JY9": ("deleted", {"sales": -90}),
        "新'\"\\%s😀": ("new", {"sales": 81}),
        "CK1": ("changed", {"cost": 1}),
        "CK2": ("not_counted", {"shipped_sales": -20, "cost": -8}),
        "TK1": ("order_cancelled", {"refunds": -5}),
        "RK1": ("cancelled", {"returned_cost": -2}),
    }
    with tables.books() as books:
        assert books.difference(first).gross_margin == Decimal("-258.9999")
        [moved] = [one for one in books.changes(first) if one.kind == "moved"]
    assert (moved.time_before, moved.time_now) == (datetime.fromisoformat(DAY), datetime.fromisoformat(NEXT_MONTH))


def test_every_close_stays_explainable_though_only_differences_are_stored(tables):
    for key in (1, 2, 3, 5000):
        tables.order(key, line(f"A{key}-1", 100))
    first = tables.close()
    tables.change("trades", 1, receivable=110)
    tables.change("trades", 5000, trade_status=5)
    second = tables.close()
    third = tables.close()
    tables.change("trades", 5000, trade_status=30)
    tables.change("trades", 2, receivable=99)
    tables.close()
    tables.close(period=OCTOBER)

    assert stored(tables) == {1: {1, 2, 3, 5000}, 2: {1, 5000}, 4: {2, 5000}}
    assert explained(tables, first) == {"JY1": ("changed", {"sales": 10}), "JY2": ("changed", {"sales": -1})}
    since_second = {"JY2": ("changed", {"sales": -1}), "JY5000": ("new", {"sales": 100})}
    assert explained(tables, second) == explained(tables, third) == since_second
    with tables.books() as books:
        assert books.earlier[:3] == [first, second, third]
        assert [one.totals.sales for one in books.earlier] == [400, 310, 310, 409]


def test_turning_a_stream_on_or_off_is_explained(tables):
    tables.order(1, line("A-1", 100))
    tables.refund(1, 1, 30)
    tables.stockout(1, goods(40, 100))
    first = tables.close(streams=["trades", "stockouts"])
    tables.change("trades", 1, receivable=101)

    assert explained(tables, first, streams=["trades", "refunds"]) == {
        "JY1": ("changed", {"sales": 1}),
        "CK1": ("stream_off", {"shipped_sales": -100, "cost": -40}),
        "TK1": ("stream_on", {"refunds": 30}),
    }
    with tables.books(streams=["trades", "refunds"]) as books:
        assert books.difference(first) == Figures(sales=1, shipped_sales=-100, cost=-40, refunds=30, extra_payments=0)


def test_a_change_of_the_filter_is_explained(tables):
    tables.order(1, line("A-1", 100))
    tables.order(2, line("B-1", 30), shop_no="S2")
    first = tables.close(shops=["S1"])
    expected = {"JY1": ("filtered", {"sales": -100}), "JY2": ("filtered", {"sales": 30})}
    assert explained(tables, first, shops=["S2"]) == expected


def test_a_close_reads_one_moment_and_holds_up_no_writer(tables):
    tables.order(1, line("A-1", 100))
    first = tables.close()
    tables.pipeline.rows("SET innodb_lock_wait_timeout = 1")
    with tables.books() as books:
        tables.change("trades", 1, receivable=150, trade_status=95)
        tables.order(2, line("B-1", 30))
        assert [row.figures.sales for row in books.by_sku()] == [100]
        assert [*books.exceptions("shipped_without_stockout"), *books.changes(first)] == []
        tables.change("trades", 1, receivable=160)
        second = books.record(complete=False)
    assert (known(second.totals)["sales"], second.complete) == (100, False)
    assert explained(tables, second) == {"JY1": ("changed", {"sales": 60}), "JY2": ("new", {"sales": 30})}


@pytest.mark.filterwarnings("error::UserWarning", "error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("ending", ["not recorded", "error", "connection lost"])
def test_a_close_that_does_not_finish_leaves_nothing(tables, ending):
    tables.order(1, line("A-1", 100), line("A-2", 1, spec_no="Y"))
    first = tables.close()
    tables.order(2, line("B-1", 30))

    def begin():
        with tables.books() as books:
            assert len(list(books.changes(first))) == 1
            if ending == "error":
                skus = books.by_sku()
                raise Unavailable(f"The disk was full at {next(skus).spec_no}.")
            if ending == "connection lost":
                tables.pipeline.rows(f"KILL {books._writer.connection.thread_id()}")
                books.record(complete=True)

    with pytest.raises(Unavailable) if ending != "not recorded" else nullcontext():
        begin()
    assert stored(tables) == {1: {1}}
    assert tables.close().number == 2
    assert explained(tables, first) == {"JY2": ("new", {"sales": 30})}


def test_two_closes_at_once_take_turns(tables, monkeypatch):
    tables.order(1, line("A-1", 100))
    waiting = "SELECT 1 FROM information_schema.processlist WHERE state = 'User lock'"
    with ThreadPoolExecutor() as pool, tables.books() as books:
        assert tables.close(period=OCTOBER).number == 1
        other = pool.submit(tables.close)
        wait_until(lambda: tables.pipeline.rows(waiting))
        monkeypatch.setattr(closes, "LOCK_WAIT_SECONDS", 0)
        with pytest.raises(Unavailable, match="Another `wdtsync close` of 2025-11-01"):
            tables.close()
        tables.order(2, line("B-1", 30))
        books.record(complete=True)
    assert (other.result().number, other.result().totals.sales) == (2, 130)
    assert stored(tables) == {1: {1}, 2: {2}}


def test_a_damaged_record_is_not_passed_off_as_an_explanation(tables):
    tables.order(1, line("A-1", 100))
    first = tables.close()
    tables.pipeline.rows("DELETE FROM @sync_close_block")
    with pytest.raises(Failure, match=r"leave -100\.0000 of sales unexplained"), tables.books() as books:
        list(books.changes(first))
