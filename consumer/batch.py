"""Messages that are waiting to be written together."""

import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from consumer.offsets import Stretch
from consumer.ready import ReadyOrder
from core.avro import UnreadableMessage
from core.listings import Listing
from core.partitions import Partition
from core.settings import BatchSettings

_MOST_BYTES = 8 * 2**20

Content = ReadyOrder | Listing | UnreadableMessage


class Delivery(NamedTuple):
    partition: Partition
    offset: int
    expected_offset: int  # differs when the log has lost messages, or started again
    timestamp: int
    value: bytes
    content: Content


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
        return bool(self.deliveries) and (self.full or time.monotonic() - self._opened_at >= self._settings.wait)


def stretches(deliveries: Iterable[Delivery]) -> list[Stretch]:
    found: dict[Partition, Stretch] = {}
    for partition, offset, expected_offset, timestamp, *_ in deliveries:
        so_far = found.get(partition) or Stretch(partition, expected_offset, 0, 0)
        found[partition] = Stretch(partition, so_far.start, offset + 1, max(so_far.newest_timestamp, timestamp))
    return list(found.values())
