"""Defines the `wdtsync alerts` command."""

from functools import partial

import click

from core.runtime.accounts import run_accounts, run_each_account, served
from core.runtime.command import reported, settings_of, stoppable
from core.settings.sections import AlertingSettings
from core.status.metrics_server import serve_metrics
from ops.alerts.watcher import send_test, watch


@click.command()
@click.option("--once", is_flag=True, help="Look once and exit, for cron.")
@click.option("--test", is_flag=True, help="Only send a test message.")
def alerts(once: bool, test: bool) -> None:
    """Tell DingTalk, WeCom, Feishu or a webhook once when something is wrong, and once when it is right again.

    It runs until stopped, and makes no ERP call.

    \b
    Examples:
      wdtsync alerts --test
      wdtsync alerts
    """
    with reported(), stoppable(one_shot=once) as lifecycle:
        settings = settings_of(served(), AlertingSettings)
        if test:
            run_each_account({account: partial(send_test, own.alert) for account, own in settings.items()})
            return
        if not once:
            serve_metrics(settings, lifecycle)
        jobs = {account: partial(watch, own, once=once) for account, own in settings.items()}
        run_accounts(jobs, lifecycle, one_shot=once)
