"""Knows what MySQL's column types can hold, and when two texts are the same value of a type."""

import json
import re
import struct
from collections.abc import Callable
from typing import Any

INTEGERS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}  # with their bits
TEXTS = {"tinytext": 2**8 - 1, "text": 2**16 - 1, "mediumtext": 2**24 - 1, "longtext": 2**32 - 1}  # with their bytes
BLOBS = {name.replace("text", "blob"): size for name, size in TEXTS.items()}
BINARY = {*BLOBS, "binary", "varbinary", "bit"}
TIMES = {"datetime", "timestamp", "time"}
NUMBERS_AND_TIMES = {*INTEGERS, "decimal", "float", "double", "year", "date", *TIMES}
_ANY_DIGITS = 256


def base(column_type: str) -> str:
    return re.split(r"[( ]", column_type)[0]


def sizes(column_type: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", column_type)]


def holds(column_type: str, other: str) -> bool:
    """Returns whether a column of this type takes every value of the other type unchanged."""
    (family, room), (other_family, needed) = _capacity(column_type), _capacity(other)
    return family == other_family and all(has >= needs for has, needs in zip(room, needed, strict=True))


def _capacity(column_type: str) -> tuple[str, tuple[int, ...]]:
    """Returns the type's family, and its sizes, which can be compared within that family."""
    kind, (size, scale, *_) = base(column_type), [*sizes(column_type), 0, 0]
    if bits := INTEGERS.get(kind):
        return "integer", (0, bits) if "unsigned" in column_type else (bits - 1, bits - 1)
    if kind in TEXTS or kind == "varchar":
        return "text", (size, 4 * size) if size else (TEXTS.get(kind, 0),) * 2
    if kind in BLOBS or kind == "varbinary":
        return "bytes", (BLOBS.get(kind, size),)
    if kind == "decimal" or (kind == "double" and size):
        return kind, (size - scale, scale)
    if kind == "double":
        return kind, (_ANY_DIGITS, _ANY_DIGITS)
    return (kind, (size,)) if kind in (*TIMES, "char") else (column_type, ())


def canonical(column_type: str) -> Callable[[Any], str]:
    """Returns a function that gives equal values the same text: 1.5 and 1.50, or JSON with its keys in any order."""
    kind = base(column_type)
    if kind in BINARY:
        return bytes.hex
    if kind in (*TIMES, "decimal"):
        return lambda text: text.rstrip("0").removesuffix(".") if "." in text else text
    if kind in ("float", "double"):
        return lambda text: struct.pack(kind[0], float(text) + 0.0).hex()
    if kind == "json":
        return lambda text: json.dumps(json.loads(text, parse_float=_json_number), sort_keys=True)
    return str


def _json_number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
