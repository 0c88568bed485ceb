"""Reads document numbers out of text that was pasted from a chat, a label or a spreadsheet."""

import re
import unicodedata

MOST_NUMBERS = 50
MOST_CHARACTERS = 3000
_SEPARATORS = re.compile(r"[\r\n\t,、;:。]")
_WRAPPING = "'\"`“”‘’=【】[]"  # exports put some of these around a long number, to keep it text
_LONGEST_GROUP = 6  # digits that are printed together within a longer number

Pieces = list[str]  # what stood between the spaces of one number


class TooMany(ValueError):
    pass


def lines_of(text: str) -> list[list[Pieces]]:
    """Returns the likely numbers of each line. A space may stand within a number, or between two."""
    visible = "".join(one for one in unicodedata.normalize("NFKC", text) if unicodedata.category(one) != "Cf")
    lines = [numbers for line in dict.fromkeys(_SEPARATORS.split(visible)) if (numbers := _numbers(line))]
    # What has no digit is a caption, as in "订单号: JY1", unless there is nothing else.
    lines = [line for line in lines if any(map(_has_digit, map("".join, line)))] or lines
    if len(text) > MOST_CHARACTERS or sum(map(len, lines)) > MOST_NUMBERS:
        raise TooMany(f"Give at most {MOST_NUMBERS} numbers, in at most {MOST_CHARACTERS:,} characters.")
    return lines


def _numbers(line: str) -> list[Pieces]:
    numbers: list[Pieces] = []
    for piece in filter(None, (one.strip(_WRAPPING) for one in line.split())):
        if numbers and piece.isdigit() and (len(piece) <= _LONGEST_GROUP or not _has_digit(numbers[-1][-1])):
            numbers[-1].append(piece)
        else:
            numbers.append([piece])
    return numbers


def _has_digit(text: str) -> bool:
    return any(one.isdigit() for one in text)
