"""Defines the commands `wdtsync compare` and `wdtsync import`."""

import sys

import click

from core.mysql.database import Database
from core.runtime.command import program
from core.settings.sections import SwitchSettings
from ops.options import Period, TypedTime, json_option, since_option, until_option
from ops.reporting import blind_spots
from ops.reporting.terminal import print_json
from producer.cli_options import stream_option
from schemas.declaration import Stream


@click.command()
@since_option(help="The first second, such as 2026-11-11 or 7d. [default: where our poller began]")
@until_option(help="The last second; a bare date includes that day. [default: 30 minutes ago]")
@stream_option
@json_option
def compare(since: TypedTime | None, until: TypedTime | None, streams: list[Stream], as_json: bool) -> None:
    """Set the old job's tables against ours, by day and by order, and explain each difference.

    WDTSYNC_OLD_URL and WDTSYNC_OLD_TABLE_PREFIX say where they are. It makes no ERP call, and exits 1 on a difference.

    \b
    Examples:
      wdtsync compare
      wdtsync compare --since 2026-11-11 --until 2026-11-11 --json
    """
    from ops.switching import comparing, report

    if since:
        Period.checked(since, until)
    with program(SwitchSettings, one_shot=True) as (settings, lifecycle):
        start, end = (typed.second if typed else None for typed in (since, until))
        outcomes = comparing.compare(settings, lifecycle, streams, start, end)
        unseen = blind_spots.find(blind_spots.reach_if_set(), blind_spots.shops_in(Database(settings.mysql)), streams)
        if as_json:
            print_json(report.as_json(outcomes, unseen))
        else:
            report.show(outcomes, unseen)
    sys.exit(0 if report.agrees(outcomes) else 1)


@click.command("import")
@since_option(help="Only orders last modified from this time on. [default: all]")
@until_option(help="Only orders last modified up to this time. [default: all]")
@stream_option
@click.option("--restart", is_flag=True, help="Forget this command's progress and import everything again.")
def import_(since: TypedTime | None, until: TypedTime | None, streams: list[Stream], restart: bool) -> None:
    """Publish history from the old job's tables, with no ERP call. It never replaces a version from the ERP.

    It only reads them. Keep a consumer running. After a crash or Ctrl-C, the same command goes on where it stopped.

    \b
    Example:
      wdtsync import && wdtsync verify --since 2026-01-01 --repair
    """
    from ops.switching.importing import import_orders

    if since:
        Period.checked(since, until)
    with program(SwitchSettings, one_shot=True) as (settings, lifecycle):
        import_orders(settings, lifecycle, streams, since, until, restart=restart)
