"""The `poller` command."""

import click

from core import metrics
from core.command import HELP_OPTIONS, program
from core.monitor import serve_metrics
from core.settings import PollerSettings
from core.streams import Source
from core.times import Window
from producer import poller
from producer.options import any_stream_option, not_in_the_future, past_time

_UP_TO_NOW = "now"


def _window(text: str) -> Window | str:
    if text == _UP_TO_NOW:
        return text
    window = Window.parse(text)
    not_in_the_future(window.start)
    return window


@click.command("poller", context_settings=HELP_OPTIONS)
@any_stream_option
@click.option(
    "--since",
    type=past_time,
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
def main(streams: list[Source], since: int | None, window: Window | str | None) -> None:
    """Read orders, transfers, shops and warehouses from Wangdiantong and publish them to Kafka.

    A second running poller stands by, and takes over when the first stops.
    Times without an offset are Beijing time.

    \b
    Examples:
      poller --since 2026-11-01
      poller --window
      poller --stream trades --window '2026-11-11 00:00/2026-11-11 02:00'
    """
    if since is not None and isinstance(window, Window):
        raise click.UsageError("--since places a cursor, and --window START/END uses none. Give only one.")
    with program(PollerSettings, one_shot=window is not None) as (settings, lifecycle):
        if isinstance(window, Window):
            poller.run_range(settings, lifecycle, streams, window)
        elif window:
            poller.run_to_now(settings, lifecycle, streams, since)
        else:
            serve_metrics(settings, lifecycle, metrics.POLLER, longest_call=settings.erp.timeout)
            poller.run(settings, lifecycle, streams, since)
