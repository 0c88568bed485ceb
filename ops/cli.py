"""The `wdtsync` command. The sandbox is imported only by the commands that use it."""

import click

from core.command import HELP_OPTIONS, command, program, reported
from core.settings import CommonSettings, PollerSettings
from core.streams import Stream
from core.times import parse_time
from ops import history
from ops.dlq_cli import dlq
from ops.init import initialise
from producer.options import past_time, stream_option

_archive_option = click.option(
    "--no-archive", is_flag=True, help="Leave out archived orders, for an account that is not granted them."
)


@click.group("wdtsync", context_settings=HELP_OPTIONS)
@click.version_option(package_name="wdtsync")
def main() -> None:
    """Set up and try out the Wangdiantong to MySQL pipeline.

    \b
    Example:
      wdtsync demo
    """


@main.command()
def init() -> None:
    """Create the topics, the database and its tables. Safe to repeat.

    \b
    Example:
      wdtsync init && poller --window && consumer --drain
    """
    with command(CommonSettings) as settings:
        initialise(settings)


@main.command()
@click.option("--since", type=past_time, metavar="TIME", required=True, help="The first second to read.")
@click.option(
    "--until",
    type=lambda text: parse_time(text, default_clock="23:59:59"),
    metavar="TIME",
    help="The last second to read; a bare date includes that day. [default: now]",
)
@stream_option
@_archive_option
@click.option("--restart", is_flag=True, help="Forget this command's progress and read the whole range again.")
def backfill(since: int, until: int | None, streams: list[Stream], no_archive: bool, restart: bool) -> None:
    """Publish history, archived orders included. Safe beside a running poller.

    After a crash or Ctrl-C, the same command goes on where it stopped.

    \b
    Example:
      wdtsync backfill --since 2025-01-01 --until 2025-12-31
    """
    if until is not None and until < since:
        raise click.UsageError("--until is before --since.")
    with program(PollerSettings, one_shot=True) as (settings, lifecycle):
        history.backfill(settings, lifecycle, streams, since, until, archive=not no_archive, restart=restart)


@main.command()
@_archive_option
def recover(no_archive: bool) -> None:
    """Fetch again what Kafka lost before it reached MySQL, and mend MySQL's offsets.

    For when retention overtook the consumers, or a topic was recreated.

    \b
    Example:
      wdtsync recover && consumer --drain
    """
    with program(PollerSettings, one_shot=True) as (settings, lifecycle):
        history.recover(settings, lifecycle, archive=not no_archive)


main.add_command(dlq)


@main.command()
def demo() -> None:
    """Run the whole pipeline on a simulated ERP, kill a consumer, and check every field.

    Uses a throwaway Kafka and MySQL, and none of your settings.

    \b
    Example:
      wdtsync demo
    """
    with reported():
        from sandbox.demo import run_demo

        run_demo()


@main.group()
def sandbox() -> None:
    """A local Kafka, MySQL and simulated ERP in the background.

    \b
    Example:
      wdtsync sandbox up
      export $(wdtsync sandbox env)
      wdtsync sandbox down
    """


@sandbox.command()
def up() -> None:
    """Start whatever is not running. The first use installs the servers."""
    with reported():
        from sandbox import background

        background.up()


@sandbox.command()
def env() -> None:
    """Print the running sandbox's settings as KEY=VALUE lines."""
    with reported():
        from sandbox import background

        for name, value in background.settings().items():
            click.echo(f"{name}={value}")


@sandbox.command()
def down() -> None:
    """Stop the sandbox and delete its data."""
    with reported():
        from sandbox import background

        background.down()
