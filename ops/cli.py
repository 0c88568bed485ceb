"""The `wdtsync` command."""

import click

from core.command import HELP_OPTIONS, command
from core.settings import CommonSettings
from ops import dlq_cli, inspect_cli, mend_cli, sandbox_cli
from ops.init import initialise
from ops.verify.cli import verify


@click.group("wdtsync", context_settings=HELP_OPTIONS)
@click.version_option(package_name="wdtsync")
def main() -> None:
    """Set up, watch and mend the Wangdiantong to MySQL pipeline.

    \b
    Examples:
      wdtsync status                    is it running, and complete up to when?
      wdtsync verify --since 2h         are the tables right?
      wdtsync trace JY202611110001      where is this order?
    """


@main.command()
def init() -> None:
    """Create the topics, the database and its tables, and the targets of copied tables. Safe to repeat.

    \b
    Example:
      wdtsync init && poller --window && consumer --drain
    """
    with command(CommonSettings) as settings:
        initialise(settings)


for subcommand in (
    inspect_cli.status,
    verify,
    inspect_cli.trace,
    inspect_cli.doctor,
    mend_cli.backfill,
    mend_cli.recover,
    mend_cli.replay,
    mend_cli.resync,
    dlq_cli.dlq,
    sandbox_cli.demo,
    sandbox_cli.sandbox,
):
    main.add_command(subcommand)
