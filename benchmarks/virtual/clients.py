"""Makes the client libraries of MySQL and Kafka follow the clock. The servers themselves stay in real time."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial, wraps
from types import FunctionType
from typing import Any

import confluent_kafka
import pymysql
from confluent_kafka import KafkaError, Message
from confluent_kafka.admin import AdminClient

from benchmarks.virtual.clock import Clock

_STALEST_NOW = 0.02
_LONGEST_DOZE = 300


def install(clock: Clock) -> None:
    """Changes the libraries for good. Do it before importing the product."""
    _tell_mysql_the_time()
    _count_admin_requests(clock)
    _Producer.lag = _Consumer.lag = _Lag()
    vars(confluent_kafka).update(Producer=_Producer, Consumer=_Consumer)


def _tell_mysql_the_time() -> None:
    """Sets each session's `timestamp`, which `NOW()` and the columns' defaults then return."""
    query = pymysql.Connection.query

    def query_on_time(connection: Any, sql: Any, unbuffered: bool = False) -> int:
        stale = (now := time.time()) > vars(connection).get("told_time", 0) + _STALEST_NOW
        if stale and sql != "SHOW WARNINGS":  # which is about the statement before it
            query(connection, f"SET timestamp = {now:.6f}")
            connection.told_time = now
        return query(connection, sql, unbuffered)

    pymysql.Connection.query = query_on_time  # type: ignore[method-assign,assignment]


def _count_admin_requests(clock: Clock) -> None:
    """Counts each open request as work. Its caller waits on a future, and so looks idle."""

    def counted(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def request(*arguments: Any, **options: Any) -> Any:
            result = method(*arguments, **options)
            for future in result.values() if isinstance(result, dict) else [result]:
                if isinstance(future, Future):
                    clock.add_work(1)
                    future.add_done_callback(lambda _: clock.add_work(-1))
            return result

        return request

    for name, method in list(vars(AdminClient).items()):
        if isinstance(method, FunctionType) and not name.startswith("_"):
            setattr(AdminClient, name, counted(method))


class _Lag:
    """Knows whether the broker has confirmed a message that the consumer has not yet received."""

    def __init__(self) -> None:
        self.grown = threading.Event()
        self.confirmed: dict[tuple[Any, Any], Any] = {}  # the last offset, by topic and partition
        self.received: dict[tuple[Any, Any], Any] = {}

    def exists(self, topics: list[str]) -> bool:
        ends = list(self.confirmed.items())
        return any(key[0] in topics and offset > self.received.get(key, -1) for key, offset in ends)


class _Producer(confluent_kafka.Producer):
    lag: _Lag

    def produce(self, topic: str, *, on_delivery: Any, **options: Any) -> None:  # type: ignore[override]
        super().produce(topic, on_delivery=partial(self._note, on_delivery), **options)

    def _note(self, on_delivery: Any, error: KafkaError | None, message: Message) -> None:
        if not error:
            key = message.topic(), message.partition()
            self.lag.confirmed[key] = max(message.offset() or 0, self.lag.confirmed.get(key, -1))
            if not self.lag.grown.is_set():
                self.lag.grown.set()
        on_delivery(error, message)


class _Consumer(confluent_kafka.Consumer):
    """Waits in real time for a message that is on its way, and by the clock if there is none."""

    lag: _Lag
    _topics: list[str] | None = None
    _received_at = 0.0

    def subscribe(self, topics: list[str], *arguments: Any, **options: Any) -> None:
        self._topics, self._received_at = topics, time.monotonic()
        super().subscribe(topics, *arguments, **options)

    def poll(self, timeout: float = -1) -> Message | None:
        if self._topics is None:  # not a member of the group
            return super().poll(timeout)
        if (message := super().poll(0)) is None and timeout:
            self.lag.grown.clear()
            if self.lag.exists(self._topics):
                message = super().poll(min(timeout, 0.01))
            else:
                # The longer it has been idle, the longer it dozes, or its routine checks would take most of a run.
                idle = time.monotonic() - self._received_at
                self.lag.grown.wait(max(timeout, min(idle / 2, _LONGEST_DOZE)))
        if message is not None and not message.error():
            self.lag.received[message.topic(), message.partition()] = message.offset()
            self._received_at = time.monotonic()
        return message
