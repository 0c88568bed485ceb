"""The `wdtsync` command. The sandbox is imported only by the commands that use it."""

import click

from core.command import HELP_OPTIONS, command, reported
from core.settings import CommonSettings
from ops.init import initialise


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
