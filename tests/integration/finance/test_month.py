"""A simulated month goes through the poller, Kafka and the consumer, and must equal the simulator's own books."""

import time

import pytest

from core.finance.exceptions import CHECKS
from core.finance.figures import FIGURES, STREAMS
from core.times import Window, start_of_day
from sandbox.erp.catalogue import GOODS
from sandbox.erp.contract import TRADE, stamp
from tests.support.books import books_of, changes_since, check_views

pytestmark = pytest.mark.streams

DAY = 86400


def amounts(figures):
    return {name: getattr(figures, name) for name in FIGURES}


def with_amounts(groups):
    return {key: amounts(figures) for key, figures in groups if any(amounts(figures).values())}


def read(pipeline, since, until):
    streams = [flag for name in STREAMS for flag in ("--stream", name)]
    pipeline.run("wdtsync", "backfill", "--no-archive", "--since", stamp(since), "--until", stamp(until), *streams)
    pipeline.run("consumer", "--drain")


def check(pipeline, books, journal, period):
    ends = period.start, period.end + 1
    assert amounts(books.totals) == amounts(journal.totals(*ends))
    days = (((row.shop_no, row.day), row.figures) for row in books.by_shop_and_day())
    assert with_amounts(days) == with_amounts(journal.by_shop_and_day(*ends).items())
    skus = ((row.spec_no, row.figures) for row in books.by_sku())
    assert with_amounts(skus) == with_amounts(journal.by_sku(*ends).items())
    check_views(pipeline, books, period)


def test_a_month_equals_the_books_and_its_later_changes_add_up(pipeline, erp):
    start = start_of_day(time.time()) - 40 * DAY
    month, journal_end = Window(start, start + 30 * DAY - 1), start + 30 * DAY
    company = erp.open_company(start - 3600)
    company.write_history(400, start, journal_end)
    cancelled, absorbed = (company.orders.place(month.end) for _ in range(2))
    halved = company.orders.place(month.end, goods=GOODS[:2])  # on some dates, no random step changes an order
    for order in (cancelled, absorbed, halved):
        company.orders.pay(order, month.end)
    read(pipeline, month.start, month.end)

    with books_of(pipeline, month) as books:
        check(pipeline, books, company.journal, month)
        assert all(amounts(books.totals).values())
        found = {kind: {one.number for one in books.exceptions(kind)} for kind in CHECKS}
        assert found == {kind: company.journal.exceptions[kind] for kind in CHECKS}
        first = books.record(complete=True)

    # Business goes on, and an order is merged away without a trace. No audit runs, so its row is never marked.
    erp.quirks.merged_away_order = "vanishes"
    later = journal_end + 60
    company.orders.cancel(cancelled, later)
    assert company.orders.split(halved, later)
    absorbing = company.orders.place_again(absorbed, month.end)
    company.orders.pay(absorbing, month.end)
    company.orders.merge(absorbing, absorbed, later)
    for step in range(1, 600):
        company.step(later + step)
    read(pipeline, journal_end, later + 600)

    with books_of(pipeline, month) as books:
        check(pipeline, books, company.journal, month)
        changes = changes_since(books, first)
        assert {"new", "changed", "cancelled", "merged"} <= {one.kind for one in changes}
        assert not erp.books.has(TRADE, absorbed)
        assert absorbed in pipeline.column("SELECT trade_id FROM @sales_trade WHERE deleted_at IS NULL")
