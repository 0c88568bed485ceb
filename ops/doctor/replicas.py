"""Checks the topics' replicas, and says what one lost disk would cost."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from confluent_kafka.admin import TopicMetadata

from core.words import counted
from ops.doctor import Check, ok, warn
from ops.setup.replicas import MIN_IN_SYNC, UNCLEAN_ELECTION, Brokers, in_sync_wanted

_SUBJECT = "Replicas"
_COST = (
    "the messages that have not landed yet, the records of dead letters, and the means to replay. "
    "`wdtsync recover` would fetch the orders from the ERP again, but only their latest versions."
)


class Replication(NamedTuple):
    """How well a topic's weakest partition is replicated. A setting is None if Kafka does not show it."""

    topic: str
    replicas: int
    in_sync: int
    behind: bool
    min_in_sync: int | None
    unclean: bool | None

    @classmethod
    def of(cls, topic: TopicMetadata, config: Mapping[str, str]) -> Self:
        partitions = topic.partitions.values()
        return cls(
            str(topic.topic),
            min((len(partition.replicas) for partition in partitions), default=0),
            min((len(partition.isrs) for partition in partitions), default=0),
            any(len(partition.isrs) < len(partition.replicas) for partition in partitions),
            int(config[MIN_IN_SYNC]) if config.get(MIN_IN_SYNC) else None,
            config[UNCLEAN_ELECTION] == "true" if config.get(UNCLEAN_ELECTION) else None,
        )


def check_replicas(topics: Sequence[Replication], brokers: Brokers) -> Iterator[Check]:
    """Yields a warning for each weakness, with the topics that have it, and then the cost of a lost disk."""
    weak = defaultdict(list)
    for one in topics:
        for weakness in _weaknesses(one, brokers):
            weak[weakness].append(one.topic)
    for weakness, names in weak.items():
        yield warn(_SUBJECT, f"{', '.join(names)}: {weakness}")
    yield _cost_of_a_disk(topics, brokers)


def _weaknesses(one: Replication, brokers: Brokers) -> Iterator[str]:
    if not one.replicas:
        yield "Kafka lists no replicas at the moment. Run `wdtsync doctor` again."
        return
    allowed, wanted = brokers.replicas_allowed, in_sync_wanted(one.replicas)
    if one.replicas < allowed:
        yield (
            f"{counted(one.replicas, 'replica')}, where the brokers allow {allowed}. "
            f"Raise it with kafka-reassign-partitions.sh or in the provider's console, "
            f"then set {MIN_IN_SYNC}={in_sync_wanted(allowed)}."
        )
    if one.behind:
        stopped = ", and writing has stopped" if one.in_sync < (one.min_in_sync or 1) else ""
        yield f"a replica is down or behind{stopped}. Start its broker, or let it catch up."
    if one.min_in_sync is not None and one.min_in_sync < wanted:
        yield f"Kafka may confirm a message that only one broker has. Set {MIN_IN_SYNC}={wanted}."
    elif one.min_in_sync is not None and one.min_in_sync > max(wanted, one.replicas - 1):
        yield (
            f"with {MIN_IN_SYNC}={one.min_in_sync}, one broker down stops all writing. "
            f"Set {MIN_IN_SYNC}={wanted}, or add replicas."
        )
    if one.unclean and one.replicas > 1:
        yield f"a replica that lacks confirmed messages may become the leader. Set {UNCLEAN_ELECTION}=false."


def _cost_of_a_disk(topics: Sequence[Replication], brokers: Brokers) -> Check:
    if brokers.known == 1:  # nothing to fix, so no warning
        return ok(_SUBJECT, f"1, on the only broker. One lost disk would cost {_COST}")
    if alone := [one.topic for one in topics if one.in_sync < 2]:
        return warn(_SUBJECT, f"One lost disk may hold the only copy of {', '.join(alone)}. It would cost {_COST}")
    least = min(one.replicas for one in topics)
    if all((one.min_in_sync or 1) > 1 and one.unclean is False for one in topics):
        return ok(_SUBJECT, f"{least} of each partition. One lost disk would cost nothing.")
    text = "While all are in sync, one lost disk would cost nothing. While a broker is away, it could cost"
    return ok(_SUBJECT, f"{least} of each partition. {text} {_COST}")
