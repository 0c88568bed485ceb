"""Defines the options that several `wdtsync` commands share."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import click

from core.times import parse_time, seconds_ago, to_text
from producer.cli_options import past_time


class TypedTime(NamedTuple):
    second: int
    name: str  # the same each time it is typed, even if it is `2h`


def _typed(text: str, second: int) -> TypedTime:
    ago = seconds_ago(text)
    return TypedTime(second, to_text(second) if ago is None else f"{ago}s")


class Period(NamedTuple):
    since: TypedTime
    until: TypedTime | None

    @classmethod
    def checked(cls, since: TypedTime, until: TypedTime | None) -> "Period":
        if until and until.second < since.second:
            raise click.UsageError("--until is before --since.")
        return cls(since, until)


def split_numbers(typed: Sequence[str]) -> list[str]:
    """Returns the order numbers in text that was pasted from a spreadsheet or a chat, without repeats."""
    numbers = " ".join(typed).translate(str.maketrans(",，、;；", "     ")).split()
    if not numbers:
        raise click.BadParameter("give a trade_no or transfer_no")
    return list(dict.fromkeys(numbers))


since_option = partial(
    click.option,
    "--since",
    type=lambda text: _typed(text, past_time(text)),
    metavar="TIME",
    help="The first second, such as 2026-11-11, '2026/11/11 8:00' or 2h for two hours ago.",
)
until_option = partial(
    click.option,
    "--until",
    type=lambda text: _typed(text, parse_time(text, default_clock="23:59:59")),
    metavar="TIME",
    help="The last second; a bare date includes that day. [default: now]",
)
archive_option = click.option(
    "--no-archive", is_flag=True, help="Leave out archived orders, for an account that is not granted them."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, whose keys stay the same.")
numbers_argument = click.argument(
    "numbers", nargs=-1, required=True, metavar="NUMBER...", callback=lambda _, __, typed: split_numbers(typed)
)
