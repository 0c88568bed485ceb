"""Avro single-object encoding: a marker, the schema's fingerprint, then the record."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

from core.errors import Failure
from core.memo import Memo

_MARKER = b"\xc3\x01"
_HEADER_BYTES = 10


class UnreadableMessage(Exception):
    """No release of wdtsync could have written this message here."""


@dataclass(frozen=True)
class Schema:
    name: str
    version: int
    source: dict[str, Any]
    parsed: Any
    header: bytes

    def encode(self, record: dict[str, Any]) -> bytes:
        return self.header + _write(self.parsed, record)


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
    """A run of a record's fields, for messages that share all the others."""

    def __init__(self, fields: Sequence[dict[str, Any]]) -> None:
        self._parsed = fastavro.parse_schema({"type": "record", "name": "Part", "fields": fields})

    def encode(self, record: dict[str, Any]) -> bytes:
        return _write(self._parsed, record)

    def decode(self, body: bytes) -> dict[str, Any]:
        return _read(self._parsed, body)


def long(number: int) -> bytes:
    return _memo('"long"')[number]


def string(text: str) -> bytes:
    return _memo('"string"')[text]


def array(items: Sequence[bytes]) -> bytes:
    """One block of encoded items, and the empty block that ends them."""
    return b"".join([long(len(items)), *items, long(0)] if items else [long(0)])


@cache
def _memo(avro_type: str) -> Memo[bytes]:
    # In a record, as fastavro parses any other schema again on each call.
    field = {"name": "value", "type": json.loads(avro_type)}
    parsed = fastavro.parse_schema({"type": "record", "name": "Value", "fields": [field]})
    null = "" if field["type"] == "string" else None
    return Memo(lambda value: _write(parsed, {"value": null if value is None else value}))


def _write(parsed: Any, record: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, parsed, record)
    return buffer.getvalue()


@cache
def _released_schemas() -> dict[bytes, Schema]:
    schemas = []
    for file in (files("schemas") / "avro").iterdir():
        name, version, _ = file.name.split(".")
        source = json.loads(file.read_bytes())
        parsed = fastavro.parse_schema(source)
        header = _MARKER + bytes.fromhex(fingerprint(to_parsing_canonical_form(parsed), "CRC-64-AVRO"))
        schemas.append(Schema(name, int(version.removeprefix("v")), source, parsed, header))
    # A fingerprint ignores attributes such as `sql` and `private`, so versions may share one. The newest wins.
    return {schema.header: schema for schema in sorted(schemas, key=lambda schema: schema.version)}


@cache
def newest_schema(name: str) -> Schema:
    return max((s for s in _released_schemas().values() if s.name == name), key=lambda s: s.version)


def decode(name: str, message: bytes) -> dict[str, Any]:
    """Reads a message written with any released version of the schema `name`."""
    header = message[:_HEADER_BYTES]
    if len(header) < _HEADER_BYTES or not header.startswith(_MARKER):
        raise UnreadableMessage("it is not in Avro single-object encoding")
    schema = _released_schemas().get(header)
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
