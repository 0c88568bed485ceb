"""One whole order, a sales order or a transfer, and its Kafka message."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

from core.model import avro
from core.times import LAST_SECOND, Window, to_second, to_text
from schemas.declaration import Stream
from schemas.streams.transfers import TRANSFERS

Row = dict[str, Any]

# A wholesale order of 5,000 lines makes a message of about 3 MB.
MOST_LINES = 25_000
MOST_BYTES = 16 * 2**20
CANCELLED_TRANSFER = 10
_IMPORTED = "1000-01-01 00:00:00"  # MySQL's first time
_MOST_SKEW = 600  # seconds that the ERP's clock can differ from ours unnoticed
_FIRST_FETCH = 10**9  # in 2001; what is lower, as in an import, is no time of fetching


class Version(NamedTuple):
    """Compares as a tuple: the greater one is the newer."""

    modified: str
    fetched_at: int  # Unix microseconds, by the ERP's clock

    @property
    def is_imported(self) -> bool:
        return self.modified == _IMPORTED

    def believable(self, asked: Window | None = None) -> "Version":
        """Lowers a `modified` past the window's end or the fetch, since it would outrank every real edit."""
        if asked and self.modified > to_text(asked.end):
            return Version(to_text(asked.start), self.fetched_at)  # its true time may be anywhere in the window
        fetched = self.fetched_at // 10**6
        if _FIRST_FETCH <= fetched < LAST_SECOND and self.modified > to_text(fetched + _MOST_SKEW):
            return Version(to_text(fetched), self.fetched_at)
        return self


@dataclass(frozen=True)
class Order:
    """A column that is None, empty text or absent in `header` or a line is NULL."""

    stream: Stream
    sid: str
    version: Version
    digest: str
    header: Row
    lines: list[Row]
    _content: bytes = field(default=b"", kw_only=True, compare=False, repr=False)  # if it is encoded already

    @classmethod
    def digested(cls, stream: Stream, sid: str, version: Version, header: Row, lines: list[Row]) -> "Order":
        content = _encode_content(stream, header, lines)
        digest = hashlib.blake2b(content, digest_size=16).hexdigest()
        return cls(stream, sid, version, digest, header, lines, _content=content)

    @property
    def id(self) -> int:
        return int(self.header[self.stream.key])

    @property
    def number(self) -> str | None:
        return self.header.get(self.stream.number) or None

    def belongs_in_tables(self, min_transfer_status: int) -> bool:
        """Cancelled is the lowest status, so "at least approved" alone would leave it looking approved."""
        status: int | None = self.header.get("status")
        if self.stream is not TRANSFERS or status is None:  # a status that we cannot read is no reason to delete
            return True
        return status >= min_transfer_status or status == CANCELLED_TRANSFER

    def lines_in_doubt(self) -> bool:
        """Says whether the ERP's list of lines could not be read, and so was kept in `extra`."""
        extra: str = self.header.get("extra") or ""
        return f'"{self.stream.line_list}"' in extra and self.stream.line_list in json.loads(extra)

    def above(self, held: Version | None) -> "Order":
        """For an order that was fetched after `held` was stored. It must win, even if its `modified` went backwards."""
        if not held or held < self.version:
            return self
        return replace(self, version=Version(held.modified, max(held.fetched_at + 1, self.version.fetched_at)))

    def imported(self) -> "Order":
        """Below every version that the ERP can send. Of two imports, the later `modified` wins."""
        return replace(self, version=Version(_IMPORTED, to_second(self.header["modified"])))

    def encode(self) -> bytes:
        modified, fetched_at = self.version
        envelope = avro.string(self.sid), avro.string(modified), avro.long(fetched_at), avro.string(self.digest)
        content = self._content or _encode_content(self.stream, self.header, self.lines)
        return b"".join([self.stream.schema.header, *envelope, content])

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


def _encode_content(stream: Stream, header: Row, lines: list[Row]) -> bytes:
    header_fields, line_fields = _encoders(stream)
    return header_fields.encode(header) + avro.array([*map(line_fields.encode, lines)])


@cache
def _encoders(stream: Stream) -> tuple[avro.Fields, avro.Fields]:
    return avro.Fields(stream.header_fields), avro.Fields(stream.line_fields)
