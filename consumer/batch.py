"""Collects the messages that will be written together, and says when there are enough of them."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from consumer.offsets import receipts
from consumer.offsets.stored_offsets import OffsetRange, RangeWithReceipts
from consumer.sinks.prepared import Prepared
from consumer.sinks.tables import PreparedRow
from core.kafka.partitions import Partition
from core.kafka.publisher import checksum
from core.model.avro import UnreadableMessage
from core.settings.sections import BatchSettings

_MOST_BYTES = 8 * 2**20
_ROWS_PER_ORDER = 10  # a copied table's row costs far less to write than an order, but a commit costs the same

Content = Prepared | UnreadableMessage  # what a message says, or why it cannot be decoded


class ReceivedMessage(NamedTuple):
    """A message as Kafka gave it to us, together with its decoded content."""

    partition: Partition
    offset: int
    expected_offset: int  # follows the previous message; `offset` differs if the log lost messages or started again
    timestamp: int
    value: bytes
    content: Content


class Batch:
    def __init__(self, settings: BatchSettings) -> None:
        self.messages: list[ReceivedMessage] = []
        self._settings = settings
        self._bytes = self._weight = 0
        self._opened_at = 0.0

    def add(self, delivery: ReceivedMessage) -> None:
        # The parameter keeps its released name, because an alias would slow down every message.
        if not self.messages:
            self._opened_at = time.monotonic()
        self.messages.append(delivery)
        self._bytes += len(delivery.value)
        self._weight += 1 if isinstance(delivery.content, PreparedRow) else _ROWS_PER_ORDER

    def drop(self, partitions: Collection[Partition]) -> None:
        """Removes the messages of these partitions. The rest are due no later than before."""
        kept = [message for message in self.messages if message.partition not in partitions]
        opened_at = self._opened_at
        self.messages, self._bytes, self._weight = [], 0, 0
        for message in kept:
            self.add(message)
        self._opened_at = opened_at

    @property
    def has_only_rows(self) -> bool:
        return 0 < len(self.messages) == self._weight

    @property
    def full(self) -> bool:
        return self._weight >= _ROWS_PER_ORDER * self._settings.size or self._bytes >= _MOST_BYTES

    @property
    def due(self) -> bool:
        return bool(self.messages) and (self.full or time.monotonic() - self._opened_at >= self._settings.wait)


def offset_ranges(messages: Iterable[ReceivedMessage]) -> list[OffsetRange]:
    """Returns the range of offsets that the messages cover in each partition."""
    by_partition: dict[Partition, list[ReceivedMessage]] = defaultdict(list)
    for message in messages:
        by_partition[message.partition].append(message)
    return [_offset_range(partition, run) for partition, run in by_partition.items()]


def _offset_range(partition: Partition, run: list[ReceivedMessage]) -> OffsetRange:
    newest = max(message.timestamp for message in run)
    covered = RangeWithReceipts(partition, run[0].expected_offset, run[-1].offset + 1, newest)
    covered.receipts = receipts.for_messages((message.offset, checksum(message.value)) for message in run)
    return covered
