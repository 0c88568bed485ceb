"""The `poller` command."""

from functools import partial

import click

from core.runtime.command import HELP_OPTIONS, program, reported, run_each
from core.runtime.lifecycle import Lifecycle
from core.settings.loader import has_only_tables, tables_in
from core.settings.sections import PollerSettings, ProgramSettings
from core.settings.sources import read_values
from core.status import metrics
from core.status.metrics_server import serve_metrics
from core.times import Window
from producer.cli_options import any_stream_option, choose, not_in_the_future, past_time
from producer.runs import continuous, one_shot
from schemas.streams import DECLARATIONS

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
def main(names: list[str], since: int | None, window: Window | str | None) -> None:
    """Read orders, transfers, shops and warehouses from Wangdiantong, and the copied tables, into Kafka.

    A second running poller stands by, and takes over when the first stops.
    Times without an offset are Beijing time.

    \b
    Examples:
      poller --since 2026-11-01
      poller --window
      poller --stream goods --window
      poller --stream trades --window '2026-11-11 00:00/2026-11-11 02:00'
    """
    if since is not None and isinstance(window, Window):
        raise click.UsageError("--since places a cursor, and --window START/END uses none. Give only one.")
    with reported():
        values = read_values()
        copied = tables_in(values)  # one may have the name of an optional stream that is off
        declared = [name for name in DECLARATIONS if name not in copied] if names or not has_only_tables(values) else []
        chosen = choose(names, [*declared, *copied])
    sources = [DECLARATIONS[name] for name in chosen if name not in copied]
    tables = [name for name in chosen if name in copied]
    if isinstance(window, Window) and tables and (names or not sources):
        raise click.UsageError(f"{tables[0]} is a copied table, which has no ranges. Use a bare --window.")
    with program(PollerSettings if sources else ProgramSettings, one_shot=window is not None) as (settings, lifecycle):
        of_erp = settings if isinstance(settings, PollerSettings) else None
        if of_erp and isinstance(window, Window):
            one_shot.run_range(of_erp, lifecycle, sources, window)
        elif window:
            jobs = [partial(one_shot.run_to_now, of_erp, lifecycle, sources, since)] if of_erp else []
            run_each([*jobs, *(partial(_copy_to_now, settings, lifecycle, table) for table in tables)])
        else:
            serve_metrics(settings, lifecycle, metrics.POLLER, longest_call=of_erp.erp.timeout if of_erp else 0)
            jobs = [partial(continuous.run, of_erp, lifecycle, sources, since)] if of_erp else []
            lifecycle.run_together([*jobs, *([partial(_keep_copying, settings, lifecycle, tables)] if tables else [])])


def _copy_to_now(settings: ProgramSettings, lifecycle: Lifecycle, stream: str) -> None:
    from producer.tables.poller import run_to_now

    run_to_now(settings, lifecycle, stream)


def _keep_copying(settings: ProgramSettings, lifecycle: Lifecycle, streams: list[str]) -> None:
    from producer.tables.poller import run

    run(settings, lifecycle, streams)
