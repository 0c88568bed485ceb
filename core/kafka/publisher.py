"""Publishes messages to Kafka, and waits until the broker has confirmed each of them."""

import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message

from core.errors import Unavailable
from core.kafka.clients import Kafka
from core.kafka.partitions import Partition, trouble_with
from core.runtime.lifecycle import GRACE_SECONDS, TICK_SECONDS, Lifecycle

_NO_IDEMPOTENCE = "Set WDTSYNC_KAFKA_ENABLE_IDEMPOTENCE=false; wdtsync loses nothing without it."
_PURGED = {KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT}
_NO_TOPIC = "If the topic was deleted, run `wdtsync init`."
_REMEDIES = {
    KafkaError.MSG_SIZE_TOO_LARGE: "Raise the topic's max.message.bytes.",
    KafkaError.UNSUPPORTED_COMPRESSION_TYPE: "Set WDTSYNC_KAFKA_COMPRESSION_TYPE=lz4.",
    KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT: _NO_IDEMPOTENCE,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: _NO_IDEMPOTENCE,
    KafkaError._FATAL: _NO_IDEMPOTENCE,  # only an idempotent producer has such errors
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "Let this user write to the topic.",
    KafkaError.UNKNOWN_TOPIC_OR_PART: _NO_TOPIC,
    KafkaError._UNKNOWN_TOPIC: _NO_TOPIC,
    KafkaError._UNKNOWN_PARTITION: _NO_TOPIC,
}


class Undelivered(Unavailable):
    """Kafka did not take a message."""


@dataclass(slots=True)
class Run:
    """A series of our messages at consecutive offsets."""

    first_offset: int
    last_offset: int
    checksum: int  # the sum of the messages' checksums
    confirmed_at: float = field(default_factory=time.monotonic)  # when the first was confirmed


class Span(NamedTuple):
    """The first and last offset at which a partition received our messages."""

    first_offset: int
    last_offset: int


class SpanOfRuns(Span):
    """A span that also knows which of the offsets inside it hold our messages."""

    runs: Sequence[Run]  # several if another writer's messages came between

    @classmethod
    def of(cls, runs: Sequence[Run]) -> "SpanOfRuns":
        span = cls(min(run.first_offset for run in runs), max(run.last_offset for run in runs))
        span.runs = runs
        return span


def checksum(value: bytes) -> int:
    """Returns a number that tells one message from another.

    Only the start is read: it holds the version, and for over 5 kB zlib would give up the GIL.
    """
    return zlib.crc32(value[:4096], len(value))


class Publisher:
    def __init__(self, kafka: Kafka, lifecycle: Lifecycle) -> None:
        self._kafka = kafka
        self._lifecycle = lifecycle
        self._producer = kafka.producer()
        self._failure: str | None = None
        self._runs: dict[tuple[str | None, int | None], list[Run]] = {}
        self._failed_topics: set[str | None] = set()

    def publish(self, name: str, key: str, value: bytes) -> None:
        """Queues a message for the topic `PREFIX.name`. Only `confirm` says that it arrived."""
        self.publish_all(name, [(key, value)])

    def publish_all(self, name: str, messages: Iterable[tuple[str, bytes]]) -> None:
        topic = self._kafka.settings.topic(name)
        if topic in self._failed_topics:
            self._require_usable(topic)
        for key, value in messages:
            while True:
                try:
                    self._producer.produce(topic, key=key, value=value, on_delivery=self._note_delivery)
                    break
                except BufferError:
                    self._flush()
                except KafkaException as error:
                    self._failed_topics.add(topic)
                    self._note_failure(f"message {key} for {topic}", error.args[0])
                    break
        self._serve(self._producer.poll, 0)
        self._raise_if_failed()

    def confirm(self) -> dict[Partition, Span]:
        """Waits until the broker has every message since the last call, and returns their offsets.

        Raises `Unavailable` if one was not delivered.
        """
        self._flush()
        confirmed, self._runs = self._runs, {}
        return {Partition(str(topic), number or 0): SpanOfRuns.of(runs) for (topic, number), runs in confirmed.items()}

    def _require_usable(self, topic: str) -> None:
        """Fails at once if the topic is still broken. Waiting for a timeout would hold up the other streams."""
        if trouble := trouble_with(topic, self._kafka.topics().get(topic)):
            self._failure = self._failure or trouble
            self._raise_if_failed()
        self._failed_topics.discard(topic)

    def _flush(self) -> None:
        # flush() also reaches 0 when deliveries fail; only the reports tell.
        while self._serve(self._producer.flush, TICK_SECONDS) and not self._failure:
            self._lifecycle.check(grace=GRACE_SECONDS)
        self._raise_if_failed()

    def _serve(self, reports: Callable[[float], int], seconds: float) -> int:
        """Calls `poll` or `flush`, and notes a fatal error. They raise those, and give any other to the callback."""
        try:
            return reports(seconds)
        except KafkaException as error:
            self._note_failure("our messages", error.args[0])
            return 0

    def _note_delivery(self, error: KafkaError | None, message: Message) -> None:
        offset = message.offset()
        # A message with no offset could not go on record, so its loss would pass unnoticed.
        if error or offset is None or offset < 0:
            if not (error and error.code() in _PURGED):
                self._failed_topics.add(message.topic())
            cause = error or KafkaError(KafkaError._BAD_MSG, "the confirmation has no offset")
            self._note_failure(f"message {(message.key() or b'').decode()} for {message.topic()}", cause)
            return
        runs = self._runs.setdefault((message.topic(), message.partition()), [])
        if runs and (run := runs[-1]).last_offset + 1 == offset:
            run.last_offset = offset
            run.checksum += checksum(message.value() or b"")
        else:
            runs.append(Run(offset, offset, checksum(message.value() or b"")))

    def _note_failure(self, what: str, error: KafkaError) -> None:
        servers = self._kafka.settings.bootstrap_servers
        remedy = f". {_REMEDIES[error.code()]}" if error.code() in _REMEDIES else ""
        said = f"Kafka at {servers} did not accept {what}: {error.str()}{remedy}"
        self._failure = self._failure or said

    def _raise_if_failed(self) -> None:
        if not self._failure:
            return
        # An idempotent producer may be unusable after a failure, and the caller sends everything again.
        self._producer.purge()
        self._serve(self._producer.flush, 0)
        self._producer = self._kafka.producer()
        failure, self._failure, self._runs = self._failure, None, {}
        raise Undelivered(failure)
