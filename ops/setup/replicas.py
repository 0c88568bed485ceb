"""Decides how many copies of a message Kafka should keep. `init` asks for that, and `doctor` checks it."""

from typing import NamedTuple

from confluent_kafka import KafkaException

from core.errors import Unavailable
from core.kafka.clients import REQUEST_SECONDS, Kafka

ENOUGH_REPLICAS = 3
MIN_IN_SYNC = "min.insync.replicas"
UNCLEAN_ELECTION = "unclean.leader.election.enable"


class Brokers(NamedTuple):
    up: int
    known: int  # with those that are down, if a topic that we may see has a replica there

    @property
    def replicas_allowed(self) -> int:
        return min(self.known, ENOUGH_REPLICAS)


def count_brokers(kafka: Kafka) -> Brokers:
    try:
        cluster = kafka.admin.list_topics(timeout=REQUEST_SECONDS)
    except KafkaException as error:
        raise kafka.unavailable(error.args[0]) from None
    if not cluster.brokers:
        raise Unavailable(f"Kafka at {kafka.settings.bootstrap_servers} lists no broker yet. Try again in a moment.")
    holders = {one for topic in cluster.topics.values() for p in topic.partitions.values() for one in p.replicas}
    return Brokers(len(cluster.brokers), len(holders.union(cluster.brokers)))


def in_sync_wanted(replicas: int) -> int:
    """Returns how many replicas must confirm a message: two, unless one broker down would then stop all writing."""
    return 2 if replicas >= ENOUGH_REPLICAS else 1


def safeguards(replicas: int) -> dict[str, str]:
    return {MIN_IN_SYNC: str(in_sync_wanted(replicas)), UNCLEAN_ELECTION: "false"}
