"""Defines the `wdtsync doctor` command."""

from functools import partial

import click

from core.runtime.accounts import run_each_account, served
from core.runtime.command import reported, settings_of, stoppable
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
    with reported():
        if not probe:
            examine()
            return
        with stoppable(one_shot=True) as lifecycle:
            settings = settings_of(served(), PollerSettings)
            run_each_account({account: partial(run_probe, own, lifecycle) for account, own in settings.items()})
