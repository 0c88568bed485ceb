"""The `poller` command."""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import click

from core import current_account
from core.current_account import DEFAULT
from core.runtime.account_option import for_all_accounts
from core.runtime.accounts import in_turn, run_accounts, served
from core.runtime.command import HELP_OPTIONS, reported, run_each, stoppable
from core.runtime.lifecycle import Lifecycle
from core.runtime.logs import configure_logs
from core.settings.accounts import account_values
from core.settings.loader import edition_in, has_only_tables, load_settings, tables_in
from core.settings.sections import PollerSettings, ProgramSettings
from core.settings.sources import variable
from core.status import metrics
from core.status.metrics_server import serve_metrics
from core.times import Window
from producer.cli_options import any_stream_option, choose, not_in_the_future, past_time
from producer.runs import continuous, one_shot
from schemas.declaration import Declaration
from schemas.streams import DECLARATIONS

_UP_TO_NOW = "now"


class _Plan(NamedTuple):
    """What to read for one account."""

    settings: ProgramSettings
    sources: list[Declaration]
    tables: list[str]

    @property
    def of_erp(self) -> PollerSettings | None:
        return self.settings if isinstance(self.settings, PollerSettings) else None


def _window(text: str) -> Window | str:
    if text == _UP_TO_NOW:
        return text
    window = Window.parse(text)
    not_in_the_future(window.start)
    return window


@for_all_accounts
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
    with reported(), stoppable(one_shot=window is not None) as lifecycle:
        accounts = served()
        known = in_turn(accounts, partial(_known_streams, is_named=bool(names)))
        if len(accounts) > 1 and DEFAULT in known and variable("erp", "sid") not in (top := account_values(DEFAULT)):
            # What the top level says of the ERP is then only there to be shared.
            known[DEFAULT] = [] if isinstance(window, Window) and not names else [*tables_in(top)]
        chosen = choose(names, [*dict.fromkeys(name for own in known.values() for name in own)])
        wanted = [account for account, own in known.items() if {*own} & {*chosen}]
        own_names = {account: [name for name in known[account] if name in chosen] for account in wanted}
        plans = in_turn(wanted, lambda: _plan(own_names[current_account.chosen()], window, is_named=bool(names)))
        configure_logs(plans[wanted[0]].settings.log.level)
        if window is None:
            longest = max((one.of_erp.erp.timeout for one in plans.values() if one.of_erp), default=0)
            serve_metrics(
                {name: one.settings for name, one in plans.items()}, lifecycle, metrics.POLLER, longest_call=longest
            )
        jobs = {account: partial(_run, plan, since, window) for account, plan in plans.items()}
        run_accounts(jobs, lifecycle, one_shot=window is not None)


def _known_streams(*, is_named: bool) -> list[str]:
    values = account_values()
    copied = tables_in(values)  # one may have the name of an optional stream that is off
    declared = [name for name in DECLARATIONS if name not in copied] if is_named or not has_only_tables(values) else []
    return [*declared, *copied]


def _plan(names: Collection[str], window: Window | str | None, *, is_named: bool) -> _Plan:
    values = account_values()
    tables = [name for name in names if name in tables_in(values)]
    sources = [edition_in(values).declarations[name] for name in names if name not in tables]
    if isinstance(window, Window) and tables and (is_named or not sources):
        raise click.UsageError(f"{tables[0]} is a copied table, which has no ranges. Use a bare --window.")
    return _Plan(load_settings(PollerSettings if sources else ProgramSettings), sources, tables)


def _run(plan: _Plan, since: int | None, window: Window | str | None, lifecycle: Lifecycle) -> None:
    settings, sources, tables, of_erp = *plan, plan.of_erp
    if of_erp and isinstance(window, Window):
        one_shot.run_range(of_erp, lifecycle, sources, window)
    elif window:
        jobs = [partial(one_shot.run_to_now, of_erp, lifecycle, sources, since)] if of_erp else []
        run_each([*jobs, *(partial(_copy_to_now, settings, lifecycle, table) for table in tables)])
    else:
        jobs = [partial(continuous.run, of_erp, lifecycle, sources, since)] if of_erp else []
        lifecycle.run_together([*jobs, *([partial(_keep_copying, settings, lifecycle, tables)] if tables else [])])


def _copy_to_now(settings: ProgramSettings, lifecycle: Lifecycle, stream: str) -> None:
    from producer.tables.poller import run_to_now

    run_to_now(settings, lifecycle, stream)


def _keep_copying(settings: ProgramSettings, lifecycle: Lifecycle, streams: list[str]) -> None:
    from producer.tables.poller import run

    run(settings, lifecycle, streams)
