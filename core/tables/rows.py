"""Encodes and decodes the Kafka message of one row of a copied table."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from core.memo import Memo
from core.model import avro
from core.tables.layout import Values
from schemas.avro_files import newest_schema
from schemas.streams import DECLARATIONS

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


_FIELDS = newest_schema(SCHEMA).source["fields"]
_HEAD, _REST = avro.Part(_FIELDS[:1]), avro.Part(_FIELDS[1:])
_long = Memo(avro.long).__getitem__
_EMPTY = avro.long(0)  # as text, and as an array


def is_row(stream: str, message: bytes) -> bool:
    """Returns whether a message in this stream's topic is a copied table's.

    A copied table may have the name of an optional stream, and its rows may still be in the topic when that stream is
    installed. So there the message itself must say.
    """
    if not (declared := DECLARATIONS.get(stream)):
        return True
    return declared.optional and avro.schema_name(message) == SCHEMA


class Encoder:
    """Encodes the rows of one read, which all share a head."""

    def __init__(self, head: Head) -> None:
        self.head = head
        self.start = newest_schema(SCHEMA).header + _HEAD.encode({"head": head._asdict()})

    def encode(self, key: str, values: Values = ()) -> bytes:
        """Joins the fields by hand, which takes half as long as fastavro's general writer."""
        texts, nulls, binaries = [], [], []
        for place, value in enumerate(values):
            if isinstance(value, str):
                data = value.encode()
                texts.append(_long(len(data)) + data)
                continue
            texts.append(_EMPTY)
            if value is None:
                nulls.append(_long(place))
            else:
                binaries.append(_long(place) + _long(len(value)) + value)
        data = key.encode()
        rest = avro.array(nulls) if nulls else _EMPTY, avro.array(binaries) if binaries else _EMPTY
        return b"".join([self.start, _long(len(data)), data, avro.array(texts), *rest])


class Decoder:
    """Decodes rows. It decodes a head only when that differs from the last message's, which halves the work."""

    def __init__(self) -> None:
        self._last = Encoder(Head("END", 0, ""))

    def decode(self, message: bytes) -> TableRow:
        if message.startswith(self._last.start):
            record = _REST.decode(message[len(self._last.start) :])
        else:
            record = avro.decode(SCHEMA, message)
            self._last = Encoder(Head(**record["head"]))
        values = record["values"]
        try:
            for place in record["nulls"]:
                values[place] = None
            for binary in record["binaries"]:
                values[binary["place"]] = binary["value"]
        except IndexError:
            raise avro.UnreadableMessage("it names a place past its values") from None
        return TableRow(self._last.head, record["key"], values)
