"""Defines the `wdtsync init` command."""

from functools import partial

import click

from core.runtime.accounts import in_turn, run_each_account, served
from core.runtime.command import reported, run_each, settings_of
from core.settings.accounts import account_values
from core.settings.loader import turned_on
from core.settings.sections import BaseSettings, CommonSettings
from ops.setup import dba_script, group_views
from ops.setup.init import initialise


@click.command()
@click.option("--print-sql", is_flag=True, help="Change nothing, and print the SQL that a DBA should run first.")
def init(print_sql: bool) -> None:
    """Create the topics, the database and its tables, and the targets of copied tables. Safe to repeat.

    A stream that is off by default gets its topic and tables only when you run this with the stream turned on.

    \b
    Examples:
      wdtsync init && poller --window && consumer --drain
      wdtsync init --print-sql > tables.sql
    """
    with reported():
        accounts = served()
        enabled = in_turn(accounts, lambda: turned_on(account_values()))
        if print_sql:
            of_mysql = settings_of(accounts, BaseSettings)
            scripts = [dba_script.script(of_mysql[account], enabled[account]) for account in accounts]
            scripts += [f"{statement};" for statement in group_views.script()]
            click.echo("\n\n".join(scripts).encode())  # UTF-8 in any locale
            return
        settings = settings_of(accounts, CommonSettings)
        jobs = {account: partial(initialise, settings[account], enabled[account]) for account in accounts}
        run_each([partial(run_each_account, jobs), group_views.create])
