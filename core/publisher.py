"""Publishing with a confirmation for every message."""

from confluent_kafka import KafkaError, KafkaException, Message

from core.errors import Unavailable
from core.kafka import Kafka
from core.lifecycle import GRACE_SECONDS, TICK_SECONDS, Lifecycle


class Publisher:
    def __init__(self, kafka: Kafka, lifecycle: Lifecycle) -> None:
        self._kafka = kafka
        self._lifecycle = lifecycle
        self._producer = kafka.producer()
        self._failure: str | None = None

    def publish(self, name: str, key: str, value: bytes) -> None:
        """Queues a message for the topic `PREFIX.name`. Only `confirm` says that it arrived."""
        topic = self._kafka.settings.topic(name)
        while True:
            try:
                self._producer.produce(topic, key=key, value=value, on_delivery=self._note_delivery)
                break
            except BufferError:
                self.confirm()
            except KafkaException as error:
                self._note_failure(topic, key, error.args[0])
                break
        self._producer.poll(0)
        self._raise_if_failed()

    def confirm(self) -> None:
        """Returns once the broker has accepted every message queued so far, or raises `Unavailable`."""
        # flush() also reaches 0 when deliveries fail; only the reports tell.
        while self._producer.flush(TICK_SECONDS) and not self._failure:
            self._lifecycle.check(grace=GRACE_SECONDS)
        self._raise_if_failed()

    def _note_delivery(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self._note_failure(str(message.topic()), (message.key() or b"").decode(), error)

    def _note_failure(self, topic: str, key: str, error: KafkaError) -> None:
        self._failure = self._failure or (
            f"Kafka at {self._kafka.settings.bootstrap_servers} did not accept message {key} for {topic}: {error.str()}"
        )

    def _raise_if_failed(self) -> None:
        if not self._failure:
            return
        # An idempotent producer may be unusable after a failure, and the caller sends everything again.
        self._producer.purge()
        self._producer.flush(0)
        self._producer = self._kafka.producer()
        failure, self._failure = self._failure, None
        raise Unavailable(failure)
