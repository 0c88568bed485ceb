"""Reads and writes Beijing time, and ranges of it. A time is whole Unix seconds in code, and text outside."""

import re
import time
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

BEIJING = timezone(timedelta(hours=8))
LAST_SECOND = 2**37  # some time in the year 6325

_TYPED_TIME = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:(?:\s+|T)(\d\d?)(:\d\d.*))?", re.ASCII)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_AGO = r"(?i:now|(\d{1,9}(?:\.\d+)?)\s*([smhdw])(?:\s+ago)?)"
_EARLIEST = 365 * 86400  # 1971


def to_text(second: float) -> str:
    """Returns the time as the ERP and MySQL write it: `2026-11-11 08:00:00`."""
    return datetime.fromtimestamp(second, BEIJING).strftime("%Y-%m-%d %H:%M:%S")


def to_second(moment: datetime | str) -> int:
    """Returns the time in Unix seconds. A time with no offset is taken as Beijing time."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    return int(moment.replace(tzinfo=moment.tzinfo or BEIJING).timestamp())


def from_microseconds(unix: int) -> datetime:
    return datetime.fromtimestamp(0, BEIJING) + timedelta(microseconds=unix)


def start_of_day(second: float) -> int:
    return to_second(to_text(second)[:10])


def seconds_ago(text: str) -> int | None:
    """Returns how many seconds ago `2h` or `now` is, or None for any other kind of text."""
    if not (match := re.fullmatch(_AGO, unicodedata.normalize("NFKC", text).strip())):
        return None
    return round(float(match[1]) * _UNITS[match[2].lower()]) if match[1] else 0


def duration(seconds: float) -> str:
    """Returns a rough length of time for people to read, such as `15 min`."""
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def parse_time(text: str, *, default_clock: str = "00:00:00") -> int:
    """Reads a time as people type it. A bare date gets `default_clock`."""
    try:
        if (ago := seconds_ago(text)) is not None:
            second = int(time.time()) - ago
        elif match := _TYPED_TIME.fullmatch(unicodedata.normalize("NFKC", text).strip()):  # for a Chinese keyboard
            year, month, day, hour, rest = match.groups()
            second = to_second(f"{year}-{month:0>2}-{day:0>2} {f'{hour:0>2}{rest}' if hour else default_clock}")
        else:
            raise ValueError(
                "write it like 2026-11-11, '2026-11-11 08:00', 2026-11-11T08:00:00+08:00, or 2h for two hours ago"
            )
        if second < _EARLIEST:
            raise ValueError("the year is before 1971")
        return second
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
        # Dates may hold slashes too, so split at the one before END's year, or before a `2h`.
        ends = re.split(r"(?i)/(?=\s*(?:\d{4}|[\d.]+\s*[smhdw]\b|now))", text)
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

    def overlaps(self, other: "Window") -> bool:
        return self.start <= other.end and other.start <= self.end

    def __contains__(self, second: int) -> bool:
        return self.start <= second <= self.end

    def __str__(self) -> str:
        return f"{to_text(self.start)}/{to_text(self.end)}"


def merge(windows: Iterable[Window], *, apart: int) -> list[Window]:
    """Joins the windows that overlap or have at most `apart` seconds between them."""
    merged: list[Window] = []
    for window in sorted(windows):
        if merged and window.start <= merged[-1].end + 1 + apart:
            merged[-1] = Window(merged[-1].start, max(merged[-1].end, window.end))
        else:
            merged.append(window)
    return merged


def without(window: Window, holes: Iterable[Window]) -> list[Window]:
    """Returns the parts of the window that lie in none of the holes."""
    parts, start = [], window.start
    for hole in sorted(hole for hole in holes if hole.overlaps(window)):
        parts.append(Window(start, hole.start - 1))
        start = max(start, hole.end + 1)
    return [part for part in (*parts, Window(start, window.end)) if part.seconds > 0]
