"""Writes a batch to MySQL, and sets aside the messages that can never be written."""

from collections.abc import Sequence

import structlog

from consumer.batch import Content, ReceivedMessage, offset_ranges
from consumer.checkpoint import commit_to_mysql
from consumer.failures.bisecting import write_in_halves
from consumer.failures.dead_letters import DeadLetterQueue
from consumer.failures.waiting_streams import WaitingStreams
from consumer.offsets.loss_check import LossCheck
from consumer.offsets.rewinds import Rewinds
from consumer.offsets.stored_offsets import Behind
from consumer.second_connection import SecondConnection
from consumer.sinks.prepared import read
from consumer.sinks.writer import Writer
from core.kafka.clients import Kafka
from core.kafka.partitions import Offsets
from core.kafka.publisher import Publisher
from core.model.avro import UnreadableMessage
from core.mysql.database import Database
from core.mysql.errors import Rejected
from core.settings.sections import ConsumerSettings
from core.status import metrics
from core.tables.rows import Decoder

log = structlog.get_logger()


class Loader:
    def __init__(self, settings: ConsumerSettings, kafka: Kafka, database: Database, publisher: Publisher) -> None:
        self.loss_check = LossCheck(kafka, database)
        self.loss_check_due = True
        self.waiting = WaitingStreams(database, settings.kafka.stream, self._write)
        self._rewinds = Rewinds(self.loss_check)
        self._letters = DeadLetterQueue(settings, database, publisher)
        self._database = database
        self._stream_of = settings.kafka.stream
        self._rows = Decoder()
        self._writer = Writer(database, settings.min_statuses(), keep_history=settings.history.enabled)
        self._second_connection = SecondConnection(settings)

    @property
    def letters_set_aside(self) -> int:
        return self._letters.count

    def prepare(self, topic: str, value: bytes) -> Content:
        """Decodes a message. This runs in the polling thread, while the batch before it is being loaded."""
        try:
            return read(self._stream_of(topic), value, self._rows, self._database.edition)
        except UnreadableMessage as problem:
            return UnreadableMessage(str(problem))  # without the traceback, which holds what was decoded

    def load(self, messages: Sequence[ReceivedMessage]) -> Offsets:
        """Writes the messages, and returns the partitions that must be read again, and from where.

        Each message of the other partitions is then in MySQL or is a dead letter. The call is safe to repeat.
        """
        rewinds: Offsets = {}
        if self.loss_check_due or any(message.offset != message.expected_offset for message in messages):
            rewinds = self._rewinds.find(messages)
        if rewinds:
            self._second_connection.close()
        if wanted := [message for message in messages if message.partition not in rewinds]:
            try:
                with metrics.BATCH_SECONDS.time():
                    rewinds |= self.waiting.write(wanted)
            except Behind:
                self.loss_check_due = True
                raise
        self.loss_check_due = False
        return rewinds

    def _write(self, messages: Sequence[ReceivedMessage]) -> None:
        written = self._second_connection.share(messages, self._commit)
        metrics.MESSAGES.inc(len(messages))
        metrics.WRITTEN.inc(sum(written))
        log.info("Wrote a batch", messages=len(messages), orders=sum(written), connections=len(written))

    def _commit(self, messages: Sequence[ReceivedMessage]) -> int:
        database, letters, writer = self._database, self._letters, self._writer
        readable = []
        for message in messages:
            if isinstance(message.content, UnreadableMessage):
                letters.set_aside(message, str(message.content))
            else:
                readable.append((message, message.content))
        ranges = offset_ranges(messages)
        try:
            written = commit_to_mysql(database, letters, writer, [content for _, content in readable], ranges)
        except Rejected:
            written = write_in_halves(writer, letters, readable)
            commit_to_mysql(database, letters, writer, [], ranges)
        return written
