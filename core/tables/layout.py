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
    table: str
    target: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    updated: str | None  # None for a small table, which is replaced whole

    @classmethod
    def parse(cls, text: str) -> "Layout":
        saved = json.loads(text)
        return cls(**saved | {"columns": tuple(map(Column._make, saved["columns"])), "key": tuple(saved["key"])})

    @cached_property
    def text(self) -> str:
        return json.dumps(asdict(self))

    @cached_property
    def id(self) -> str:
        return hashlib.blake2b(self.text.encode(), digest_size=8).hexdigest()

    @cached_property
    def types(self) -> dict[str, str]:
        return dict(self.columns)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.types)

    def key_of(self, row: Values) -> str:
        """Returns the row's key as text, which is the same whether the row came from the source or the target."""
        parts = [spell(row[place]) for place, spell in self._key_parts if row[place] is not None]
        if len(parts) < len(self.key):
            raise SettingsError(f"A row of {self.table} has NULL in {', '.join(self.key)}. Choose another `key`.")
        return parts[0] if len(parts) == 1 else json.dumps(parts, ensure_ascii=False, separators=(",", ":"))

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
