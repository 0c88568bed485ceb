"""Lists and closes dead letters in MySQL, and reads their records from Kafka."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from core.errors import Failure
from core.kafka.clients import Kafka
from core.kafka.dead_letters import DEAD_LETTERS, DeadLetter
from core.kafka.partitions import Partition, Partitions
from core.model import avro
from core.mysql.database import Database
from core.mysql.migrations import require_current


class Letter(NamedTuple):
    id: str
    state: str
    stream: str
    source: str
    number: str | None
    reason: str
    origin: str
    set_aside_at: str


class LetterBox:
    def __init__(self, kafka: Kafka, database: Database) -> None:
        require_current(database)
        self._kafka = kafka
        self._database = database
        self._table = database.table("sync_dead_letter")

    def letters(self) -> list[Letter]:
        with self._database.transaction() as sql:
            sql.execute(f"SELECT {', '.join(Letter._fields)} FROM {self._table} ORDER BY set_aside_at, id")
            return [Letter._make([*row, f"{at:%Y-%m-%d %H:%M:%S}"]) for *row, at in sql.fetchall()]

    def choose(self, names: Sequence[str]) -> list[Letter]:
        """Returns the letters with these ids or order numbers, or every open one if no name is given."""
        letters = self.letters()
        known, wanted = {name for one in letters for name in (one.id, one.number)}, set(names)
        if unknown := [name for name in names if name not in known]:
            raise Failure(f"No dead letter has the id or number {', '.join(unknown)}. See `wdtsync dlq list --all`.")
        return [one for one in letters if ({one.id, one.number} & wanted if names else one.state == "open")]

    def close(self, letter: Letter, state: Literal["retried", "dismissed"]) -> None:
        with self._database.transaction() as sql:
            sql.execute(f"UPDATE {self._table} SET state = %s, closed_at = NOW() WHERE id = %s", [state, letter.id])

    def records(self, ids: Collection[str]) -> dict[str, bytes]:
        """Returns each letter's record by its id. It leaves out any that Kafka no longer has in full."""
        stored = stored_letters(self._kafka, ids) if ids else ()
        return {one.letter.id: one.letter.record for one in stored}


class StoredLetter(NamedTuple):
    letter: DeadLetter
    partition: Partition
    first_offset: int
    last_offset: int


def stored_letters(kafka: Kafka, only: Collection[str] = ()) -> Iterator[StoredLetter]:
    """Yields each copy of a letter of which Kafka has all parts. Its `modified` is only in MySQL, and is left empty."""
    logs = Partitions(kafka, [DEAD_LETTERS])
    partitions = logs.topic_ids()
    keys = {key.encode() for key in only}
    parts: dict[str, dict[int, tuple[int, bytes]]] = defaultdict(dict)
    for partition, message in logs.messages(logs.starts(partitions), logs.ends(partitions)):
        if keys and message.key() not in keys:
            continue
        with suppress(avro.UnreadableMessage):
            part = avro.decode(DEAD_LETTERS, message.value() or b"")
            pieces, number, count = parts[part["id"]], part.pop("part"), part.pop("parts")
            pieces[number] = message.offset() or 0, part["record"]
            if number + 1 == count == len(pieces):
                offsets, records = zip(*(piece for _, piece in sorted(parts.pop(part["id"]).items())), strict=True)
                part["record"] = b"".join(records)
                yield StoredLetter(DeadLetter(**part, modified=""), partition, min(offsets), max(offsets))
