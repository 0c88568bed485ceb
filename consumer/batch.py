"""Messages that are waiting to be written together."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from consumer.offsets import receipts
from consumer.offsets.stored_offsets import ReadStretch, Stretch
from consumer.sinks.prepared import Prepared
from consumer.sinks.tables import PreparedRow
from core.kafka.partitions import Partition
from core.kafka.publisher import checksum
from core.model.avro import UnreadableMessage
from core.settings.sections import BatchSettings

_MOST_BYTES = 8 * 2**20
_ROWS_AN_ORDER = 10  # a copied table's row costs far less, and a commit costs the same

Content = Prepared | UnreadableMessage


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
        self._bytes = self._weight = 0
        self._opened_at = 0.0

    def add(self, delivery: Delivery) -> None:
        if not self.deliveries:
            self._opened_at = time.monotonic()
        self._take(delivery)

    def drop(self, partitions: Collection[Partition]) -> None:
        kept = [delivery for delivery in self.deliveries if delivery.partition not in partitions]
        self.deliveries, self._bytes, self._weight = [], 0, 0
        for delivery in kept:
            self._take(delivery)

    def _take(self, delivery: Delivery) -> None:
        self.deliveries.append(delivery)
        self._bytes += len(delivery.value)
        self._weight += 1 if isinstance(delivery.content, PreparedRow) else _ROWS_AN_ORDER

    @property
    def full(self) -> bool:
        return self._weight >= _ROWS_AN_ORDER * self._settings.size or self._bytes >= _MOST_BYTES

    @property
    def due(self) -> bool:
        return bool(self.deliveries) and (self.full or time.monotonic() - self._opened_at >= self._settings.wait)


def stretches(deliveries: Iterable[Delivery]) -> list[Stretch]:
    runs: dict[Partition, list[Delivery]] = defaultdict(list)
    for delivery in deliveries:
        runs[delivery.partition].append(delivery)
    return [_stretch(partition, run) for partition, run in runs.items()]


def _stretch(partition: Partition, run: list[Delivery]) -> Stretch:
    newest = max(delivery.timestamp for delivery in run)
    stretch = ReadStretch(partition, run[0].expected_offset, run[-1].offset + 1, newest)
    stretch.receipts = receipts.for_messages((delivery.offset, checksum(delivery.value)) for delivery in run)
    return stretch
