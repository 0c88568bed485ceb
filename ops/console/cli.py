"""Defines the `wdtsync console` command."""

import click

from core.runtime.accounts import served
from core.runtime.command import reported, settings_of, stoppable
from core.settings.sections import ConsoleSettings
from ops.options import archive_option


@click.command()
@click.option("--host", help="The address to listen on. Any but loopback needs a password. [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 8686]")
@archive_option
def console(host: str | None, port: int | None, no_archive: bool) -> None:
    """Serve read-only web pages: how the pipeline stands, any order's story, and each month's figures.

    It makes no ERP call, and needs no right in MySQL but SELECT.

    \b
    Examples:
      wdtsync console
      WDTSYNC_CONSOLE_PASSWORD=... wdtsync console --host 0.0.0.0
    """
    with reported(), stoppable(one_shot=False) as lifecycle:
        from ops.console.server import serve  # Flask would slow the start of every other command

        settings = settings_of(served(), ConsoleSettings)
        given = {name: value for name, value in (("host", host), ("port", port)) if value}
        own = next(iter(settings.values())).console.model_copy(update=given)
        serve(own, settings, lifecycle, archive=not no_archive)
