"""Checks the broker, the topics and the consumer group."""

from collections.abc import Iterable, Iterator, Mapping

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ConfigResource

from core.errors import Failure
from core.kafka.clients import REQUEST_SECONDS, Kafka
from core.kafka.dead_letters import DEAD_LETTERS
from core.kafka.group import lags
from core.kafka.partitions import Partitions
from core.model.orders import MOST_BYTES
from core.settings.sections import KafkaSettings
from core.times import duration
from core.words import counted
from ops.doctor import Check, fail, ok, warn
from ops.doctor.replicas import Replication, check_replicas
from ops.setup.replicas import count_brokers
from schemas.streams import ALWAYS_INSTALLED


def check_kafka(settings: KafkaSettings, tables: Iterable[str], installed: Iterable[str] = ()) -> Iterator[Check]:
    subject, streams = "Kafka", [*dict.fromkeys([*ALWAYS_INSTALLED, *installed, *tables])]
    try:
        kafka = Kafka(settings)
        existing = kafka.topics()
        yield ok(subject, f"answers at {settings.bootstrap_servers}")
        subject = "Topics"
        kafka.require_topics([*streams, DEAD_LETTERS])
        replications = []
        for name in [*streams, DEAD_LETTERS]:
            topic, config = existing[settings.topic(name)], {}
            try:
                config = _config(kafka, settings.topic(name))
            except KafkaException as error:
                yield _unreadable_config(settings.topic(name), error.args[0])
            else:
                yield from _check_topic(kafka, name, len(topic.partitions), config)
            replications.append(Replication.of(topic, config))
        subject = "Replicas"
        yield from check_replicas(replications, count_brokers(kafka))
        subject = "Group"
        found = lags(Partitions(kafka, streams))
        behind = sum(lag.messages for lag in found)
        text = f"{settings.group} is {counted(behind, 'message')} behind"
        if behind and all(lag.committed is None for lag in found):
            yield warn(subject, f"{text}, and has never committed. Start `consumer`, or check WDTSYNC_KAFKA_GROUP.")
        else:
            yield ok(subject, text)
    except Failure as failure:
        yield fail(subject, failure)


def _config(kafka: Kafka, topic: str) -> dict[str, str]:
    resource = ConfigResource("topic", topic)
    entries = kafka.admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)[resource].result()
    return {key: entry.value for key, entry in entries.items() if entry.value is not None}


def _unreadable_config(topic: str, error: KafkaError) -> Check:
    refused = error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
    remedy = "Grant DescribeConfigs." if refused else "Run `wdtsync doctor` again."
    return warn("Topics", f"Cannot read the settings of {topic}: {error.str()}. {remedy}")


def _check_topic(kafka: Kafka, name: str, partitions: int, config: Mapping[str, str]) -> Iterator[Check]:
    topic = kafka.settings.topic(name)
    kept, most_bytes = int(config.get("retention.ms", -1)) // 1000, int(config.get("retention.bytes", -1))
    wanted = kafka.settings.retention_days * 86400
    wrong = []
    if "compact" in config.get("cleanup.policy", ""):
        text = f"{topic} is compacted, so Kafka may keep an order's older version and delete the newer one."
        wrong.append(fail("Topics", f"{text} Set cleanup.policy=delete."))
    if kept >= 0 and name == DEAD_LETTERS:
        wrong.append(warn("Retention", f"{topic} forgets dead letters after {duration(kept)}. Set retention.ms=-1."))
    elif 0 <= kept < wanted:
        text = f"{topic} keeps {duration(kept)} of messages. No replay or stopped consumer can go back further."
        wrong.append(
            warn("Retention", f"{text} Set retention.ms={wanted * 1000}, or lower WDTSYNC_KAFKA_RETENTION_DAYS.")
        )
    if most_bytes >= 0:
        text = f"{topic} deletes messages, however new, when a partition grows past {most_bytes:,} bytes."
        wrong.append(warn("Retention", f"{text} Set retention.bytes=-1."))
    if name != DEAD_LETTERS and int(config.get("max.message.bytes", MOST_BYTES)) < MOST_BYTES:
        wrong.append(warn("Topics", f"A very large order would block {topic}. Set max.message.bytes={MOST_BYTES}."))
    how_long = "for ever" if kept < 0 else duration(kept)
    yield from wrong or [ok("Topics", f"{topic}: {counted(partitions, 'partition')}, kept {how_long}")]
