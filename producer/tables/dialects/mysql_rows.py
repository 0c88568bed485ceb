"""Splits MySQL's rows into their values. PyMySQL makes three calls for each value, a third of a download's work."""

from collections.abc import Callable
from functools import partial
from typing import Any

_NULL = 251  # a smaller first byte is the value's length, and a greater one starts a longer length


def split_quickly(cursor: Any) -> None:
    """Takes over the rows that are still to come, if they hold only text and bytes."""
    result = cursor._result
    if not any(converter for _, converter in result.converters):
        encodings = [encoding for encoding, _ in result.converters]
        result._read_row_from_packet = partial(_split, encodings, result._read_row_from_packet)


def _split(encodings: list[str | None], usual: Callable[[Any], tuple[Any, ...]], packet: Any) -> tuple[Any, ...]:
    data, end = packet.get_all_data(), 0
    values: list[str | bytes | None] = []
    for encoding in encodings:
        length, start = data[end], end + 1
        if length < _NULL:
            end = start + length
            values.append(data[start:end].decode(encoding) if encoding else data[start:end])
        elif length == _NULL:
            end = start
            values.append(None)
        else:
            return usual(packet)
    return tuple(values)
