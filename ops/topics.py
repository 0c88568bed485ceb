"""Creates the topics that are missing, or says what to ask for where only a console can."""

from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewTopic

from core.dead_letters import DEAD_LETTERS
from core.errors import Failure
from core.kafka import MAX_MESSAGE_BYTES, Kafka
from core.settings import KafkaSettings
from core.streams import DIRECTORIES, STREAMS

CREATE_SECONDS = 30
_FOREVER = -1
_FORBIDDEN = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
}


def create_topics(kafka: Kafka, tables: Iterable[str]) -> list[str]:
    settings, existing = kafka.settings, kafka.topics()
    partitions = dict.fromkeys(STREAMS, settings.partitions) | dict.fromkeys([*DIRECTORIES, *tables, DEAD_LETTERS], 1)
    missing = [_topic(settings, name, n) for name, n in partitions.items() if settings.topic(name) not in existing]
    refusals = {}
    for name, reply in kafka.admin.create_topics(missing, request_timeout=CREATE_SECONDS).items() if missing else ():
        try:
            reply.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                refusals[name] = error.args[0]
    for name, refusal in refusals.items():
        said = f"Kafka would not create the topic {name}: {refusal.str()}"
        if refusal.code() in _FORBIDDEN:
            wanted = ", ".join(f"{t.topic} ({t.num_partitions})" for t in missing if t.topic in refusals)
            said += f" Have these made, with so many partitions, and let this user read and write them: {wanted}."
        elif refusal.code() == KafkaError._UNSUPPORTED_FEATURE:
            said += " Before Kafka 2.4, set WDTSYNC_KAFKA_REPLICATION_FACTOR."
        raise Failure(said)
    return [topic.topic for topic in missing]


def _topic(settings: KafkaSettings, name: str, partitions: int) -> NewTopic:
    # A dead letter may be the only copy that we will ever get.
    retention = _FOREVER if name == DEAD_LETTERS else settings.retention_days * 86_400_000
    config = {
        "cleanup.policy": "delete",  # compaction could keep an older version that was published later
        "retention.ms": str(retention),
        "retention.bytes": str(_FOREVER),
        "max.message.bytes": str(MAX_MESSAGE_BYTES),
    }
    broker_default = -1
    return NewTopic(settings.topic(name), partitions, settings.replication_factor or broker_default, config=config)
