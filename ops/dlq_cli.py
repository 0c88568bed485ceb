"""`wdtsync dlq`."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click
import structlog
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from core.avro import UnreadableMessage, decode
from core.command import command, program
from core.errors import Failure
from core.kafka import Kafka
from core.logs import printable
from core.mysql import Database
from core.settings import CommonSettings, ProgramSettings
from core.times import to_text
from ops.letter_box import Letter, LetterBox
from ops.letter_retry import Retrier

_names = click.argument("names", nargs=-1, metavar="[ID_OR_NUMBER]...")

log = structlog.get_logger()


@contextmanager
def _letter_box() -> Iterator[LetterBox]:
    with (
        command(CommonSettings) as settings,
        closing(LetterBox(Kafka(settings.kafka), Database(settings.mysql))) as letter_box,
    ):
        yield letter_box


@click.group()
def dlq() -> None:
    """Dead letters: records that could not become rows.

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
        click.echo(json.dumps([_summary(letter) for letter in letters], indent=2))
    elif not letters:
        click.echo("No dead letters." if closed_too else "No open dead letters.")
    else:
        table = Table("id", "number", "stream", "set aside at", "state", "reason", box=box.SIMPLE_HEAD, pad_edge=False)
        for column in table.columns[:2]:
            column.no_wrap = True
        for one in letters:
            cells = [one.id, one.number or "", one.stream, to_text(one.set_aside_at), one.state, one.reason]
            table.add_row(*(Text(printable(cell)) for cell in cells))
        console = Console()
        console.width = console.width if console.is_terminal else 1000  # a letter a line, for grep
        console.print(table)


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
        shown = _summary(letter) | {"record": _readable(letter, letter_box.record(letter))}
    lines = json.dumps(shown, indent=2, ensure_ascii=False).split("\n")
    click.echo("\n".join(map(printable, lines)))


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
        with closing(LetterBox(Kafka(settings.kafka), database)) as letter_box:
            letters, failed = letter_box.choose(names), 0
            for letter in letters:
                lifecycle.check()
                if problem := retrier.retry(letter, letter_box.record(letter)):
                    failed += 1
                    log.warning("Still a dead letter", id=letter.id, number=letter.number, reason=problem)
                else:
                    letter_box.mark(letter, "retried")
        log.info("Retried", closed=len(letters) - failed, failed=failed)
        if failed:
            raise Failure(f"{failed} dead letter(s) failed again. Mend the cause, or `wdtsync dlq dismiss` them.")


@dlq.command()
@_names
def dismiss(names: tuple[str, ...]) -> None:
    """Close these dead letters, or every open one, without landing them.

    They are kept: `list --all` shows them, and `retry` still takes their ids.

    \b
    Example:
      wdtsync dlq dismiss 3f2a9c0d41b7e655
    """
    with _letter_box() as letter_box:
        letters = letter_box.choose(names)
        for letter in letters:
            letter_box.mark(letter, "dismissed")
        log.info("Dismissed", letters=len(letters))


def _summary(letter: Letter) -> dict[str, object]:
    fields = {name: getattr(letter, name) for name in ("id", "state", "stream", "source", "number", "reason", "origin")}
    return fields | {"set_aside_at": to_text(letter.set_aside_at)}


def _readable(letter: Letter, record: bytes) -> object:
    try:
        return json.loads(record) if letter.source == "poller" else decode(letter.stream, record)
    except UnreadableMessage:
        return {"hex": record.hex()}
