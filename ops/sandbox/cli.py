"""Defines `wdtsync demo` and `wdtsync sandbox`."""

import click

from core.runtime.command import reported


@click.command()
@click.option("--keep", is_flag=True, help="Then keep it running, with the console, until Ctrl-C.")
def demo(keep: bool = False) -> None:
    """Run the whole pipeline on a simulated ERP, kill a consumer, and check every field.

    Uses a throwaway Kafka and MySQL, and none of your settings.

    \b
    Examples:
      wdtsync demo
      wdtsync demo --keep
    """
    with reported():
        from sandbox.demo import run_demo

        run_demo(keep=keep)


@click.group()
def sandbox() -> None:
    """A local Kafka, MySQL and simulated ERP in the background.

    \b
    Example:
      wdtsync sandbox up
      export $(wdtsync sandbox env)
      wdtsync sandbox down
    """


@sandbox.command()
@click.option("--postgresql", is_flag=True, help="Also a PostgreSQL, to copy tables from.")
def up(postgresql: bool) -> None:
    """Start whatever is not running. The first use installs the servers.

    \b
    Example:
      wdtsync sandbox up && export $(wdtsync sandbox env)
    """
    with reported():
        from sandbox import background

        background.up(postgresql=postgresql)


@sandbox.command()
def env() -> None:
    """Print the running sandbox's settings as KEY=VALUE lines.

    \b
    Example:
      export $(wdtsync sandbox env)
    """
    with reported():
        from sandbox import background

        for name, value in background.settings().items():
            click.echo(f"{name}={value}")


@sandbox.command()
def down() -> None:
    """Stop the sandbox and delete its data.

    \b
    Example:
      wdtsync sandbox down
    """
    with reported():
        from sandbox import background

        background.down()
