"""The poller's half of the guarantee: a cursor passes only what Kafka has confirmed.

If a step fails, the later ones do not run. The saved cursor then stays where it was, and the same range is read
again. That costs duplicates, which the consumer drops, and never an order.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

import structlog

from core.errors import Unavailable
from core.kafka.dead_letters import DeadLetters
from core.kafka.partitions import Partition
from core.kafka.publisher import Publisher, Span

Spans = dict[Partition, Span]  # the offsets at which Kafka stored the messages
T = TypeVar("T")

log = structlog.get_logger()


class Checkpoint:
    """Takes what is read from one stream through the five steps, whether it is orders, a list or a copied table."""

    def __init__(self, stream: str, topic: str, publisher: Publisher, dead_letters: DeadLetters) -> None:
        self.save_is_pending = False
        self._stream, self._topic = stream, topic
        self._publisher, self._dead_letters = publisher, dead_letters

    def publish(self, messages: Iterable[tuple[str, bytes]]) -> None:
        """Queues messages, each with its key. Nothing may count on them until `commit` has returned."""
        # 1. Publish. A record that cannot become a message goes to the dead-letter topic, by the same publisher.
        self._publisher.publish_all(self._stream, messages)

    def commit(
        self,
        move: Callable[[Spans], T | None] = lambda _: None,
        save: Callable[[T], None] = lambda _: None,
        *,
        must_save: bool = True,
    ) -> T | None:
        """Ends a read, and returns what `move` returned. A list is always read whole, so it gives no arguments."""
        # 2. Confirm. Wait until Kafka has every message and every dead letter.
        spans = {where: span for where, span in self._publisher.confirm().items() if where.topic == self._topic}
        # 3. Move the cursor, in memory. `move` returns None if it must stay, as when the window may still grow.
        #    For orders, `Scan.advance` supplies `move` and `save`. For a copied table, `Bookmark.commit` does.
        if (moved := move(spans)) is not None:
            self.save(partial(save, moved), must_save=must_save)
        return moved

    def save(self, save: Callable[[], None], *, must_save: bool = True) -> None:
        """Stores what has moved. Without `must_save`, an outage of MySQL leaves that to a later call."""
        self.save_is_pending = True
        try:
            # 4. List the dead letters in MySQL, so that no saved cursor passes one that `sync_status` cannot see.
            self._dead_letters.save_list()
            # 5. Save the cursor, the unproven windows and the record of what is in flight, in one transaction.
            #    A read that has no cursor saves only what is in flight.
            save()
            self.save_is_pending = False
        except Unavailable as error:
            if must_save:
                raise
            log.warning("Publishing goes on, and the cursor is saved later", reason=str(error))
