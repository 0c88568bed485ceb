"""Reading the ERP's archive while orders move into it."""

import pytest

from sandbox.erp.contract import ARCHIVED_TRADE
from tests.support.reading import read
from tests.support.records import ONE_WINDOW, TEN, place_trades, trade


@pytest.mark.parametrize("at_call", [1, 2, 3, 4])
def test_an_order_archived_in_mid_read_is_seen(erp, at_call):
    erp.quirks.sort = "id"
    ids = place_trades(erp, [TEN + n for n in range(6)])
    erp.intercept = lambda call: erp.books.archive(3) if len(erp.calls) == at_call else None
    delivered, unproven = read(erp, archive=True, page_size=2)
    assert (sorted(delivered), unproven) == (sorted(ids), [])


def test_a_newcomer_to_the_archive_does_not_stand_in_for_a_skipped_order(erp):
    """Pages of 1,2 then 3,4: after the first, 3 arrives before 4 and 5, and four ids are seen without 5."""
    erp.quirks.sort = "id"
    for trade_id in (1, 2, 4, 5):
        erp.books.save(ARCHIVED_TRADE, trade(trade_id), TEN + trade_id)
    erp.intercept = lambda call: erp.books.save(ARCHIVED_TRADE, trade(3), TEN) if len(erp.calls) == 3 else None
    assert sorted(read(erp, archive=True, page_size=2)[0]) == [1, 2, 3, 4, 5]


def test_an_archive_window_that_keeps_growing_is_unproven(erp):
    def grow(call):
        if call.parameters["page_no"] == "0":
            erp.books.save(ARCHIVED_TRADE, trade(len(erp.calls) + 10), TEN + len(erp.calls))

    erp.intercept = grow
    for trade_id in (1, 2, 3):
        erp.books.save(ARCHIVED_TRADE, trade(trade_id), TEN)
    assert read(erp, ONE_WINDOW, archive=True, page_size=2)[1] == [ONE_WINDOW]
