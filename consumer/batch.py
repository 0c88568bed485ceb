"""Messages that are waiting to be written together."""

import time
from collections.abc import Collection
from typing import NamedTuple

from core.settings import BatchSettings

_MOST_BYTES = 8 * 2**20


class Partition(NamedTuple):
    topic: str
    number: int


class Delivery(NamedTuple):
    partition: Partition
    offset: int
    value: bytes


class Batch:
    def __init__(self, settings: BatchSettings) -> None:
        self.deliveries: list[Delivery] = []
        self._settings = settings
        self._bytes = 0
        self._opened_at = 0.0

    def add(self, delivery: Delivery) -> None:
        if not self.deliveries:
            self._opened_at = time.monotonic()
        self.deliveries.append(delivery)
        self._bytes += len(delivery.value)

    def drop(self, partitions: Collection[Partition]) -> None:
        self.deliveries = [delivery for delivery in self.deliveries if delivery.partition not in partitions]
        self._bytes = sum(len(delivery.value) for delivery in self.deliveries)

    @property
    def full(self) -> bool:
        return len(self.deliveries) >= self._settings.size or self._bytes >= _MOST_BYTES

    @property
    def due(self) -> bool:
        return self.full or time.monotonic() - self._opened_at >= self._settings.wait


def next_offsets(deliveries: Collection[Delivery]) -> dict[Partition, int]:
    return {delivery.partition: delivery.offset + 1 for delivery in deliveries}
