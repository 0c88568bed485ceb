"""Turns one value from the ERP into its column's form. None is NULL; `Unfit` means that it would be altered."""

import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Any

from core.memo import Memo
from schemas.declaration import Lines, Stream

Converter = Callable[[Any], Any]

_NUMBER = re.compile(r"\s*[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?\s*", re.ASCII)
_TIME = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[ T](\d\d:\d\d:\d\d)(?:\.0+)?)?", re.ASCII)
_LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MEDIUMTEXT_CHARACTERS = (2**24 - 1) // 4
_LONGEST_NUMBER = 100


class Unfit(Exception):
    pass


@cache
def converted(sql_type: str) -> Memo[Any]:
    """Returns a mapping that converts any value that is looked up in it. A list or an object is a `TypeError`."""
    return Memo(_converter(sql_type), integers=not is_text(sql_type))


def value_in(record: Any, name: str, columns: dict[str, str]) -> Any:
    """Returns one converted field, or None, of a record that may be anything."""
    try:
        return converted(columns[name])[record[name]]
    except (KeyError, TypeError, Unfit):
        return None


def latest_time_in(record: Any, stream: Stream) -> str | None:
    """Returns the latest of the times that the stream's `time_from` names, in a record that may be anything."""
    if not isinstance(record, dict):
        return None
    rows = {"": [record]} | {lines.name: lines_in(record, stream, lines)[0] for lines in stream.lines}
    places = (source.rpartition(".") for source in stream.time_from)
    times = (value_in(row, name, {name: "datetime"}) for place, _, name in places for row in rows[place])
    return max(filter(None, times), default=None)


def lines_in(record: dict[str, Any], stream: Stream, lines: Lines) -> tuple[list[dict[str, Any]], bool | None]:
    """Returns the lines that can be read, and whether they are all: False if the header says no, None if unknown."""
    received = record.get(lines.name)
    if isinstance(received, dict) and all(key.isdecimal() for key in received):
        received = list(received.values())  # how PHP writes a list that has lost an item
    readable = [line for line in received if isinstance(line, dict)] if isinstance(received, list) else []
    if readable and readable == received:
        return readable, True
    count = value_in(record, lines.count, stream.header_columns)
    if count and float(count):
        return readable, False
    return readable, True if received == [] or (received is None and (lines.optional or count is not None)) else None


def list_lacking_lines(record: Any, stream: Stream) -> str | None:
    """Returns the name of a list of which the record itself shows that some lines are missing."""
    lists = stream.lines if isinstance(record, dict) else ()
    return next((lines.name for lines in lists if lines_in(record, stream, lines)[1] is False), None)


def is_text(sql_type: str) -> bool:
    return sql_type.startswith(("varchar", "mediumtext"))


def _converter(sql_type: str) -> Converter:
    kind, *sizes = re.findall(r"\w+", sql_type)
    match kind, [int(size) for size in sizes]:
        case "varchar", [length]:
            return _text(length)
        case "mediumtext", []:
            return _text(_MEDIUMTEXT_CHARACTERS)
        case "int", []:
            return _integer(32)
        case "bigint", []:
            return _integer(64)
        case "decimal", [digits, places]:
            return _decimal(digits, places)
        case "datetime", []:
            return _from_text(_time)
    raise ValueError(f"no converter for {sql_type}")


def _as_text(value: Any) -> str:
    if type(value) is str:
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int):
        return str(value)
    raise Unfit


def _text(length: int) -> Converter:
    def convert(value: Any) -> str | None:
        text = _as_text(value)
        if len(text) > length or (not text.isascii() and _LONE_SURROGATE.search(text)):
            raise Unfit
        return text or None

    return convert


def _from_text(parse: Callable[[str], Any]) -> Converter:
    def convert(value: Any) -> Any:
        text = _as_text(int(value) if isinstance(value, bool) else value)
        if len(text) > _LONGEST_NUMBER:
            raise Unfit
        return parse(text) if text.strip() else None

    return convert


def _scaled(text: str, places: int) -> int:
    """Returns the number times 10**places, if that is whole."""
    if not _NUMBER.fullmatch(text):
        raise Unfit
    numerator, denominator = Decimal(text).as_integer_ratio()
    scaled, remainder = divmod(numerator * 10**places, denominator)
    if remainder:
        raise Unfit
    return int(scaled)


def _integer(bits: int) -> Converter:
    def parse(text: str) -> int:
        number = int(text) if text.isascii() and text.isdecimal() else _scaled(text, 0)
        if not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1):
            raise Unfit
        return number

    return _from_text(parse)


def _decimal(digits: int, places: int) -> Converter:
    as_stored = re.compile(rf"(?:0|[1-9][0-9]{{0,{digits - places - 1}}})\.[0-9]{{{places}}}")

    def parse(text: str) -> str:
        if as_stored.fullmatch(text):
            return text
        scaled = _scaled(text, places)
        if abs(scaled) >= 10**digits:
            raise Unfit
        whole, fraction = divmod(abs(scaled), 10**places)
        return f"{'-' * (scaled < 0)}{whole}.{fraction:0{places}}"

    return _from_text(parse)


def _time(text: str) -> str | None:
    if not (match := _TIME.fullmatch(text.strip())):
        raise Unfit
    year, month, day, clock = match.groups("00:00:00")
    if 0 in (int(year), int(month), int(day)):
        return None
    try:
        return str(datetime.fromisoformat(f"{year}-{month}-{day} {clock}"))
    except ValueError:
        raise Unfit from None
