"""Remembers what values turn into. An order has hundreds, and most were in the orders just before it."""

from collections.abc import Callable
from typing import Any, TypeVar

_MOST_VALUES = 16_384
_LONGEST_TEXT = 64

T = TypeVar("T")


class Memo(dict[Any, T]):
    """A dict, so that a whole row is looked up with no Python code for each value. `lru_cache` has no bound on size."""

    def __init__(self, compute: Callable[[Any], T], *, integers: bool = True) -> None:
        """`integers` must be off where `True` and 1, which are one key, turn into different things."""
        self._compute = compute
        self._integer = int if integers else None

    def __missing__(self, value: Any) -> T:
        result, kind = self._compute(value), type(value)
        if len(value) <= _LONGEST_TEXT if kind is str else kind is self._integer or value is None:
            if len(self) >= _MOST_VALUES:
                self.clear()
            self[value] = result
        return result
