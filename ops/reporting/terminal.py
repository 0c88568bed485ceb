"""Prints reports on standard output. Text from the ERP or a server is never taken as markup or control codes."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal

import click
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from core.current_account import with_account
from core.errors import Failure
from core.runtime.logs import printable

console = Console(highlight=False, markup=False, emoji=False)
if not console.is_terminal:
    console.width = 200  # nothing is cut or folded for a file or a pipe


def plain(text: object, style: str = "") -> Text:
    return Text(printable(with_account(str(text))), style)


def exact(amount: Decimal | str, *, grouped: bool = False) -> str:
    """Writes an amount with four decimal places, or with as many more as it needs."""
    whole, _, places = format(Decimal(amount), ",f" if grouped else "f").partition(".")
    return f"{whole}.{places.rstrip('0'):0<4}"


def say(text: object = "", style: str = "") -> None:
    console.print(plain(text, style), soft_wrap=True)


def ask_first(question: str, refusal: str, *, confirmed: bool) -> None:
    """Fails with `refusal` unless `--yes` was given, or someone at a terminal agrees."""
    if not (confirmed or sys.stdin.isatty()):
        raise Failure(f"{refusal} Add --yes to go ahead without being asked.")
    if not (confirmed or click.confirm(question)):
        raise Failure(refusal)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, numbers_from: int | None = None) -> Table:
    columns = [
        Column(heading, justify="right" if numbers_from and place >= numbers_from else "left", overflow="fold")
        for place, heading in enumerate(headings)
    ]
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return grid


def print_json(value: object) -> None:
    lines = json.dumps(value, indent=2, ensure_ascii=False).split("\n")
    click.echo("\n".join(map(printable, lines)))


@contextmanager
def working(what: str) -> Iterator[None]:
    """Shows a spinner during the block, if standard error is a terminal."""
    with Console(stderr=True).status(plain(what)):
        yield
