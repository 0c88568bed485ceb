"""Holds one copied table's connections, and publishes its rows."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import structlog

from core.errors import Failure
from core.kafka.clients import Kafka
from core.kafka.dead_letters import DEAD_LETTERS, DeadLetter, DeadLetters, letter_id
from core.kafka.publisher import Publisher
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import ProgramSettings
from core.status import metrics
from core.tables import catalogue
from core.tables.layout import Layout
from core.tables.rows import Encoder, Head, Kind
from core.times import to_text
from producer.checkpoint import Checkpoint, Spans
from producer.tables.fitting import Fitting
from producer.tables.planning import Plan
from producer.tables.queries import Row, SourceTable
from producer.tables.source import SourceDatabase

_ROWS_BETWEEN_CHECKS = 32
_MOST_REFUSALS_KEPT = 100

log = structlog.get_logger()


@dataclass
class Sent:
    rows: int = 0
    last_key: str | None = None


class TableExtractor:
    def __init__(self, settings: ProgramSettings, lifecycle: Lifecycle, stream: str) -> None:
        self.stream = stream
        self.settings = settings.tables[stream]
        self.lifecycle = lifecycle
        self.kafka = Kafka(settings.kafka)
        self.database = Database(settings.mysql)
        self.source = SourceDatabase.of(stream, self.settings)
        self._own_database = SourceDatabase.of_mysql(settings.mysql)
        self.topic = settings.kafka.topic(stream)
        self.published = 0
        self.refused: dict[str, str] = {}  # the latest dead letters' keys and reasons
        publisher = Publisher(self.kafka, lifecycle)
        self._dead_letters = DeadLetters(publisher, self.database, settings.dlq.limit)
        self._checkpoint = Checkpoint(stream, self.topic, publisher, self._dead_letters)
        self._new_columns: list[str] = []
        self._unconfirmed = 0

    def check_setup(self) -> None:
        require_current(self.database)
        self.open()
        self.kafka.require_topics([DEAD_LETTERS, self.stream])

    def open(self) -> SourceTable:
        """Returns the table as it is now, if it can still be copied into the target that `wdtsync init` made."""
        shape = self.source.shape_for(self.stream, self.settings)
        plan = Plan(self.stream, self.settings, shape)
        with self.database.transaction() as sql:
            entry, layout = catalogue.made(self.database, sql, self.stream)
        if (new := plan.check(entry, layout)) and new != self._new_columns:
            remedy = "To copy them, see that `columns` takes them in, and run `wdtsync init`."
            log.warning("The source has new columns", stream=self.stream, columns=new, remedy=remedy)
        self._new_columns = new
        return SourceTable(self.source, shape, layout)

    def open_target(self, layout: Layout) -> SourceTable:
        """Returns the target, to be read as a source is."""
        shape = self._own_database.shape(layout.target)
        if lacking := [name for name in layout.names if name not in shape.columns]:
            raise Failure(f"{shape.name} in MySQL lacks {', '.join(lacking)}. Run `wdtsync init`.")
        return SourceTable(self._own_database, shape, layout.of_target())

    def close(self) -> None:
        self.source.close()
        self._own_database.close()

    def report(self, stopped: str | None) -> None:
        """Records the new columns, and why the table has stopped if it has, for `wdtsync status`."""
        with self.database.transaction() as sql:
            catalogue.report(self.database, sql, self.stream, self._new_columns, stopped)

    def take_version(self, now: float) -> tuple[int, int]:
        """Returns the table's last version number and a new one. Call it before the read that the new one stamps."""
        with self.database.transaction() as sql:
            return catalogue.next_version(self.database, sql, self.stream, now)

    def publish(self, layout: Layout, kind: Kind, version: int, rows: Iterable[Row]) -> Sent:
        encoder, fitting, sent = Encoder(Head(kind, version, layout.id, layout.names)), Fitting(layout), Sent()
        rows = iter(rows)
        while some := list(islice(rows, _ROWS_BETWEEN_CHECKS)):
            self.lifecycle.check()
            messages = []
            for row in some:
                message = encoder.encode(key := layout.key_of(row), row)
                if problem := fitting.problem(row, message):
                    self._set_aside(layout, key, problem, version)
                else:
                    messages.append((key, message))
            self._send(messages)
            sent = Sent(sent.rows + len(some), key)
        return sent

    def publish_deletions(self, layout: Layout, version: int, keys: Iterable[str]) -> None:
        encoder = Encoder(Head("DELETED", version, layout.id))
        self._send([(key, encoder.encode(key)) for key in keys])

    def publish_end(self, layout: Layout, version: int, total: int) -> None:
        """Queues the message that ends a small table, and says how many rows it has."""
        self._checkpoint.publish([("", Encoder(Head("END", version, layout.id, total=total)).encode(""))])

    def commit(self, save: Callable[[Spans], None]) -> Spans:
        """Takes all that was published through the checkpoint, which calls `save` once Kafka has confirmed it."""
        count, self._unconfirmed = self._unconfirmed, 0

        def count_confirmed(spans: Spans) -> Spans:
            self.published += count
            metrics.PUBLISHED.labels(self.stream, "live").inc(count)
            return spans

        return self._checkpoint.commit(count_confirmed, save) or {}

    def confirm(self) -> Spans:
        """Commits rows that were published out of turn, and so move no cursor."""
        return self.commit(lambda _: None)

    def _send(self, messages: Sequence[tuple[str, bytes]]) -> None:
        self._checkpoint.publish(messages)
        self._unconfirmed += len(messages)

    def _set_aside(self, layout: Layout, key: str, reason: str, version: int) -> None:
        """Makes a row a dead letter. Only its key is kept, as the source still has the row."""
        self.refused = {**dict(list(self.refused.items())[-_MOST_REFUSALS_KEPT:]), key: reason}
        record = json.dumps({"key": key}).encode()
        when = to_text(version // 10**6)
        letter = DeadLetter(
            letter_id(self.stream, record), self.stream, "poller", layout.table, key, reason, when, record
        )
        self._dead_letters.set_aside(letter)
