"""Defines the `wdtsync` command, and lists its subcommands."""

import click

from core.runtime.account_option import for_all_accounts, for_one_account
from core.runtime.command import HELP_OPTIONS
from ops.alerts.cli import alerts
from ops.close.cli import close
from ops.console.cli import console
from ops.dlq import cli as dlq_cli
from ops.doctor.cli import doctor
from ops.forget.cli import forget
from ops.mirror.cli import mirror, tail
from ops.repair import cli as repair_cli
from ops.run.cli import run
from ops.sandbox.cli import demo, sandbox
from ops.setup.cli import init
from ops.status.cli import status
from ops.switching.cli import compare, import_
from ops.trace.cli import trace
from ops.vanished.cli import vanished
from ops.verify.cli import verify


@for_all_accounts
@click.group("wdtsync", context_settings=HELP_OPTIONS)
@click.version_option(package_name="wdtsync")
def main() -> None:
    """Set up, watch and repair the Wangdiantong to MySQL pipeline.

    \b
    Examples:
      wdtsync run                       run everything on this machine
      wdtsync status                    is it running, and complete up to when?
      wdtsync verify --since 2h         are the tables right?
      wdtsync trace JY202611110001      where is this order?
      wdtsync close --month 2026-11     the month's figures, as a workbook
      wdtsync console                   all of this in a browser
    """


for subcommand in (run, init, status, close, console, doctor, alerts, mirror):
    main.add_command(for_all_accounts(subcommand))
for subcommand in (
    verify,
    trace,
    tail,
    forget,
    repair_cli.backfill,
    repair_cli.recover,
    repair_cli.replay,
    repair_cli.resync,
    repair_cli.accept,
    repair_cli.confirm_key,
    vanished,
    dlq_cli.dlq,
    compare,
    import_,
):
    main.add_command(for_one_account(subcommand))
for subcommand in (demo, sandbox):
    main.add_command(subcommand)
