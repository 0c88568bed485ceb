"""Puts a consumer together and runs it."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing

import structlog

from consumer import history
from consumer.audit import Audit
from consumer.batch import Delivery
from consumer.landing import Lander
from consumer.member import Member
from core import gaps
from core.dead_letters import DEAD_LETTERS
from core.errors import Failure
from core.kafka import Kafka
from core.lifecycle import Lifecycle
from core.migrations import require_current
from core.mysql import Database
from core.partitions import Offsets
from core.publisher import Publisher
from core.settings import ConsumerSettings
from core.streams import SOURCES
from core.tables import catalogue

# A drain rides out a deadlock or a quick restart, but must not pile up under cron in a long outage.
_DRAIN_PATIENCE = 30
_DRAIN_CHECK_SECONDS = 0.25
_DRAIN_STALL_SECONDS = 300  # as long as a dead member can hold up a rebalance

log = structlog.get_logger()


def consume(settings: ConsumerSettings, lifecycle: Lifecycle, *, drain: bool) -> None:
    kafka = Kafka(settings.kafka)
    database = Database(settings.mysql)
    lander = Lander(settings, kafka, database, Publisher(kafka, lifecycle))
    patience = _DRAIN_PATIENCE if drain else math.inf

    def check_setup() -> None:
        require_current(database)
        kafka.require_topics([DEAD_LETTERS, *SOURCES, *catalogue.streams(database)])
        lander.audit.find_tables()

    def topics() -> list[str]:
        return lander.audit.partitions.topics

    def prune(through: Database) -> bool:
        return bool(days := settings.history.retention_days) and history.prune(through, days)

    def land(deliveries: Sequence[Delivery], audit: bool) -> Offsets:
        lander.audit_due |= audit
        rewinds = lifecycle.wait_out(lambda: lander.land(deliveries), patience=patience)
        if audit:
            prune(database)
        return rewinds

    with closing(Member(kafka, lander.prepare, land, settings.batch, lifecycle)) as member:
        lifecycle.wait_out(check_setup, patience=0 if drain else math.inf)
        if not drain:
            member.run(topics, done=lambda: False, eager=False)
            return
        own_database = Database(settings.mysql)  # the other is the writing thread's
        backlog = _Backlog(Audit(kafka, own_database))
        backlog.audit.partitions.follow(map(settings.kafka.stream, topics()))

        def drained() -> bool:
            return lifecycle.wait_out(backlog.is_drained, patience=patience)

        if not drained():
            member.run(topics, done=_at_most_every(_DRAIN_CHECK_SECONDS, drained), eager=True)
        while prune(own_database):
            lifecycle.check()
        log.info("Caught up", messages=member.landed, dead_letters=lander.letters_set_aside)
        if backlog.audit.gaps:
            raise Failure(gaps.describe(backlog.audit.gaps))


class _Backlog:
    """The messages that were in the topics when it was first asked about."""

    def __init__(self, audit: Audit) -> None:
        self.audit = audit
        self._ends: Offsets | None = None
        self._committed: Offsets = {}
        self._moved_at = time.monotonic()

    def is_drained(self) -> bool:
        """Goes by the group's offsets and MySQL's, so it holds whichever members did the work."""
        logs = self.audit.partitions
        partitions = list(self._ends or logs.topic_ids())
        starts, ends, committed = logs.starts(partitions), logs.ends(partitions), logs.committed(partitions)
        if committed != self._committed:
            self._committed, self._moved_at = committed, time.monotonic()
        elif time.monotonic() > self._moved_at + _DRAIN_STALL_SECONDS:
            raise Failure(f"The group's offsets have not moved for {_DRAIN_STALL_SECONDS} seconds. Nothing is lost.")
        # The lesser, as a topic may be recreated meanwhile.
        self._ends = ends = {p: min(ends[p], (self._ends or ends)[p]) for p in partitions}
        if any(max(committed[p], starts[p]) < ends[p] for p in partitions):
            return False
        landed = self.audit.run()
        return all(landed.get(p, 0) >= ends[p] for p in partitions)


def _at_most_every(seconds: float, ask: Callable[[], bool]) -> Callable[[], bool]:
    next_time = time.monotonic() + seconds

    def ask_if_due() -> bool:
        nonlocal next_time
        if time.monotonic() < next_time:
            return False
        answer = ask()
        next_time = time.monotonic() + seconds
        return answer

    return ask_if_due
