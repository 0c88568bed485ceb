"""The consumer group as seen from outside: its lag and its members."""

from typing import NamedTuple, cast

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ConsumerGroupDescription
from tenacity import retry, retry_if_exception, stop_after_delay, wait_fixed

from core.kafka import REQUEST_SECONDS, Kafka
from core.partitions import Partition, Partitions

# What a broker answers for a moment after it starts, or while the group moves to another one.
_COORDINATOR_NOT_READY = {
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
}


class Lag(NamedTuple):
    partition: Partition
    committed: int | None
    end: int
    messages: int


class GroupMember(NamedTuple):
    id: str
    host: str
    partitions: list[Partition]


def lags(logs: Partitions) -> list[Lag]:
    partitions = list(logs.topic_ids())
    committed, starts, ends = logs.known_to_group(partitions), logs.starts(partitions), logs.ends(partitions)
    return [
        Lag(p, committed.get(p), ends[p], max(ends[p] - max(committed.get(p, 0), starts[p]), 0)) for p in partitions
    ]


def members(kafka: Kafka) -> list[GroupMember]:
    """Not for running programs: the admin client's group calls can abort the process when a broker restarts."""
    try:
        group = _describe(kafka)
    except KafkaException as error:
        raise kafka.unavailable(error.args[0]) from None
    return [
        GroupMember(
            member.member_id,
            member.host.lstrip("/"),
            sorted(Partition(p.topic, p.partition) for p in member.assignment.topic_partitions),
        )
        for member in sorted(group.members, key=lambda member: member.member_id)
    ]


@retry(
    retry=retry_if_exception(lambda e: isinstance(e, KafkaException) and e.args[0].code() in _COORDINATOR_NOT_READY),
    wait=wait_fixed(0.2),
    stop=stop_after_delay(REQUEST_SECONDS),
    reraise=True,
)
def _describe(kafka: Kafka) -> ConsumerGroupDescription:
    name = kafka.settings.group
    reply = kafka.admin.describe_consumer_groups([name], request_timeout=REQUEST_SECONDS)[name]
    return cast(ConsumerGroupDescription, reply.result())
