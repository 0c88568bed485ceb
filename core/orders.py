"""One whole order, a sales order or a transfer, and its Kafka message."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from core import avro
from core.streams import TRANSFERS, Stream

Row = dict[str, Any]

# A wholesale order of 5,000 lines makes a message of about 3 MB.
MOST_LINES = 25_000
MOST_BYTES = 16 * 2**20
_CANCELLED_TRANSFER = 10


class Version(NamedTuple):
    """Compares as a tuple: the greater one is the newer."""

    modified: str
    fetched_at: int  # Unix microseconds, by the ERP's clock


@dataclass(frozen=True)
class Order:
    """A column that is absent from `header` or a line is NULL."""

    stream: Stream
    sid: str
    version: Version
    digest: str
    header: Row
    lines: list[Row]

    @property
    def id(self) -> int:
        return int(self.header[self.stream.key])

    @property
    def number(self) -> str | None:
        return self.header.get(self.stream.number)

    def belongs_in_tables(self, min_transfer_status: int) -> bool:
        """Cancelled is the lowest status, so "at least approved" alone would leave it looking approved."""
        status: int = self.header.get("status") or 0
        return self.stream is not TRANSFERS or status >= min_transfer_status or status == _CANCELLED_TRANSFER

    def above(self, held: Version | None) -> "Order":
        """For an order that was fetched after `held` was stored. It must win, even if its `modified` went backwards."""
        if not held or held < self.version:
            return self
        return replace(self, version=Version(held.modified, max(held.fetched_at + 1, self.version.fetched_at)))

    def encode(self) -> bytes:
        envelope = {"sid": self.sid, "version": self.version._asdict(), "digest": self.digest}
        return self.stream.schema.encode(envelope | self.header | {self.stream.line_list: self.lines})

    @classmethod
    def decode(cls, stream: Stream, message: bytes) -> "Order":
        if len(message) > MOST_BYTES:
            raise avro.UnreadableMessage(f"it is past the limit of {MOST_BYTES >> 20} MiB for an order")
        record = avro.decode(stream.name, message)
        return cls(
            stream,
            sid=record.pop("sid"),
            version=Version(**record.pop("version")),
            digest=record.pop("digest"),
            lines=record.pop(stream.line_list),
            header=record,
        )
