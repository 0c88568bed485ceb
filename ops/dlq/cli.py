"""Defines the `wdtsync dlq` commands."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import click
import structlog

from core.errors import Failure
from core.kafka.clients import Kafka
from core.model.avro import UnreadableMessage, decode
from core.mysql.database import Database
from core.runtime.command import command, program
from core.runtime.logs import printable
from core.settings.sections import CommonSettings, ProgramSettings
from core.tables import rows
from core.words import counted
from ops.dlq.letters import Letter, LetterBox
from ops.dlq.retry import Retrier
from ops.reporting.terminal import print_json

_names = click.argument("names", nargs=-1, metavar="[ID_OR_NUMBER]...")

log = structlog.get_logger()


@contextmanager
def _letter_box() -> Iterator[LetterBox]:
    with command(CommonSettings) as settings:
        yield LetterBox(Kafka(settings.kafka), Database(settings.mysql))


@click.group()
def dlq() -> None:
    """List, retry or dismiss dead letters, the records that could not be stored.

    \b
    Example:
      wdtsync dlq list
    """


@dlq.command("list")
@click.option("--all", "closed_too", is_flag=True, help="Include those that were retried or dismissed.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def list_letters(closed_too: bool, as_json: bool) -> None:
    """List the open dead letters, oldest first.

    \b
    Example:
      wdtsync dlq list --json
    """
    with _letter_box() as letter_box:
        letters = [letter for letter in letter_box.letters() if closed_too or letter.state == "open"]
    if as_json:
        click.echo(json.dumps([letter._asdict() for letter in letters], indent=2))
    elif not letters:
        click.echo("No dead letters." if closed_too else "No open dead letters.")
    else:
        # A letter a line, for grep. The reason comes last, as it may be long.
        width = max(len(one.number or "-") for one in letters)
        for one in letters:
            number, state = f"{one.number or '-':{width}}", [f"{one.state:9}"] if closed_too else []
            click.echo(printable("  ".join([one.id, one.set_aside_at, *state, f"{one.stream:9}", number, one.reason])))


@dlq.command()
@click.argument("name", metavar="ID_OR_NUMBER")
def show(name: str) -> None:
    """Print a dead letter with its record, as JSON. The record may hold buyers' details.

    \b
    Example:
      wdtsync dlq show JY202611110001
    """
    with _letter_box() as letter_box:
        letter = letter_box.choose([name])[-1]
        shown = letter._asdict() | {"record": _readable(letter, letter_box.records([letter.id]).get(letter.id))}
    print_json(shown)


@dlq.command()
@_names
def retry(names: tuple[str, ...]) -> None:
    """Try these dead letters again, or every open one, and close those that get through.

    The consumer's are written to MySQL. The poller's are fetched again by their number and published.

    \b
    Example:
      wdtsync dlq retry
    """
    with program(ProgramSettings, one_shot=True) as (settings, lifecycle):
        database = Database(settings.mysql)
        retrier = Retrier(settings, lifecycle, database)
        letter_box = LetterBox(Kafka(settings.kafka), database)
        letters, failed = letter_box.choose(names), 0
        messages = letter_box.records([letter.id for letter in letters if letter.source == "consumer"])
        for letter in letters:
            lifecycle.check()
            if problem := retrier.retry(letter, messages.get(letter.id)):
                failed += 1
                log.warning("Still a dead letter", id=letter.id, number=letter.number, reason=problem)
            else:
                letter_box.close(letter, "retried")
        log.info("Retried", closed=len(letters) - failed, failed=failed)
        if failed:
            raise Failure(
                f"{counted(failed, 'dead letter')} failed again, and the log says why. Fix the cause and retry, "
                "or run `wdtsync dlq dismiss` to give up."
            )


@dlq.command()
@_names
def dismiss(names: tuple[str, ...]) -> None:
    """Close these dead letters, or every open one, without writing them to MySQL.

    For 90 days `list --all` shows them, and `retry` still takes their ids.

    \b
    Example:
      wdtsync dlq dismiss 3f2a9c0d41b7e655
    """
    with _letter_box() as letter_box:
        letters = letter_box.choose(names)
        for letter in letters:
            letter_box.close(letter, "dismissed")
        log.info("Dismissed", letters=len(letters))


def _readable(letter: Letter, record: bytes | None) -> object:
    if record is None:
        return None
    try:
        if letter.source == "poller":
            return json.loads(record)
        if not rows.is_row(letter.stream, record):
            return decode(letter.stream, record)
        row = decode(rows.SCHEMA, record)
        return row | {"values": [{"hex": v.hex()} if isinstance(v, bytes) else v for v in row["values"]]}
    except UnreadableMessage:
        return {"hex": record.hex()}
