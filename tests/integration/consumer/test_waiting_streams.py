"""A stream that cannot be written waits alone."""

import pytest

from consumer import service
from core.errors import Failure
from core.mysql import database
from core.runtime.lifecycle import Lifecycle
from core.settings.loader import validate
from core.settings.sections import ConsumerSettings
from tests.support.pipeline import wait_for_log, wait_until
from tests.support.records import order, transfer
from tests.support.topics import delete_topic, publish_trades


def drain(pipeline, monkeypatch):
    monkeypatch.setattr(service, "DRAIN_PATIENCE", 1)
    service.consume(validate(ConsumerSettings, pipeline.programs.settings), Lifecycle(), drain=True)


def publish_transfers(pipeline, count):
    pipeline.publish(*(order(transfer(number, 40)) for number in range(1, count + 1)))


def test_a_missing_table_holds_back_only_its_stream_until_it_is_back(pipeline):
    consumer = pipeline.start("consumer", BATCH_SIZE=5)
    wait_for_log(consumer, "Joined the group")
    pipeline.rows("RENAME TABLE @stock_transfer TO away")
    publish_transfers(pipeline, 60)
    wait_for_log(consumer, "error 1146")
    publish_trades(pipeline, range(1, 41))
    wait_until(lambda: pipeline.committed() == 40)
    assert len(pipeline.trade_ids()) == 40
    pipeline.rows("RENAME TABLE away TO @stock_transfer")
    wait_until(lambda: pipeline.committed() == 100)
    assert pipeline.column("SELECT COUNT(*) FROM @stock_transfer") == [60]
    assert "as after a restore" not in consumer.output


def test_a_drain_lands_the_other_streams_and_names_the_one_whose_table_is_locked(pipeline, monkeypatch):
    monkeypatch.setattr(database, "_STATEMENT_SECONDS", 6)
    publish_transfers(pipeline, 5)
    publish_trades(pipeline, range(1, 11))
    with pipeline.connect() as blocker:
        blocker.query("LOCK TABLES jry_wdt_stock_transfer READ")
        with pytest.raises(Failure, match=r"transfers.*error 1205"):
            drain(pipeline, monkeypatch)
    assert (len(pipeline.trade_ids()), pipeline.committed()) == (10, 10)


def test_a_letter_that_kafka_cannot_take_holds_back_only_its_stream(pipeline, monkeypatch):
    pipeline.programs.settings["WDTSYNC_KAFKA_DELIVERY_TIMEOUT_MS"] = "2000"
    delete_topic(pipeline, "dead-letters")
    pipeline.publish_bytes([("transfers", "9", b"junk")])
    publish_trades(pipeline, range(1, 11))
    with pytest.raises(Failure, match=r"transfers.*dead-letters"):
        drain(pipeline, monkeypatch)
    assert (len(pipeline.trade_ids()), pipeline.committed()) == (10, 10)
    pipeline.initialise()
    pipeline.run("consumer", "--drain")
    assert (len(pipeline.dead_letters()), pipeline.committed()) == (1, 11)
