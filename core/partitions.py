"""Kafka's partitions: which there are, where they start and end, and where the group is."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaException, Message, TopicCollection, TopicPartition
from confluent_kafka.admin import OffsetSpec

from core.coordinator import once_ready
from core.errors import Unavailable
from core.kafka import REQUEST_SECONDS, Kafka

_NO_TOPIC_ID = "AAAAAAAAAAAAAAAAAAAAAA"
_SILENT_SECONDS = 20


class Partition(NamedTuple):
    topic: str
    number: int


Offsets = dict[Partition, int]


class Partitions:
    def __init__(self, kafka: Kafka, names: Iterable[str]) -> None:
        self._kafka = kafka
        self.topics: list[str] = []
        self.follow(names)

    def follow(self, names: Iterable[str]) -> None:
        """These streams too."""
        self.topics = list(dict.fromkeys([*self.topics, *map(self._kafka.settings.topic, names)]))

    def topic_ids(self) -> dict[Partition, str | None]:
        """Every partition, with its topic's id. Brokers before 2.8 have none."""
        existing = self._kafka.topics()
        if missing := [topic for topic in self.topics if topic not in existing]:
            raise Unavailable(f"Kafka has no topic {', '.join(missing)}. Run `wdtsync init`.")
        with self._asking():
            replies = self._kafka.admin.describe_topics(TopicCollection(self.topics), request_timeout=REQUEST_SECONDS)
            ids = {topic: str(reply.result().topic_id) for topic, reply in replies.items()}
        return {
            Partition(topic, number): None if ids[topic] == _NO_TOPIC_ID else ids[topic]
            for topic in self.topics
            for number in sorted(existing[topic].partitions)
        }

    def starts(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(dict.fromkeys(partitions, OffsetSpec.earliest()))

    def ends(self, partitions: Iterable[Partition]) -> Offsets:
        return self._offsets(dict.fromkeys(partitions, OffsetSpec.latest()))

    def first_after(self, timestamps: Mapping[Partition, int]) -> Offsets:
        """Leaves out a partition that has no later message."""
        found = self._offsets({partition: OffsetSpec.for_timestamp(at + 1) for partition, at in timestamps.items()})
        return {partition: offset for partition, offset in found.items() if offset >= 0}

    def committed(self, partitions: Sequence[Partition]) -> Offsets:
        """The group's offsets, and 0 where it has none."""
        return dict.fromkeys(partitions, 0) | self.known_to_group(partitions)

    def known_to_group(self, partitions: Sequence[Partition]) -> Offsets:
        """The offsets that the group has."""
        asked = [TopicPartition(*partition) for partition in partitions]
        with self._asking():
            self._onlooker.poll(0)  # or its log would pile up
            found = once_ready(lambda: self._onlooker.committed(asked, REQUEST_SECONDS), REQUEST_SECONDS)
        return {Partition(p.topic, p.partition): p.offset for p in found if p.offset >= 0}

    def messages(self, starts: Offsets, ends: Offsets) -> Iterator[tuple[Partition, Message]]:
        """Reads those stretches, without joining the group or committing."""
        if not (left := {partition: start for partition, start in starts.items() if start < ends[partition]}):
            return
        with closing(self._kafka.consumer(**{"fetch.wait.max.ms": 10})) as consumer:
            consumer.assign([TopicPartition(*partition, start) for partition, start in left.items()])
            deadline = time.monotonic() + _SILENT_SECONDS
            while left:
                if (message := consumer.poll(0.1)) is not None and not message.error():
                    partition, offset = Partition(str(message.topic()), message.partition() or 0), message.offset() or 0
                    if offset < ends[partition]:
                        yield partition, message
                    if offset + 1 >= ends[partition]:
                        left.pop(partition, None)
                    deadline = time.monotonic() + _SILENT_SECONDS
                elif time.monotonic() > deadline:
                    raise Unavailable(f"Kafka stopped sending {next(iter(left)).topic}.")

    @cached_property
    def _onlooker(self) -> Consumer:
        """Never joins. The admin client's call for a group's offsets can abort or hang when a broker restarts."""
        return self._kafka.consumer()

    def _offsets(self, which: Mapping[Partition, OffsetSpec]) -> Offsets:
        asked = {TopicPartition(*partition): spec for partition, spec in which.items()}
        with self._asking():
            replies = self._kafka.admin.list_offsets(asked, request_timeout=REQUEST_SECONDS) if asked else {}
            return {Partition(p.topic, p.partition): reply.result().offset for p, reply in replies.items()}

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise self._kafka.unavailable(error.args[0]) from None
