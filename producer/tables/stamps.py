"""Reads a table's `updated` column as times, whether it holds times, Unix time or text."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

import sqlalchemy as sa

from core.times import BEIJING
from producer.tables.dialects import Dialect
from producer.tables.shape import SourceColumn, SqlType
from producer.tables.verbatim import Expression, untyped

# An earlier time is a placeholder, such as 0000-00-00 or 1970-01-01, and says no more than NULL does.
FIRST_REAL_TIME = datetime.fromisoformat("1971-01-01")
SECOND, MINUTE, DAY = timedelta(seconds=1), timedelta(minutes=1), timedelta(days=1)
_LEAST_MILLISECONDS = 10**11  # 1973 in milliseconds, and 5138 in seconds
_TEXT_FORMATS = {
    "%Y-%m-%d %H:%M:%S": SECOND,
    "%Y/%m/%d %H:%M:%S": SECOND,
    "%Y-%m-%dT%H:%M:%S": SECOND,
    "%Y%m%d%H%M%S": SECOND,
    "%Y-%m-%d %H:%M": MINUTE,
    "%Y/%m/%d %H:%M": MINUTE,
    "%Y-%m-%d": DAY,
    "%Y/%m/%d": DAY,
    "%Y%m%d": DAY,
}
_AFTER_THE_SECONDS = re.compile(r"(?P<time>.*?)(?:(?<=:\d\d)(?:\.\d+)?(?P<zone>Z|[+-]\d\d:?\d\d)?)?")
_LOOSE_TEXT = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?: (\d\d?):(\d\d?)(?::(\d\d?))?)?")


class Form(NamedTuple):
    """One way in which the column's values stand for times. Within a form, a later time is a greater value."""

    column: Expression
    spell: Callable[[datetime], object]  # rounds down
    guards: Sequence[Expression] = ()  # which pick the values that have this form


@dataclass(frozen=True)
class Stamps:
    """The times in one column. A value of no known form is treated as NULL is, so that its row is never missed."""

    forms: Sequence[Form]
    parser: Callable[[str], datetime]
    unit: timedelta = SECOND
    zone: tzinfo | None = None  # None if it is the server's

    def parse(self, value: object) -> datetime | None:
        """Returns the time that a value stands for, if it is a real one."""
        with suppress(ValueError, OverflowError, OSError):
            if (moment := self.parser(str(value).strip())) >= FIRST_REAL_TIME:
                return moment
        return None

    def floor(self, moment: datetime) -> datetime:
        return _floor(moment, self.unit)

    def between(self, start: datetime, end: datetime | None = None) -> Expression:
        """Returns the condition for the times from `start` on, and before `end`. Both are rounded down."""
        return sa.or_(sa.false(), *(self.in_form(form, start, end) for form in self.forms))

    def in_form(self, form: Form, start: datetime, end: datetime | None) -> Expression:
        before_end = [form.column < untyped(form.spell(end))] if end else []
        return sa.and_(form.column >= untyped(form.spell(start)), *before_end, *form.guards)

    def timeless(self) -> Expression:
        return sa.or_(*(form.column.is_(None) for form in self.forms[:1]), sa.not_(self.between(FIRST_REAL_TIME)))


def may_hold_times(source: SqlType) -> bool:
    is_text = isinstance(source, sa.String) and not isinstance(source, sa.Enum)
    return is_text or isinstance(source, sa.DateTime | sa.Date | sa.Integer | sa.Numeric | sa.Double)


def stamps_of(column: Expression, source: SourceColumn, dialect: Dialect, samples: Callable[[], list[str]]) -> Stamps:
    """Returns the stamps of a column. `samples` is asked only for text, and gives an old value and a recent one."""
    if isinstance(source.type, sa.DateTime):
        form = Form(column, lambda moment: dialect.key_part(f"{moment:%Y-%m-%d %H:%M:%S}", source))
        return Stamps([form], _from_iso, zone=BEIJING if dialect.is_instant(source.type) else None)
    if isinstance(source.type, sa.Date):
        return Stamps([Form(column, lambda moment: f"{moment:%Y-%m-%d}")], _from_iso, DAY)
    if isinstance(source.type, sa.String):
        return _of_text(column, dialect, samples())
    boundary = untyped(_LEAST_MILLISECONDS)
    seconds = Form(column, _to_unix, [column < boundary])
    milliseconds = Form(column, lambda moment: 1000 * _to_unix(moment), [column >= boundary])
    return Stamps([seconds, milliseconds], _from_unix, zone=BEIJING)


def _of_text(column: Expression, dialect: Dialect, samples: Sequence[str]) -> Stamps:
    if not samples:
        return Stamps([], _from_iso)
    sortable = [_of_sortable_text(column, sample) for sample in samples]
    lacks_zeros = not all(sortable) and all(map(_LOOSE_TEXT.fullmatch, samples))
    if lacks_zeros and (time := dialect.text_as_time(column)) is not None:
        unit = [DAY, MINUTE, SECOND][samples[-1].count(":")]
        return Stamps([Form(time, lambda moment: str(_floor(moment, unit)))], _from_loose, unit)
    return sortable[-1] or sortable[0] or Stamps([], _from_iso)


def _of_sortable_text(column: Expression, sample: str) -> Stamps | None:
    if re.fullmatch(r"1\d{9}(\d{3})?", sample):
        form = Form(column, lambda moment: str(_to_unix(moment)).zfill(10), [_like(column, "_" * len(sample))])
        return Stamps([form], _from_unix, zone=BEIJING)
    parts = _AFTER_THE_SECONDS.fullmatch(sample)
    for pattern, unit in _TEXT_FORMATS.items():
        with suppress(ValueError):
            if parts and _from_text(pattern, sample).strftime(pattern) == parts["time"]:
                return _of_pattern(column, pattern, unit, parts["zone"] or "")
    return None


def _of_pattern(column: Expression, pattern: str, unit: timedelta, zone: str) -> Stamps:
    """Returns the stamps of text that has all its leading zeros, and so sorts as its times do."""
    like = re.sub(r"\d", "_", FIRST_REAL_TIME.strftime(pattern)) + f"%{zone}"
    form = Form(column, lambda moment: moment.strftime(pattern), [_like(column, like)])
    offset = datetime.strptime(zone, "%z").tzinfo if zone else None
    return Stamps([form], lambda text: _from_text(pattern, text), unit, offset)


def _floor(moment: datetime, unit: timedelta) -> datetime:
    return moment - (moment - FIRST_REAL_TIME) % unit


def _like(column: Expression, pattern: str) -> Expression:
    return column.like(untyped(pattern))


def _from_iso(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment.astimezone(BEIJING).replace(tzinfo=None) if moment.tzinfo else moment


def _from_text(pattern: str, text: str) -> datetime:
    return datetime.strptime(text[: len(FIRST_REAL_TIME.strftime(pattern))], pattern)  # noqa: DTZ007


def _from_loose(text: str) -> datetime:
    if not (parts := _LOOSE_TEXT.match(text)):
        raise ValueError(text)
    return datetime.fromisoformat("{}-{:0>2}-{:0>2} {:0>2}:{:0>2}:{:0>2}".format(*parts.groups("0")))


def _from_unix(text: str) -> datetime:
    number = float(text)
    seconds = number / 1000 if number >= _LEAST_MILLISECONDS else number
    return datetime.fromtimestamp(seconds, BEIJING).replace(tzinfo=None)


def _to_unix(moment: datetime) -> int:
    return int(moment.replace(tzinfo=BEIJING).timestamp())
