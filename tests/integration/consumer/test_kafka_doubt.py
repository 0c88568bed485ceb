"""Kafka's late, missing and impossible answers mean "not now", and hold back only their own topic or partition."""

import time
from concurrent.futures import Future
from contextlib import closing
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError

from consumer.drain import Drain
from consumer.offsets.loss_check import LossCheck
from core.errors import Unavailable
from core.kafka import partitions
from core.kafka.clients import Kafka
from core.kafka.partitions import Partitions
from core.kafka.publisher import Publisher
from core.runtime.lifecycle import Lifecycle
from core.settings.loader import validate
from core.settings.sections import KafkaSettings, StatusSettings
from core.status.pipeline import StatusReader
from sandbox.erp.contract import stamp
from schemas.streams import ALWAYS_INSTALLED
from tests.support.mock_cluster import DROPPED, LIST_OFFSETS, MockCluster
from tests.support.pipeline import Pipeline, wait_for_log, wait_until
from tests.support.records import TEN, place, place_trades, transfer
from tests.support.topics import delete_topic, publish_trades


@pytest.fixture
def mocked(pipeline, tmp_path):
    """The pipeline's database, with three mock brokers."""
    pipeline.rows("DELETE FROM @sync_offset")
    with (
        closing(MockCluster(3)) as cluster,
        Pipeline(cluster, pipeline.mysql, pipeline.erp, tmp_path, pipeline.name, "mock") as mocked,
    ):
        for name in [*ALWAYS_INSTALLED, "dead-letters"]:
            cluster.create(f"mock.{name}", 2)
        yield mocked


def group_state(pipeline):
    settings = validate(StatusSettings, pipeline.programs.settings)
    return StatusReader(settings, with_members=False).status(patience=30).group


def test_a_late_dropped_or_refused_reply_is_no_offset(mocked, erp, monkeypatch):
    place_trades(erp, [TEN] * 10)
    mocked.run("poller", "--window", f"{stamp(TEN)}/{stamp(TEN)}")
    cluster, loss_check = mocked.kafka_server, LossCheck(mocked.kafka, mocked.database)
    loss_check.run()
    monkeypatch.setattr(partitions, "REQUEST_SECONDS", 1)
    fine = (0, 0)
    for replies in ([(DROPPED, 0)], [fine, (DROPPED, 0)], [fine, fine, (DROPPED, 0)], [fine, (0, 1500)]):
        cluster.spoil_next(LIST_OFFSETS, *replies)
        with pytest.raises(Unavailable, match="did not give the offsets"):
            loss_check.run()
        Lifecycle().wait_out(loss_check.run, patience=30)
        assert loss_check.gaps == []

    logs = Partitions(mocked.kafka, ["trades"])
    refused = SimpleNamespace(topic="mock.trades", partition=0, offset=-1001, error=KafkaError(KafkaError.UNKNOWN))
    logs._offset_reader = SimpleNamespace(poll=lambda _: None, committed=lambda *_: [refused])
    with pytest.raises(Unavailable, match="the group's offset"):
        logs.committed(list(logs.topic_ids()))


def test_a_log_that_is_short_for_a_moment_in_a_cluster_is_neither_lost_nor_drained(mocked, erp, monkeypatch):
    place_trades(erp, [TEN] * 10)
    mocked.run("poller", "--window", f"{stamp(TEN)}/{stamp(TEN)}")
    ask, empty = mocked.kafka.admin.list_offsets, Future()
    empty.set_result(SimpleNamespace(offset=0))

    def lagging(asked, **options):
        return dict.fromkeys(asked, empty) if time.monotonic() < until else ask(asked, **options)

    monkeypatch.setattr(mocked.kafka.admin, "list_offsets", lagging)
    loss_check, until = LossCheck(mocked.kafka, mocked.database), float("inf")
    assert not Drain(mocked.kafka, mocked.database, patience=0).is_over()
    until = time.monotonic() + 1
    loss_check.run()
    assert loss_check.gaps == []

    until = float("inf")
    monkeypatch.setattr(partitions, "_SHORT_SECONDS_IN_A_CLUSTER", 0.5)
    loss_check.run()
    assert [gap.window.start for gap in loss_check.gaps] == [TEN]


def test_a_partition_with_no_leader_holds_back_only_itself(mocked):
    publish_trades(mocked, range(1, 21))
    second = {int(message.key()) for message in mocked.messages("trades") if message.partition() == 1}
    publisher = Publisher(Kafka(KafkaSettings(**dict(mocked.settings.kafka), delivery_timeout_ms=500)), Lifecycle())
    mocked.kafka_server.lead("mock.trades", 1, -1)
    consumer = mocked.start("consumer")

    state = group_state(mocked)
    assert state.stuck == {"trades": "Partition 1 of mock.trades has no leader. Start a broker that holds it."}
    assert [len(state.lags[name]) for name in ("trades", "transfers")] == [1, 2]
    publisher.publish("trades", str(min(second)), b"")
    with pytest.raises(Unavailable, match="timed out"):
        publisher.confirm()
    with pytest.raises(Unavailable, match="has no leader"):  # without waiting again
        publisher.publish("trades", str(min(second)), b"")

    wait_until(lambda: mocked.trade_ids() == set(range(1, 21)) - second)
    mocked.kafka_server.lead("mock.trades", 1, 2)
    wait_until(lambda: mocked.trade_ids() == set(range(1, 21)))
    assert "cut short" not in consumer.output


def test_a_deleted_topic_holds_back_only_itself(pipeline, erp):
    delete_topic(pipeline, "transfers")
    delete_topic(pipeline, "dead-letters")
    publish_trades(pipeline, range(1, 6))
    output = pipeline.run("consumer", "--drain", status=1).output
    assert f"no topic {pipeline.prefix}.transfers. Run `wdtsync init`" in output
    assert (len(pipeline.trade_ids()), "Caught up" in output) == (5, False)
    state = group_state(pipeline)
    assert (list(state.stuck), len(state.lags["trades"])) == (["transfers", "dead-letters"], 2)

    consumer = pipeline.start("consumer")
    wait_for_log(consumer, "the rest goes on")
    delete_topic(pipeline, "shops")
    place(erp, transfer(1, 40), time.time() - 1)
    poller = pipeline.start("poller", "--since", "1m", KAFKA_DELIVERY_TIMEOUT_MS=2000)
    wait_for_log(poller, "Kafka has no topic")
    place_trades(erp, [time.time() + 1] * 5, first_id=6)
    wait_until(lambda: len(pipeline.trade_ids()) == 10)
    pipeline.initialise()
    wait_until(lambda: pipeline.rows("SELECT 1 FROM @stock_transfer"))


def test_another_installations_consumer_in_the_group_is_not_ours(pipeline):
    publish_trades(pipeline, [1])
    other = {"KAFKA_TOPIC_PREFIX": f"{pipeline.prefix}.b"}
    pipeline.run("wdtsync", "init", **other)
    pipeline.start("consumer", **other)
    wait_until(pipeline.members)
    assert "no consumer is running" in pipeline.run("wdtsync", "status", "--check", status=1).output
    assert len(pipeline.report("status", **other)["group"]["members"]) == 1


def test_the_consumer_group_protocol_works(pipeline):
    protocol = {"KAFKA_GROUP_PROTOCOL": "consumer"}
    publish_trades(pipeline, range(1, 6))
    consumer = pipeline.start("consumer", **protocol)
    wait_for_log(consumer, "Wrote a batch")
    wait_until(lambda: pipeline.committed() == 5)
    assert len(pipeline.report("status", **protocol)["group"]["members"]) == 1
    consumer.terminate()
    pipeline.finish(consumer)
    pipeline.rows("DELETE FROM @sales_trade")
    pipeline.run("wdtsync", "replay", "--since", "1h", "--yes", **protocol)
    pipeline.run("consumer", "--drain", **protocol)
    assert pipeline.trade_ids() == set(range(1, 6))
