"""Command-line options that the commands which read the ERP share."""

import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from core.streams import SOURCES, STREAMS, Source
from core.times import parse_time, to_text

_TOLERATED_SKEW = 600

F = TypeVar("F", bound=Callable[..., Any])


def not_in_the_future(second: int) -> int:
    if second > time.time() + _TOLERATED_SKEW:
        raise ValueError(f"{to_text(second)} is in the future; it is now {to_text(time.time())} in Beijing")
    return second


def past_time(text: str) -> int:
    return not_in_the_future(parse_time(text))


def _choice_of(streams: Mapping[str, Source]) -> Callable[[F], F]:
    return click.option(
        "--stream",
        "streams",
        multiple=True,
        type=click.Choice(list(streams)),
        callback=lambda _, __, names: [stream for name, stream in streams.items() if name in names or not names],
        help="Only this stream; may be repeated.",
    )


stream_option = _choice_of(STREAMS)
any_stream_option = _choice_of(SOURCES)
