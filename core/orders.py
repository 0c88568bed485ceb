"""One whole order, a sales order or a transfer, and its Kafka message."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from core import avro
from core.streams import Stream

Row = dict[str, Any]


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

    def encode(self) -> bytes:
        envelope = {"sid": self.sid, "version": self.version._asdict(), "digest": self.digest}
        return self.stream.schema.encode(envelope | self.header | {self.stream.line_list: self.lines})

    @classmethod
    def decode(cls, stream: Stream, message: bytes) -> "Order":
        record = avro.decode(stream.name, message)
        return cls(
            stream,
            sid=record.pop("sid"),
            version=Version(**record.pop("version")),
            digest=record.pop("digest"),
            lines=record.pop(stream.line_list),
            header=record,
        )
