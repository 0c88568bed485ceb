"""Notices that Kafka refused a commit of the group's offsets, and says when to try again."""

import math
import time

import structlog
from confluent_kafka import KafkaError, TopicPartition

_DELAY_SECONDS = 1

log = structlog.get_logger()


class CommitRetry:
    def __init__(self) -> None:
        self._due_at = math.inf

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due_at

    def on_commit(self, error: KafkaError | None, results: list[TopicPartition]) -> None:
        """Takes Kafka's answer to a commit, and plans a retry if any part of it failed."""
        if errors := [problem for problem in (error, *(result.error for result in results)) if problem]:
            # This is usual in a rebalance. If the partition moves, its next owner writes these messages again.
            log.info("Offsets were not committed", reason=errors[0].str())
            self._due_at = time.monotonic() + _DELAY_SECONDS

    def cancel(self) -> None:
        self._due_at = math.inf
