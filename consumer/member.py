"""One member of the consumer group: fills a batch while the one before is written, and commits offsets."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from consumer.batch import Batch, Content, Delivery
from consumer.waiting import RETRY_SECONDS
from core.errors import Failure, SettingsError, Stopped
from core.kafka.clients import Kafka
from core.kafka.partitions import Offsets, Partition
from core.runtime.lifecycle import GRACE_SECONDS, TICK_SECONDS, Lifecycle, in_background
from core.settings.sections import BatchSettings
from core.status import metrics

# Pausing throws away what was prefetched, so a write that is merely busy is waited for instead.
_PAUSE_AFTER_SECONDS = 2.0
_SPELL_SECONDS = 0.0003  # about one order, or a few dozen rows of a copied table
_AUDIT_SECONDS = 5.0
_LEAVE_SECONDS = 3.0
_REFUSALS = {KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED}

log = structlog.get_logger()


@dataclass
class _Write:
    deliveries: Sequence[Delivery]
    outcome: Future[Offsets]
    audits: bool


class Member:
    """Holds at most two batches. Writes run in a thread, so that a slow MySQL never costs us our membership."""

    def __init__(
        self,
        kafka: Kafka,
        prepare: Callable[[str, bytes], Content],
        land: Callable[[Sequence[Delivery], bool], Offsets],
        settings: BatchSettings,
        lifecycle: Lifecycle,
        waiting: Callable[[], Collection[Partition]] = tuple,
    ) -> None:
        """`waiting` gives the partitions that could not be written. They rest before they are read again."""
        self._waiting = waiting
        self._resting: dict[Partition, float] = {}  # until when
        self.landed = 0
        self._consumer = kafka.consumer(on_commit=self._on_commit)
        self._prepare = prepare
        self._land = land
        self._settings = settings
        self._lifecycle = lifecycle
        self._filling = Batch(settings)
        self._writing: _Write | None = None
        self._expected: Offsets = {}
        self._written: Offsets = {}
        self._audit_at = 0.0
        self._commit_again_at = math.inf
        self._paused = False

    def run(self, topics: Callable[[], list[str]], *, done: Callable[[], bool], eager: bool) -> None:
        """Runs until `done` or a stop signal. With `eager`, a batch does not wait for more than Kafka has."""
        subscribed: list[str] = []
        while not self._lifecycle.stopping:
            if topics() != subscribed:
                subscribed = topics()
                self._consumer.subscribe(subscribed, on_assign=self._on_assign, on_revoke=self._on_revoke)
            self._lifecycle.check(grace=GRACE_SECONDS)
            received = self._receive()
            self._collect_write()
            audit_due = time.monotonic() >= self._audit_at
            if self._filling.due or (eager and not received) or audit_due:
                self._start_write()
            if (audit_due or not received) and done():  # seldom while messages flow, as it may ask the broker
                return
        self._finish()
        raise Stopped

    def close(self) -> None:
        """Waits for the last commit and leaves the group, unless the broker is away."""
        wait([in_background(self._consumer.close)], _LEAVE_SECONDS)

    def _receive(self) -> bool:
        if self._filling.full and self._writing and not self._paused:
            wait([self._writing.outcome], _PAUSE_AFTER_SECONDS)
            if self._writing.outcome.done():
                return True
        self._set_paused(self._filling.full)
        # Polling goes on while paused: it is what keeps us in the group.
        until = time.monotonic() + _SPELL_SECONDS
        if not self._take(TICK_SECONDS):
            return False
        while not self._filling.full and time.monotonic() < until and self._take(0):
            pass
        if self._writing:
            # Hands the GIL to the write, which needs it after every 16 kB sent and would else wait 5 ms each time.
            time.sleep(1e-6)
        return True

    def _take(self, patience: float) -> bool:
        if (message := self._consumer.poll(patience)) is None:
            return False
        if error := message.error():
            if error.code() == KafkaError.INVALID_SESSION_TIMEOUT:
                raise SettingsError(f"WDTSYNC_KAFKA_SESSION_TIMEOUT_MS: {error.str()}")
            if error.fatal() or error.code() in _REFUSALS:
                raise Failure(f"Kafka refused the consumer: {error.str()}")
            log.warning("Kafka reported a problem", reason=error.str())
            return False
        partition = Partition(str(message.topic()), message.partition() or 0)
        offset, (_, timestamp) = message.offset() or 0, message.timestamp()
        expected, self._expected[partition] = self._expected.get(partition, offset), offset + 1
        value = message.value() or b""
        self._filling.add(
            Delivery(partition, offset, expected, timestamp, value, self._prepare(partition.topic, value))
        )
        return True

    def _set_paused(self, paused: bool) -> None:
        rested = [partition for partition, until in self._resting.items() if until <= time.monotonic()]
        for partition in rested:
            del self._resting[partition]
        if paused:
            self._consumer.pause(self._consumer.assignment())  # each time, as the assignment may have grown
        elif self._paused or rested:
            ours = self._consumer.assignment()
            self._consumer.resume([p for p in ours if Partition(p.topic, p.partition) not in self._resting])
        self._paused = paused
        metrics.PAUSED.set(paused or bool(self._resting))

    def _start_write(self) -> None:
        """An audit goes with a write, even of nothing, so that it never runs beside one."""
        audit = time.monotonic() >= self._audit_at
        if self._writing or not ((deliveries := self._filling.deliveries) or audit):
            return
        if audit:
            self._audit_at = time.monotonic() + _AUDIT_SECONDS
        self._filling = Batch(self._settings)
        self._writing = _Write(deliveries, in_background(lambda: self._land(deliveries, audit)), audit)

    def _collect_write(self) -> None:
        """The consumer's half of the guarantee: an offset is committed only after MySQL has committed."""
        if self._writing and self._writing.outcome.done():
            write, self._writing = self._writing, None
            rewinds = write.outcome.result()
            if write.audits and self._audit_at:  # one that waits for a silent broker must leave time for writes
                self._audit_at = max(self._audit_at, time.monotonic() + _AUDIT_SECONDS / 2)
            landed = [delivery for delivery in write.deliveries if delivery.partition not in rewinds]
            self.landed += len(landed)
            self._written |= {delivery.partition: delivery.offset + 1 for delivery in landed}
            self._rewind(rewinds)
            if landed or rewinds:
                self._commit()
        elif time.monotonic() >= self._commit_again_at:
            self._commit()

    def _rewind(self, rewinds: Offsets) -> None:
        ours = {Partition(p.topic, p.partition) for p in self._consumer.assignment()} if rewinds else set()
        for partition in ours & rewinds.keys():
            offset = rewinds[partition]
            if waits := partition in self._waiting():
                self._consumer.pause([TopicPartition(*partition)])
                self._resting[partition] = time.monotonic() + RETRY_SECONDS
            try:
                self._consumer.seek(TopicPartition(*partition, offset))
            except KafkaException:
                continue  # not fetching yet; the next write or audit asks again
            if not waits:
                log.warning(
                    "MySQL is behind the group, as after a restore; reading from its offset again",
                    topic=partition.topic,
                    partition=partition.number,
                    offset=offset,
                )
            self._filling.drop([partition])
            self._expected[partition] = self._written[partition] = offset

    def _commit(self) -> None:
        self._commit_again_at = math.inf
        if offsets := [TopicPartition(*partition, offset) for partition, offset in self._written.items()]:
            # A synchronous commit can block for as long as the broker is away.
            self._consumer.commit(offsets=offsets, asynchronous=True)

    def _on_commit(self, error: KafkaError | None, results: list[TopicPartition]) -> None:
        if errors := [problem for problem in (error, *(result.error for result in results)) if problem]:
            # Usual in a rebalance. If the partition moves, its next owner writes these messages again.
            log.info("Offsets were not committed", reason=errors[0].str())
            self._commit_again_at = time.monotonic() + 1

    def _finish(self) -> None:
        """Writes what we hold. What MySQL does not take in time stays in Kafka for the next member."""
        self._audit_at = math.inf
        self._commit()
        self._start_write()
        while self._writing:
            wait([self._writing.outcome], TICK_SECONDS)
            self._collect_write()
            self._lifecycle.check(grace=GRACE_SECONDS)
            self._start_write()

    def _on_assign(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        log.info("Joined the group", partitions=len(partitions))
        metrics.ASSIGNED.inc(len(partitions))
        self._audit_at = 0

    def _on_revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        """Forgets these partitions. A write under way may overlap the next owner's; the ledger orders them."""
        self._resting = dict.fromkeys(self._resting, 0)
        self._set_paused(False)  # or they would still be paused when they come back
        metrics.ASSIGNED.dec(len(partitions))
        revoked = {Partition(p.topic, p.partition) for p in partitions}
        self._filling.drop(revoked)
        for partition in revoked:
            self._written.pop(partition, None)
            self._expected.pop(partition, None)
        if self._writing:
            self._writing.deliveries = [d for d in self._writing.deliveries if d.partition not in revoked]
