"""Defines the views whose names start with `all_`. Each has every account's rows of one table or view."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from schemas.editions import Edition
from schemas.generator.tables import tables_of
from schemas.generator.views import columns_of, views_of
from schemas.views import views

_SPANNED = re.compile(r"v_finance_\w+|v_stock_by_\w+")
_ANY = ["*"]  # for a view that has the same columns in every account


class Member(NamedTuple):
    account: str
    edition: Edition
    installed: Collection[str]
    start: str  # of its tables' names in SQL: its database if that is another, an opening quote, and its prefix
    users_columns: Mapping[str, Sequence[str]] = {}  # by table


def group_views(members: Sequence[Member]) -> dict[str, str]:
    """Returns each view's SELECT by its name. A column that only the other edition has is NULL."""
    of_each = [(member, dict(_columns(member))) for member in members]
    selects = {}
    for name in dict.fromkeys(name for _, own in of_each for name in own):
        having = [(member, own[name]) for member, own in of_each if name in own]
        columns = [*dict.fromkeys(column for _, own in having for column in own)]
        taken = {"account", "edition", *map(str.lower, columns)}
        for member, own in having:
            for column in member.users_columns.get(name.removeprefix("v_"), ()):
                if column.lower() not in taken and "`" not in column:
                    spelling = next((one for one in columns if one.lower() == column.lower()), column)
                    columns += [spelling] if spelling not in columns else []
                    own.append(spelling)
        selects[f"all_{name}"] = "\nUNION ALL ".join(_select(member, name, own, columns) for member, own in having)
    return selects


def _columns(member: Member) -> Iterator[tuple[str, list[str]]]:
    """Yields the name and the columns of each of an account's tables and views that is spanned."""
    for declaration in (member.edition.declarations[name] for name in member.installed):
        for table in tables_of(declaration):
            if not re.search("_history|_snapshot", table.name):
                yield table.name, [*table.columns]
        yield from ((name, columns_of(select)) for name, select in views_of(declaration).items())
    yield from ((name, _ANY) for name in views(member.installed, member.edition) if _SPANNED.fullmatch(name))
    yield "sync_status", _ANY


def _select(member: Member, name: str, own: list[str], columns: list[str]) -> str:
    listed = "t.*" if own is _ANY else ", ".join(f"t.`{one}`" if one in own else f"NULL AS `{one}`" for one in columns)
    whose = f"'{member.account}' AS account, '{member.edition.name}' AS edition"
    return f"SELECT {whose}, {listed} FROM {member.start}{name}` t"
