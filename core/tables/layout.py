"""Describes which columns of a source table are copied, and with which types."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from core.errors import SettingsError
from core.tables.types import BINARY, INTEGERS, base, canonical

Value = str | bytes | None
Values = Sequence[Value]
Key = tuple[str | bytes | int | Decimal, ...]


class Column(NamedTuple):
    name: str
    type: str  # the target's, such as varchar(40)


@dataclass(frozen=True)
class Layout:
    """What is copied. Its columns go by their names in the target."""

    table: str
    target: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    updated: str | None  # None for a small table, which is replaced whole
    where: str | None = None
    query: str | None = None
    renamed: tuple[tuple[str, str], ...] = ()  # a name in the target, and the name in the source
    encoding: str | None = None  # what the source's latin1 columns really hold

    @classmethod
    def parse(cls, text: str) -> "Layout":
        saved = json.loads(text)
        columns, renamed = map(Column._make, saved["columns"]), map(tuple, saved.get("renamed", ()))
        return cls(**saved | {"columns": tuple(columns), "key": tuple(saved["key"]), "renamed": tuple(renamed)})

    @cached_property
    def text(self) -> str:
        # Stored cursors and messages hold the id, so a field that is not in use must not change it.
        return json.dumps({name: value for name, value in asdict(self).items() if value or name == "updated"})

    @cached_property
    def id(self) -> str:
        return hashlib.blake2b(self.text.encode(), digest_size=8).hexdigest()

    @cached_property
    def types(self) -> dict[str, str]:
        return dict(self.columns)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.types)

    @cached_property
    def source_names(self) -> dict[str, str]:
        return {name: name for name in self.names} | dict(self.renamed)

    @property
    def has_integer_key(self) -> bool:
        return len(self.key) == 1 and base(self.types[self.key[0]]) in INTEGERS

    def of_target(self) -> "Layout":
        """Returns the layout by which the target can be read as if it were a source."""
        return Layout(self.target, self.target, self.columns, self.key, self.updated)

    def key_of(self, row: Values) -> str:
        """Returns the row's key as text, which is the same whether the row came from the source or the target."""
        place, spell = self._key_parts[0]
        if len(self.key) == 1 and row[place] is not None:
            return spell(row[place])
        parts = [spell(row[place]) for place, spell in self._key_parts if row[place] is not None]
        if len(parts) < len(self.key):
            raise SettingsError(f"A row of {self.table} has NULL in {', '.join(self.key)}. Choose another `key`.")
        return json.dumps(parts, ensure_ascii=False, separators=(",", ":"))

    def key_values(self, key: str) -> Key:
        """Returns the parts of a key in their own types, because MySQL compares a number with text as doubles."""
        parts = json.loads(key) if len(self.key) > 1 else [key]
        return tuple(_typed(base(self.types[name]), part) for name, part in zip(self.key, parts, strict=True))

    @cached_property
    def _key_parts(self) -> list[tuple[int, Callable[[Value], str]]]:
        return [(self.names.index(name), canonical(self.types[name])) for name in self.key]


def _typed(kind: str, text: str) -> str | bytes | int | Decimal:
    if kind in INTEGERS:
        return int(text)
    return Decimal(text) if kind == "decimal" else bytes.fromhex(text) if kind in BINARY else text
