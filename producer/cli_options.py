"""Command-line options that the commands which read the ERP share."""

import time
from collections.abc import Collection, Sequence

import click

from core.errors import SettingsError
from core.runtime.command import reported
from core.settings.accounts import account_values
from core.settings.loader import edition_in, enabled_streams
from core.times import parse_time, to_text
from schemas.declaration import Stream
from schemas.streams import STREAMS

_TOLERATED_SKEW = 600


def not_in_the_future(second: int) -> int:
    if second > time.time() + _TOLERATED_SKEW:
        raise ValueError(f"{to_text(second)} is in the future; it is now {to_text(time.time())} in Beijing")
    return second


def past_time(text: str) -> int:
    return not_in_the_future(parse_time(text))


def choose(typed: Sequence[str], known: Collection[str]) -> list[str]:
    """Returns the streams that `--stream` names, or all. It is called late, as the settings add copied tables."""
    if unknown := [name for name in typed if name not in known]:
        raise SettingsError(f"--stream: {unknown[0]!r} is not one of {', '.join(known)}.")
    return [name for name in known if name in typed or not typed]


def _named_or_enabled(names: Sequence[str]) -> list[Stream]:
    with reported():
        values = account_values()
        return (
            [edition_in(values).streams[name] for name in choose(names, STREAMS)] if names else enabled_streams(values)
        )


stream_option = click.option(
    "--stream",
    "streams",
    multiple=True,
    type=click.Choice(list(STREAMS)),
    callback=lambda _, __, names: _named_or_enabled(names),
    help="Only this stream; may be repeated. [default: all that are enabled]",
)
any_stream_option = click.option(
    "--stream",
    "names",
    multiple=True,
    metavar="NAME",
    callback=lambda _, __, names: [name.lower() for name in names],
    help="Only this stream, such as trades, transfers or a copied table's; may be repeated.",
)
