"""The consumer's half of the guarantee: the group's offset passes a message only after MySQL has committed it.

Steps 1 to 3 run in the writing thread. Step 4 runs in the polling thread, which owns the Kafka client.
In a large batch, `second_connection.py` takes steps 2 and 3 for some partitions that have no dead letter.
After a crash at any point the batch is read again, and writing a message twice does no harm.
"""

from collections.abc import Sequence
from concurrent.futures import Future

from confluent_kafka import Consumer, TopicPartition

from consumer.batch import ReceivedMessage
from consumer.failures.dead_letters import DeadLetterQueue
from consumer.offsets import stored_offsets
from consumer.offsets.stored_offsets import OffsetRange
from consumer.sinks.prepared import Prepared
from consumer.sinks.writer import Writer
from core.kafka.partitions import Offsets
from core.mysql.database import Database


def commit_to_mysql(
    database: Database, letters: DeadLetterQueue, writer: Writer, contents: list[Prepared], ranges: list[OffsetRange]
) -> int:
    """Takes steps 1 to 3 for one batch. Returns how many of its messages were not outdated."""
    # 1. Make the dead letters safe, because the offsets are about to pass their messages.
    letters.confirm()
    with database.transaction() as sql:
        # 2. Write the rows and MySQL's own offsets in one transaction, so that a backup holds both or neither.
        written = writer.write_within(sql, contents)
        stored_offsets.advance(database, sql, ranges)
        # 3. Commit MySQL, by leaving this block.
    return written


class GroupOffsets:
    """The offsets that this member commits to Kafka."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer
        self.next_offsets: Offsets = {}

    def advance(self, write: Future[Offsets], messages: Sequence[ReceivedMessage]) -> int:
        """Takes step 4 once the thread that took steps 1 to 3 has ended. Returns how many messages it passed."""
        to_read_again = write.result()  # raises if the write failed
        # 4. Only now move the group's offsets in Kafka, and only past the messages that were written.
        written = [message for message in messages if message.partition not in to_read_again]
        self.next_offsets |= {message.partition: message.offset + 1 for message in written}
        self.commit()
        return len(written)

    def commit(self) -> None:
        if offsets := [TopicPartition(*partition, offset) for partition, offset in self.next_offsets.items()]:
            # A synchronous commit can block for as long as the broker is away.
            self._consumer.commit(offsets=offsets, asynchronous=True)
