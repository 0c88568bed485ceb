"""Decides when `consumer --drain` has written everything that it can."""

import time
from collections.abc import Callable

from consumer.offsets.loss_check import LossCheck
from core.errors import Failure
from core.kafka.clients import Kafka
from core.kafka.partitions import Offsets, Partition, SoundPartitions
from core.mysql.database import Database
from core.state import in_flight, streams
from core.state.gaps import Gap
from schemas.streams import ALWAYS_INSTALLED

# A drain rides out a deadlock or a quick restart, but must not pile up under cron in a long outage.
DRAIN_PATIENCE = 30
_STALL_SECONDS = 300  # as long as a dead member can hold up a rebalance


class StallCheck:
    """Ends a drain whose group's offsets no longer move."""

    def __init__(self, whose: str) -> None:
        self._whose = whose
        self._committed: Offsets = {}
        self._moved_at = time.monotonic()

    def note(self, committed: Offsets) -> None:
        if not committed.items() <= self._committed.items():
            self._committed, self._moved_at = self._committed | committed, time.monotonic()
        elif time.monotonic() > self._moved_at + _STALL_SECONDS:
            raise Failure(f"The {self._whose}'s offsets have not moved for {_STALL_SECONDS} seconds. Nothing is lost.")


class Drain:
    """Waits for the messages that were in each partition when it first answered."""

    def __init__(
        self, kafka: Kafka, database: Database, patience: float, waiting: Callable[[], dict[Partition, str]] = dict
    ) -> None:
        """Waits `patience` seconds for partitions that cannot be read or are `waiting`, once the rest is written."""
        self._waiting = waiting
        self._unwritten: dict[Partition, str] = {}
        self._stream_of = kafka.settings.stream
        self.stuck: dict[str, str] = {}
        self._database = database
        self._patience = patience
        self._loss_check = LossCheck(kafka, database)
        self._logs = SoundPartitions(kafka, ALWAYS_INSTALLED)
        self._published: Offsets | None = None
        self._goals: Offsets = {}
        self._stall_check = StallCheck("group")
        self._busy_at = time.monotonic()

    @property
    def gaps(self) -> list[Gap]:
        return self._loss_check.gaps

    def is_over(self) -> bool:
        """Returns whether to stop. It reads the group's offsets and MySQL's, so other members' work counts too."""
        if not self._is_written():
            self._busy_at = time.monotonic()
            return False
        views = self._logs, self._loss_check.partitions
        unwritten = {self._stream_of(partition.topic): reason for partition, reason in self._unwritten.items()}
        self.stuck = unwritten | views[1].stuck | views[0].stuck
        # A topic that has been missing from the start will not come back by itself.
        hopeless = self._logs.missing - {partition.topic for partition in self._goals}
        if not unwritten and all(view.doubts.keys() <= hopeless for view in views):
            return True
        return time.monotonic() > self._busy_at + self._patience and not any(view.undecided for view in views)

    def _is_written(self) -> bool:
        """Returns whether every partition has reached its goal, apart from those that cannot be read or that wait."""
        logs = self._logs
        if self._published is None:
            logs.follow(streams.with_topics(self._database))
            with self._database.transaction() as sql:
                self._published = in_flight.ends(self._database, sql)
        partitions = list(logs.topic_ids())
        starts, ends = logs.starts(partitions), logs.ends(partitions, self._published | self._goals)
        committed = logs.committed(partitions)
        # Keep the lower end, because a topic may be recreated meanwhile.
        self._goals |= {p: min(end, self._goals.get(p, end)) for p, end in ends.items()}
        partitions = logs.sound(partitions)
        self._stall_check.note(committed)
        behind = {p for p in partitions if max(committed[p], starts[p]) < self._goals[p]}
        self._unwritten = {p: reason for p, reason in self._waiting().items() if p in behind}
        if behind - self._unwritten.keys():
            return False
        partitions = [p for p in partitions if p not in behind]
        stored = self._loss_check.check()
        return all(stored.get(p, 0) >= self._goals[p] for p in self._loss_check.partitions.sound(partitions))
