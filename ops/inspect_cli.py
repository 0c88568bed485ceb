"""The commands that look: `status`, `trace` and `doctor`."""

import sys

import click

from core.runtime.command import command, program, reported
from core.settings.sections import PollerSettings, StatusSettings
from ops.doctor.probe import probe as run_probe
from ops.doctor.run import examine
from ops.options import archive_option, json_option, split_numbers
from ops.status import report as status_report
from ops.trace import report as trace_report
from ops.trace import tracing
from producer.connections import Connections
from producer.erp.budget import Priority
from producer.options import stream_option
from schemas.declaration import Stream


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
        raise click.UsageError("--watch is for a person, and goes with neither --json nor --check.")
    with command(StatusSettings) as settings:
        if watch:
            status_report.watch(settings)
        elif not status_report.show(settings, as_json=as_json) and check:
            sys.exit(1)


@click.command()
@click.argument("number")
@stream_option
@archive_option
def trace(number: str, streams: list[Stream], no_archive: bool) -> None:
    """Show one order in the ERP, Kafka and MySQL, or why it is not there.

    NUMBER is a trade_no or transfer_no. Exits 1 if nothing has it, or a place could not be asked.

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
        trace_report.show(result, settings)
    sys.exit(0 if (result.id or result.unusable or result.letters) and not result.errors else 1)


@click.command()
@click.option("--probe", is_flag=True, help="Instead, find out how this ERP pages, sorts and counts, for a bug report.")
def doctor(probe: bool) -> None:
    """Check the settings, MySQL, Kafka and the ERP, and say how to mend each. Changes nothing.

    \b
    Examples:
      wdtsync doctor
      wdtsync doctor --probe > probe.txt
    """
    if probe:
        with program(PollerSettings, one_shot=True) as (settings, lifecycle):
            run_probe(settings, lifecycle)
    else:
        with reported():
            examine()
