"""Adds `--account` to commands."""

from functools import partial
from typing import TypeVar

import click
import structlog

from core.current_account import DEFAULT, chosen, working_for
from core.errors import SettingsError
from core.runtime.accounts import all_accounts
from core.runtime.command import reported

C = TypeVar("C", bound=click.Command)

log = structlog.get_logger()


def for_all_accounts(command: C) -> C:
    """Marks a command that serves every account, unless `--account` picks one."""
    return _with_option(command, "Only this account. [default: all]", needs_one=False)


def for_one_account(command: C) -> C:
    """Marks a command that works on one account. A group passes that on to its commands."""
    for one in command.commands.values() if isinstance(command, click.Group) else ():
        for_one_account(one)
    text = "The account, if there are several. [default: the top-level one]"
    return _with_option(command, text, needs_one=not isinstance(command, click.Group))


def _with_option(command: C, text: str, *, needs_one: bool) -> C:
    # It is eager because other options, such as --stream, depend on the account's settings.
    choose = partial(_choose, needs_one=needs_one)
    return click.option("--account", metavar="NAME", is_eager=True, expose_value=False, callback=choose, help=text)(
        command
    )


def _choose(context: click.Context, _: click.Parameter, typed: str | None, *, needs_one: bool) -> None:
    if context.resilient_parsing or (typed is None and (chosen() or not needs_one)):
        return
    with reported():
        accounts = all_accounts()
        names = [account or DEFAULT for account in accounts]
        name = typed.strip().lower() if typed is not None else names[0]
        if name not in names:
            raise SettingsError(f"--account: {typed!r} is not one of {', '.join(names)}.")
        if typed is None and len(names) > 1:
            if name != DEFAULT:
                raise SettingsError(f"This command works on one account. Add --account with one of {', '.join(names)}.")
            log.warning("This is only for the default account. --account picks another", others=names[1:])
    context.with_resource(working_for(accounts[names.index(name)]))
