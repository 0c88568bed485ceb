"""Puts the messages of `messages.toml`, and numbers and times, into the language of the present request."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from importlib.resources import files
from typing import Any

from flask import g
from markupsafe import Markup, escape

from core.current_account import with_account
from core.runtime.logs import printable
from core.times import duration, to_text
from ops.close.language import Phrase

_NOTHING = "—"


def _flattened(section: Mapping[str, Any], start: str = "") -> Iterator[tuple[str, list[str]]]:
    for name, value in section.items():
        yield from _flattened(value, f"{start}{name}.") if isinstance(value, dict) else [(f"{start}{name}", value)]


CATALOGUE = dict(_flattened(tomllib.loads(files(__package__).joinpath("messages.toml").read_text("utf-8"))))


def say(key: str, **values: object) -> Markup:
    """Returns a message with its placeholders filled. Only the catalogue's own text can become markup."""
    chinese, english, *singular = CATALOGUE[key]
    text = chinese if g.language == "zh" else singular[0] if singular and values.get("count") == 1 else english
    return with_commands(text).format(**{name: shown(value) for name, value in values.items()})


def both(key: str) -> str:
    return "\n".join(CATALOGUE[key][:2])


def with_commands(text: str | Phrase) -> Markup:
    """Sets what stands between backticks as code."""
    return Markup(
        re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(with_account(str(shown(text)), g.get("account")))))
    )


def shown(value: object) -> object:
    """Returns what a page shows for a value. Jinja then escapes it."""
    if isinstance(value, Phrase):
        value = value.to(g.language)
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return _NOTHING if value is None else value


def money(amount: object, *, signed: bool = False) -> object:
    """Formats an amount. A phrase in its place, such as "not synced", stays as it is."""
    if not isinstance(amount, Decimal | int):
        return amount
    cents = Decimal(amount).quantize(Decimal("0.01"), ROUND_HALF_UP) + 0  # adding 0 takes the sign off -0.00
    return f"{cents:+,}" if signed and cents else f"{cents:,}"


def number(value: int | Decimal | None) -> str | None:
    return None if value is None else f"{Decimal(value).normalize():,f}"


def moment(time: int | datetime | None, *, seconds: bool = False) -> str | None:
    text = to_text(time) if isinstance(time, int) else time and f"{time:%Y-%m-%d %H:%M:%S}"
    return text[: 19 if seconds else 16] if isinstance(text, str) else None


def length(seconds: int) -> Markup:
    count, unit = duration(seconds).split()
    return say(f"unit.{unit}", count=count)


def short(value: int) -> str:
    """Formats a round number for a chart's axis. Chinese counts in ten thousands."""
    size = 10_000 if g.language == "zh" else 1000
    return f"{value:,}" if abs(value) < 10_000 else f"{number(Decimal(value) / size)}{say('unit.large')}"


def listed(values: Iterable[str | Phrase]) -> Markup:
    return say("comma").join(escape(shown(one)) for one in values)


FOR_TEMPLATES: dict[str, Any] = {
    one.__name__: one for one in (say, with_commands, money, number, moment, length, listed, short, shown)
}
