"""Encodes and decodes the Kafka message of one row of a copied table."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from core.memo import Memo
from core.model import avro
from core.tables.layout import Value, Values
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
_ONE_BYTE = {2 * number: number for number in range(64)}  # Avro's encoding of the small numbers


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
            if short := _short_texts(message, len(self._last.start)):
                return TableRow(self._last.head, *short)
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


def _short_texts(message: bytes, at: int) -> tuple[str, Values] | None:
    """Decodes the key and values of the commonest row, in which every Avro number is one byte and nothing is binary.

    It takes half as long as fastavro. It returns None for any other message, damaged ones included.
    """
    try:
        end = at + 1 + _ONE_BYTE[message[at]]
        key, values = message[at + 1 : end].decode(), list[Value]()
        at = end + 1
        for _ in range(_ONE_BYTE[message[end]]):
            start = at + 1
            at = start + _ONE_BYTE[message[at]]
            values.append(message[start:at].decode())
        nulls = _ONE_BYTE[message[at + 1]]
        for place in message[at + 2 : at + 2 + nulls]:
            values[_ONE_BYTE[place]] = None
        is_whole = values and not message[at] and message[at + 2 + nulls :] == (b"\0\0" if nulls else b"\0")
    except (LookupError, UnicodeDecodeError):
        return None
    return (key, values) if is_whole else None
