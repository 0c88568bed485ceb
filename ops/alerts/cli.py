"""Defines the `wdtsync alerts` command."""

import click

from core.runtime.command import program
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
    with program(AlertingSettings, one_shot=once) as (settings, lifecycle):
        if test:
            send_test(settings.alert)
            return
        if not once:
            serve_metrics(settings, lifecycle)
        watch(settings, lifecycle, once=once)
