"""Encodes and decodes messages in Avro's single-object form: a marker, the schema's fingerprint, then the record."""

import io
import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import fastavro

from core.errors import Failure
from core.memo import Memo
from schemas.avro_files import MARKER, schemas_by_header, write_record

_HEADER_BYTES = 10


class UnreadableMessage(Exception):
    """No release of wdtsync could have written this message here."""


class Fields:
    """Encodes a run of a record's fields. A record is its fields end to end, so each value's bytes can be reused.

    None in a `string` field becomes the empty string. A union with null would cost every reader far more.
    """

    def __init__(self, fields: Sequence[dict[str, Any]]) -> None:
        self._names = [field["name"] for field in fields]
        self._memos = [_memo(json.dumps(field["type"])) for field in fields]

    def encode(self, record: Mapping[str, Any]) -> bytes:
        return b"".join(map(dict.__getitem__, self._memos, map(record.get, self._names)))


class Part:
    """Encodes and decodes some of a record's fields, for messages in which all the others are the same."""

    def __init__(self, fields: Sequence[dict[str, Any]]) -> None:
        self._parsed = fastavro.parse_schema({"type": "record", "name": "Part", "fields": fields})

    def encode(self, record: dict[str, Any]) -> bytes:
        return write_record(self._parsed, record)

    def decode(self, body: bytes) -> dict[str, Any]:
        return _read(self._parsed, body)


def long(number: int) -> bytes:
    return _memo('"long"')[number]


def string(text: str) -> bytes:
    return _memo('"string"')[text]


def array(items: Sequence[bytes]) -> bytes:
    """Joins encoded items into one block, and adds the empty block that ends an array."""
    return b"".join([long(len(items)), *items, long(0)] if items else [long(0)])


@cache
def _memo(avro_type: str) -> Memo[bytes]:
    # In a record, as fastavro parses any other schema again on each call.
    field = {"name": "value", "type": json.loads(avro_type)}
    parsed = fastavro.parse_schema({"type": "record", "name": "Value", "fields": [field]})
    if field["type"] != "string":
        return Memo(lambda value: write_record(parsed, {"value": value}))
    lengths = _memo('"long"')

    def encode_text(text: str | None) -> bytes:
        """Spares the many texts that are seen only once a call of fastavro, which takes five times as long."""
        data = b"" if text is None else text.encode()
        return lengths[len(data)] + data

    return Memo(encode_text)


def schema_name(message: bytes) -> str | None:
    """Returns the name of the schema that a message was written with, or None if this release has no such schema."""
    schema = schemas_by_header().get(message[:_HEADER_BYTES])
    return schema.name if schema else None


def decode(name: str, message: bytes) -> dict[str, Any]:
    """Reads a message written with any released version of the schema `name`."""
    header = message[:_HEADER_BYTES]
    if len(header) < _HEADER_BYTES or not header.startswith(MARKER):
        raise UnreadableMessage("it is not in Avro single-object encoding")
    schema = schemas_by_header().get(header)
    if schema is None:
        raise Failure(
            f"A {name} message has a schema that this release does not know (fingerprint "
            f"{header[2:].hex()}). Upgrade wdtsync here; the message waits in Kafka until then."
        )
    if schema.name != name:
        raise UnreadableMessage(f"it belongs to {schema.name}, not {name}")
    return _read(schema.parsed, message[_HEADER_BYTES:])


def _read(parsed: Any, body: bytes) -> dict[str, Any]:
    try:
        record = fastavro.schemaless_reader(io.BytesIO(body), parsed)
    except Exception as error:  # fastavro has no error class for damaged input
        raise UnreadableMessage(f"its Avro body is damaged ({type(error).__name__})") from None
    assert isinstance(record, dict)
    return record
