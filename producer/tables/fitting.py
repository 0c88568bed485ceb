"""Finds rows that cannot be copied: those that MySQL would silently alter, and those too large for Kafka."""

import json
from decimal import Decimal
from typing import Any

from core.model.orders import MOST_BYTES
from core.tables.layout import Layout, Values
from producer.tables.finishing import UnreadableRow

_DEEPEST = 100


class Fitting:
    def __init__(self, layout: Layout) -> None:
        self._documents = [
            (index, layout.source_names[name]) for index, (name, kind) in enumerate(layout.columns) if kind == "json"
        ]

    def problem(self, row: Values, message: bytes) -> str | None:
        if isinstance(row, UnreadableRow):
            return row.problem
        if len(message) > MOST_BYTES:
            return f"it is past the limit of {MOST_BYTES >> 20} MiB for a row"
        for index, name in self._documents:
            if isinstance(text := row[index], str) and (harm := _harm_to(text)):
                return f"MySQL's JSON would {harm} in {name}; list that column under `text`"
        return None


def _harm_to(document: str) -> str | None:
    """Returns what MySQL would do to the document, unless it can keep it. It has 64-bit integers and doubles."""
    harms = []

    def double(text: str) -> None:
        if Decimal(text) != Decimal(repr(float(text))):
            harms.append("round a number")

    def members(pairs: list[tuple[str, Any]]) -> list[Any]:
        if len(dict(pairs)) < len(pairs):
            harms.append("drop a repeated key")
        return [value for _, value in pairs]

    try:
        nested = json.loads(
            document,
            parse_float=double,
            parse_int=lambda text: None if -(2**63) <= Decimal(text) < 2**64 else double(text),
            object_pairs_hook=members,
        )
        if _depth(nested) >= _DEEPEST:
            harms.append("refuse the deep nesting")
    except RecursionError:
        harms.append("refuse the deep nesting")
    except (ValueError, ArithmeticError):
        harms.append("refuse the text")
    return next(iter(harms), None)


def _depth(node: object) -> int:
    return 1 + max(map(_depth, node), default=0) if isinstance(node, list) else 0
