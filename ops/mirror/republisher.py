"""Publishes a batch of messages again as JSON. The group's offsets move only after Kafka has confirmed all of it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import structlog

from consumer.batch import ReceivedMessage
from core.kafka.clients import MAX_MESSAGE_BYTES, Kafka
from core.kafka.partitions import Partition
from core.kafka.publisher import Publisher
from core.model.avro import UnreadableMessage
from core.mysql.database import Database
from core.tables.rows import Head, TableRow
from ops.mirror import small_tables
from ops.mirror.plain import Converter, Plain, deletion, topic_name
from ops.setup.topics import create_missing

_MOST_BYTES = MAX_MESSAGE_BYTES - 2**20  # which leaves room for the key

log = structlog.get_logger()


class Republisher:
    def __init__(self, kafka: Kafka, database: Database, converter: Converter, publisher: Publisher) -> None:
        self.topics: list[str] = []  # those to read
        self.left_out = 0  # how often something could not be mirrored
        self._kafka, self._database, self._converter, self._publisher = kafka, database, converter, publisher

    def find_topics(self) -> None:
        """Finds the streams that are installed now, and gives each a JSON topic with as many partitions as its own."""
        self._converter.refresh()
        settings, existing = self._kafka.settings, self._kafka.topics()
        found = {
            name: existing[settings.topic(name)] for name in self._converter.streams if settings.topic(name) in existing
        }
        if created := create_missing(
            self._kafka, {topic_name(n): len(one.partitions) or 1 for n, one in found.items()}
        ):
            log.info("Created the JSON topics", topics=created)
        self.topics = [*map(settings.topic, found)] or self.topics

    def republish(self, messages: Sequence[ReceivedMessage]) -> None:
        """Returns once Kafka has every message. The call is safe to repeat."""
        self._converter.refresh()
        of_snapshots, ends = defaultdict[str, list[TableRow]](list), dict[tuple[str, int], Head]()
        for message in messages:
            stream = self._kafka.settings.stream(message.partition.topic)
            if message.offset > message.expected_offset:
                self.note_gap(message.partition, message.offset - message.expected_offset)
            try:
                decoded = self._converter.decode(stream, message.value)
                if isinstance(decoded, TableRow) and decoded.head.kind == "PART":
                    of_snapshots[stream].append(decoded)
                elif isinstance(decoded, TableRow) and decoded.head.kind == "END":
                    ends[stream, decoded.head.version] = decoded.head
                if plain := self._converter.convert(stream, decoded):
                    self._publish(plain)
            except UnreadableMessage as problem:
                self.left_out += 1
                where = {"topic": message.partition.topic, "partition": message.partition.number}
                log.error("Left a message out of the mirror", **where, offset=message.offset, reason=str(problem))
        self._publisher.confirm()
        for stream, rows in of_snapshots.items():
            small_tables.note_rows(self._database, stream, rows)
        for (stream, _), end in ends.items():
            self._publish_deletions(stream, end)
        log.info("Mirrored a batch", messages=len(messages))

    def note_gap(self, partition: Partition, messages: int) -> None:
        self.left_out += 1
        log.error(
            "Kafka deleted messages before the mirror had read them. Publish them again with "
            "`wdtsync backfill --restart --since TIME`, from the time at which the mirror stopped",
            topic=partition.topic,
            partition=partition.number,
            messages=messages,
        )

    def _publish_deletions(self, stream: str, end: Head) -> None:
        if (keys := small_tables.missing_from(self._database, stream, end)) is not None:
            for key in keys:
                with suppress(ValueError, TypeError, ArithmeticError):  # it is from before the table got another key
                    self._publish(deletion(stream, self._converter.layouts[stream], key, end.version))
            self._publisher.confirm()
            small_tables.drop_missing(self._database, stream, end)

    def _publish(self, plain: Plain) -> None:
        value = plain.text.encode(errors="backslashreplace")
        if len(value) > _MOST_BYTES:
            raise UnreadableMessage(f"as JSON it is past the limit of {_MOST_BYTES >> 20} MiB")
        self._publisher.publish(topic_name(plain.stream), plain.key, value)
