"""The consumer group as seen from outside: its lag and its members."""

from typing import NamedTuple

from confluent_kafka import KafkaException

from core.kafka import REQUEST_SECONDS, Kafka
from core.partitions import Partition, Partitions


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
    name = kafka.settings.group
    try:
        group = kafka.admin.describe_consumer_groups([name], request_timeout=REQUEST_SECONDS)[name].result()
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
