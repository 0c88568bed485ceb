"""Sets aside records that cannot be stored. They are kept on a topic of their own, and listed in MySQL."""

import hashlib
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import asdict, dataclass

import structlog

from core.errors import Failure, Unavailable
from core.kafka.publisher import Publisher
from core.mysql.database import Database
from core.state import claim
from core.times import to_second
from core.words import counted
from schemas.avro_files import newest_schema

DEAD_LETTERS = "dead-letters"
ANY_TIME = "1971-01-01 00:00:00"  # as a letter's `modified`, it keeps every time from being called complete
_FLOOD_MINUTES = 10
_PART_BYTES = 2**19  # half of a broker's default limit
_CLOSED_KEPT_DAYS = 90
_PRUNED_AT_ONCE = 1000

log = structlog.get_logger()


class Flood(Failure):
    """There were too many dead letters in a short time."""


@dataclass(frozen=True)
class DeadLetter:
    id: str
    stream: str
    source: str
    origin: str
    number: str | None
    reason: str
    modified: str  # or the nearest known time; completeness stops short of it
    record: bytes


def letter_id(stream: str, content: bytes) -> str:
    """Returns an id that is the same each time that the same record is set aside."""
    return hashlib.blake2b(content, digest_size=8, key=stream.encode()).hexdigest()


def publish_letter(publisher: Publisher, letter: DeadLetter) -> None:
    starts = range(0, len(letter.record) or 1, _PART_BYTES)
    for number, start in enumerate(starts):
        part = {"part": number, "parts": len(starts), "record": letter.record[start : start + _PART_BYTES]}
        publisher.publish(DEAD_LETTERS, letter.id, newest_schema(DEAD_LETTERS).encode(asdict(letter) | part))


class DeadLetters:
    """Publishes dead letters. It stops at a flood of them, which means a bug or a change in the ERP's API."""

    def __init__(self, publisher: Publisher, database: Database, limit: int) -> None:
        self._database = database
        self._unlisted: dict[str, tuple[str, str, str, str, str | None, str, str]] = {}
        self._publisher = publisher
        self._limit = limit
        self._recent: OrderedDict[str, float] = OrderedDict()  # oldest first
        self.count = 0

    def set_aside(self, letter: DeadLetter) -> None:
        """Publishes the letter and lists it.

        The letter is safe once the publisher has confirmed and `save_list` has returned.
        """
        now = time.monotonic()
        while self._recent and next(iter(self._recent.values())) <= now - _FLOOD_MINUTES * 60:
            self._recent.popitem(last=False)
        self.count += letter.id not in self._recent
        self._recent[letter.id] = now
        self._recent.move_to_end(letter.id)
        if len(self._recent) > self._limit:
            raise Flood(
                f"More than {counted(self._limit, 'dead letter')} in {_FLOOD_MINUTES} minutes. The last one "
                f"came from {letter.origin}, and was set aside because {letter.reason}. "
                "Fix the cause, or raise WDTSYNC_DLQ_LIMIT to set them all aside."
            )
        publish_letter(self._publisher, letter)
        log.warning(
            "Set a record aside as a dead letter; see `wdtsync dlq list`",
            id=letter.id,
            stream=letter.stream,
            number=letter.number,
            reason=letter.reason,
            origin=letter.origin,
        )
        self._unlisted[letter.id] = (
            letter.id,
            letter.stream,
            letter.source,
            letter.origin,
            letter.number,
            letter.reason,
            letter.modified,
        )
        with suppress(Unavailable):
            self.save_list()

    def save_list(self) -> None:
        """Lists the new letters in MySQL. Call it before saving a cursor or offset that is past them."""
        if not self._unlisted:
            return
        with self._database.transaction() as sql:
            rows = [row for _, row in sorted(self._unlisted.items())]
            vouched = {stream: claim.vouched(self._database, sql, stream) for stream in {row[1] for row in rows}}
            # A record that was retried and then refused again is opened again. A dismissed one stays dismissed.
            sql.executemany(
                f"INSERT INTO {self._database.table('sync_dead_letter')} "
                "(id, stream, source, origin, number, reason, modified, vouched_before) "
                "VALUES (%s, %s, %s, %s, %s, %s, %s, %s) "
                "ON DUPLICATE KEY UPDATE reason = VALUES(reason), modified = LEAST(modified, VALUES(modified)), "
                "vouched_before = COALESCE(LEAST(vouched_before, VALUES(vouched_before)), vouched_before, "
                "VALUES(vouched_before)), state = IF(state = 'dismissed', state, 'open')",
                [(*row, vouched[row[1]].before(to_second(row[-1]))) for row in rows],
            )
            # One that was dismissed and pruned comes back to the list as dismissed.
            pruned, ids = self._database.table("sync_dismissed"), list(self._unlisted)
            if sql.execute(
                f"UPDATE {pruned} pruned "
                f"STRAIGHT_JOIN {self._database.table('sync_dead_letter')} letter FORCE INDEX (PRIMARY) USING (id) "
                "SET state = 'dismissed', closed_at = NOW() WHERE pruned.id IN %s AND state = 'open'",
                [ids],
            ):
                sql.execute(f"DELETE FROM {pruned} WHERE id IN %s", [ids])
        self._unlisted.clear()


def prune(database: Database) -> bool:
    """Deletes some letters that were closed long ago from the list. Returns whether more are left."""
    letters = database.table("sync_dead_letter")
    try:
        with database.transaction() as sql:
            sql.execute(
                f"SELECT id, state FROM {letters} FORCE INDEX (by_closed_at) WHERE closed_at < NOW() - INTERVAL %s DAY "
                "AND state <> 'open' LIMIT %s FOR UPDATE SKIP LOCKED",
                [_CLOSED_KEPT_DAYS, _PRUNED_AT_ONCE],
            )
            if old := dict(sql.fetchall()):
                # Its id stays, or the next read of a dismissed record would hold the claim back again.
                dismissed = [[key] for key, state in old.items() if state == "dismissed"]
                sql.executemany(f"INSERT IGNORE INTO {database.table('sync_dismissed')} (id) VALUES (%s)", dismissed)
                sql.execute(f"DELETE FROM {letters} WHERE id IN %s", [list(old)])
    except Failure as failure:  # orders must not wait for this
        log.warning("Could not delete old dead letters, and will try again later", reason=str(failure))
        return False
    return len(old) == _PRUNED_AT_ONCE
