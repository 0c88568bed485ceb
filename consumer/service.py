"""Puts a consumer together and runs it."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing

import structlog

from consumer.batch import Delivery
from consumer.landing import Lander
from consumer.member import Member
from consumer.progress import Backlog, topic_ids
from core.dead_letters import DEAD_LETTERS
from core.errors import Unavailable
from core.kafka import Kafka
from core.lifecycle import Lifecycle
from core.migrations import require_current
from core.mysql import Database
from core.publisher import Publisher
from core.settings import ConsumerSettings
from core.streams import STREAMS

# A drain rides out a deadlock or a quick restart, but must not pile up under cron in a long outage.
_DRAIN_PATIENCE = 30
_DRAIN_CHECK_SECONDS = 0.25
_BROKER_CHECK_SECONDS = 10

log = structlog.get_logger()


def consume(settings: ConsumerSettings, lifecycle: Lifecycle, *, drain: bool) -> None:
    kafka = Kafka(settings.kafka)
    database = Database(settings.mysql)
    publisher = Publisher(kafka, lifecycle)
    topics = [settings.kafka.topic(name) for name in STREAMS]
    patience = _DRAIN_PATIENCE if drain else math.inf

    def connect() -> Lander:
        require_current(database)
        kafka.require_topics([DEAD_LETTERS, *STREAMS])
        return Lander(settings, database, publisher, topic_ids(kafka, topics))

    def land(deliveries: Sequence[Delivery]) -> None:
        lifecycle.wait_out(lambda: lander.land(deliveries), patience=patience)

    def watch_broker() -> bool:
        """librdkafka reconnects in silence, and the operator should hear of the outage."""
        try:
            kafka.topics()
        except Unavailable as error:
            log.warning("Waiting for Kafka", reason=str(error))
        return False

    with closing(Member(kafka, land, settings.batch, lifecycle)) as member:
        lander = connect() if drain else lifecycle.wait_out(connect, patience=math.inf)
        if not drain:
            member.run(topics, done=_at_most_every(_BROKER_CHECK_SECONDS, watch_broker), eager=False)
            return
        backlog = lifecycle.wait_out(lambda: Backlog(kafka, topics), patience=patience)

        def drained() -> bool:
            return lifecycle.wait_out(backlog.is_drained, patience=patience)

        if not drained():
            member.run(topics, done=_at_most_every(_DRAIN_CHECK_SECONDS, drained), eager=True)
        log.info("Caught up", messages=member.landed, dead_letters=lander.dead_letters.count)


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
