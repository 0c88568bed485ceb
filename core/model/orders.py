"""Holds one whole order, such as a sales order or a transfer, and turns it into its Kafka message and back."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

from core.model import avro
from core.times import LAST_SECOND, Window, to_second, to_text
from schemas.declaration import EXTRA, IS_ARCHIVED, Lines, Stream

Row = dict[str, Any]

# A wholesale order of 5,000 lines makes a message of about 3 MB.
MOST_LINES = 25_000
MOST_BYTES = 16 * 2**20
# In the header's `extra`, it makes a message a mark: the ERP no longer has the order. Its value is since when we know.
MARK_KEY = "wdtsync.deleted_at"
_IMPORTED = "1000-01-01 00:00:00"  # MySQL's first time
_MOST_SKEW = 600  # seconds that the ERP's clock can differ from ours unnoticed
_FIRST_FETCH = 10**9  # in 2001; what is lower, as in an import, is no time of fetching

_bound = lru_cache(maxsize=64)(to_text)  # all the orders of a page have the same


class Version(NamedTuple):
    """Says how new a reading of an order is. It compares as a tuple, and the greater one is the newer."""

    modified: str
    fetched_at: int  # Unix microseconds, by the ERP's clock

    @property
    def is_imported(self) -> bool:
        return self.modified == _IMPORTED

    def believable(self, asked: Window | None = None) -> "Version":
        """Lowers a `modified` past the window's end or the fetch, since it would outrank every real edit."""
        if asked and self.modified > _bound(asked.end):
            return Version(to_text(asked.start), self.fetched_at)  # its true time may be anywhere in the window
        fetched = self.fetched_at // 10**6
        if _FIRST_FETCH <= fetched < LAST_SECOND and self.modified > _bound(fetched + _MOST_SKEW):
            return Version(to_text(fetched), self.fetched_at)
        return self


@dataclass(frozen=True)
class Order:
    """One document with all its lines. A field that is None, empty text or absent becomes NULL."""

    stream: Stream
    sid: str
    version: Version
    digest: str
    header: Row
    lines: list[Row]  # of the stream's first list
    more_lines: Mapping[str, list[Row]] = field(default_factory=dict, kw_only=True)  # its other lists, by name
    _content: bytes = field(default=b"", kw_only=True, compare=False, repr=False)  # if it is encoded already

    @classmethod
    def digested(
        cls,
        stream: Stream,
        sid: str,
        version: Version,
        header: Row,
        lines: list[Row],
        more_lines: Mapping[str, list[Row]] | None = None,
    ) -> "Order":
        """Makes an order, and works out its digest from its content."""
        more_lines = more_lines or {}
        content = _encode_content(stream, header, lines, more_lines)
        digest = hashlib.blake2b(content, digest_size=16).hexdigest()
        return cls(stream, sid, version, digest, header, lines, more_lines=more_lines, _content=content)

    @property
    def id(self) -> int:
        return int(self.header[self.stream.key])

    @property
    def number(self) -> str | None:
        return self.header.get(self.stream.number) or None

    @property
    def modified(self) -> str:
        """Returns when the ERP says that it last changed. The version has another time if that was unbelievable."""
        return str(self.header[self.stream.time])

    @property
    def deleted_at(self) -> str | None:
        """Returns when we learned that the ERP no longer has the order, or None if this is no mark."""
        extra: str = self.header.get(EXTRA) or ""
        if MARK_KEY not in extra:  # spares every other order the parsing
            return None
        try:
            at = json.loads(extra)[MARK_KEY]
        except (ValueError, KeyError, TypeError):  # it is only a part of some value, or MySQL will refuse the JSON
            return None
        return str(at) if at else None

    @property
    def is_thin(self) -> bool:
        """Says whether it comes from an archive that leaves out some fields."""
        return bool(self.header.get(IS_ARCHIVED))

    def unmarked_header(self) -> Row:
        """Returns the header as it was before the order was marked."""
        if not self.deleted_at:
            return self.header
        extra = {name: value for name, value in json.loads(self.header[EXTRA]).items() if name != MARK_KEY}
        return self.header | {EXTRA: json.dumps(extra, ensure_ascii=False) if extra else None}

    def lines_of(self, lines: Lines) -> Sequence[Row]:
        return self.lines if lines.name == self.stream.line_list else self.more_lines.get(lines.name, ())

    def belongs_in_tables(self, min_status: int) -> bool:
        """Says whether its status lets it have rows. Only a stream that declares a `min_status` leaves any out."""
        stream = self.stream
        status: int | None = self.header.get(stream.status)
        if stream.min_status is None or status is None:  # a status that we cannot read is no reason to delete
            return True
        return status >= min_status or status == stream.cancelled_status or self.deleted_at is not None

    def unread_lists(self) -> Iterator[str]:
        """Yields the name of each list of lines that could not be read, and so was kept in `extra`."""
        extra: str = self.header.get(EXTRA) or ""
        for lines in self.stream.lines:
            if f'"{lines.name}"' in extra and lines.name in json.loads(extra):
                yield lines.name

    def above(self, held: Version | None) -> "Order":
        """Raises its version above `held`. It was fetched later, so it must win even if its time went backwards."""
        if not held or held < self.version:
            return self
        return replace(self, version=Version(held.modified, max(held.fetched_at + 1, self.version.fetched_at)))

    def imported(self) -> "Order":
        """Lowers its version below any that the ERP can send. Of two imports, the later `modified` wins."""
        return replace(self, version=Version(_IMPORTED, to_second(self.modified)))

    def encode(self) -> bytes:
        modified, fetched_at = self.version
        envelope = avro.string(self.sid), avro.string(modified), avro.long(fetched_at), avro.string(self.digest)
        content = self._content or _encode_content(self.stream, self.header, self.lines, self.more_lines)
        return b"".join([self.stream.schema.header, *envelope, content])

    @classmethod
    def decode(cls, stream: Stream, message: bytes) -> "Order":
        if len(message) > MOST_BYTES:
            raise avro.UnreadableMessage(f"it is past the limit of {MOST_BYTES >> 20} MiB for an order")
        record = avro.decode(stream.schema_name, message)
        return cls(
            stream,
            sid=record.pop("sid"),
            version=Version(**record.pop("version")),
            digest=record.pop("digest"),
            lines=record.pop(stream.line_list, []),
            more_lines={lines.name: record.pop(lines.name, []) for lines in stream.lines[1:]},
            header=record,
        )


def _encode_content(stream: Stream, header: Row, lines: list[Row], more_lines: Mapping[str, list[Row]]) -> bytes:
    of_header, of_lists = _encoders(stream)
    lists = {stream.line_list: lines, **more_lines}
    arrays = [avro.array([*map(fields.encode, lists.get(name, ()))]) for name, fields in of_lists.items()]
    return b"".join([of_header.encode(header), *arrays])


@cache
def _encoders(stream: Stream) -> tuple[avro.Fields, dict[str, avro.Fields]]:
    return avro.Fields(stream.header_fields), {one.name: avro.Fields(stream.fields_of(one)) for one in stream.lines}
