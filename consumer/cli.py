"""Defines the `consumer` command and its options."""

import click

from consumer.service import consume
from core.runtime.command import HELP_OPTIONS, program
from core.settings.sections import ConsumerSettings
from core.status import metrics
from core.status.metrics_server import serve_metrics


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
    with program(ConsumerSettings, one_shot=drain) as (settings, lifecycle):
        if not drain:
            serve_metrics(settings, lifecycle, metrics.CONSUMER)
        consume(settings, lifecycle, drain=drain)
