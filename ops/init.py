"""`wdtsync init`: creates what is missing, and brings the code dictionary up to date."""

from collections.abc import Iterable
from functools import partial

import structlog
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewTopic

from consumer.audit import Audit
from core import codes, gaps
from core.command import run_each
from core.dead_letters import DEAD_LETTERS
from core.errors import Failure
from core.kafka import MAX_MESSAGE_BYTES, Kafka
from core.lifecycle import Lifecycle
from core.migrations import migrate
from core.mysql import Database
from core.settings import CommonSettings, KafkaSettings
from core.streams import DIRECTORIES, STREAMS
from core.tables import catalogue
from core.tables.settings import TableSettings
from ops.tables.retiring import retire

_CREATE_SECONDS = 30
_FOREVER = -1

log = structlog.get_logger()


def initialise(settings: CommonSettings) -> None:
    kafka = Kafka(settings.kafka)
    database = Database(settings.mysql)
    applied = migrate(database)
    with database.transaction() as sql:
        codes.fill(database, sql, codes.shipped_labels())
    log.info("Tables are ready", database=str(database.address), migrations_applied=applied)
    retire(database, keep=settings.tables)
    created = _create_topics(kafka, [*settings.tables, *catalogue.streams(database)])
    log.info("Topics are ready", kafka=settings.kafka.bootstrap_servers, created=created)
    try:
        run_each(partial(_prepare_table, database, *table) for table in settings.tables.items())
    finally:
        _audit(kafka, database)


def _prepare_table(database: Database, stream: str, settings: TableSettings) -> None:
    from ops.tables.init import prepare

    prepare(database, stream, settings)


def _audit(kafka: Kafka, database: Database) -> None:
    # Notes each topic's id, or finds that a topic was recreated. A new one takes a moment to get its leaders.
    audit = Audit(kafka, database)
    Lifecycle().wait_out(audit.run, patience=_CREATE_SECONDS, quiet=True)
    if audit.gaps:
        log.warning(gaps.describe(audit.gaps))


def _create_topics(kafka: Kafka, tables: Iterable[str]) -> list[str]:
    settings = kafka.settings
    partitions = dict.fromkeys(STREAMS, settings.partitions) | dict.fromkeys([*DIRECTORIES, *tables], 1)
    wanted = [_topic(settings, name, count, settings.retention_days * 86_400_000) for name, count in partitions.items()]
    # A dead letter may be the only copy that we will ever get.
    wanted.append(_topic(settings, DEAD_LETTERS, 1, _FOREVER))
    existing = kafka.topics()
    if not (missing := [topic for topic in wanted if topic.topic not in existing]):
        return []
    for name, reply in kafka.admin.create_topics(missing, request_timeout=_CREATE_SECONDS).items():
        try:
            reply.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise Failure(f"Kafka would not create the topic {name}: {error.args[0].str()}") from None
    return [topic.topic for topic in missing]


def _topic(settings: KafkaSettings, name: str, partitions: int, retention_ms: int) -> NewTopic:
    config = {
        "cleanup.policy": "delete",  # compaction could keep an older version that was published later
        "retention.ms": str(retention_ms),
        "retention.bytes": str(_FOREVER),
        "max.message.bytes": str(MAX_MESSAGE_BYTES),
    }
    broker_default = -1
    return NewTopic(settings.topic(name), partitions, settings.replication_factor or broker_default, config=config)
