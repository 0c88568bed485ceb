"""Loads the schemas in `schemas/avro/`, finds one by name or fingerprint, and encodes a record with it."""

import io
import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

MARKER = b"\xc3\x01"  # starts a message in Avro's single-object encoding


@dataclass(frozen=True)
class Schema:
    name: str
    version: int
    source: dict[str, Any]
    parsed: Any
    header: bytes  # the marker and the fingerprint

    def encode(self, record: dict[str, Any]) -> bytes:
        return self.header + write_record(self.parsed, record)


def write_record(parsed: Any, record: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, parsed, record)
    return buffer.getvalue()


@cache
def schemas_by_header() -> dict[bytes, Schema]:
    schemas = []
    for file in (files("schemas") / "avro").iterdir():
        name, version, _ = file.name.split(".")
        source = json.loads(file.read_bytes())
        parsed = fastavro.parse_schema(source)
        header = MARKER + bytes.fromhex(fingerprint(to_parsing_canonical_form(parsed), "CRC-64-AVRO"))
        schemas.append(Schema(name, int(version.removeprefix("v")), source, parsed, header))
    # A fingerprint ignores attributes such as `sql` and `private`, so versions may share one. The newest wins.
    return {schema.header: schema for schema in sorted(schemas, key=lambda schema: schema.version)}


def has_schema(name: str) -> bool:
    return any(schema.name == name for schema in schemas_by_header().values())


@cache
def newest_schema(name: str) -> Schema:
    return max((s for s in schemas_by_header().values() if s.name == name), key=lambda s: s.version)
