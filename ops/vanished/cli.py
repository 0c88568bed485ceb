"""Defines the `wdtsync vanished` commands."""

from collections.abc import Sequence

import click

from core.errors import Failure
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.command import command, program
from core.settings.sections import BaseSettings, PollerSettings
from core.state import vanished as cases
from core.state.vanished import Suspect
from core.times import to_text
from core.words import counted
from ops.options import archive_option, json_option, split_numbers
from ops.reporting.terminal import console, print_json, say, table, working
from producer.audit.deletions import Deletions
from producer.cli_options import stream_option
from producer.connections import Connections
from producer.erp.budget import Priority
from schemas.declaration import Stream

_numbers = click.argument("numbers", nargs=-1, metavar="[NUMBER]...")
_all = click.option("--all", "everything", is_flag=True, help="All that are held back.")


@click.group()
def vanished() -> None:
    """List the orders that the ERP no longer shows, and decide about those that wdtsync will not mark by itself.

    \b
    Example:
      wdtsync vanished list
    """


@vanished.command("list")
@stream_option
@json_option
def list_cases(streams: list[Stream], as_json: bool) -> None:
    """List the orders that may be deleted and are not marked yet, newest first.

    \b
    Example:
      wdtsync vanished list --json
    """
    with command(BaseSettings) as settings:
        found = _open_cases(Database(settings.mysql), streams)
    if as_json:
        print_json(
            [
                {"stream": stream.name, "id": one.order_id, "number": one.number, "modified": to_text(one.modified)}
                | {"merged_into": one.merged_into, "held_back": one.held_back}
                for stream, one in found
            ]
        )
    elif found:
        rows = (
            [s.name, one.number, to_text(one.modified), one.held_back or "It is being looked up."] for s, one in found
        )
        console.print(table(["Stream", "Number", "Modified", "Why it is not marked"], rows))
    else:
        say("No order is suspected of being deleted.")


@vanished.command()
@_numbers
@_all
@stream_option
@archive_option
def mark(numbers: Sequence[str], everything: bool, streams: list[Stream], no_archive: bool) -> None:
    """Mark these orders as deleted, unless one more look-up finds them. Check in the ERP first that they are gone.

    \b
    Example:
      wdtsync vanished mark JY202611110001
    """
    _require_a_choice(numbers, everything)
    with program(PollerSettings, one_shot=True) as (settings, lifecycle):
        connections = Connections(settings, lifecycle, Priority.BACKFILL)
        connections.check_setup(streams)
        chosen, marked = _chosen(connections.database, streams, numbers), 0
        for place, (stream, one) in enumerate(chosen, start=1):
            with working(f"{place:,} of {len(chosen):,}"):
                if Deletions(connections, stream).mark_if_absent(one, archive=not no_archive):
                    marked += 1
                else:
                    say(f"{one.number} is not marked, because the ERP has it.")
        say(f"Marked {counted(marked, 'order')} as deleted.")


@vanished.command()
@_numbers
@_all
@stream_option
def keep(numbers: Sequence[str], everything: bool, streams: list[Stream]) -> None:
    """Keep these orders as they are, and stop reporting them. Use it when the ERP only hides them from this account.

    \b
    Example:
      wdtsync vanished keep --all
    """
    _require_a_choice(numbers, everything)
    with command(BaseSettings) as settings:
        chosen = _chosen(database := Database(settings.mysql), streams, numbers)
        with database.transaction() as sql:
            for stream in streams:
                cases.keep(database, sql, stream.name, [one.order_id for of, one in chosen if of is stream])
    say(f"Kept {counted(len(chosen), 'order')}.")


def _require_a_choice(numbers: Sequence[str], everything: bool) -> None:
    if bool(numbers) == everything:
        raise click.UsageError("Give either some order numbers or --all.")


def _open_cases(database: Database, streams: Sequence[Stream]) -> list[tuple[Stream, Suspect]]:
    require_current(database, streams)
    with database.transaction() as sql:
        for stream in streams:
            cases.tidy(database, sql, stream)
        return [(stream, one) for stream in streams for one in cases.suspects(database, sql, stream.name)]


def _chosen(database: Database, streams: Sequence[Stream], typed: Sequence[str]) -> list[tuple[Stream, Suspect]]:
    """Returns the cases with these numbers, or without any numbers all that are held back."""
    found = _open_cases(database, streams)
    if not typed:
        return [(stream, one) for stream, one in found if one.held_back]
    wanted = {number.casefold(): number for number in split_numbers(typed)}
    if unknown := sorted(wanted.keys() - {one.number.casefold() for _, one in found}):
        raise Failure(f"{wanted[unknown[0]]} is not in `wdtsync vanished list`, so nothing was changed.")
    return [(stream, one) for stream, one in found if one.number.casefold() in wanted]
