"""A log that loses its tail and grows again gives the same offsets to other messages. Only our own records tell."""

import pytest

from consumer.batch import ReceivedMessage
from consumer.loader import Loader
from consumer.offsets.loss_check import LossCheck
from core.kafka.partitions import Partition, Partitions
from core.kafka.publisher import Publisher, Span
from core.runtime.lifecycle import Lifecycle
from core.settings.loader import validate
from core.settings.sections import ConsumerSettings
from core.state import in_flight
from core.state.in_flight import Published
from sandbox.erp.contract import stamp
from tests.support.records import HOUR, NEXT_HOUR, order, place_trades, trade
from tests.support.topics import publish_trades, recreate_topic


@pytest.fixture(autouse=True)
def no_topic_ids(monkeypatch):
    """Then a recreated topic is a log that lost all. A real tail needs a broker's restart, which the campaign does."""
    with_ids = Partitions.topic_ids
    monkeypatch.setattr(Partitions, "topic_ids", lambda self: dict.fromkeys(with_ids(self)))


def lose_the_log(pipeline):
    recreate_topic(pipeline)
    pipeline.rows("UPDATE @sync_offset SET topic_id = NULL")


def lost_windows(pipeline):
    loss_check = LossCheck(pipeline.kafka, pipeline.database)
    loss_check.run()
    return [gap.window for gap in loss_check.gaps]


def prune_receipts(pipeline):
    pipeline.rows("UPDATE @sync_receipt SET landed_at = landed_at - INTERVAL 7 HOUR")
    assert (lost_windows(pipeline), pipeline.rows("SELECT 1 FROM @sync_receipt")) == ([], [])


@pytest.mark.parametrize("refilled_by", ["a poller", "a writer with no record"])
def test_a_loss_is_noticed_however_far_the_log_has_grown_since(pipeline, erp, refilled_by):
    ids = place_trades(erp, [HOUR.start] * 10 + [NEXT_HOUR.start] * 40)
    pipeline.run("poller", "--window", HOUR)
    lose_the_log(pipeline)
    if refilled_by == "a poller":
        pipeline.run("poller", "--window", NEXT_HOUR)
    else:
        publish_trades(pipeline, range(11, 51))
    assert f"At risk: trades {stamp(HOUR.start)}/" in pipeline.run("consumer", "--drain", status=1).output
    pipeline.run("wdtsync", "recover")
    pipeline.run("consumer", "--drain")
    assert pipeline.trade_ids() == ids


@pytest.mark.parametrize("quiet_hours", [0, 7])
def test_messages_that_a_running_consumer_passes_over_are_a_lost_range(pipeline, erp, quiet_hours):
    place_trades(erp, [HOUR.start] * 10 + [NEXT_HOUR.start] * 40)
    settings = validate(ConsumerSettings, pipeline.programs.settings)
    loader = Loader(settings, pipeline.kafka, pipeline.database, Publisher(pipeline.kafka, Lifecycle()))
    read = set()

    def read_on():
        fresh = [m for m in pipeline.messages("trades") if (m.partition(), m.offset()) not in read]
        read.update((m.partition(), m.offset()) for m in fresh)
        places = [(Partition(m.topic(), m.partition()), m.offset(), m.offset(), m.timestamp()[1]) for m in fresh]
        values = [(m.value(), loader.prepare(m.topic(), m.value())) for m in fresh]
        assert loader.load([ReceivedMessage(*place, *value) for place, value in zip(places, values, strict=True)]) == {}

    pipeline.run("poller", "--window", HOUR)
    read_on()
    if quiet_hours:
        assert lost_windows(pipeline) == []
        prune_receipts(pipeline)
    lose_the_log(pipeline)
    pipeline.run("poller", "--window", NEXT_HOUR)
    read_on()
    assert (len(pipeline.trade_ids()), [lost.start for lost in lost_windows(pipeline)]) == (40, [NEXT_HOUR.start])


def test_interleaved_writers_a_replay_and_rows_with_no_checksum_raise_no_alarm(pipeline):
    publishers = [Publisher(pipeline.kafka, Lifecycle()) for _ in range(3)]
    for trade_id in range(1, 31):
        publisher = publishers[trade_id % 3]
        publisher.publish("trades", str(trade_id), order(trade(trade_id)).encode())
        publisher._flush()
    published = [Published(HOUR, 10, [], publisher.confirm()) for publisher in publishers]
    with pipeline.database.transaction() as sql:
        for _ in range(2):  # as after a commit whose reply was lost
            in_flight.record(pipeline.database, sql, "range", published[:2])
    pipeline.rows("UPDATE @sync_in_flight SET checksum = NULL WHERE last_offset < 5")
    pipeline.run("consumer", "--drain", BATCH_SIZE=7)
    pipeline.rewind()
    pipeline.run("consumer", "--drain", BATCH_SIZE=4)

    pipeline.rows("UPDATE @sync_receipt SET landed_at = landed_at - INTERVAL 1 DAY")
    with pipeline.database.transaction() as sql:
        in_flight.record(pipeline.database, sql, "range", published[2:])
    assert lost_windows(pipeline) == lost_windows(pipeline) == []
    assert pipeline.rows("SELECT 1 FROM @sync_in_flight UNION SELECT 1 FROM @sync_receipt") == []


def test_a_missing_receipt_is_no_loss_where_it_has_another_cause(pipeline):
    publisher = Publisher(pipeline.kafka, Lifecycle())
    publisher.publish("trades", "1", order(trade(1)).encode())
    published = Published(HOUR, 1, [], publisher.confirm())
    [span] = published.spans.values()
    assert tuple(span) == (0, 0)
    pipeline.run("consumer", "--drain")

    def lost_with_it(change="DO 0"):
        with pipeline.database.transaction() as sql:
            in_flight.record(pipeline.database, sql, "range", [published])
        pipeline.rows(change)
        return lost_windows(pipeline)

    pipeline.rows("CREATE TABLE kept SELECT * FROM @sync_receipt")
    assert lost_with_it("DELETE FROM @sync_receipt") == []  # an earlier release landed it, or it was compacted
    pipeline.rows("INSERT INTO @sync_receipt SELECT * FROM kept")
    prune_receipts(pipeline)
    span.runs[0].confirmed_at -= 7 * 3600
    assert lost_with_it() == []  # it went on record late
    assert lost_with_it("UPDATE @sync_in_flight SET checksum = -1") == [HOUR]


def test_forget_landed_removes_the_windows_before_an_offset(pipeline):
    first, second = Partition("t", 0), Partition("t", 1)
    with pipeline.database.transaction() as sql:
        published = Published(HOUR, 1, [], {first: Span(0, 4), second: Span(0, 4)})
        in_flight.record(pipeline.database, sql, "range", [published])
        in_flight.forget_landed(pipeline.database, sql, {first: 5, second: 4})
        assert in_flight.ends(pipeline.database, sql) == {second: 5}
