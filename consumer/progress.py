"""Where the topics end, and whether the group has got there."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import OffsetSpec

from consumer.batch import Partition
from core.kafka import REQUEST_SECONDS, Kafka

_NO_TOPIC_ID = "AAAAAAAAAAAAAAAAAAAAAA"


@contextmanager
def _asking(kafka: Kafka) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise kafka.unavailable(error.args[0]) from None


def topic_ids(kafka: Kafka, topics: Sequence[str]) -> dict[str, str | None]:
    """Brokers before 2.8 have none."""
    with _asking(kafka):
        replies = kafka.admin.describe_topics(TopicCollection(list(topics)), request_timeout=REQUEST_SECONDS)
        ids = {topic: str(reply.result().topic_id) for topic, reply in replies.items()}
    return {topic: None if topic_id == _NO_TOPIC_ID else topic_id for topic, topic_id in ids.items()}


class Backlog:
    """The messages that were in the topics when it was made."""

    def __init__(self, kafka: Kafka, topics: Sequence[str]) -> None:
        self._kafka = kafka
        existing = kafka.topics()
        partitions = [Partition(topic, number) for topic in topics for number in existing[topic].partitions]
        self._ends = self._offsets(partitions, OffsetSpec.latest())

    def is_drained(self) -> bool:
        """Goes by the group's offsets, so it holds whichever members did the work."""
        if self._ends:
            starts = self._offsets(list(self._ends), OffsetSpec.earliest())
            with _asking(self._kafka):
                group = self._kafka.settings.group
                asked = [ConsumerGroupTopicPartitions(group, [TopicPartition(*p) for p in self._ends])]
                replies = self._kafka.admin.list_consumer_group_offsets(asked, request_timeout=REQUEST_SECONDS)
                committed = replies[group].result().topic_partitions
            for position in committed:
                partition = Partition(position.topic, position.partition)
                if max(position.offset, starts[partition]) >= self._ends[partition]:
                    del self._ends[partition]
        return not self._ends

    def _offsets(self, partitions: Sequence[Partition], which: OffsetSpec) -> dict[Partition, int]:
        with _asking(self._kafka):
            asked = {TopicPartition(*partition): which for partition in partitions}
            replies = self._kafka.admin.list_offsets(asked, request_timeout=REQUEST_SECONDS)
            return {Partition(p.topic, p.partition): reply.result().offset for p, reply in replies.items()}
