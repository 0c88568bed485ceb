"""Lets a stream that cannot be written now wait alone, while the other streams go on."""

import time
from collections.abc import Callable, Sequence

import pymysql
import structlog
from pymysql.constants import ER

from consumer.batch import ReceivedMessage
from core.errors import Unavailable
from core.kafka.partitions import Offsets, Partition
from core.kafka.publisher import Undelivered
from core.mysql.database import Database

RETRY_SECONDS = 5.0
_FORGOTTEN_AFTER_SECONDS = 60  # a partition that was not tried for so long has gone to another member
_BRIEF_LOCK_WAITS = "SET innodb_lock_wait_timeout = 1, lock_wait_timeout = 1"
_ABOUT_ONE_TABLE = {
    ER.LOCK_WAIT_TIMEOUT,
    ER.NO_SUCH_TABLE,
    ER.TABLEACCESS_DENIED_ERROR,
    ER.COLUMNACCESS_DENIED_ERROR,
    ER.BAD_FIELD_ERROR,
    ER.NO_DEFAULT_FOR_FIELD,
}

log = structlog.get_logger()


class WaitingStreams:
    """Remembers which partitions wait, and why. Only the writing thread may call `write`; any may call `reasons`."""

    def __init__(
        self, database: Database, stream_of: Callable[[str], str], write: Callable[[Sequence[ReceivedMessage]], None]
    ) -> None:
        self._database = database
        self._stream_of = stream_of
        self._write = write
        # Replaced and never changed in place, because another thread reads it.
        self._failures: dict[Partition, tuple[str, float]] = {}

    def reasons(self) -> dict[Partition, str]:
        """Returns the partitions that wait, each with the reason."""
        since = time.monotonic() - _FORGOTTEN_AFTER_SECONDS
        return {partition: reason for partition, (reason, at) in self._failures.items() if at > since}

    def write(self, messages: Sequence[ReceivedMessage]) -> Offsets:
        """Writes the healthy streams together, and the others one by one. Returns where those that wait go on from."""
        alone = {partition.topic for partition in self.reasons()}
        if together := [message for message in messages if message.partition.topic not in alone]:
            try:
                self._write(together)
            except Unavailable as trouble:
                if not _may_spare_other_streams(trouble):
                    raise
                alone |= {message.partition.topic for message in together}
        to_read_again: Offsets = {}
        for topic in sorted(alone):
            if of_topic := [message for message in messages if message.partition.topic == topic]:
                to_read_again |= self._write_alone(self._stream_of(topic), of_topic)
        return to_read_again

    def _write_alone(self, stream: str, messages: Sequence[ReceivedMessage]) -> Offsets:
        starts: Offsets = {}
        for message in messages:
            starts[message.partition] = min(message.offset, starts.get(message.partition, message.expected_offset))
        try:
            with self._database.transaction() as sql:
                sql.execute(_BRIEF_LOCK_WAITS)  # the other streams wait for as long as we do
            self._write(messages)
        except Unavailable as trouble:
            if not _may_spare_other_streams(trouble):
                raise
            log.warning("A stream cannot be written now; the rest goes on", stream=stream, reason=str(trouble))
            failure = f"The stream {stream} cannot be written: {trouble}", time.monotonic()
            self._failures = self._failures | dict.fromkeys(starts, failure)
            return starts
        finally:
            self._database.close()  # the next connection has the usual waits
        self._failures = {p: failure for p, failure in self._failures.items() if p not in starts}
        return {}


def _may_spare_other_streams(trouble: Unavailable) -> bool:
    """Returns True for trouble with one table or with a dead letter, and False for an outage of MySQL."""
    cause = trouble.__context__
    return isinstance(trouble, Undelivered) or (isinstance(cause, pymysql.Error) and cause.args[0] in _ABOUT_ONE_TABLE)
