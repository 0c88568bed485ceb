"""Beijing time and windows of it. A time is whole Unix seconds in code, and text outside."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

BEIJING = timezone(timedelta(hours=8))

_TYPED_TIME = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:(?:\s+|T)(\d\d?)(:\d\d.*))?", re.ASCII)


def to_text(second: float) -> str:
    """The ERP's and MySQL's form, `2026-11-11 08:00:00`."""
    return datetime.fromtimestamp(second, BEIJING).strftime("%Y-%m-%d %H:%M:%S")


def to_second(moment: datetime | str) -> int:
    """Takes a time with no offset as Beijing time."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    return int(moment.replace(tzinfo=moment.tzinfo or BEIJING).timestamp())


def start_of_day(second: float) -> int:
    return to_second(to_text(second)[:10])


def parse_time(text: str, *, default_clock: str = "00:00:00") -> int:
    """Reads a time as people type it. A bare date gets `default_clock`."""
    try:
        if not (match := _TYPED_TIME.fullmatch(text.strip())):
            raise ValueError("write it like 2026-11-11, '2026-11-11 08:00' or 2026-11-11T08:00:00+08:00")
        year, month, day, hour, rest = match.groups()
        if int(year) < 1971:
            raise ValueError("the year is before 1971")
        clock = f"{hour:0>2}{rest}" if hour else default_clock
        return to_second(f"{year}-{month:0>2}-{day:0>2} {clock}")
    except ValueError as error:
        raise ValueError(f"{text!r} is not a time: {error}") from None


@dataclass(frozen=True, order=True)
class Window:
    """A range of `modified`, both ends included."""

    start: int
    end: int

    @classmethod
    def parse(cls, text: str) -> "Window":
        """Reads START/END. A bare date as END means the end of that day."""
        # Dates may hold slashes too, so split at the one before END's year.
        ends = re.split(r"/(?=\s*\d{4})", text)
        if len(ends) != 2:
            raise ValueError(f"{text!r} is not START/END, such as '2026-11-11 08:00/2026-11-11 12:00'")
        window = cls(parse_time(ends[0]), parse_time(ends[1], default_clock="23:59:59"))
        if window.start > window.end:
            raise ValueError(f"{text!r} ends before it starts")
        return window

    @property
    def seconds(self) -> int:
        return self.end - self.start + 1

    def first(self, seconds: int) -> "Window":
        return Window(self.start, min(self.end, self.start + seconds - 1))

    def __contains__(self, second: int) -> bool:
        return self.start <= second <= self.end

    def __str__(self) -> str:
        return f"{to_text(self.start)}/{to_text(self.end)}"


def merge(windows: Iterable[Window], *, apart: int) -> list[Window]:
    """Joins those that overlap or have at most `apart` seconds between them."""
    merged: list[Window] = []
    for window in sorted(windows):
        if merged and window.start <= merged[-1].end + 1 + apart:
            merged[-1] = Window(merged[-1].start, max(merged[-1].end, window.end))
        else:
            merged.append(window)
    return merged
