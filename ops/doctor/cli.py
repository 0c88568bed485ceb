"""Defines the `wdtsync doctor` command."""

import click

from core.runtime.command import program, reported
from core.settings.sections import PollerSettings
from ops.doctor.probe import probe as run_probe
from ops.doctor.run import examine


@click.command()
@click.option("--probe", is_flag=True, help="Instead, find out how this ERP pages, sorts and counts, for a bug report.")
def doctor(probe: bool) -> None:
    """Check the settings, MySQL, Kafka and the ERP, and say how to fix each problem. Changes nothing.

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
