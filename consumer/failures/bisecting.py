"""Finds the messages that made MySQL reject a batch, by writing the batch in ever smaller halves."""

from collections.abc import Sequence

from consumer.batch import ReceivedMessage
from consumer.failures.dead_letters import DeadLetterQueue
from consumer.sinks.prepared import Prepared
from consumer.sinks.writer import Writer
from core.mysql.errors import Rejected


def write_in_halves(writer: Writer, letters: DeadLetterQueue, batch: Sequence[tuple[ReceivedMessage, Prepared]]) -> int:
    """Writes each message that MySQL accepts, and sets the others aside. Returns how many were not outdated.

    It moves no offset. The caller does that afterwards, for the whole batch.
    """
    try:
        return writer.write([content for _, content in batch])
    except Rejected as problem:
        if half := len(batch) // 2:
            return write_in_halves(writer, letters, batch[:half]) + write_in_halves(writer, letters, batch[half:])
        [(message, _)] = batch
        letters.set_aside(message, str(problem))
        return 0
