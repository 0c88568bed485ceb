"""Makes Kafka clients with the properties that the guarantee needs, and checks that the broker answers."""

import logging
import math
import re
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, TopicMetadata

from core.errors import Failure, SettingsError, Unavailable
from core.kafka.deafness import DEAF_SECONDS, Deafness
from core.model.orders import MOST_BYTES
from core.runtime.lifecycle import in_background
from core.settings import own_broker
from core.settings.loader import describe_unknown
from core.settings.sections import KafkaSettings
from core.settings.sources import as_typed, variable

REQUEST_SECONDS = 5.0
# The client applies its limit before compression.
MAX_MESSAGE_BYTES = 2 * MOST_BYTES

_PRODUCER_DEFAULTS = {
    "enable.idempotence": True,
    "compression.type": "zstd",
    "linger.ms": 200,  # large batches spare the broker, and the end of a window sends at once
    # Once compressed, a batch fits a consumer's fetch. Of larger ones, Kafka hands out one partition after another.
    "batch.size": 2**17,
    "delivery.timeout.ms": 20_000,
    "message.max.bytes": MAX_MESSAGE_BYTES,
    "queue.buffering.max.kbytes": 2 * MAX_MESSAGE_BYTES // 1024,
}
_PRODUCER_FIXED = {
    "acks": "all",
    "partitioner": "murmur2_random",
    "delivery.report.only.error": False,
    "allow.auto.create.topics": False,
}
# With `group.protocol=consumer` the broker sets these, and the client refuses them.
_CLASSIC_GROUP_DEFAULTS = {"session.timeout.ms": 10_000, "heartbeat.interval.ms": 1000}
_CONSUMER_DEFAULTS = {
    "queued.max.messages.kbytes": 2048,
    "max.partition.fetch.bytes": 2**16,  # before it is decompressed; a larger message still comes
    "fetch.queue.backoff.ms": 20,
    "fetch.wait.max.ms": 100,  # a fetch from idle partitions holds up the next from busy ones
}
_CONSUMER_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "earliest",
}
_NOT_FOR_USERS = {*_PRODUCER_FIXED, *_CONSUMER_FIXED, "request.required.acks", "group.id", "transactional.id"}
# librdkafka's other names for our defaults. With both names present, the one set last would win.
_ALIASES = {
    "compression.codec": "compression.type",
    "message.timeout.ms": "delivery.timeout.ms",
    "queue.buffering.max.ms": "linger.ms",
}
_USUAL_PROPERTIES = (
    *("security_protocol", "sasl_mechanism", "sasl_username", "sasl_password"),
    *("ssl_ca_location", "ssl_endpoint_identification_algorithm", "compression_type", "enable_idempotence"),
)
# librdkafka reports a connection that breaks during the login under the same code as a wrong password.
_BROKEN_OFF = re.compile(r"Local: |Disconnected|send failed|receive failed|timed out", re.IGNORECASE)

C = TypeVar("C")
log = structlog.get_logger()


class _DebugLog(logging.Handler):
    """Sends librdkafka's log to the debug level, because it logs every reconnect.

    Its errors reach users through `Kafka.unavailable` instead.
    """

    def emit(self, record: logging.LogRecord) -> None:
        log.debug("librdkafka", text=record.getMessage())


_client_log = logging.Logger("librdkafka")
_client_log.addHandler(_DebugLog())


class Kafka:
    """Holds the admin client, and makes producers and consumers from the user's settings."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        self._last_error: KafkaError | None = None
        self._user_properties = {}
        for key, value in (settings.model_extra or {}).items():
            name = key.replace("_", ".")
            if name in _NOT_FOR_USERS:
                raise SettingsError(f"{as_typed(variable('kafka', key))} cannot be set: the guarantee depends on it.")
            self._user_properties[_ALIASES.get(name, name)] = value
        self.admin = self._new_admin()
        self._retired: list[AdminClient] = []  # another thread may still wait for its answer
        self._deafness, self._replaced_at = Deafness(), -math.inf

    @property
    def connection(self) -> dict[str, Any]:
        """Returns the properties that a client needs to reach the brokers. They may hold a password."""
        return {"bootstrap.servers": self.settings.bootstrap_servers, "client.id": "wdtsync"} | self._user_properties

    def producer(self) -> Producer:
        return self._client(Producer, _PRODUCER_DEFAULTS, _PRODUCER_FIXED)

    def consumer(self, **properties: Any) -> Consumer:
        fixed = _CONSUMER_FIXED | properties | {"group.id": self.settings.group}
        classic = str(self._user_properties.get("group.protocol", "classic")).lower() == "classic"
        return self._client(Consumer, _CONSUMER_DEFAULTS | (_CLASSIC_GROUP_DEFAULTS if classic else {}), fixed)

    def topics(self) -> dict[str, TopicMetadata]:
        try:
            topics = dict(self.admin.list_topics(timeout=REQUEST_SECONDS).topics)
        except KafkaException as error:
            self.admin.poll(0)  # delivers the connection's own error, which says more than a timeout
            if self._deafness.missed():
                self.replace_admin()
            raise self.unavailable(error.args[0]) from None
        # Errors from before this answer must not be blamed for a later failure.
        self.admin.poll(0)
        self._last_error = None
        self._deafness.heard()
        return topics

    def replace_admin(self) -> None:
        """Takes a new admin client, unless another thread has just done so."""
        if time.monotonic() - self._replaced_at >= DEAF_SECONDS:
            self._replaced_at, older = time.monotonic(), self._retired
            self._retired, self.admin = [self.admin], self._new_admin()
            in_background(older.clear)  # destroying a client can block

    def require_topics(self, names: Iterable[str], *, every: bool = True) -> None:
        """Fails if a topic is missing. With `every` off, it fails only if all of them are missing."""
        existing, wanted = self.topics(), [*map(self.settings.topic, names)]
        missing = [topic for topic in wanted if topic not in existing]
        if missing and (every or missing == wanted):
            raise Failure(
                f"Kafka has no topic {', '.join(missing)}. Run `wdtsync init`, or check WDTSYNC_KAFKA_TOPIC_PREFIX."
            )

    def unavailable(self, error: KafkaError) -> Failure:
        """Returns the error to show the user. The connection's last error comes first, as it says more."""
        cause, self._last_error = self._last_error or error, None
        where = f"Kafka at {self.settings.bootstrap_servers}"
        if cause.code() == KafkaError._AUTHENTICATION and not _BROKEN_OFF.search(cause.str()):
            return SettingsError(f"{where} refused the login: {cause.str()}. Check WDTSYNC_KAFKA_SASL_*.")
        if self.settings.bootstrap_servers == own_broker.address():
            return Unavailable(f"Cannot reach {where}, which runs only while `wdtsync run` does: {cause.str()}")
        blamed = "SSL_CA_LOCATION" if cause.code() == KafkaError._SSL else "BOOTSTRAP_SERVERS"
        return Unavailable(f"Cannot reach {where} ({variable('kafka', blamed)}): {cause.str()}")

    def _new_admin(self) -> AdminClient:
        return self._client(AdminClient, {}, {"allow.auto.create.topics": False})

    def _note_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error

    def _client(self, make: Callable[[Any], C], defaults: dict[str, Any], fixed: dict[str, Any]) -> C:
        common = {
            "reconnect.backoff.max.ms": 2000,
            "socket.keepalive.enable": True,
            "logger": _client_log,
            "error_cb": self._note_error,
        }
        try:
            return make(common | defaults | self.connection | fixed)
        except KafkaException as error:
            text = error.args[0].str()
            if unknown := re.search(r'No such configuration property: "(.*)"', text):
                typed = variable("kafka", unknown[1].replace(".", "_"))
                known = [variable("kafka", key) for key in (*KafkaSettings.model_fields, *_USUAL_PROPERTIES)]
                raise SettingsError(f"{describe_unknown(typed, known)}.") from None
            blamed = [name for name in self._user_properties if name in text] or self._user_properties
            names = ", ".join(as_typed(variable("kafka", name.replace(".", "_"))) for name in blamed)
            raise SettingsError(f"{names}: {text}") from None
