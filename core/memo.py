"""Caches the result of converting a value. An order has hundreds of values, and most were in recent orders too."""

from collections.abc import Callable
from typing import Any, TypeVar

_MOST_VALUES = 16_384
_LONGEST_TEXT = 64

T = TypeVar("T")


class Memo(dict[Any, T]):
    """A cache of `compute`'s results for short values.

    It is a dict, so that a whole row is looked up with no Python code for each value. `lru_cache` would not limit the
    size of the values.
    """

    def __init__(self, compute: Callable[[Any], T], *, integers: bool = True) -> None:
        """Starts empty. Turn `integers` off if `True` and 1, which are one key, convert to different things."""
        self._compute = compute
        self._integer = int if integers else None

    def __missing__(self, value: Any) -> T:
        result, kind = self._compute(value), type(value)
        if len(value) <= _LONGEST_TEXT if kind is str else kind is self._integer or value is None:
            if len(self) >= _MOST_VALUES:
                self.clear()
            self[value] = result
        return result
