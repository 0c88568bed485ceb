"""Defines the `wdtsync run` command."""

import sys

import click

from core.runtime.command import reported
from producer.cli_options import past_time


@click.command()
@click.option(
    "--since", type=past_time, metavar="TIME", help="Where reading starts on the first run. [default: today 00:00]"
)
@click.option(
    "--without",
    multiple=True,
    type=click.Choice(["poller", "consumer", "console", "alerts"]),
    help="Leave this program out, as a replay needs of the consumer; may be repeated.",
)
def run(since: int | None, without: tuple[str, ...]) -> None:
    """Run everything on this machine, and restart whatever dies, until Ctrl-C.

    That is `init`, the poller, a consumer, the console, and the alerts if they have an address. If no Kafka is set,
    it also runs a broker of its own, with its data under XDG_DATA_HOME. The first start downloads that broker.

    \b
    Examples:
      wdtsync run
      wdtsync run --since 2026-11-01
    """
    if sys.platform != "linux":
        raise click.UsageError("This command needs Linux. Elsewhere, start `poller` and `consumer` yourself.")
    with reported():
        from ops.run.everything import run_everything  # the installer would slow the start of every other command

        run_everything(since, without)
