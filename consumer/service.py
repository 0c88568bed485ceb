"""Builds a consumer from its parts, and runs it until it is stopped or has drained Kafka."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing

import structlog

from consumer.batch import ReceivedMessage
from consumer.drain import DRAIN_PATIENCE, Drain
from consumer.loader import Loader
from consumer.member import Member
from consumer.sinks.retention import Retention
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
from core.state import gaps, streams

_DRAIN_CHECK_SECONDS = 0.25

log = structlog.get_logger()


def consume(settings: ConsumerSettings, lifecycle: Lifecycle, *, drain: bool) -> None:
    kafka = Kafka(settings.kafka)
    database = Database(settings.mysql)
    loader = Loader(settings, kafka, database, Publisher(kafka, lifecycle))
    patience = DRAIN_PATIENCE if drain else math.inf
    retention = Retention(settings.history.retention_days, keep_month_ends=settings.history.keep_month_ends)

    def check_setup() -> None:
        require_current(database)
        kafka.require_topics(streams.with_topics(database), every=False)
        loader.loss_check.find_tables()

    def topics() -> list[str]:
        """Returns the topics to read. A missing one is left out, so that we subscribe again as soon as it is back."""
        logs = loader.loss_check.partitions
        return [topic for topic in logs.topics if topic not in logs.missing] or logs.topics

    def prune(connection: Database) -> bool:
        """Deletes some old history and old dead letters. Returns whether more are left."""
        more_versions = bool(settings.history.retention_days) and retention.prune(connection)
        return dead_letters.prune(connection) or more_versions

    def load(messages: Sequence[ReceivedMessage], with_loss_check: bool) -> Offsets:
        """Loads a batch, and tries again while MySQL or Kafka is unavailable."""
        loader.loss_check_due |= with_loss_check
        rewinds = lifecycle.wait_out(lambda: loader.load(messages), patience=patience)
        if with_loss_check:
            prune(database)
        return rewinds

    with closing(Member(kafka, loader.prepare, load, settings.batch, lifecycle, loader.waiting.reasons)) as member:
        lifecycle.wait_out(check_setup, patience=0 if drain else math.inf)
        if not drain:
            member.run(topics, done=lambda: False, eager=False)
            return
        own_database = Database(settings.mysql)  # the other connection belongs to the writing thread
        backlog = Drain(kafka, own_database, patience, loader.waiting.reasons)

        def drained() -> bool:
            return lifecycle.wait_out(backlog.is_over, patience=patience)

        if not drained():
            member.run(topics, done=_at_most_every(_DRAIN_CHECK_SECONDS, drained), eager=True)
        while prune(own_database):
            lifecycle.check()
        outcome = "Wrote all that can be written now" if backlog.stuck else "Caught up"
        log.info(outcome, messages=member.messages_written, dead_letters=loader.letters_set_aside)
        if reasons := [*backlog.stuck.values(), *([gaps.describe(backlog.gaps)] if backlog.gaps else [])]:
            raise Failure(" ".join(reasons))
        kafka.require_topics([DEAD_LETTERS])


def _at_most_every(seconds: float, ask: Callable[[], bool]) -> Callable[[], bool]:
    """Limits how often `ask` is called. In between, the answer is False."""
    next_time = time.monotonic() + seconds

    def ask_if_due() -> bool:
        nonlocal next_time
        if time.monotonic() < next_time:
            return False
        answer = ask()
        next_time = time.monotonic() + seconds
        return answer

    return ask_if_due
