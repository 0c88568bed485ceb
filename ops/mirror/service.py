"""Runs the mirror as a consumer group of its own, until it is stopped or has drained Kafka."""

import math
from collections.abc import Sequence
from contextlib import closing
from functools import partial

import structlog

from consumer.batch import ReceivedMessage
from consumer.drain import DRAIN_PATIENCE, StallCheck
from consumer.member import Member
from core.errors import Failure
from core.kafka.clients import Kafka
from core.kafka.partitions import Offsets, Partitions
from core.kafka.publisher import Publisher
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import ConsumerSettings
from ops.mirror.plain import Converter
from ops.mirror.republisher import Republisher
from schemas.streams import ALWAYS_INSTALLED

log = structlog.get_logger()


def keep_mirroring(settings: ConsumerSettings, lifecycle: Lifecycle, *, drain: bool) -> None:
    kafka = Kafka(settings.kafka.model_copy(update={"group": f"{settings.kafka.group}-mirror"}))
    database = Database(settings.mysql)
    converter = Converter(database, settings.min_statuses())
    republisher = Republisher(kafka, database, converter, Publisher(kafka, lifecycle))
    patiently = partial(lifecycle.wait_out, patience=DRAIN_PATIENCE if drain else math.inf)

    def begin() -> _Backlog:
        require_current(database)
        kafka.require_topics(ALWAYS_INSTALLED, every=False)
        republisher.find_topics()
        return _Backlog(Partitions(kafka, map(kafka.settings.stream, republisher.topics)))

    def load(messages: Sequence[ReceivedMessage], is_time_to_check: bool) -> Offsets:
        if is_time_to_check:
            patiently(republisher.find_topics)
        if messages:
            patiently(partial(republisher.republish, messages))
        return {}

    backlog = lifecycle.wait_out(begin, patience=0 if drain else math.inf)
    for partition, count in backlog.missed.items():
        republisher.note_gap(partition, count)
    with closing(Member(kafka, lambda *_: None, load, settings.batch, lifecycle)) as member:
        if not drain or not patiently(backlog.is_over):
            member.run(lambda: republisher.topics, done=lambda: drain and patiently(backlog.is_over), eager=drain)
    log.info("Caught up", messages=member.messages_written)
    if republisher.left_out:
        raise Failure("The mirror has caught up, but lacks some messages. The lines above say which.")


class _Backlog:
    """The messages that were waiting for the group at the start."""

    def __init__(self, logs: Partitions) -> None:
        partitions = list(logs.topic_ids())
        starts, ends, known = logs.starts(partitions), logs.ends(partitions), logs.known_to_group(partitions)
        self.missed = {p: starts[p] - offset for p, offset in known.items() if offset < starts[p]}
        self._logs, self._goals = logs, {p: end for p, end in ends.items() if end > starts[p]}
        self._stall_check = StallCheck("mirror")

    def is_over(self) -> bool:
        """Asks Kafka, so that other members' work counts too."""
        committed = self._logs.committed([*self._goals])
        self._stall_check.note(committed)
        return all(committed[partition] >= goal for partition, goal in self._goals.items())
