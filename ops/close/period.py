"""Reads the period to close as people type it, and names it."""

import calendar
import re
import unicodedata
from datetime import date

from core.times import Window, to_second, to_text
from ops.close.language import Phrase

_MONTH = re.compile(r"(\d{4})(?:\s*[-/.年]\s*(\d\d?)\s*(?:月份?)?|(\d\d))", re.ASCII)


def parse_month(text: str) -> Window:
    match = _MONTH.fullmatch(unicodedata.normalize("NFKC", text).strip())
    if not match:
        raise ValueError(f"{text!r} is not a month: write it like 2026-11, 2026/11, 202611 or 2026年11月")
    year, month = int(match[1]), int(match[2] or match[3])
    if not 1 <= month <= 12:
        raise ValueError(f"{text!r} is not a month: a year has no month {month}")
    if year < 1971:
        raise ValueError(f"{text!r} is not a month: the year is before 1971")
    return _month(year, month)


def title(period: Window) -> Phrase:
    since, until = _ends(period)
    if _is_month(period):
        year, month = int(since[:4]), int(since[5:7])
        return Phrase(f"{calendar.month_name[month]} {year}", f"{year}年{month}月")
    return Phrase(f"{since} to {until}", f"{since} 至 {until}")


def file_name(period: Window) -> str:
    since, until = (end.replace(" ", "T").replace(":", "") for end in _ends(period))
    return f"close-{since[:7]}.xlsx" if _is_month(period) else f"close-{since}_{until}.xlsx"


def day_of(second: int) -> date:
    return date.fromisoformat(to_text(second)[:10])


def _ends(period: Window) -> tuple[str, str]:
    return to_text(period.start).removesuffix(" 00:00:00"), to_text(period.end).removesuffix(" 23:59:59")


def _is_month(period: Window) -> bool:
    since = to_text(period.start)
    return period == _month(int(since[:4]), int(since[5:7]))


def _month(year: int, month: int) -> Window:
    last_day = calendar.monthrange(year, month)[1]
    return Window(to_second(f"{year}-{month:02}-01"), to_second(f"{year}-{month:02}-{last_day} 23:59:59"))
