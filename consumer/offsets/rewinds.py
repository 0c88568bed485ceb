"""Finds the partitions that must be read again from an earlier offset, as after MySQL is restored from a backup."""

import time
from collections.abc import Sequence

import structlog

from consumer.batch import ReceivedMessage
from consumer.offsets.loss_check import LossCheck
from core.kafka.partitions import Offsets
from core.state import gaps

_REMINDER_SECONDS = 600

log = structlog.get_logger()


class Rewinds:
    def __init__(self, loss_check: LossCheck) -> None:
        self._loss_check = loss_check
        self._reported: object = None
        self._remind_at = 0.0

    def find(self, messages: Sequence[ReceivedMessage]) -> Offsets:
        """Runs the loss check before these messages are written. Returns the partitions to rewind, and to where."""
        logs = self._loss_check.partitions
        # Ask for the group's offsets first. They were committed after MySQL's, so normally they cannot be ahead.
        reading_at = logs.committed(list(logs.topic_ids()))
        starts = {message.partition: message.expected_offset for message in reversed(messages)}
        reading_at |= starts
        stored = self._loss_check.check()
        self._report()
        # Only the loss check can tell what skipped offsets held, or store a partition's first offset.
        # Messages that need one of those wait while Kafka does not let their partition be checked.
        skipped = {message.partition for message in messages if message.offset > message.expected_offset}
        unchecked = starts.keys() - logs.sound(starts)
        held = {p: starts[p] for p in unchecked if p in skipped or p not in stored}
        behind = {partition: offset for partition, offset in stored.items() if reading_at.get(partition, 0) > offset}
        return held | behind

    def _report(self) -> None:
        """Logs what the loss check found when that changes, and now and then as a reminder."""
        lost, stuck = found = self._loss_check.gaps, self._loss_check.partitions.stuck
        if found == self._reported and time.monotonic() < self._remind_at:
            return
        self._reported, self._remind_at = found, time.monotonic() + _REMINDER_SECONDS
        if lost:
            log.error(gaps.describe(lost))
        for stream, reason in stuck.items():
            log.warning("Part of Kafka cannot be read now; the rest goes on", stream=stream, reason=reason)
