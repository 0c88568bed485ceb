"""Puts a consumer together and runs it."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing

import structlog

from consumer.batch import Delivery
from consumer.drain import Drain
from consumer.loader import Loader
from consumer.member import Member
from consumer.sinks import history
from core.errors import Failure
from core.kafka import dead_letters
from core.kafka.clients import Kafka
from core.kafka.dead_letters import DEAD_LETTERS
from core.kafka.partitions import Offsets
from core.kafka.publisher import Publisher
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import ConsumerSettings
from core.state import gaps
from core.tables import catalogue
from schemas.streams import DECLARATIONS

# A drain rides out a deadlock or a quick restart, but must not pile up under cron in a long outage.
_DRAIN_PATIENCE = 30
_DRAIN_CHECK_SECONDS = 0.25

log = structlog.get_logger()


def consume(settings: ConsumerSettings, lifecycle: Lifecycle, *, drain: bool) -> None:
    kafka = Kafka(settings.kafka)
    database = Database(settings.mysql)
    loader = Loader(settings, kafka, database, Publisher(kafka, lifecycle))
    patience = _DRAIN_PATIENCE if drain else math.inf

    def check_setup() -> None:
        require_current(database)
        kafka.require_topics([*DECLARATIONS, *catalogue.streams(database)], every=False)
        loader.audit.find_tables()

    def topics() -> list[str]:
        """Leaves out a missing one, so that we subscribe again as soon as it is back."""
        logs = loader.audit.partitions
        return [topic for topic in logs.topics if topic not in logs.missing] or logs.topics

    def prune(through: Database) -> bool:
        more_versions = bool(days := settings.history.retention_days) and history.prune(through, days)
        return dead_letters.prune(through) or more_versions

    def land(deliveries: Sequence[Delivery], audit: bool) -> Offsets:
        loader.audit_due |= audit
        rewinds = lifecycle.wait_out(lambda: loader.land(deliveries), patience=patience)
        if audit:
            prune(database)
        return rewinds

    with closing(Member(kafka, loader.prepare, land, settings.batch, lifecycle, loader.waiting.reasons)) as member:
        lifecycle.wait_out(check_setup, patience=0 if drain else math.inf)
        if not drain:
            member.run(topics, done=lambda: False, eager=False)
            return
        own_database = Database(settings.mysql)  # the other is the writing thread's
        backlog = Drain(kafka, own_database, patience, loader.waiting.reasons)

        def drained() -> bool:
            return lifecycle.wait_out(backlog.is_over, patience=patience)

        if not drained():
            member.run(topics, done=_at_most_every(_DRAIN_CHECK_SECONDS, drained), eager=True)
        while prune(own_database):
            lifecycle.check()
        outcome = "Wrote all that can be written now" if backlog.stuck else "Caught up"
        log.info(outcome, messages=member.landed, dead_letters=loader.letters_set_aside)
        if reasons := [*backlog.stuck.values(), *([gaps.describe(backlog.gaps)] if backlog.gaps else [])]:
            raise Failure(" ".join(reasons))
        kafka.require_topics([DEAD_LETTERS])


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
