"""Command-line options that the commands which read the ERP share."""

import time

import click

from core.streams import STREAMS, Stream
from core.times import parse_time, to_text

_TOLERATED_SKEW = 600


def not_in_the_future(second: int) -> int:
    if second > time.time() + _TOLERATED_SKEW:
        raise ValueError(f"{to_text(second)} is in the future; it is now {to_text(time.time())} in Beijing")
    return second


def past_time(text: str) -> int:
    return not_in_the_future(parse_time(text))


def _streams(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> list[Stream]:
    return [stream for name, stream in STREAMS.items() if name in names or not names]


stream_option = click.option(
    "--stream",
    "streams",
    multiple=True,
    type=click.Choice(list(STREAMS)),
    callback=_streams,
    help="Only this stream; may be repeated.",
)
