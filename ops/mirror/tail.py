"""Prints messages as the mirror would publish them. It joins no group, and writes nothing anywhere."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice

import click
import structlog
from confluent_kafka import Message, TopicPartition

from core.kafka.clients import Kafka
from core.kafka.partitions import Partitions
from core.model.avro import UnreadableMessage
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.lifecycle import TICK_SECONDS, Lifecycle
from core.runtime.logs import printable
from core.settings.sections import ConsumerSettings
from ops.mirror.plain import Converter
from producer.cli_options import choose

_LATEST = 10
_AT_ONCE = 100

log = structlog.get_logger()


def print_messages(
    settings: ConsumerSettings, lifecycle: Lifecycle, names: Sequence[str], since: int | None, *, follow: bool
) -> None:
    kafka, database = Kafka(settings.kafka), Database(settings.mysql)
    require_current(database)
    converter = Converter(database, settings.min_statuses())
    converter.refresh()
    logs = Partitions(kafka, choose(names, converter.streams))
    partitions = list(logs.topic_ids())
    starts, ends = logs.starts(partitions), logs.ends(partitions)

    def show(messages: Iterable[Message]) -> None:
        waiting = iter(messages)
        while some := [*islice(waiting, _AT_ONCE)]:
            lifecycle.check()
            converter.refresh()
            for line in _lines(kafka, converter, some):
                click.echo(printable(line).encode())  # UTF-8 in any locale

    if since is None:
        latest = logs.messages({p: max(starts[p], ends[p] - _LATEST) for p in partitions}, ends)
        show(sorted((message for _, message in latest), key=lambda message: message.timestamp()[1])[-_LATEST:])
    else:
        firsts = logs.first_after(dict.fromkeys(partitions, since * 1000 - 1))
        show(message for _, message in logs.messages(firsts, ends))
    if follow:
        with closing(kafka.consumer()) as consumer:
            consumer.assign([TopicPartition(*partition, end) for partition, end in ends.items()])
            while True:
                lifecycle.check()
                show(message for message in consumer.consume(_AT_ONCE, TICK_SECONDS) if not message.error())


def _lines(kafka: Kafka, converter: Converter, messages: Iterable[Message]) -> Iterator[str]:
    for message in messages:
        stream = kafka.settings.stream(str(message.topic()))
        try:
            if plain := converter.convert(stream, converter.decode(stream, message.value() or b"")):
                yield plain.text
        except UnreadableMessage as problem:
            log.warning("Left a message out", stream=stream, offset=message.offset(), reason=str(problem))
