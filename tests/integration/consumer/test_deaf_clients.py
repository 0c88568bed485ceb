"""A Kafka client that never connects again, as librdkafka's sometimes do after a broker's restart, is replaced."""

from contextlib import closing

import pytest

from consumer import member
from core.errors import Unavailable
from core.kafka import clients, deafness, partitions
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import BatchSettings
from sandbox.ports import HOST, free_port
from tests.support.records import order, trade


def test_each_long_lived_client_is_replaced(pipeline, monkeypatch):
    monkeypatch.setattr(deafness, "DEAF_SECONDS", 0)
    monkeypatch.setattr(member, "_OUTSIDE_SECONDS", 2)
    pipeline.publish(order(trade(1)))
    settings, loaded = pipeline.settings.kafka, []

    def load(messages, _):
        loaded.extend(messages)
        return {}

    # The first clients dial a port on which nothing listens.
    kafka = clients.Kafka(settings.model_copy(update={"bootstrap_servers": f"{HOST}:{free_port()}"}))
    logs = partitions.Partitions(kafka, ["trades"])
    assert logs._offset_reader is not None
    reader = member.Member(kafka, lambda *_: None, load, BatchSettings(wait=0), Lifecycle())
    kafka.settings = settings
    first = [partitions.Partition(settings.topic("trades"), 0)]
    for module, ask in {clients: kafka.topics, partitions: lambda: logs.committed(first)}.items():
        with monkeypatch.context() as impatient:
            impatient.setattr(module, "REQUEST_SECONDS", 0.2)
            with pytest.raises(Unavailable):
                ask()
        assert ask()
    with closing(reader):
        reader.run(lambda: logs.topics, done=lambda: bool(loaded), eager=True)
    assert len(loaded) == 1
