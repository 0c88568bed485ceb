"""Dead letters as an operator sees them: read from their topic, with MySQL's note of which are closed."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import structlog
from confluent_kafka import Message, TopicPartition

from core import avro
from core.dead_letters import DEAD_LETTERS
from core.errors import Failure, Unavailable
from core.kafka import Kafka
from core.migrations import require_current
from core.mysql import Database
from core.partitions import Partitions

Outcome = Literal["retried", "dismissed"]
_SILENT_SECONDS = 20

log = structlog.get_logger()


@dataclass(frozen=True)
class Letter:
    """A record's latest occurrence, without the record: records can be huge."""

    id: str
    state: str
    stream: str
    source: str
    number: str | None
    reason: str
    origin: str
    set_aside_at: int
    partition: int
    first_offset: int
    last_offset: int


class LetterBox:
    def __init__(self, kafka: Kafka, database: Database) -> None:
        require_current(database)
        kafka.require_topics([DEAD_LETTERS])
        self._database = database
        self._table = database.table("sync_closed_letter")
        self._topic = kafka.settings.topic(DEAD_LETTERS)
        self._partitions = Partitions(kafka, [DEAD_LETTERS])
        self._consumer = kafka.consumer(**{"fetch.wait.max.ms": 10})  # which never joins the group or commits

    def close(self) -> None:
        self._consumer.close()

    def letters(self) -> list[Letter]:
        with self._database.transaction() as sql:
            sql.execute(f"SELECT id, outcome, through_offset FROM {self._table}")
            closed = {key: (outcome, offset) for key, outcome, offset in sql.fetchall()}
        partitions = self._partitions.topic_ids()
        starts, ends = self._partitions.starts(partitions), self._partitions.ends(partitions)
        found: dict[str, Letter] = {}
        first_offsets: dict[str, int] = {}
        for partition in partitions:
            for message, part in self._parts(partition.number, starts[partition], ends[partition]):
                key, offset = part["id"], message.offset() or 0
                first_offsets.setdefault(key, offset)
                if part["part"] < part["parts"] - 1:
                    continue
                outcome, closed_offset = closed.get(key, ("open", 0))
                # A record that was retried and then refused again is news. A dismissed one is not.
                state = "open" if outcome == "retried" and offset != closed_offset else outcome
                found[key] = Letter(
                    **{name: part[name] for name in ("id", "stream", "source", "number", "reason", "origin")},
                    state=state,
                    set_aside_at=message.timestamp()[1] // 1000,
                    partition=partition.number,
                    first_offset=first_offsets[key],
                    last_offset=offset,
                )
        return sorted(found.values(), key=lambda letter: letter.set_aside_at)

    def choose(self, names: Sequence[str]) -> list[Letter]:
        """Those with these ids or order numbers; with no names, every open one."""
        letters = self.letters()
        if unknown := [name for name in names if not any(name in (one.id, one.number) for one in letters)]:
            raise Failure(f"No dead letter has the id or number {', '.join(unknown)}. See `wdtsync dlq list --all`.")
        return [one for one in letters if (one.id in names or one.number in names if names else one.state == "open")]

    def record(self, letter: Letter) -> bytes:
        parts = self._parts(letter.partition, letter.first_offset, letter.last_offset + 1)
        pieces = {part["part"]: part["record"] for _, part in parts if part["id"] == letter.id}
        return b"".join(pieces[number] for number in sorted(pieces))

    def mark(self, letter: Letter, outcome: Outcome) -> None:
        with self._database.transaction() as sql:
            sql.execute(
                f"INSERT INTO {self._table} (id, outcome, through_offset) VALUES (%s, %s, %s) "
                "ON DUPLICATE KEY UPDATE outcome = VALUES(outcome), through_offset = VALUES(through_offset)",
                [letter.id, outcome, letter.last_offset],
            )

    def _parts(self, partition: int, start: int, end: int) -> Iterator[tuple[Message, dict[str, Any]]]:
        self._consumer.assign([TopicPartition(self._topic, partition, start)])
        deadline = time.monotonic() + _SILENT_SECONDS
        while start < end:
            message = self._consumer.poll(0.1)
            if message is None or message.error():
                if time.monotonic() > deadline:
                    raise Unavailable(f"Kafka stopped sending {self._topic} at offset {start} of {end}.")
                continue
            start, deadline = (message.offset() or 0) + 1, time.monotonic() + _SILENT_SECONDS
            try:
                yield message, avro.decode(DEAD_LETTERS, message.value() or b"")
            except avro.UnreadableMessage as problem:
                log.warning("Skipping a message that is no dead letter", offset=start - 1, reason=str(problem))
