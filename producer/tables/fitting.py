"""Values that MySQL would alter without a word, and rows that Kafka would refuse."""

import json
import re
from decimal import Decimal

from core.model.orders import MOST_BYTES
from core.tables.layout import Layout, Values

_MAYBE_INEXACT = re.compile(r"[\d.]{16}|\d[eE][+-]?\d{3}")


class Fitting:
    def __init__(self, layout: Layout) -> None:
        self._documents = [(place, name) for place, (name, kind) in enumerate(layout.columns) if kind == "json"]

    def problem(self, row: Values, message: bytes) -> str | None:
        if len(message) > MOST_BYTES:
            return f"it is past the limit of {MOST_BYTES >> 20} MiB for a row"
        for place, name in self._documents:
            if isinstance(text := row[place], str) and _MAYBE_INEXACT.search(text) and _has_inexact_number(text):
                return f"MySQL's JSON would round a number in {name}; list that column under `text`"
        return None


def _has_inexact_number(document: str) -> bool:
    """MySQL keeps a JSON number as a 64-bit integer, or else as a double."""
    doubles: list[str] = []
    json.loads(
        document,
        parse_float=doubles.append,
        parse_int=lambda text: None if -(2**63) <= Decimal(text) < 2**64 else doubles.append(text),
    )
    return any(Decimal(text) != Decimal(repr(float(text))) for text in doubles)
