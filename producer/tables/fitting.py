"""Finds rows that cannot be copied: those that MySQL would silently alter, and those too large for Kafka."""

import json
import re
from decimal import Decimal

from core.model.orders import MOST_BYTES
from core.tables.layout import Layout, Values

_MAYBE_INEXACT = re.compile(r"[\d.]{16}|\d[eE][+-]?\d{3}")


class Fitting:
    def __init__(self, layout: Layout) -> None:
        self._documents = [(index, name) for index, (name, kind) in enumerate(layout.columns) if kind == "json"]

    def problem(self, row: Values, message: bytes) -> str | None:
        if len(message) > MOST_BYTES:
            return f"it is past the limit of {MOST_BYTES >> 20} MiB for a row"
        for index, name in self._documents:
            if isinstance(text := row[index], str) and _MAYBE_INEXACT.search(text) and _has_inexact_number(text):
                return f"MySQL's JSON would round a number in {name}; list that column under `text`"
        return None


def _has_inexact_number(document: str) -> bool:
    """Returns whether MySQL would round a number in it. MySQL keeps each as a 64-bit integer or as a double."""
    doubles: list[str] = []
    json.loads(
        document,
        parse_float=doubles.append,
        parse_int=lambda text: None if -(2**63) <= Decimal(text) < 2**64 else doubles.append(text),
    )
    return any(Decimal(text) != Decimal(repr(float(text))) for text in doubles)
