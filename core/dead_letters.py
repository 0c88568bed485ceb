"""Records that cannot become rows are kept on a topic of their own."""

import hashlib
import time
from dataclasses import asdict, dataclass

import structlog

from core import avro
from core.errors import Failure
from core.publisher import Publisher

DEAD_LETTERS = "dead-letters"
_FLOOD_MINUTES = 10
_PART_BYTES = 2**19  # half of a broker's default limit

log = structlog.get_logger()


@dataclass(frozen=True)
class DeadLetter:
    id: str
    stream: str
    source: str
    origin: str
    number: str | None
    reason: str
    record: bytes


def letter_id(content: bytes) -> str:
    """The same each time one record is set aside."""
    return hashlib.blake2b(content, digest_size=8).hexdigest()


class DeadLetters:
    """Publishes dead letters, but not a flood of them: that means bad code or a changed contract."""

    def __init__(self, publisher: Publisher, limit: int) -> None:
        self._publisher = publisher
        self._limit = limit
        self._recent: dict[str, float] = {}
        self.count = 0

    def set_aside(self, letter: DeadLetter) -> None:
        """The letter is safe once the publisher has confirmed."""
        now = time.monotonic()
        self._recent = {key: at for key, at in self._recent.items() if at > now - _FLOOD_MINUTES * 60}
        self.count += letter.id not in self._recent
        self._recent[letter.id] = now
        if len(self._recent) > self._limit:
            raise Failure(
                f"More than {self._limit} dead letters in {_FLOOD_MINUTES} minutes; the last, from {letter.origin}, "
                f"because {letter.reason}. Mend the cause, or raise WDTSYNC_DLQ_LIMIT to set them all aside."
            )
        starts = range(0, len(letter.record) or 1, _PART_BYTES)
        for number, start in enumerate(starts):
            part = {"part": number, "parts": len(starts), "record": letter.record[start : start + _PART_BYTES]}
            message = avro.newest_schema(DEAD_LETTERS).encode(asdict(letter) | part)
            self._publisher.publish(DEAD_LETTERS, letter.id, message)
        log.warning(
            "Set a record aside as a dead letter; see `wdtsync dlq list`",
            id=letter.id,
            stream=letter.stream,
            number=letter.number,
            reason=letter.reason,
            origin=letter.origin,
        )
