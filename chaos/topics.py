"""Reads Kafka for the campaign itself: the group's offsets, and what reached the topics."""

import io
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from typing import Any, NamedTuple

import fastavro
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec, PartitionMetadata

from schemas.avro_files import newest_schema

_GROUP = "wdtsync"
_PREFIX = "wdtsync."
_LISTS_AND_TABLES = ("shops", "warehouses", "goods", "suppliers", "customers")
_SECONDS = 10
_AVRO_HEADER_BYTES = 10
_MARK = b'"wdtsync.deleted_at"'

Partition = tuple[str, int]
Offsets = dict[Partition, int]


class Version(NamedTuple):
    stream: str
    order_id: int
    digest: str


def stream_of(topic: str) -> str:
    return topic.removeprefix(_PREFIX)


class Topics:
    """Asks Kafka. It raises `KafkaException` while a broker is away, and for any reply that is not a whole answer."""

    def __init__(self, address: str, streams: Collection[str]) -> None:
        self._of_orders = [_PREFIX + stream for stream in streams]
        self._consumed = [_PREFIX + name for name in (*streams, *_LISTS_AND_TABLES)]
        self._config: dict[str, Any] = {"bootstrap.servers": address, "reconnect.backoff.max.ms": 1000, "log_level": 0}

    def lag(self) -> int:
        committed, ends = self._committed(), self.ends(*self._consumed)
        return sum(max(0, end - committed.get(partition, 0)) for partition, end in ends.items())

    def leaders_if_in_sync(self) -> list[int]:
        """Returns the leader of each partition of orders, or nothing while any replica of any topic is behind."""
        known = _partitions(AdminClient(self._config))
        if any(len(one.isrs) < len(one.replicas) or one.leader < 0 for one in known.values()):
            return []
        return [one.leader for (topic, _), one in sorted(known.items()) if topic in self._of_orders]

    def rewind(self, distance: Callable[[], int]) -> int:
        """Moves the group back, and returns how many messages it will read again.

        Kafka refuses while the group has members.
        """
        before = dict(sorted(self._committed().items()))
        after = {partition: max(0, offset - distance()) for partition, offset in before.items()}
        if after == before:
            return 0
        offsets = [TopicPartition(*partition, offset) for partition, offset in after.items()]
        with self._consumer(_GROUP) as consumer:
            _checked(consumer.commit(offsets=offsets, asynchronous=False))
        return sum(before.values()) - sum(after.values())

    def dead_letters(self) -> int:
        return sum(self.ends("wdtsync.dead-letters").values())

    def versions(self, streams: Collection[str], account: str = "") -> list[tuple[Partition, Version]]:
        """Returns the partition and the version of every order's message, except the marks of deletion."""
        found = []
        for stream in streams:
            topic = f"{_PREFIX}{account}.{stream}" if account else _PREFIX + stream
            fields = newest_schema(stream).source["fields"]  # both editions' messages start alike
            # Only as far as the digest: decoding whole orders would take ten times as long.
            head = fields[: [field["name"] for field in fields].index("digest") + 1]
            schema = fastavro.parse_schema({"type": "record", "name": "Envelope", "fields": head})
            for message in self._messages(topic):
                if _MARK in (message.value() or b""):
                    continue
                envelope = fastavro.schemaless_reader(io.BytesIO((message.value() or b"")[_AVRO_HEADER_BYTES:]), schema)
                assert isinstance(envelope, dict)
                version = Version(stream, int(message.key() or b""), envelope["digest"])
                found.append(((topic, message.partition() or 0), version))
        return found

    def _messages(self, topic: str) -> Iterator[Message]:
        ends = self.ends(topic)
        left = sum(ends.values())
        with self._consumer("chaos") as consumer:
            consumer.assign([TopicPartition(*partition, 0) for partition in ends])
            while left and (messages := consumer.consume(min(left, 1000), _SECONDS)):
                messages = [message for message in messages if not message.error()]
                left -= len(messages)
                yield from messages
        if left:
            raise _no_answer(f"{left} messages of {topic} did not come")

    def _consumer(self, group: str) -> closing[Consumer]:
        """Returns a consumer that never subscribes, so it does not become a member of the group.

        AdminClient's calls for a group's offsets can hang for good, or abort the process, when the broker is killed.
        """
        return closing(Consumer(self._config | {"group.id": group, "enable.auto.commit": False}))

    def _committed(self) -> Offsets:
        partitions = [TopicPartition(*partition) for partition in self.ends(*self._consumed)]
        with self._consumer(_GROUP) as consumer:
            found = _checked(consumer.committed(partitions, _SECONDS))
        return {(p.topic, p.partition): p.offset for p in found if p.offset >= 0}

    def ends(self, *topics: str) -> Offsets:
        admin = AdminClient(self._config)
        partitions = [partition for partition in _partitions(admin) if partition[0] in topics]
        if missing := set(topics) - {topic for topic, _ in partitions}:
            raise _no_answer(f"no partition of {', '.join(sorted(missing))} is listed")
        asked = {TopicPartition(*partition): OffsetSpec.latest() for partition in partitions}
        replies = admin.list_offsets(asked, request_timeout=_SECONDS)
        try:
            ends = {(p.topic, p.partition): reply.result(2 * _SECONDS).offset for p, reply in replies.items()}
        except TimeoutError:
            raise _no_answer("the ends of the logs did not come") from None
        # librdkafka gives -1001 and no error for a reply that is late or cut off.
        if min(ends.values()) < 0:
            raise _no_answer("the end of a log did not come")
        return ends


def _partitions(admin: AdminClient) -> dict[Partition, PartitionMetadata]:
    topics = admin.list_topics(timeout=_SECONDS).topics
    return {(name, number): one for name, topic in topics.items() for number, one in topic.partitions.items()}


def _checked(results: list[TopicPartition]) -> list[TopicPartition]:
    for result in results:
        if result.error:
            raise KafkaException(result.error)
    return results


def _no_answer(reason: str) -> KafkaException:
    return KafkaException(KafkaError(KafkaError._PARTIAL, reason))
