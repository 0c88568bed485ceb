"""Creates the topics that are missing. If Kafka forbids that, it says what to ask the administrator for."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import structlog
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewTopic

from core.errors import Failure
from core.kafka.clients import MAX_MESSAGE_BYTES, Kafka
from core.kafka.dead_letters import DEAD_LETTERS
from core.settings.sections import KafkaSettings
from core.words import counted
from ops.setup.replicas import ENOUGH_REPLICAS, Brokers, count_brokers, safeguards
from schemas.streams import ALWAYS_INSTALLED, STREAMS

CREATE_SECONDS = 30
_FOREVER = -1
_BROKERS_CHOICE = -1
_FORBIDDEN = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
}
# How managed services refuse a setting that they keep for themselves.
_NOT_OURS_TO_SET = {KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST}

log = structlog.get_logger()


class _Replication(NamedTuple):
    replicas: int
    safeguarded: bool = True


def create_topics(kafka: Kafka, tables: Iterable[str], installed: Iterable[str] = ()) -> list[str]:
    declared = {name: kafka.settings.partitions if name in STREAMS else 1 for name in [*ALWAYS_INSTALLED, *installed]}
    return create_missing(kafka, declared | {name: 1 for name in [*tables, DEAD_LETTERS] if name not in declared})


def create_missing(kafka: Kafka, partitions: Mapping[str, int]) -> list[str]:
    """Creates those of these streams' topics that are missing, each with its number of partitions."""
    settings, existing = kafka.settings, kafka.topics()
    missing = {name: count for name, count in partitions.items() if settings.topic(name) not in existing}
    if not missing:
        return []
    brokers = count_brokers(kafka)
    # Metadata omits a broker that is down, but the controller may still count it. So ask for the most, then for less.
    copies, left = _Replication(settings.replication_factor or ENOUGH_REPLICAS), missing
    said = ""
    while refusals := _create(kafka, left, copies):
        left = {name: missing[name] for name in refusals}
        name, refusal = next(iter(refusals.items()))
        if refusal.code() != KafkaError._UNSUPPORTED_FEATURE or not said:  # before 2.4 a broker cannot choose
            said = _explain(settings, name, refusal, left)
        if not (less := _ask_for_less(copies, refusal, settings, brokers)):
            raise Failure(said)
        copies = less
    _warn_if_weak(settings, copies, brokers)
    return [settings.topic(name) for name in missing]


def _create(kafka: Kafka, partitions: Mapping[str, int], copies: _Replication) -> dict[str, KafkaError]:
    """Asks Kafka to create the topics, and returns its refusals by stream."""
    topics = [_topic(kafka.settings, name, count, copies) for name, count in partitions.items()]
    refusals = {}
    for topic, reply in kafka.admin.create_topics(topics, request_timeout=CREATE_SECONDS).items():
        try:
            reply.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                refusals[kafka.settings.stream(topic)] = error.args[0]
    return refusals


def _ask_for_less(
    copies: _Replication, refusal: KafkaError, settings: KafkaSettings, brokers: Brokers
) -> _Replication | None:
    """Returns a weaker request to try next, or None.

    Only a clear refusal is a reason to ask for less. A timeout must not leave a topic with fewer replicas for ever.
    """
    ours_to_choose = not settings.replication_factor
    if refusal.code() == KafkaError.INVALID_REPLICATION_FACTOR and ours_to_choose and copies.replicas > brokers.up:
        return copies._replace(replicas=copies.replicas - 1)
    if refusal.code() in _NOT_OURS_TO_SET and copies.safeguarded:
        return copies._replace(safeguarded=False)
    if refusal.code() in _NOT_OURS_TO_SET and ours_to_choose and copies.replicas != _BROKERS_CHOICE:
        return copies._replace(replicas=_BROKERS_CHOICE)
    return None


def _explain(settings: KafkaSettings, name: str, refusal: KafkaError, left: Mapping[str, int]) -> str:
    said = f"Kafka would not create the topic {settings.topic(name)}: {refusal.str()}"
    if refusal.code() in _FORBIDDEN:
        wanted = ", ".join(f"{settings.topic(name)} ({count})" for name, count in left.items())
        return (
            f"{said} Ask Kafka's administrator to create these topics, with the number of partitions in brackets, "
            f"and to let this user read and write them: {wanted}."
        )
    if refusal.code() == KafkaError.INVALID_REPLICATION_FACTOR:
        return f"{said} Start the brokers that are down, or set WDTSYNC_KAFKA_REPLICATION_FACTOR to what Kafka allows."
    return said


def _warn_if_weak(settings: KafkaSettings, copies: _Replication, brokers: Brokers) -> None:
    advice = "`wdtsync doctor` says what that risks, and how to fix it."
    if not copies.safeguarded:
        log.warning(f"Kafka refused our settings for replicas, so the new topics have its defaults. {advice}")
    elif not settings.replication_factor and copies.replicas < brokers.replicas_allowed:
        replicas = counted(copies.replicas, "replica")
        log.warning(f"A broker is down, so the new topics have only {replicas}. {advice}")
    elif copies.replicas > brokers.up:
        log.warning(f"The new topics are on {copies.replicas} brokers, of which some are down. Start them.")


def _topic(settings: KafkaSettings, name: str, partitions: int, copies: _Replication) -> NewTopic:
    # A dead letter may be the only copy that we will ever get.
    retention = _FOREVER if name == DEAD_LETTERS else settings.retention_days * 86_400_000
    config = {
        "cleanup.policy": "delete",  # compaction could keep an older version that was published later
        "retention.ms": str(retention),
        "retention.bytes": str(_FOREVER),
        "max.message.bytes": str(MAX_MESSAGE_BYTES),
    }
    if copies.safeguarded:
        config |= safeguards(copies.replicas)
    return NewTopic(settings.topic(name), partitions, copies.replicas, config=config)
