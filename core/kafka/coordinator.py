"""Repeats a request to the broker that coordinates a group, while that broker is not ready."""

from collections.abc import Callable
from typing import TypeVar

from confluent_kafka import KafkaError, KafkaException
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

T = TypeVar("T")

# What a broker answers for a moment after it starts, or while the group moves to another one.
_NOT_READY = {KafkaError.COORDINATOR_LOAD_IN_PROGRESS, KafkaError.COORDINATOR_NOT_AVAILABLE, KafkaError.NOT_COORDINATOR}


def once_ready(ask: Callable[[], T], seconds: float) -> T:
    retrying = Retrying(
        retry=retry_if_exception(
            lambda error: isinstance(error, KafkaException) and error.args[0].code() in _NOT_READY
        ),
        wait=wait_fixed(0.2),
        stop=stop_after_delay(seconds),
        reraise=True,
    )
    return retrying(ask)
