"""Turns the version of a document, which is a pair of times, into one integer that sorts in the same way."""

from core.model.orders import Version
from core.times import to_second, to_text

_FIRST, _LAST = to_text(86400), to_text(2**32 - 1)  # the last is in 2106
_EARLY_MICROSECONDS = 600 * 10**6  # by how much a fetch may seem to come before the edit
_EXPONENT_BITS, _DIGIT_BITS = 5, 25


def as_integer(version: Version, *, erased: bool = False) -> int:
    """Returns 63 bits: 32 for the second of the edit, 30 for how much later it was fetched, and 1 for an erasure.

    So the same reading without the buyer's details replaces the one with them.
    """
    if version.is_imported:
        return version.fetched_at << 1 | erased
    second = to_second(min(max(version.modified, _FIRST), _LAST))
    delay = max(version.fetched_at - second * 10**6 + _EARLY_MICROSECONDS, 0)
    return (second << _EXPONENT_BITS + _DIGIT_BITS | _as_float(delay)) << 1 | erased


def _as_float(number: int) -> int:
    """Keeps the leading bits and their place. After a day, that still tells apart fetches that are 5 ms apart."""
    exponent = max(number.bit_length() - _DIGIT_BITS - 1, 0)
    return min((exponent << _DIGIT_BITS) + (number >> exponent), 2 ** (_EXPONENT_BITS + _DIGIT_BITS) - 1)
