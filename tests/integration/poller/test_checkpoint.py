"""Whichever step of the poller's checkpoint fails, the saved cursor stays, and the next try loses nothing."""

from contextlib import contextmanager
from functools import reduce

import pytest

from core.errors import Unavailable
from core.kafka.publisher import Undelivered
from core.runtime.lifecycle import Lifecycle
from producer.connections import Connections
from producer.erp.budget import Priority
from producer.windows.extractor import Extractor
from producer.windows.scan import Scan
from schemas.streams.trades import TRADES
from tests.support.pipeline import wait_until
from tests.support.reading import poller_settings
from tests.support.records import ONE_WINDOW, TEN, place, trade


@pytest.fixture
def scan(pipeline, erp):
    """Its first window has one order and one record that becomes a dead letter."""
    place(erp, trade(1))
    place(erp, trade(2, too_deep=reduce(lambda inner, _: [inner], range(100), [])))
    servers = {"kafka": pipeline.settings.kafka, "mysql": pipeline.settings.mysql}
    connections = Connections(poller_settings(erp, "qimen", **servers), Lifecycle(), Priority.LIVE)
    yield Scan(connections, Extractor(connections, TRADES), "live", since=TEN)
    connections.database.close()


def advance(scan, must_save=True):
    return scan.advance(lambda: ONE_WINDOW.end, must_save=must_save)


def saved(pipeline):
    """Returns the cursor, and whether anything is on record as in flight."""
    return pipeline.cursor(), bool(pipeline.rows("SELECT 1 FROM @sync_in_flight"))


def assert_all_is_saved(pipeline):
    assert saved(pipeline) == (ONE_WINDOW.end, True)
    assert pipeline.column("SELECT number FROM @sync_dead_letter") == ["JY2"]
    assert {order.id for order in pipeline.published()} == {1}


@contextmanager
def missing(pipeline, table):
    pipeline.rows(f"RENAME TABLE @{table} TO away")
    yield
    pipeline.rows(f"RENAME TABLE away TO @{table}")


@pytest.mark.parametrize("topic", ["trades", "dead-letters"])
def test_an_order_or_a_dead_letter_that_kafka_refuses_moves_no_cursor(pipeline, scan, topic):
    pipeline.limit_message_size(topic, 70)
    with pytest.raises(Undelivered):
        advance(scan, must_save=False)
    scan.save()
    assert (scan.cursor.through, saved(pipeline)) == (TEN - 1, (TEN - 1, False))

    pipeline.limit_message_size(topic, 2**20)
    advance(scan)
    assert_all_is_saved(pipeline)


@pytest.mark.parametrize("table", ["sync_dead_letter", "sync_in_flight"])
def test_the_cursor_is_not_saved_without_its_dead_letters_or_what_is_in_flight(pipeline, scan, table):
    with missing(pipeline, table), pytest.raises(Unavailable):
        advance(scan)
    assert saved(pipeline) == (TEN - 1, False)

    # After a failure, the poller leaves MySQL alone for as long as the failure took.
    assert Lifecycle().wait_out(lambda: advance(scan), patience=30) is None  # the window is saved, and not read again
    assert_all_is_saved(pipeline)


def test_live_reading_goes_on_when_it_cannot_save_and_saves_later(pipeline, scan):
    with missing(pipeline, "sync_in_flight"):
        assert advance(scan, must_save=False).window == ONE_WINDOW
    assert (scan.is_saved, saved(pipeline)) == (False, (TEN - 1, False))

    wait_until(lambda: advance(scan, must_save=False) is None and scan.is_saved)
    assert_all_is_saved(pipeline)


def test_a_window_is_not_passed_if_its_reply_moves_the_horizon_before_it(pipeline, erp, scan):
    assert scan.advance(lambda: TEN - 1 if erp.calls else ONE_WINDOW.end, must_save=True) is None
    assert erp.calls
    assert (scan.cursor.through, saved(pipeline)) == (TEN - 1, (TEN - 1, False))


def test_a_copied_tables_cursor_stays_until_kafka_confirms_and_mysql_records_its_rows(mysql_source):
    pipeline = mysql_source.pipeline
    mysql_source.goods(3)
    mysql_source.init()

    def downloaded():
        return pipeline.column("SELECT place ->> '$.download.rows' FROM @sync_cursor")

    pipeline.limit_message_size("goods", 70)
    assert "did not accept" in mysql_source.poll(status=1).output
    assert downloaded() == ["0"]
    pipeline.limit_message_size("goods", 2**20)
    with missing(pipeline, "sync_in_flight"):
        assert "sync_in_flight" in mysql_source.poll(status=1).output
    assert downloaded() == ["0"]
    mysql_source.sync()
    assert downloaded() == [None]
    assert mysql_source.is_copied()
