"""Reads document numbers out of text that was pasted from a chat, a label or a spreadsheet."""

import re
import string
import unicodedata
from collections.abc import Callable, Iterator

MOST_NUMBERS = 50
_MOST_CHARACTERS = 3000
_SEPARATORS = re.compile(r"[\r\n\t,、;:。]")
_LONGEST_GROUP, _LONGEST_NUMBER = 4, 32  # a label prints a long number in groups of digits
_WITHOUT_SURROUNDINGS = re.compile(r"[A-Za-z0-9](?:[!-~]*[A-Za-z0-9])?")
_WITHOUT_PUNCTUATION = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")

Pieces = list[str]  # what stood between the spaces of one number


class TooMany(ValueError):
    def __init__(self) -> None:
        super().__init__(f"Give at most {MOST_NUMBERS} numbers, in at most {_MOST_CHARACTERS:,} characters.")


def numbers_in(text: str, is_known: Callable[[str], object] = lambda _: False) -> list[str]:
    """Returns each number once. Where the text can be read in several ways, it takes one that gives a known number."""
    visible = "".join(one for one in unicodedata.normalize("NFKC", text) if unicodedata.category(one) != "Cf")
    lines = [groups for line in dict.fromkeys(_SEPARATORS.split(visible)) if (groups := _groups(line))]
    if len(text) > _MOST_CHARACTERS or sum(map(len, lines)) > 3 * MOST_NUMBERS:  # which leaves room for captions
        raise TooMany
    found = [*dict.fromkeys(number for line in lines for number in _read(line, is_known))]
    # What has no digit is a caption, as in "订单号 JY1", unless there is nothing else.
    numbers = [one for one in found if _has_digit(one) or is_known(one)] or found
    if len(numbers) > MOST_NUMBERS:
        raise TooMany
    return numbers


def _groups(line: str) -> list[Pieces]:
    """Returns the likely numbers of a line. A space may stand within a number, or between two."""
    groups: list[Pieces] = []
    for piece in line.split():
        so_far = "".join(groups[-1]) if groups else ""
        digits = piece.rstrip(string.punctuation)
        goes_on = digits.isdigit() and (len(digits) <= _LONGEST_GROUP or not _has_digit(so_far))
        if so_far and goes_on and len(so_far + piece) <= _LONGEST_NUMBER:
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return groups


def _read(line: list[Pieces], is_known: Callable[[str], object]) -> Iterator[str]:
    if is_known(whole := "".join(map("".join, line))):
        yield whole
        return
    for pieces in line:
        joined = "".join(pieces)
        likely, cut = (
            [*filter(_has_digit, one.findall(joined))] for one in (_WITHOUT_SURROUNDINGS, _WITHOUT_PUNCTUATION)
        )
        readings = [joined], [" ".join(pieces)], likely, cut, pieces
        yield from next((numbers for numbers in readings if any(map(is_known, numbers))), likely or [joined])


def _has_digit(text: str) -> bool:
    return any(one.isdigit() for one in text)
