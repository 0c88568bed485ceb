"""Finds which orders or rows have a message in Kafka that the group has yet to write."""

from collections.abc import Iterable

from consumer.offsets import stored_offsets
from core.kafka.clients import Kafka
from core.kafka.partitions import Offsets, Partition, Partitions
from core.mysql.database import Database
from core.state import in_flight


class Backlog:
    def __init__(self, kafka: Kafka, database: Database, stream: str) -> None:
        self._logs = Partitions(kafka, [stream])
        self._database = database
        self._scanned: Offsets = {}
        self._written: Offsets = {}
        self._last_messages: dict[bytes | None, tuple[Partition, int]] = {}

    def refresh(self, *, ignoring: Iterable[str] = ()) -> None:
        """Reads Kafka's new messages. Afterwards, all that was published is either in the backlog or in the tables."""
        logs = self._logs
        partitions = list(logs.topic_ids())
        with self._database.transaction() as sql:
            stored, published = stored_offsets.read_all(self._database, sql), in_flight.ends(self._database, sql)
        committed, starts = logs.committed(partitions), logs.starts(partitions)
        ends = logs.ends(partitions, {p: max(published.get(p, 0), self._scanned.get(p, 0)) for p in partitions})
        # The group is behind MySQL in a replay, and MySQL behind the group after a restore.
        written = {
            p: max(starts[p], min(committed[p], stored[p].next_offset if p in stored else 0)) for p in partitions
        }
        if any(written[p] < self._written.get(p, 0) for p in partitions):
            self._scanned = {}
        elif written != self._written:
            self._last_messages = {k: (p, at) for k, (p, at) in self._last_messages.items() if at >= written.get(p, 0)}
        for partition, message in logs.messages(
            {p: max(written[p], self._scanned.get(p, 0)) for p in partitions}, ends
        ):
            self._last_messages[message.key()] = (partition, message.offset() or 0)
        self._scanned, self._written = ends, written
        for key in ignoring:
            self._last_messages.pop(key.encode(), None)

    def __contains__(self, key: int | str) -> bool:
        last = self._last_messages.get(str(key).encode())
        return last is not None and last[1] >= self._written.get(last[0], 0)
