"""A row's Kafka message."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from core import avro
from core.tables.layout import Values

SCHEMA = "table-rows"

Kind = Literal["ROW", "DELETED", "PART", "END"]


class Head(NamedTuple):
    kind: Kind
    version: int
    layout: str
    columns: Sequence[str] = ()
    total: int = 0


class TableRow(NamedTuple):
    head: Head
    key: str
    values: Values = ()


_FIELDS = avro.newest_schema(SCHEMA).source["fields"]
_HEAD, _REST = avro.Part(_FIELDS[:1]), avro.Part(_FIELDS[1:])


class Encoder:
    """For the rows of one read."""

    def __init__(self, head: Head) -> None:
        self.head = head
        self.start = avro.newest_schema(SCHEMA).header + _HEAD.encode({"head": head._asdict()})

    def encode(self, key: str, values: Values = ()) -> bytes:
        return self.start + _REST.encode({"key": key, "values": values})


class Decoder:
    """Decodes a head only when it is not the last message's, which halves the work."""

    def __init__(self) -> None:
        self._last = Encoder(Head("END", 0, ""))

    def decode(self, message: bytes) -> TableRow:
        if message.startswith(self._last.start):
            record = _REST.decode(message[len(self._last.start) :])
        else:
            record = avro.decode(SCHEMA, message)
            self._last = Encoder(Head(**record["head"]))
        return TableRow(self._last.head, record["key"], record["values"])
