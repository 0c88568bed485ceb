"""Says when two values are the same, for `verify`. It shares no code with the copy, whose mistakes it must catch."""

import json
from collections.abc import Callable, Hashable
from datetime import datetime, timedelta
from decimal import MAX_PREC, Context, Decimal
from typing import Any

from core.tables.types import INTEGERS, base
from core.times import BEIJING


def meaning_in(column_type: str) -> Callable[[Any], Hashable]:
    """Returns a function that gives the same result for equal values, whichever database or driver they came from."""
    kind = base(column_type)
    read = _number if kind in INTEGERS else _BY_KIND.get(kind)

    def meaning(value: Any) -> Hashable:
        if value is None or not read:
            return repr(value)
        try:
            return read(value)
        except (ValueError, ArithmeticError, RecursionError):  # such as a zero date, or infinity
            return str(value).rstrip("0").removesuffix(".") if "." in str(value) else str(value)

    return meaning


def _number(value: object) -> str:
    return str(Decimal(_BOOLEANS.get(str(value).lower(), str(value))).as_integer_ratio())


def _double(value: Any) -> str:
    return (float(value) + 0.0).hex()


def _moment(value: object) -> str:
    moment = datetime.fromisoformat(str(value))
    return str(moment.astimezone(BEIJING).replace(tzinfo=None) if moment.tzinfo else moment)


def _duration(value: object) -> str:
    if not isinstance(value, timedelta):
        hours, minutes, seconds = map(float, str(value).split(":"))
        value = timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return str(value)


def _document(text: str) -> str:
    return repr(json.loads(text, parse_float=_json_number, parse_int=_json_number, object_pairs_hook=_members))


def _json_number(text: str) -> Decimal:
    return Decimal(text).normalize(_EVERY_DIGIT) or Decimal(0)


def _members(pairs: list[tuple[str, Any]]) -> tuple[tuple[str, Any], ...]:
    """Returns an object's members in order of their keys. A repeated key stays."""
    return tuple(sorted(pairs, key=lambda pair: pair[0]))


_BOOLEANS = {"true": "1", "false": "0"}
_EVERY_DIGIT = Context(prec=MAX_PREC)
_BY_KIND: dict[str, Callable[[Any], Hashable]] = {
    **dict.fromkeys(("decimal", "year"), _number),
    **dict.fromkeys(("float", "double"), _double),
    **dict.fromkeys(("date", "datetime", "timestamp"), _moment),
    "time": _duration,
    "json": _document,
}
