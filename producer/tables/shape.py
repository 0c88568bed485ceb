"""Describes the columns and keys of a table, a view or a query in a source."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy.types import TypeEngine

SqlType = TypeEngine[Any]


class SourceColumn(NamedTuple):
    type: SqlType
    target_type: str
    comment: str | None
    charset: str | None = None  # as the source declares it, if its text must be checked on the way
    encoding: str | None = None  # what it holds instead, by the user's word


class Index(NamedTuple):
    columns: list[str]
    is_unique: bool  # and really covers every row that a SELECT returns


@dataclass(frozen=True)
class Shape:
    schema: str | None
    name: str
    columns: dict[str, SourceColumn]
    primary_key: list[str]
    sure_keys: list[set[str]]  # unique and never NULL, by a constraint
    indexed: set[str]  # the first column of each index


def keys_of(indexes: Iterable[Index], not_null: Collection[str]) -> tuple[list[set[str]], set[str]]:
    """Returns a shape's `sure_keys` and `indexed`."""
    found = [index for index in indexes if index.columns]
    sure = [set(names) for names, is_unique in found if is_unique and all(name in not_null for name in names)]
    return sure, {index.columns[0] for index in found}
