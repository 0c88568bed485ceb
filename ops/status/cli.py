"""Defines the `wdtsync status` command."""

import sys

import click

from core.runtime.accounts import served
from core.runtime.command import reported, settings_of
from core.settings.sections import StatusSettings
from ops.options import json_option
from ops.status.accounts import Board


@click.command()
@json_option
@click.option("--watch", is_flag=True, help="Refresh every 2 seconds, until Ctrl-C.")
@click.option("--check", is_flag=True, help="Exit 1 when unhealthy.")
def status(as_json: bool, watch: bool, check: bool) -> None:
    """Show whether the pipeline is running, and up to when the tables are complete.

    It makes no ERP call, and shows what it can when Kafka or MySQL is down.

    \b
    Examples:
      wdtsync status --watch
      wdtsync status --check --json
    """
    if watch and (as_json or check):
        raise click.UsageError("--watch cannot be used with --json or --check. Leave one of them out.")
    with reported():
        board = Board(settings_of(served(), StatusSettings))
        if watch:
            board.watch()
        elif not board.show(as_json=as_json) and check:
            sys.exit(1)
