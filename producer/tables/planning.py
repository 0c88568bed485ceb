"""Works out a table's layout from its settings and its source, and notices when they no longer agree."""

import difflib
from collections.abc import Sequence

from core.errors import Failure, SettingsError
from core.tables.catalogue import Entry
from core.tables.layout import Column, Layout
from core.tables.settings import TableSettings
from core.tables.types import BINARY, BLOBS, TEXTS, base, holds, sizes
from producer.tables.source import Shape

# MySQL's limits in bytes, less room for columns of fixed size. Longer text is kept apart from its row.
_KEY_BYTES = 3060
_ROW_BYTES = 60_000
_PAGE_BYTES = 6000
_LONGEST_KEY_TEXT = 512
_LONGEST_IN_PAGE = 63


class Plan:
    def __init__(self, stream: str, settings: TableSettings, shape: Shape) -> None:
        self._stream, self._shape = stream, shape
        self._table, self._target = settings.table or stream, settings.target or stream
        self._key = tuple(self._named("key", settings.key or shape.primary_key))
        self._updated = self._named("updated", [settings.updated])[0] if settings.updated else None
        self._as_text = self._named("text", settings.text)
        wanted = {*self._named("columns", settings.columns or list(shape.columns)), *self._key, self._updated}
        self._chosen = [name for name in shape.columns if name in wanted]
        if not self._key:
            raise self._error(f"{self._table} has no primary key. Name the columns that tell its rows apart in `key`")
        for name in self._key:
            if (kind := base(shape.columns[name].target_type)) in ("float", "double", "json", "bit"):
                raise self._error(f"{name} is {kind}, which cannot be in `key`. Choose another")
        if self._updated and base(self._type(self._updated)) not in ("date", "datetime", "timestamp"):
            raise self._error(f"`updated` must be a date or a time, and {self._updated} is {self._type(self._updated)}")

    def layout(self, current: Layout | None) -> Layout:
        """Returns the target's layout. A column keeps its type while its values fit, which avoids a new download."""
        kept = current.types if current else {}
        types = {name: self._type(name) for name in [*(name for name in kept if name in self._chosen), *self._chosen]}
        types |= {name: kept[name] for name in types.keys() & kept if holds(kept[name], types[name])}
        columns = map(Column._make, _within_row_limits(types, self._key).items())
        return Layout(self._table, self._target, tuple(columns), self._key, self._updated)

    def check(self, entry: Entry, layout: Layout) -> list[str]:
        """Fails unless the source can still be copied as `layout` says. Returns the columns that are new."""
        if dropped := [name for name in layout.names if name not in self._shape.columns]:
            raise self._error(
                f"{self._table} no longer has the column {', '.join(dropped)}. Restore it, or run `wdtsync init` to go "
                "on without it"
            )
        made = layout.table, layout.target, layout.key, layout.updated, set(layout.names)
        if made != (self._table, self._target, self._key, self._updated, set(layout.names) & set(self._chosen)):
            raise self._error("the settings, or the primary key, have changed. Run `wdtsync init`")
        if unfit := [
            f"{name} is now {self._type(name)} and no longer fits its {kind}"
            for name, kind in layout.columns
            if not holds(kind, self._type(name))
        ]:
            raise Failure(f"[tables.{self._stream}]: {'; '.join(unfit)}. Run `wdtsync init` to change the target.")
        unseen = {*self._chosen, *self._shape.columns.keys() - set(entry.known_columns)} - set(layout.names)
        return [name for name in self._shape.columns if name in unseen]

    def _type(self, name: str) -> str:
        natural = self._shape.columns[name].target_type
        if name in self._as_text and base(natural) not in BINARY:
            natural = "longtext"
        if name not in self._key:
            return natural
        long = [
            one for one in self._key if one in self._as_text or _is_open_ended(self._shape.columns[one].target_type)
        ]
        most = min((_KEY_BYTES - 32 * (len(self._key) - len(long))) // 4 // max(len(long), 1), _LONGEST_KEY_TEXT)
        bounded = f"{'varbinary' if base(natural) in BINARY else 'varchar'}({most})"
        return bounded if name in long and not holds(bounded, natural) else natural

    def _named(self, setting: str, typed: Sequence[str]) -> list[str]:
        """Returns the columns that a setting names, as the source spells them."""
        known = {name.lower(): name for name in self._shape.columns} | {name: name for name in self._shape.columns}
        for name in (name for name in typed if name not in known and name.lower() not in known):
            nearest = difflib.get_close_matches(name, self._shape.columns, n=1, cutoff=0)[0]
            raise self._error(f"{self._table} has no column {name}, which `{setting}` names. The nearest is {nearest}")
        return list(dict.fromkeys(known.get(name) or known[name.lower()] for name in typed))

    def _error(self, text: str) -> SettingsError:
        return SettingsError(f"[tables.{self._stream}]: {text}.")


def _is_open_ended(column_type: str) -> bool:
    return base(column_type) in (*TEXTS, *BLOBS, "varchar", "varbinary")


def _within_row_limits(types: dict[str, str], key: Sequence[str]) -> dict[str, str]:
    """Turns the longest columns into text until a row fits. At four bytes a character, it may be larger here."""
    lengths = {name: sizes(kind)[0] for name, kind in types.items() if base(kind) == "varchar" and name not in key}
    in_page = {name: length for name, length in lengths.items() if length <= _LONGEST_IN_PAGE}
    as_text = {}
    for left, most_bytes in ((lengths, _ROW_BYTES), (in_page, _PAGE_BYTES)):
        while 4 * sum(left.values()) > most_bytes:
            left.pop(name := max(left, key=left.__getitem__))
            as_text[name] = next(kind for kind in ("text", "mediumtext", "longtext") if holds(kind, types[name]))
    return types | as_text
