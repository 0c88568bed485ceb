"""Reads the pipeline's status from MySQL and Kafka at the same time. If one does not answer, the other counts."""

import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar

from core.errors import Failure
from core.kafka.clients import Kafka
from core.kafka.dead_letters import DEAD_LETTERS
from core.kafka.group import GroupMember, Lag, lags, readers
from core.kafka.partitions import SoundPartitions, trouble_with
from core.mysql.database import Database
from core.runtime.lifecycle import in_background
from core.settings.sections import HealthSettings, PollSettings, StatusSettings
from core.status.stored_state import State, StreamState, read_state
from schemas.streams import ALWAYS_INSTALLED

_CATALOGUE_SECONDS = 1.5

T = TypeVar("T")


@dataclass(frozen=True)
class GroupState:
    """What Kafka says about the consumer group."""

    lags: dict[str, list[Lag]]  # by stream; empty for a table that MySQL was not there to name
    members: list[GroupMember] | None  # those that read our topics; None if not asked for
    # By stream, or `dead-letters`: why Kafka cannot serve all of it, and what to do. `lags` leaves such parts out.
    stuck: dict[str, str] = field(default_factory=dict)

    @property
    def lag(self) -> int:
        return sum(lag.messages for of_stream in self.lags.values() for lag in of_stream)


@dataclass(frozen=True)
class PipelineStatus:
    """The pipeline's status at one moment. `state` is None if MySQL did not answer, and `group` if Kafka did not."""

    at: int
    state: State | None
    group: GroupState | None
    errors: dict[str, str | None]  # by `mysql` and `kafka`
    age_limits: dict[str, int]  # by position

    def ages(self, stream: StreamState) -> dict[str, int]:
        """Returns how many seconds each position is behind. It is empty for a stream that no poller has read."""
        if stream.read_from is None:
            return {}
        # A copied table's completeness trails by its own overlap, which says nothing of its health.
        is_copied = self.state and stream.name in self.state.tables
        watched = [name for name in self.age_limits if not is_copied or name != "complete_through"]
        return {name: max(self.at - (stream.positions[name] or stream.read_from), 0) for name in watched}


def age_limits(health: HealthSettings, poll: PollSettings) -> dict[str, int]:
    """Returns how many seconds each position may be behind the present in a healthy pipeline."""
    fresh = health.max_age + round(poll.settle)
    # Completeness trails by the sweep delay, and by up to two polls more.
    complete = 2 * fresh + round(poll.sweep_delay)
    return {"read_through": fresh, "landed_through": fresh, "complete_through": complete}


class _BackgroundQuery(Generic[T]):
    """Asks one server in a thread. Only one thread runs at a time, so they do not pile up on a hung server."""

    def __init__(self, server: str, ask: Callable[[], T]) -> None:
        self._server = server
        self._ask = ask
        self._reply: Future[T] | None = None

    def start(self) -> Future[Any]:
        if not self._reply or self._reply.done():
            self._reply = in_background(self._ask)
        return self._reply

    def answer(self, *, patience: float = 0) -> tuple[T | None, str | None]:
        """Returns the result and None, or None and the reason why there is no result."""
        if not (self._reply and wait([self._reply], patience).done):
            return None, f"{self._server} does not answer."
        try:
            return self._reply.result(), None
        except Failure as failure:
            return None, str(failure)


class StatusReader:
    """Reads the status as often as it is asked, over the same connections."""

    def __init__(self, settings: StatusSettings, *, with_members: bool) -> None:
        database, kafka = Database(settings.mysql), Kafka(settings.kafka)
        logs = SoundPartitions(kafka, ALWAYS_INSTALLED)

        def read_group() -> GroupState:
            members = in_background(partial(readers, kafka)) if with_members else None  # the slowest part
            state, _ = self._mysql.answer(patience=_CATALOGUE_SECONDS)  # which names the other topics
            logs.follow([*state.installed, *state.tables] if state else ())
            by_stream = defaultdict(list)
            for lag in lags(logs):
                by_stream[settings.kafka.stream(lag.partition.topic)].append(lag)
            stuck, letters = logs.stuck, settings.kafka.topic(DEAD_LETTERS)
            if trouble := trouble_with(letters, kafka.topics().get(letters)):
                stuck[DEAD_LETTERS] = trouble
            return GroupState(by_stream, members.result() if members else None, stuck)

        self._mysql = _BackgroundQuery(f"MySQL at {database.address}", lambda: read_state(database))
        self._kafka = _BackgroundQuery(f"Kafka at {settings.kafka.bootstrap_servers}", read_group)
        self._age_limits = age_limits(settings.health, settings.poll)

    def status(self, *, patience: float) -> PipelineStatus:
        """Returns the status, after waiting at most `patience` seconds for the servers."""
        wait([self._mysql.start(), self._kafka.start()], patience)
        (state, mysql_error), (group, kafka_error) = self._mysql.answer(), self._kafka.answer()
        return PipelineStatus(
            int(time.time()), state, group, {"mysql": mysql_error, "kafka": kafka_error}, self._age_limits
        )
