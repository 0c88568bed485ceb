"""The campaign's own view of Kafka: the group's offsets, and what reached the topics."""

import io
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import fastavro
from confluent_kafka import Consumer, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from core.avro import newest_schema

_GROUP = "wdtsync"
_ORDER_TOPICS = {"wdtsync.trades": "trades", "wdtsync.transfers": "transfers"}
_CONSUMED = [*_ORDER_TOPICS, "wdtsync.shops", "wdtsync.warehouses", "wdtsync.goods", "wdtsync.suppliers"]
_SECONDS = 10
_AVRO_HEADER_BYTES = 10

Offsets = dict[tuple[str, int], int]


class Topics:
    """Raises `KafkaException` while the broker is away."""

    def __init__(self, address: str) -> None:
        self._config: dict[str, Any] = {"bootstrap.servers": address, "reconnect.backoff.max.ms": 1000, "log_level": 0}

    def lag(self) -> int:
        committed = self._committed()
        return sum(end - committed.get(partition, 0) for partition, end in self._ends(*_CONSUMED).items())

    def rewind(self, distance: Callable[[], int]) -> int:
        """Kafka refuses while the group has members. Returns how many messages will be read again."""
        before = dict(sorted(self._committed().items()))
        after = {partition: max(0, offset - distance()) for partition, offset in before.items()}
        if after == before:
            return 0
        offsets = [TopicPartition(*partition, offset) for partition, offset in after.items()]
        with self._consumer(_GROUP) as consumer:
            for result in consumer.commit(offsets=offsets, asynchronous=False):
                if result.error:
                    raise KafkaException(result.error)
        return sum(before.values()) - sum(after.values())

    def dead_letters(self) -> int:
        return sum(self._ends("wdtsync.dead-letters").values())

    def count(self) -> tuple[int, int]:
        """The messages, and the distinct versions of orders among them."""
        messages, versions = 0, set()
        for topic, stream in _ORDER_TOPICS.items():
            fields = newest_schema(stream).source["fields"]
            # Only as far as the digest: decoding whole orders would take ten times as long.
            head = fields[: [field["name"] for field in fields].index("digest") + 1]
            schema = fastavro.parse_schema({"type": "record", "name": "Envelope", "fields": head})
            for message in self._messages(topic):
                envelope = fastavro.schemaless_reader(io.BytesIO((message.value() or b"")[_AVRO_HEADER_BYTES:]), schema)
                assert isinstance(envelope, dict)
                messages += 1
                versions.add((topic, message.key(), envelope["digest"]))
        return messages, len(versions)

    def _messages(self, topic: str) -> Iterator[Message]:
        ends = self._ends(topic)
        left = sum(ends.values())
        with self._consumer("chaos") as consumer:
            consumer.assign([TopicPartition(*partition, 0) for partition in ends])
            while left and (messages := consumer.consume(min(left, 1000), _SECONDS)):
                messages = [message for message in messages if not message.error()]
                left -= len(messages)
                yield from messages

    def _consumer(self, group: str) -> closing[Consumer]:
        """It never subscribes, so it is no member.

        AdminClient's calls for a group's offsets can hang for good, or abort the process, when the broker is killed.
        """
        return closing(Consumer(self._config | {"group.id": group, "enable.auto.commit": False}))

    def _committed(self) -> Offsets:
        partitions = [TopicPartition(*partition) for partition in self._ends(*_CONSUMED)]
        with self._consumer(_GROUP) as consumer:
            return {(p.topic, p.partition): p.offset for p in consumer.committed(partitions, _SECONDS) if p.offset >= 0}

    def _ends(self, *topics: str) -> Offsets:
        admin = AdminClient(self._config)
        known = admin.list_topics(timeout=_SECONDS).topics
        asked = {TopicPartition(topic, n): OffsetSpec.latest() for topic in topics for n in known[topic].partitions}
        replies = admin.list_offsets(asked, request_timeout=_SECONDS)
        return {(p.topic, p.partition): reply.result().offset for p, reply in replies.items()}
