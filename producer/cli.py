"""The `poller` command."""

import time

import click

from core.command import HELP_OPTIONS, program
from core.settings import PollerSettings
from core.streams import STREAMS
from core.times import Window, parse_time, to_text
from producer.poller import Poller

_UP_TO_NOW = "now"
_TOLERATED_SKEW = 600


def _not_in_the_future(second: int) -> int:
    if second > time.time() + _TOLERATED_SKEW:
        raise ValueError(f"{to_text(second)} is in the future; it is now {to_text(time.time())} in Beijing")
    return second


def _since(text: str) -> int:
    return _not_in_the_future(parse_time(text))


def _window(text: str) -> Window | str:
    if text == _UP_TO_NOW:
        return text
    window = Window.parse(text)
    _not_in_the_future(window.start)
    return window


@click.command("poller", context_settings=HELP_OPTIONS)
@click.option(
    "--stream",
    "names",
    multiple=True,
    type=click.Choice(list(STREAMS)),
    help="Only this stream; may be repeated.",
)
@click.option(
    "--since",
    type=_since,
    metavar="TIME",
    help="Where a cursor that does not exist yet starts. [default: today 00:00]",
)
@click.option(
    "--window",
    type=_window,
    is_flag=False,
    flag_value=_UP_TO_NOW,
    metavar="[START/END]",
    help="Run once: from the cursors up to now, or over this range, leaving the cursors alone.",
)
@click.version_option(package_name="wdtsync")
def main(names: tuple[str, ...], since: int | None, window: Window | str | None) -> None:
    """Read orders and transfers from Wangdiantong and publish them to Kafka.

    Times without an offset are Beijing time.

    \b
    Examples:
      poller --since 2026-11-01
      poller --window
      poller --stream trades --window '2026-11-11 00:00/2026-11-11 02:00'
    """
    if since is not None and isinstance(window, Window):
        raise click.UsageError("--since places a cursor, and --window START/END uses none. Give only one.")
    streams = [stream for name, stream in STREAMS.items() if name in names or not names]
    with program(PollerSettings, one_shot=window is not None) as (settings, lifecycle):
        poller = Poller(settings, streams, lifecycle)
        if isinstance(window, Window):
            poller.run_range(window)
        elif window:
            poller.run_to_now(since)
        else:
            poller.run(since)
