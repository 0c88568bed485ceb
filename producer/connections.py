"""One thread's connections to the ERP, Kafka and MySQL."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import structlog

from core.errors import Failure
from core.kafka.clients import Kafka
from core.kafka.dead_letters import DEAD_LETTERS, DeadLetters
from core.kafka.publisher import Publisher
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import PollerSettings
from core.state import in_flight
from core.state.account import check_account
from core.state.forgotten import Forgotten
from core.state.in_flight import Published
from producer.checkpoint import Checkpoint
from producer.cleaning.cleaner import Cleaner
from producer.cleaning.privacy_guard import check_privacy
from producer.erp.budget import Budget, OwnBudget, Priority
from producer.erp.client import ErpClient
from producer.erp.clock import ErpClock
from schemas.declaration import Declaration, Stream

# Gives the last second to read. It is a function because any reply may correct the clock that it comes from.
Horizon = Callable[[], int]
DIRECT_GATEWAY_WARNING = "The direct gateway leaves out Taobao and Tmall orders; they come only through Qimen"

log = structlog.get_logger()


class Connections:
    def __init__(
        self,
        settings: PollerSettings,
        lifecycle: Lifecycle,
        priority: Priority,
        clock: ErpClock | None = None,
        *,
        beside: "Connections | None" = None,
    ) -> None:
        """`beside` is another thread's, with which these share the ERP's clock and Kafka's admin client."""
        self.settings = settings
        self.lifecycle = lifecycle
        self.priority = priority
        self.kafka: Kafka = beside.kafka if beside else Kafka(settings.kafka)
        self.database = Database(settings.mysql, impatient=priority is Priority.LIVE)
        limit = settings.erp.calls_per_minute
        self._own_budget: OwnBudget = beside._own_budget if beside else OwnBudget(limit, lifecycle.sleep)
        per_day = settings.audit.calls_per_day if priority is Priority.AUDIT else None
        self.budget = Budget(
            self.database,
            limit,
            priority,
            lifecycle.sleep,
            fallback=self._own_budget,
            calls_per_day=per_day,
            slow_streams=settings.slow_streams(),
        )
        self.erp: ErpClient = ErpClient(
            settings.erp, lifecycle, self.budget, beside.erp.clock if beside else clock or ErpClock(), self.database
        )
        if beside:
            self.erp.accepted = beside.erp.accepted
        self.publisher = Publisher(self.kafka, lifecycle)
        self.dead_letters = DeadLetters(self.publisher, self.database, settings.dlq.limit)
        self._forgotten: Forgotten = beside._forgotten if beside else Forgotten()
        self._last_reply = 0

    def another(self, priority: Priority) -> "Connections":
        """Returns connections for another thread, or for another class of work."""
        return Connections(self.settings, self.lifecycle, priority, beside=self)

    def check_setup(self, streams: Iterable[Declaration], *, every_topic: bool = True) -> None:
        """Fails unless the tables, the account, the privacy settings and the topics allow reading to begin."""
        streams = [*streams]
        require_current(self.database, streams)
        with self.database.transaction() as sql:
            check_account(self.database, sql, self.settings.erp.sid)
            check_privacy(self.database, sql, self.settings.privacy)
            self._forgotten.refresh(self.database, sql)
        self.kafka.require_topics([DEAD_LETTERS, *(stream.name for stream in streams)], every=every_topic)
        if hint := self.settings.erp.edition_hint:
            log.warning(hint)
        if self.settings.erp.gateway == "direct":
            log.warning(DIRECT_GATEWAY_WARNING)

    def cleaner(self, stream: Stream) -> Cleaner:
        return Cleaner(stream, self.settings.erp.sid, self.settings.privacy, self._forgotten_at)

    def _forgotten_at(self, fetched_at: int) -> Forgotten:
        """Looks at the list once for each reply. While MySQL is away, reading goes on with the list as it was."""
        if fetched_at != self._last_reply:
            self._last_reply = fetched_at
            with suppress(Failure), self.database.transaction() as sql:
                self._forgotten.refresh(self.database, sql)
        return self._forgotten

    def checkpoint(self, stream: str) -> Checkpoint:
        return Checkpoint(stream, self.settings.kafka.topic(stream), self.publisher, self.dead_letters)

    def note_in_flight(self, name: str, published: Published, vouched: int = 0) -> None:
        """Records a window as in flight, for a read that has no cursor to save it with."""
        with self.database.transaction() as sql:
            in_flight.record(self.database, sql, name, [published], vouched)

    def horizon(self, seconds_ago: float, *, at_most: float = math.inf) -> Horizon:
        """Returns the horizon that lies so many seconds before this moment, by the ERP's clock."""
        moment = time.time()
        return lambda: math.floor(min(self.erp.clock.at(moment) - seconds_ago, at_most))

    def aged_horizon(self, *, at_most: float = math.inf) -> Horizon:
        """Returns the horizon up to which every late row has shown up: the sweep delay before this moment.

        A clock that jumps ahead makes no late row show up sooner, so a jump counts only once it has lasted that long.
        """
        moment, delay = time.time(), self.settings.poll.sweep_delay
        return lambda: math.floor(min(self.erp.clock.at(moment, for_at_least=delay) - delay, at_most))

    def wait_for_kafka(self) -> None:
        """Waits until Kafka answers, since reading with nowhere to publish would only spend ERP calls."""
        self.lifecycle.wait_out(self.kafka.topics, patience=math.inf)
