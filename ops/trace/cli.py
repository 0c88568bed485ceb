"""Defines the `wdtsync trace` command."""

import sys

import click

from core.runtime.command import program
from core.settings.sections import PollerSettings
from ops.options import archive_option, split_numbers
from ops.trace import report, tracing
from producer.cli_options import stream_option
from producer.connections import Connections
from producer.erp.budget import Priority
from schemas.declaration import Stream


@click.command()
@click.argument("number")
@stream_option
@archive_option
def trace(number: str, streams: list[Stream], no_archive: bool) -> None:
    """Show one order in the ERP, Kafka and MySQL, or why it is not there.

    NUMBER is the ERP's own number of any document, such as a trade_no or refund_no. It also lists the documents that
    follow from it, such as an order's stock-outs and refunds. Exits 1 if nothing has it, or a place could not be asked.

    \b
    Example:
      wdtsync trace JY202611110001
    """
    number, *others = split_numbers([number])
    if others:
        raise click.UsageError("Give one NUMBER at a time.")
    with program(PollerSettings, one_shot=True) as (settings, lifecycle):
        # Only a few calls, for a person who waits, and with MySQL down too.
        result = tracing.trace(Connections(settings, lifecycle, Priority.LIVE), streams, number, archive=not no_archive)
        report.show(result, settings)
    sys.exit(0 if (result.id or result.unusable or result.letters) and not result.errors else 1)
