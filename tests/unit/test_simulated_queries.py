"""The simulated ERP's filters and indexes, and the switches that make it leave orders out."""

import pytest

from sandbox.erp.contract import ARCHIVED_TRADE, TRADE, TRANSFER, stamp
from sandbox.erp.gate import ErpError
from sandbox.erp.quirks import Quirks
from tests.support.records import TEN, trade


@pytest.fixture(autouse=True)
def orders(erp):
    """Orders 1 to 4 are current, and 5 and 6 are archived."""
    erp.quirks.sort = "id"
    for number, shop in enumerate("ABCAAB", start=1):
        record = trade(number, trade_no=f"JY{number}", shop_no=shop, trade_status="30" if number % 2 else "5")
        erp.books.save(TRADE, record, TEN + number)
    erp.books.archive(5)
    erp.books.archive(6)


def ask(erp, kind=TRADE, start=TEN, end=TEN + 3599, **parameters):
    """Returns the count and the ids."""
    reply = erp.queries.answer("qimen", kind, {"start_time": stamp(start), "end_time": stamp(end)} | parameters)
    return reply.get("total_count"), [row[kind.id_key] for row in reply.get(kind.list_key, [])]


def test_orders_are_filtered_by_several_shops_and_by_status(erp):
    assert ask(erp, shop_nos="A,C") == (3, [1, 3, 4])
    assert ask(erp, shop_nos="A,C", status="30") == (2, [1, 3])
    assert ask(erp, ARCHIVED_TRADE, status="5") == (1, [6])
    assert ask(erp, ARCHIVED_TRADE, shop_nos="A") == (2, [5, 6])
    assert ask(erp, shop_nos=",".join("B" * 20)) == (1, [2])
    with pytest.raises(ErpError, match="2830"):
        ask(erp, shop_nos=",".join("B" * 21))


def test_transfers_are_filtered_by_status_which_names_no_warehouse(erp):
    draft = erp.business.transfers.place(TEN)
    assert [ask(erp, TRANSFER, status=status) for status in ("20", "90")] == [(1, [draft]), (0, [])]
    erp.quirks.unfiltered_transfers_refused = True
    with pytest.raises(ErpError, match="2900"):
        ask(erp, TRANSFER, status="20")


def test_windows_and_look_ups_follow_edits_and_removals(erp):
    erp.books.save(TRADE, trade(1, trade_no="NEW"), TEN + 3600)
    erp.books.remove(TRADE, 2)
    assert ask(erp) == (2, [3, 4])
    assert ask(erp, start=TEN + 4, end=TEN + 3600) == (2, [1, 4])
    assert [ask(erp, trade_no=number)[1] for number in ("JY1", "NEW", "JY2", "JY5")] == [[], [1], [], []]
    assert ask(erp, ARCHIVED_TRADE, trade_no="JY5") == (1, [5])


def test_the_archive_can_be_refused(erp):
    erp.quirks.archive_refused = True
    with pytest.raises(ErpError, match="9003"):
        ask(erp, ARCHIVED_TRADE, trade_no="JY5")
    assert ask(erp, trade_no="JY1") == (1, [1])


def test_a_hidden_shop_is_in_no_window_count_or_look_up(erp):
    erp.quirks.hidden_shops = ("A",)
    assert [ask(erp), ask(erp, ARCHIVED_TRADE)] == [(2, [2, 3]), (1, [6])]
    assert [ask(erp, trade_no="JY1"), ask(erp, shop_no="A")] == [(0, []), (0, [])]


def test_look_ups_can_find_nothing_while_windows_work(erp):
    erp.quirks.look_ups_find_nothing = True
    assert [ask(erp, trade_no="JY1"), ask(erp)] == [(0, []), (4, [1, 2, 3, 4])]


def test_an_order_that_is_never_sent_is_counted_and_keeps_its_place(erp):
    erp.quirks.never_sent = ("JY2",)
    assert [ask(erp, page_size="2", page_no=page) for page in "01"] == [(4, [1]), (None, [3, 4])]


def test_a_switch_on_the_command_line_lists_its_values_with_commas():
    assert Quirks.model_validate({"hidden_shops": "A,B"}).hidden_shops == ("A", "B")
