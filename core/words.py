"""Holds the wording that messages share."""


def counted(number: int, noun: str, plural: str = "") -> str:
    """Returns `1 row` or `2,000 rows`. `plural` is for words that need more than an s, such as `rows are`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"
