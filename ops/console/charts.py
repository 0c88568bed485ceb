"""Works out where the bars of a chart and the parts of a timeline go. Every position is a percentage, for SVG."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from core.status.stored_state import StreamState
from core.times import Window, merge

_THINNEST = 0.6  # so that one doubtful second can be seen

Amount = int | Decimal


class Span(NamedTuple):
    start: float
    size: float


class Scale(NamedTuple):
    """A range that has round ends and includes zero."""

    low: int
    high: int
    step: int

    @classmethod
    def of(cls, values: Sequence[Amount]) -> "Scale":
        low, high = min([0, *values]), max([1, *values])
        rough = max(float(high - low) / 4, 1)
        power = 10 ** math.floor(math.log10(rough))
        step = next(times * power for times in (1, 2, 5, 10) if times * power >= rough)
        return cls(math.floor(low / step) * step, math.ceil(high / step) * step, step)

    @property
    def ticks(self) -> range:
        return range(self.high, self.low - 1, -self.step)

    def place(self, value: Amount) -> float:
        return round(100 * float(value - self.low) / (self.high - self.low), 3)

    def bar(self, value: Amount) -> Span:
        start, end = sorted([self.place(0), self.place(value)])
        return Span(start, round(end - start, 3))


class Column(NamedTuple):
    label: str
    title: str
    values: Sequence[Amount]  # one for each series


class Part(NamedTuple):
    kind: Literal["complete", "waiting", "doubt"]
    window: Window
    span: Span


def timeline(stream: StreamState, axis: Window) -> list[Part]:
    """Returns the parts of the axis in the order in which they are drawn. What none covers has not been read."""
    if stream.read_from is None:
        return []
    since, through = stream.positions["complete_from"], stream.positions["complete_through"]
    doubts = merge([*stream.unproven, *stream.lost_ranges, *stream.letter_times], apart=axis.seconds // 200)
    parts = [_part("waiting", Window(through + 1 if through else stream.read_from, axis.end), axis)]
    if since and through:
        parts.insert(0, _part("complete", Window(since, through), axis))
    parts += [_part("doubt", window, axis) for window in doubts]
    return [part for part in parts if part.window.seconds > 0 and part.window.overlaps(axis)]


def _part(kind: Literal["complete", "waiting", "doubt"], window: Window, axis: Window) -> Part:
    start, end = (
        100 * (min(max(one, axis.start), axis.end) - axis.start) / axis.seconds for one in (window.start, window.end)
    )
    size = max(end - start, _THINNEST)
    return Part(kind, window, Span(round(min(start, 100 - size), 3), round(size, 3)))
