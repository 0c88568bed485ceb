"""Publishing with a confirmation for every message."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message

from core.errors import Unavailable
from core.kafka import Kafka
from core.lifecycle import GRACE_SECONDS, TICK_SECONDS, Lifecycle
from core.partitions import Partition

_NO_IDEMPOTENCE = "Set WDTSYNC_KAFKA_ENABLE_IDEMPOTENCE=false; the guarantee does not rest on it."
_REMEDIES = {
    KafkaError.MSG_SIZE_TOO_LARGE: "Raise the topic's max.message.bytes.",
    KafkaError.UNSUPPORTED_COMPRESSION_TYPE: "Set WDTSYNC_KAFKA_COMPRESSION_TYPE=lz4.",
    KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT: _NO_IDEMPOTENCE,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: _NO_IDEMPOTENCE,
    KafkaError._FATAL: _NO_IDEMPOTENCE,  # only an idempotent producer has such errors
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "Let this user write to the topic.",
}


class Span(NamedTuple):
    first_offset: int
    last_offset: int


class Publisher:
    def __init__(self, kafka: Kafka, lifecycle: Lifecycle) -> None:
        self._kafka = kafka
        self._lifecycle = lifecycle
        self._producer = kafka.producer()
        self._failure: str | None = None
        self._offsets: dict[tuple[str | None, int | None], list[int]] = {}  # the first and the last

    def publish(self, name: str, key: str, value: bytes) -> None:
        """Queues a message for the topic `PREFIX.name`. Only `confirm` says that it arrived."""
        self.publish_all(name, [(key, value)])

    def publish_all(self, name: str, messages: Iterable[tuple[str, bytes]]) -> None:
        topic = self._kafka.settings.topic(name)
        for key, value in messages:
            while True:
                try:
                    self._producer.produce(topic, key=key, value=value, on_delivery=self._note_delivery)
                    break
                except BufferError:
                    self._flush()
                except KafkaException as error:
                    self._note_failure(f"message {key} for {topic}", error.args[0])
                    break
        self._serve(self._producer.poll, 0)
        self._raise_if_failed()

    def confirm(self) -> dict[Partition, Span]:
        """Returns where the messages since the last call went, once the broker has all, or raises `Unavailable`."""
        self._flush()
        offsets, self._offsets = self._offsets, {}
        return {Partition(str(topic), number or 0): Span(*ends) for (topic, number), ends in offsets.items()}

    def _flush(self) -> None:
        # flush() also reaches 0 when deliveries fail; only the reports tell.
        while self._serve(self._producer.flush, TICK_SECONDS) and not self._failure:
            self._lifecycle.check(grace=GRACE_SECONDS)
        self._raise_if_failed()

    def _serve(self, reports: Callable[[float], int], seconds: float) -> int:
        """`poll` and `flush` raise an error that has ended the producer, and report any other."""
        try:
            return reports(seconds)
        except KafkaException as error:
            self._note_failure("our messages", error.args[0])
            return 0

    def _note_delivery(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self._note_failure(f"message {(message.key() or b'').decode()} for {message.topic()}", error)
        elif (offset := message.offset()) is not None:
            ends = self._offsets.setdefault((message.topic(), message.partition()), [offset, offset])
            if offset > ends[1]:
                ends[1] = offset
            elif offset < ends[0]:
                ends[0] = offset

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
        failure, self._failure, self._offsets = self._failure, None, {}
        raise Unavailable(failure)
