"""Holds the wording that messages share."""

from collections.abc import Iterable


def counted(number: int, noun: str, plural: str = "") -> str:
    """Returns `1 row` or `2,000 rows`. `plural` is for words that need more than an s, such as `rows are`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"


def either(words: Iterable[str]) -> str:
    """Returns `a, b or c`, with each word once."""
    *others, last = [*dict.fromkeys(words)] or [""]
    return f"{', '.join(others)} or {last}" if others else last
