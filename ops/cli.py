"""Defines the `wdtsync` command, and lists its subcommands."""

import click

from core.runtime.command import HELP_OPTIONS, command
from core.settings.loader import turned_on
from core.settings.sections import BaseSettings, CommonSettings
from core.settings.sources import read_values
from ops.alerts.cli import alerts
from ops.close.cli import close
from ops.console.cli import console
from ops.dlq import cli as dlq_cli
from ops.doctor.cli import doctor
from ops.repair import cli as repair_cli
from ops.sandbox.cli import demo, sandbox
from ops.setup import dba_script
from ops.setup.init import initialise
from ops.status.cli import status
from ops.switching.cli import compare, import_
from ops.trace.cli import trace
from ops.vanished.cli import vanished
from ops.verify.cli import verify


@click.group("wdtsync", context_settings=HELP_OPTIONS)
@click.version_option(package_name="wdtsync")
def main() -> None:
    """Set up, watch and repair the Wangdiantong to MySQL pipeline.

    \b
    Examples:
      wdtsync status                    is it running, and complete up to when?
      wdtsync verify --since 2h         are the tables right?
      wdtsync trace JY202611110001      where is this order?
      wdtsync close --month 2026-11     the month's figures, as a workbook
      wdtsync console                   all of this in a browser
    """


@main.command()
@click.option("--print-sql", is_flag=True, help="Change nothing, and print the SQL that a DBA should run first.")
def init(print_sql: bool) -> None:
    """Create the topics, the database and its tables, and the targets of copied tables. Safe to repeat.

    A stream that is off by default gets its topic and tables only when you run this with the stream turned on.

    \b
    Examples:
      wdtsync init && poller --window && consumer --drain
      wdtsync init --print-sql > tables.sql
    """
    if print_sql:
        with command(BaseSettings) as of_mysql:
            click.echo(dba_script.script(of_mysql, turned_on(read_values())).encode())  # UTF-8 in any locale
        return
    with command(CommonSettings) as settings:
        initialise(settings, turned_on(read_values()))


for subcommand in (
    status,
    verify,
    trace,
    close,
    console,
    doctor,
    repair_cli.backfill,
    repair_cli.recover,
    repair_cli.replay,
    repair_cli.resync,
    repair_cli.accept,
    repair_cli.confirm_key,
    vanished,
    dlq_cli.dlq,
    alerts,
    compare,
    import_,
    demo,
    sandbox,
):
    main.add_command(subcommand)
