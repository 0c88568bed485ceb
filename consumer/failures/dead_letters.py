"""Sets aside, as dead letters, the messages that cannot be decoded or that MySQL will never accept."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from consumer.batch import ReceivedMessage
from consumer.sinks.prepared import PreparedOrder
from consumer.sinks.tables import PreparedRow, note_refused_end
from core.kafka.dead_letters import ANY_TIME, DeadLetter, DeadLetters, Flood, letter_id
from core.kafka.publisher import Publisher
from core.model.avro import UnreadableMessage
from core.model.erasure import erased
from core.model.orders import Order
from core.mysql.database import Database
from core.settings.sections import ConsumerSettings
from core.state import streams
from core.state.forgotten import Forgotten
from core.tables import catalogue
from core.times import to_text


class DeadLetterQueue:
    """Takes the dead letters of every stream. Too many stop the consumer, unless they come from one copied table."""

    def __init__(self, settings: ConsumerSettings, database: Database, publisher: Publisher) -> None:
        self._database = database
        self._publisher = publisher
        self._forgotten = Forgotten()
        self._stream_of = settings.kafka.stream
        with_own_limit = partial(DeadLetters, publisher, database, settings.dlq.limit)
        self._of_erp = with_own_limit()
        self._of_table = defaultdict[str, DeadLetters](with_own_limit)

    @property
    def count(self) -> int:
        return self._of_erp.count + sum(letters.count for letters in self._of_table.values())

    def set_aside(self, message: ReceivedMessage, reason: str) -> None:
        """Publishes the message as a dead letter. It is safe only after `confirm` has returned."""
        stream = self._stream_of(message.partition.topic)
        letter, content = _letter(stream, message, reason), message.content
        with self._database.transaction() as sql:
            is_declared = stream in streams.installed(self._database, sql)
            if isinstance(content, PreparedRow) and content.head.kind == "END":
                note_refused_end(self._database, sql, content)
            listed = self._forgotten.refresh(self._database, sql)
        if isinstance(content, PreparedOrder) and content.whole and listed.covers(content):
            letter = replace(letter, record=erased(content.whole()).encode())
        if is_declared:
            self._of_erp.set_aside(letter)
            return
        try:
            self._of_table[stream].set_aside(letter)
        except Flood as flood:  # stops the copying of this table, and lets the orders go on
            with self._database.transaction() as sql:
                catalogue.withdraw(self._database, sql, stream, str(flood))
            self._of_table.pop(stream).save_list()

    def confirm(self) -> None:
        """Waits until Kafka has confirmed every letter, and MySQL has listed it."""
        self._publisher.confirm()
        for letters in (self._of_erp, *self._of_table.values()):
            letters.save_list()


def _letter(stream: str, message: ReceivedMessage, reason: str) -> DeadLetter:
    topic, partition = message.partition
    origin = f"{topic} partition {partition} offset {message.offset}"
    content, modified = message.content, to_text(message.timestamp // 1000)
    # The id comes from the content, since a sweep or an overlap will publish the same record again as a new message.
    if isinstance(content, PreparedRow):
        identity, number = content.values or content.ledger_key, content.key or None
    elif isinstance(content, Order):
        identity, number = content.digest.encode(), content.number
        modified = content.modified if content.stream.window_is_on_time else ANY_TIME  # its window is then unknown
    else:
        identity, number = message.value, None if isinstance(content, UnreadableMessage) else content.number
    return DeadLetter(letter_id(stream, identity), stream, "consumer", origin, number, reason, modified, message.value)
