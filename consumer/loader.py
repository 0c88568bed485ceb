"""Gets every message of a batch into MySQL or, if it can never go there, onto the dead-letter topic."""

import time
from collections import defaultdict
from collections.abc import Sequence

import structlog

from consumer.batch import Content, Delivery, stretches
from consumer.offsets.loss_check import LossCheck
from consumer.offsets.stored_offsets import Behind
from consumer.sinks.prepared import Prepared, read
from consumer.sinks.tables import PreparedRow
from consumer.sinks.writer import Writer
from consumer.waiting import Waiting, may_spare_others
from core.errors import Unavailable
from core.kafka.clients import Kafka
from core.kafka.dead_letters import DeadLetter, DeadLetters, Flood, letter_id
from core.kafka.partitions import Offsets
from core.kafka.publisher import Publisher
from core.model.avro import UnreadableMessage
from core.model.orders import Order
from core.mysql.database import Database
from core.mysql.errors import Rejected
from core.settings.sections import ConsumerSettings
from core.state import gaps
from core.status import metrics
from core.tables import catalogue
from core.tables.rows import Decoder
from core.times import to_text
from schemas.streams import DECLARATIONS

_REMINDER_SECONDS = 600
_BRIEF_LOCK_WAITS = "SET innodb_lock_wait_timeout = 1, lock_wait_timeout = 1"

log = structlog.get_logger()


class Loader:
    def __init__(self, settings: ConsumerSettings, kafka: Kafka, database: Database, publisher: Publisher) -> None:
        self._dead_letters = DeadLetters(publisher, database, settings.dlq.limit)
        # Counted apart, since one table's flood must not stop the orders.
        self._table_letters = defaultdict[str, DeadLetters](
            lambda: DeadLetters(publisher, database, settings.dlq.limit)
        )
        self._database = database
        self.audit_due = True
        self.audit = LossCheck(kafka, database)
        self.waiting = Waiting()
        self._stream_of = settings.kafka.stream
        self._rows = Decoder()
        self._writer = Writer(database, settings.transfers.min_status, keep_history=settings.history.enabled)
        self._publisher = publisher
        self._reminder: tuple[object, float] = (None, 0)

    @property
    def letters_set_aside(self) -> int:
        return self._dead_letters.count + sum(letters.count for letters in self._table_letters.values())

    def prepare(self, topic: str, value: bytes) -> Content:
        try:
            return read(self._stream_of(topic), value, self._rows)
        except UnreadableMessage as problem:
            return UnreadableMessage(str(problem))  # without the traceback, which holds what was decoded

    def land(self, deliveries: Sequence[Delivery]) -> Offsets:
        """Safe to repeat. Returns the partitions that must be read again, and from where. All the others landed."""
        rewinds: Offsets = {}
        if self.audit_due or any(delivery.offset != delivery.expected_offset for delivery in deliveries):
            rewinds = self._find_rewinds(deliveries)
        if wanted := [delivery for delivery in deliveries if delivery.partition not in rewinds]:
            try:
                with metrics.BATCH_SECONDS.time():
                    rewinds |= self._write_what_can_be(wanted)
            except Behind:
                self.audit_due = True
                raise
        self.audit_due = False
        return rewinds

    def _find_rewinds(self, deliveries: Sequence[Delivery]) -> Offsets:
        """Where the group is ahead of MySQL, which was therefore restored from a backup."""
        logs = self.audit.partitions
        # The group's offsets first: they were committed after MySQL's, so normally they cannot be ahead.
        reading_at = logs.committed(list(logs.topic_ids()))
        firsts = {delivery.partition: delivery.expected_offset for delivery in reversed(deliveries)}
        reading_at |= firsts
        landed = self.audit.check()
        self._remind()
        # Only an audit can tell what a leap passed over, or place a mark. Where there was none, those messages wait.
        leaps = {delivery.partition for delivery in deliveries if delivery.offset > delivery.expected_offset}
        unaudited = firsts.keys() - logs.sound(firsts)
        held = {
            partition: firsts[partition] for partition in unaudited if partition in leaps or partition not in landed
        }
        behind = {partition: offset for partition, offset in landed.items() if reading_at.get(partition, 0) > offset}
        return held | behind

    def _remind(self) -> None:
        found, (told, again_at) = (self.audit.gaps, self.audit.partitions.stuck), self._reminder
        if found == told and time.monotonic() < again_at:
            return
        self._reminder = (found, time.monotonic() + _REMINDER_SECONDS)
        lost, stuck = found
        if lost:
            log.error(gaps.describe(lost))
        for stream, reason in stuck.items():
            log.warning("Part of Kafka cannot be read now; the rest goes on", stream=stream, reason=reason)

    def _write_what_can_be(self, deliveries: Sequence[Delivery]) -> Offsets:
        """Writes the streams together, and those in trouble one by one. Returns where the ones that wait go on."""
        apart = {partition.topic for partition in self.waiting.reasons()}
        if together := [delivery for delivery in deliveries if delivery.partition.topic not in apart]:
            try:
                self._write(together)
            except Unavailable as trouble:
                if not may_spare_others(trouble):
                    raise
                apart |= {delivery.partition.topic for delivery in together}
        held: Offsets = {}
        for topic in sorted(apart):
            if ours := [delivery for delivery in deliveries if delivery.partition.topic == topic]:
                held |= self._write_or_hold(self._stream_of(topic), ours)
        return held

    def _write_or_hold(self, stream: str, deliveries: Sequence[Delivery]) -> Offsets:
        firsts: Offsets = {}
        for one in deliveries:
            firsts[one.partition] = min(one.offset, firsts.get(one.partition, one.expected_offset))
        try:
            with self._database.transaction() as sql:
                sql.execute(_BRIEF_LOCK_WAITS)  # the other streams wait for as long as we do
            self._write(deliveries)
        except Unavailable as trouble:
            if not may_spare_others(trouble):
                raise
            log.warning("A stream cannot be written now; the rest goes on", stream=stream, reason=str(trouble))
            self.waiting.begin(firsts, f"The stream {stream} cannot be written: {trouble}")
            return firsts
        finally:
            self._database.close()  # the next connection has the usual waits
        self.waiting.end(firsts)
        return {}

    def _write(self, deliveries: Sequence[Delivery]) -> None:
        readable = []
        for delivery in deliveries:
            if isinstance(delivery.content, UnreadableMessage):
                self._set_aside(delivery, None, str(delivery.content))
            else:
                readable.append((delivery, delivery.content))
        self._secure_letters()
        try:
            written = self._writer.write([order for _, order in readable], stretches(deliveries))
        except Rejected:
            written = self._isolate(readable)
            self._secure_letters()
            self._writer.write([], stretches(deliveries))
        metrics.MESSAGES.inc(len(deliveries))
        metrics.WRITTEN.inc(written)
        log.info("Wrote a batch", messages=len(deliveries), orders=written)

    def _isolate(self, orders: Sequence[tuple[Delivery, Prepared]]) -> int:
        """Writes all that MySQL will take, halving the batch to find what it will not."""
        try:
            return self._writer.write([order for _, order in orders])
        except Rejected as problem:
            if half := len(orders) // 2:
                return self._isolate(orders[:half]) + self._isolate(orders[half:])
            [(delivery, order)] = orders
            self._set_aside(delivery, order, str(problem))
            return 0

    def _secure_letters(self) -> None:
        self._publisher.confirm()
        for letters in (self._dead_letters, *self._table_letters.values()):
            letters.save_list()

    def _set_aside(self, delivery: Delivery, message: Prepared | None, reason: str) -> None:
        topic, partition = delivery.partition
        origin = f"{topic} partition {partition} offset {delivery.offset}"
        stream, modified = self._stream_of(topic), to_text(delivery.timestamp // 1000)
        # By content, since a sweep or an overlap will publish what was refused again, as a new message.
        if isinstance(message, PreparedRow):
            content, number = message.values or message.ledger_key, message.key or None
        elif isinstance(message, Order):
            content, number, modified = message.digest.encode(), message.number, message.header["modified"]
        else:
            content, number = delivery.value, message.number if message else None
        key = letter_id(stream, content)
        letter = DeadLetter(key, stream, "consumer", origin, number, reason, modified, delivery.value)
        if stream in DECLARATIONS:
            self._dead_letters.set_aside(letter)
            return
        try:
            self._table_letters[stream].set_aside(letter)
        except Flood as flood:
            with self._database.transaction() as sql:
                catalogue.withdraw(self._database, sql, stream, str(flood))
            self._table_letters.pop(stream).save_list()
