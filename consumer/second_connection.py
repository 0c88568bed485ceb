"""Writes about half of a large batch over a second connection, because MySQL gives one connection only one core."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import wait

import structlog

from consumer.batch import ReceivedMessage, offset_ranges
from consumer.sinks.tables import PreparedRow
from consumer.sinks.writer import Writer
from core.kafka.partitions import Partition
from core.model.avro import UnreadableMessage
from core.mysql.database import Database
from core.runtime.lifecycle import in_background
from core.settings.sections import ConsumerSettings

_FEWEST_MESSAGES = 25  # fewer are not worth a transaction of their own

log = structlog.get_logger()


class SecondConnection:
    """Takes whole partitions, as another consumer would, so a partition's rows and offset still commit together."""

    def __init__(self, settings: ConsumerSettings) -> None:
        self._database = Database(settings.mysql, impatient=True)
        self._writer = Writer(self._database, settings.min_statuses(), keep_history=settings.history.enabled)

    def share(
        self, messages: Sequence[ReceivedMessage], write: Callable[[Sequence[ReceivedMessage]], int]
    ) -> list[int]:
        """Writes some of the messages while `write` takes the others.

        It returns how many were not outdated, for each connection that wrote. If this connection fails for any reason,
        `write` gets its messages too. So only `write` deals with errors.
        """
        partitions = _about_half(messages)
        ours = [message for message in messages if message.partition in partitions]
        if len(ours) < _FEWEST_MESSAGES:
            self.close()
            return [write(messages)]
        outcome = in_background(lambda: self._write(ours))
        try:
            written = write([message for message in messages if message.partition not in partitions])
        except Exception:
            wait([outcome])
            self.close()
            raise
        if error := outcome.exception():
            log.debug("The second connection failed, so the first writes its part", error=type(error).__name__)
            return [written + write(ours)]
        return [written, outcome.result()]

    def close(self) -> None:
        """Drops the connection. Call it at any sign of a failover, or it may stay with the old server."""
        self._database.close()

    def _write(self, messages: Sequence[ReceivedMessage]) -> int:
        contents = [one.content for one in messages if not isinstance(one.content, UnreadableMessage)]
        return self._writer.write(contents, offset_ranges(messages))


def _about_half(messages: Sequence[ReceivedMessage]) -> set[Partition]:
    """Chooses partitions with at most half of the messages.

    It leaves out those with a message for the dead letters, and those of copied tables, which have one lock each.
    """
    unfit = {one.partition for one in messages if isinstance(one.content, UnreadableMessage | PreparedRow)}
    chosen, room = set(), len(messages) // 2
    for partition, count in Counter(message.partition for message in messages).most_common():
        if count <= room and partition not in unfit:
            chosen.add(partition)
            room -= count
    return chosen
