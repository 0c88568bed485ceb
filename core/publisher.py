"""Publishing with a confirmation for every message."""

from collections.abc import Iterable
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message

from core.errors import Unavailable
from core.kafka import Kafka
from core.lifecycle import GRACE_SECONDS, TICK_SECONDS, Lifecycle
from core.partitions import Partition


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
                    self._note_failure(topic, key, error.args[0])
                    break
        self._producer.poll(0)
        self._raise_if_failed()

    def confirm(self) -> dict[Partition, Span]:
        """Returns where the messages since the last call went, once the broker has all, or raises `Unavailable`."""
        self._flush()
        offsets, self._offsets = self._offsets, {}
        return {Partition(str(topic), number or 0): Span(*ends) for (topic, number), ends in offsets.items()}

    def _flush(self) -> None:
        # flush() also reaches 0 when deliveries fail; only the reports tell.
        while self._producer.flush(TICK_SECONDS) and not self._failure:
            self._lifecycle.check(grace=GRACE_SECONDS)
        self._raise_if_failed()

    def _note_delivery(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self._note_failure(str(message.topic()), (message.key() or b"").decode(), error)
        elif (offset := message.offset()) is not None:
            ends = self._offsets.setdefault((message.topic(), message.partition()), [offset, offset])
            if offset > ends[1]:
                ends[1] = offset
            elif offset < ends[0]:
                ends[0] = offset

    def _note_failure(self, topic: str, key: str, error: KafkaError) -> None:
        servers = self._kafka.settings.bootstrap_servers
        remedy = ". Raise the topic's max.message.bytes." if error.code() == KafkaError.MSG_SIZE_TOO_LARGE else ""
        said = f"Kafka at {servers} did not accept message {key} for {topic}: {error.str()}{remedy}"
        self._failure = self._failure or said

    def _raise_if_failed(self) -> None:
        if not self._failure:
            return
        # An idempotent producer may be unusable after a failure, and the caller sends everything again.
        self._producer.purge()
        self._producer.flush(0)
        self._producer = self._kafka.producer()
        failure, self._failure, self._offsets = self._failure, None, {}
        raise Unavailable(failure)
