"""One member of the consumer group: polls Kafka, and fills a batch while a thread writes the one before."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import cache
from typing import Any

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from consumer.batch import Batch, ReceivedMessage
from consumer.checkpoint import GroupOffsets
from consumer.failures.commit_retries import CommitRetry
from consumer.failures.waiting_streams import RETRY_SECONDS
from core.errors import Failure, SettingsError, Stopped
from core.kafka.clients import Kafka
from core.kafka.deafness import DEAF_SECONDS
from core.kafka.partitions import Offsets, Partition
from core.runtime.lifecycle import GRACE_SECONDS, TICK_SECONDS, Lifecycle, in_background
from core.settings.sections import BatchSettings
from core.status import metrics

# Pausing throws away what was prefetched, so a write that is merely busy is waited for instead.
_PAUSE_AFTER_SECONDS = 2.0
# How long to decode before the writing thread gets a turn. That is about one order. A batch of a copied table's rows
# has less to send, so its write needs fewer turns.
_TIME_SLICE_SECONDS, _ROWS_TIME_SLICE_SECONDS = 0.0003, 0.001
_LOSS_CHECK_SECONDS = 5.0
_LEAVE_SECONDS = 3.0
_OUTSIDE_SECONDS = 4 * DEAF_SECONDS  # longer, since joining also waits for the other members
_REFUSALS = {KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED}

_partition = cache(Partition)  # one object for all its messages

log = structlog.get_logger()


@dataclass
class _Write:
    messages: Sequence[ReceivedMessage]
    outcome: Future[Offsets]
    with_loss_check: bool


class Member:
    """Holds at most two batches. Writes run in a thread, so that a slow MySQL never costs us our membership."""

    def __init__(
        self,
        kafka: Kafka,
        prepare: Callable[[str, bytes], Any],
        load: Callable[[Sequence[ReceivedMessage], bool], Offsets],
        settings: BatchSettings,
        lifecycle: Lifecycle,
        waiting: Callable[[], Collection[Partition]] = tuple,
    ) -> None:
        """Takes the functions that do the work.

        `prepare` decodes a message. `load` writes a batch, after a loss check if its second argument is true, and
        returns the partitions to read again. `waiting` returns those of them that must rest for a while first.
        """
        self._waiting = waiting
        self._resting: dict[Partition, float] = {}  # until when
        self.messages_written = 0
        self._commit_retry = CommitRetry()
        self._kafka = kafka
        self._subscribed: list[str]
        self._replace_client_at: float
        self._connect()
        self._prepare = prepare
        self._load = load
        self._settings = settings
        self._lifecycle = lifecycle
        self._filling = Batch(settings)
        self._writing: _Write | None = None
        self._expected: Offsets = {}
        self._loss_check_at = 0.0
        self._paused = False

    def run(self, topics: Callable[[], list[str]], *, done: Callable[[], bool], eager: bool) -> None:
        """Runs until `done` or a stop signal. With `eager`, a batch does not wait for more than Kafka has."""
        while not self._lifecycle.stopping:
            if time.monotonic() > self._replace_client_at:
                self._replace_client()
            if topics() != self._subscribed:
                self._subscribed = topics()
                self._consumer.subscribe(self._subscribed, on_assign=self._on_assign, on_revoke=self._on_revoke)
            self._lifecycle.check(grace=GRACE_SECONDS)
            received = self._receive()
            self._collect_write()
            loss_check_due = time.monotonic() >= self._loss_check_at
            if self._filling.due or (eager and not received) or loss_check_due:
                self._start_write()
            # `done` may ask the broker, so it is seldom called while messages flow.
            if (loss_check_due or not received) and done():
                return
        self._finish()
        raise Stopped

    def close(self) -> None:
        """Waits for the last commit and leaves the group, unless the broker is away."""
        self._paused, self._resting = False, {}  # or `_on_revoke` would try to resume, which a closing client refuses
        wait([in_background(self._consumer.close)], _LEAVE_SECONDS)

    def _connect(self) -> None:
        self._consumer = self._kafka.consumer(on_commit=self._commit_retry.on_commit)
        self._group_offsets = GroupOffsets(self._consumer)
        self._subscribed = []
        self._replace_client_at = time.monotonic() + _OUTSIDE_SECONDS

    def _replace_client(self) -> None:
        """Takes a new client if this one has long had no place in the group. It may never connect again."""
        self._replace_client_at = math.inf
        if not self._consumer.assignment():
            log.warning("Not in the group for a long time, so connecting afresh")
            old = self._consumer
            self._connect()
            in_background(old.close)

    def _receive(self) -> bool:
        """Adds messages to the batch for one time slice. Returns False if Kafka had none to give."""
        if self._filling.full and self._writing and not self._paused:
            wait([self._writing.outcome], _PAUSE_AFTER_SECONDS)
            if self._writing.outcome.done():
                return True
        self._set_paused(self._filling.full)
        # Polling goes on while paused: it is what keeps us in the group.
        until = time.monotonic() + (_ROWS_TIME_SLICE_SECONDS if self._filling.has_only_rows else _TIME_SLICE_SECONDS)
        if not self._poll(TICK_SECONDS):
            return False
        while not self._filling.full and time.monotonic() < until and self._poll(0):
            pass
        if self._writing:
            # Hands the GIL to the write, which needs it after every 16 kB sent and would else wait 5 ms each time.
            time.sleep(1e-6)
        return True

    def _poll(self, timeout: float) -> bool:
        if (message := self._consumer.poll(timeout)) is None:
            return False
        if error := message.error():
            if error.code() == KafkaError.INVALID_SESSION_TIMEOUT:
                raise SettingsError(f"WDTSYNC_KAFKA_SESSION_TIMEOUT_MS: {error.str()}")
            if error.fatal() or error.code() in _REFUSALS:
                raise Failure(f"Kafka refused the consumer: {error.str()}")
            log.warning("Kafka reported a problem", reason=error.str())
            return False
        partition = _partition(str(message.topic()), message.partition() or 0)
        offset, (_, timestamp) = message.offset() or 0, message.timestamp()
        expected, self._expected[partition] = self._expected.get(partition, offset), offset + 1
        value = message.value() or b""
        self._filling.add(
            ReceivedMessage(partition, offset, expected, timestamp, value, self._prepare(partition.topic, value))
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
        """Hands the batch to a thread. A loss check is part of a write, even an empty one, so the two never overlap."""
        loss_check_due = time.monotonic() >= self._loss_check_at
        if self._writing or not ((messages := self._filling.messages) or loss_check_due):
            return
        if loss_check_due:
            self._loss_check_at = time.monotonic() + _LOSS_CHECK_SECONDS
        self._filling = Batch(self._settings)
        self._writing = _Write(messages, in_background(lambda: self._load(messages, loss_check_due)), loss_check_due)

    def _collect_write(self) -> None:
        """Hands a write that has ended to the last step of the checkpoint."""
        if self._writing and self._writing.outcome.done():
            write, self._writing = self._writing, None
            rewinds = write.outcome.result()
            if write.with_loss_check and self._loss_check_at:
                # A loss check that waits for a silent broker must leave time for writes.
                self._loss_check_at = max(self._loss_check_at, time.monotonic() + _LOSS_CHECK_SECONDS / 2)
            self._rewind(rewinds)
            if write.messages or rewinds:
                self._commit_retry.cancel()
                self.messages_written += self._group_offsets.advance(write.outcome, write.messages)
        elif self._commit_retry.due:
            self._commit_again()

    def _commit_again(self) -> None:
        self._commit_retry.cancel()
        self._group_offsets.commit()

    def _rewind(self, rewinds: Offsets) -> None:
        """Goes back to these offsets, and drops what was read after them."""
        ours = {Partition(p.topic, p.partition) for p in self._consumer.assignment()} if rewinds else set()
        for partition in ours & rewinds.keys():
            offset = rewinds[partition]
            if waits := partition in self._waiting():
                self._consumer.pause([TopicPartition(*partition)])
                self._resting[partition] = time.monotonic() + RETRY_SECONDS
            try:
                self._consumer.seek(TopicPartition(*partition, offset))
            except KafkaException:
                continue  # it is not being fetched yet; the next write or loss check asks again
            if not waits:
                log.warning(
                    "MySQL is behind the group, as after a restore; reading from its offset again",
                    topic=partition.topic,
                    partition=partition.number,
                    offset=offset,
                )
            self._filling.drop([partition])
            self._expected[partition] = self._group_offsets.next_offsets[partition] = offset

    def _finish(self) -> None:
        """Writes what we hold. What MySQL does not take in time stays in Kafka for the next member."""
        self._loss_check_at = math.inf
        self._commit_again()
        self._start_write()
        while self._writing:
            wait([self._writing.outcome], TICK_SECONDS)
            self._collect_write()
            self._lifecycle.check(grace=GRACE_SECONDS)
            self._start_write()

    def _on_assign(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        if client is not self._consumer:
            return
        self._replace_client_at = math.inf
        log.info("Joined the group", partitions=len(partitions))
        metrics.ASSIGNED.inc(len(partitions))
        self._loss_check_at = 0

    def _on_revoke(self, client: Consumer, partitions: list[TopicPartition]) -> None:
        """Forgets these partitions. A write under way may overlap the next owner's; the ledger orders them."""
        if client is not self._consumer:
            return
        self._replace_client_at = time.monotonic() + _OUTSIDE_SECONDS
        self._resting = dict.fromkeys(self._resting, 0)
        self._set_paused(False)  # or they would still be paused when they come back
        metrics.ASSIGNED.dec(len(partitions))
        revoked = {Partition(p.topic, p.partition) for p in partitions}
        self._filling.drop(revoked)
        for partition in revoked:
            self._group_offsets.next_offsets.pop(partition, None)
            self._expected.pop(partition, None)
        if self._writing:
            self._writing.messages = [m for m in self._writing.messages if m.partition not in revoked]
