"""What the commands do with orders that are marked as deleted."""

import pytest

from sandbox.erp.contract import TRADE, stamp
from tests.support.marks import mark
from tests.support.old_job import OldJob
from tests.support.records import HOUR, TEN, place, trade

THE_HOUR = ("--since", stamp(HOUR.start), "--until", stamp(HOUR.end))


def marked(pipeline):
    return pipeline.column("SELECT trade_id FROM @sales_trade WHERE deleted_at IS NOT NULL ORDER BY 1")


@pytest.fixture
def three_marked(pipeline, erp):
    """Orders 1 to 3 are marked, and the ERP has 2 to 4."""
    for trade_id in range(1, 5):
        place(erp, trade(trade_id, receivable="10"), TEN + trade_id)
    pipeline.sync()
    erp.books.remove(TRADE, 1)
    mark(pipeline, [1, 2, 3])


def test_verify_passes_over_what_is_gone_and_it_and_resync_clear_what_is_back(pipeline, three_marked):
    gone, back = (pipeline.run("wdtsync", "trace", number).output for number in ("JY1", "JY2"))
    assert all(text in gone for text in ("marks it as deleted, consumed", "marked as deleted at 2", "Its rows stay"))
    assert "the ERP has it again" in back
    pipeline.run("wdtsync", "resync", "JY2")
    pipeline.run("consumer", "--drain")
    assert marked(pipeline) == [1, 3]

    report = pipeline.report("verify", *THE_HOUR, "--repair", status=1)["streams"]["trades"]
    [difference], [day] = report["differences"], report["days"]
    assert (difference["id"], [one["field"] for one in difference["details"]]) == (3, ["deleted_at"])
    assert (day["erp"]["orders"], day["mysql"]) == (3, {"orders": 2, "amount": "20.0000"})
    pipeline.run("consumer", "--drain")
    assert pipeline.report("verify", *THE_HOUR)["agrees"]

    pipeline.rewind()
    pipeline.run("consumer", "--drain")
    assert (marked(pipeline), pipeline.differences()) == ([1], [])


def test_compare_names_a_deleted_order_that_the_old_tables_still_count(pipeline, erp, since):
    old = OldJob(pipeline, "text")
    for trade_id in (1, 2, 3):
        place(erp, trade(trade_id), since)
    for trade_id in (1, 3):
        old.write(TRADE, trade(trade_id, modified=stamp(since)))
    pipeline.catch_up(since)
    mark(pipeline, [1, 2])
    report = pipeline.report("compare", "--until", "now", status=1)["streams"]["trades"]
    assert [(one["kind"], one["id"]) for one in report["differences"]] == [("deleted_in_erp", 1)]
    assert [(day["old"]["orders"], day["ours"]["orders"]) for day in report["days"]] == [(2, 1)]


def test_the_sweep_clears_the_mark_of_an_order_that_the_erp_has(pipeline, erp, since):
    place(erp, trade(1), since + 5)
    pipeline.catch_up(since, POLL_SWEEP_DELAY=3600)
    mark(pipeline, [1])
    assert marked(pipeline) == [1]
    pipeline.catch_up(since)
    assert marked(pipeline) == []
