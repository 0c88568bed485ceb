"""Defines the `consumer` command and its options."""

import math
from functools import partial

import click

from consumer.service import consume
from core.runtime.account_option import for_all_accounts
from core.runtime.accounts import run_accounts, served
from core.runtime.command import HELP_OPTIONS, reported, settings_of, stoppable
from core.settings.sections import ConsumerSettings
from core.status import metrics
from core.status.metrics_server import serve_metrics


@for_all_accounts
@click.command("consumer", context_settings=HELP_OPTIONS)
@click.option("--drain", is_flag=True, help="Exit once everything that is in Kafka now has been written.")
@click.version_option(package_name="wdtsync")
def main(drain: bool) -> None:
    """Write orders and transfers from Kafka to MySQL. Start several to share the work.

    \b
    Examples:
      consumer
      poller --window && consumer --drain
    """
    with reported(), stoppable(one_shot=drain) as lifecycle:
        accounts = lifecycle.wait_out(partial(served, must_know=True), patience=0 if drain else math.inf)
        settings = settings_of(accounts, ConsumerSettings)
        if not drain:
            serve_metrics(settings, lifecycle, metrics.CONSUMER)
        jobs = {account: partial(consume, own, drain=drain) for account, own in settings.items()}
        run_accounts(jobs, lifecycle, one_shot=drain)
