"""Defines `wdtsync mirror` and `wdtsync tail`."""

import math
from contextlib import suppress
from functools import partial

import click

from core.errors import SettingsError
from core.runtime.accounts import all_accounts, run_accounts, served
from core.runtime.command import command, reported, settings_of, stoppable
from core.settings.sections import ConsumerSettings
from core.status.metrics_server import serve_metrics
from ops.mirror.service import keep_mirroring
from ops.mirror.tail import print_messages
from producer.cli_options import any_stream_option, past_time


@click.command()
@click.option("--drain", is_flag=True, help="Exit once everything that is in Kafka now has been mirrored.")
def mirror(drain: bool) -> None:
    """Publish every stream again as plain JSON, on PREFIX.json.STREAM, for Flink, ClickHouse and other readers.

    A message may come more than once, and an old version after a new one. The greater `version` wins.

    \b
    Examples:
      wdtsync mirror
      poller --window && wdtsync mirror --drain
    """
    with reported(), stoppable(one_shot=drain) as lifecycle:
        accounts = lifecycle.wait_out(partial(served, must_know=True), patience=0 if drain else math.inf)
        if "json" in all_accounts():
            raise SettingsError("The topics of the account named json would be the mirror's too. Rename that account.")
        settings = settings_of(accounts, ConsumerSettings)
        if not drain:
            serve_metrics(settings, lifecycle)
        jobs = {account: partial(keep_mirroring, own, drain=drain) for account, own in settings.items()}
        run_accounts(jobs, lifecycle, one_shot=drain)


@click.command()
@any_stream_option
@click.option(
    "--since", type=past_time, metavar="TIME", help="Start with all messages from this time. [default: the last 10]"
)
@click.option("--no-follow", is_flag=True, help="Exit instead of waiting for new messages.")
def tail(names: list[str], since: int | None, no_follow: bool) -> None:
    """Print the latest messages as plain JSON, one on each line, and then each new one. They may hold buyers' details.

    \b
    Examples:
      wdtsync tail --stream trades
      wdtsync tail --since 2h --no-follow > orders.jsonl
    """
    with command(ConsumerSettings) as settings, stoppable(one_shot=no_follow) as lifecycle, suppress(BrokenPipeError):
        print_messages(settings, lifecycle, names, since, follow=not no_follow)
