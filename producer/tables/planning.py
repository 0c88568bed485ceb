"""Works out a table's layout from its settings and its source, and notices when they no longer agree."""

import difflib
from collections import Counter
from collections.abc import Sequence

from core.errors import Failure, SettingsError
from core.tables.catalogue import Entry
from core.tables.layout import Column, Layout
from core.tables.settings import TableSettings
from core.tables.types import BINARY, BLOBS, TEXTS, base, holds, sizes
from producer.tables.shape import Shape
from producer.tables.stamps import may_hold_times

# MySQL's limits in bytes, less room for columns of fixed size. Longer text is kept apart from its row.
_KEY_BYTES = 3060
_ROW_BYTES = 60_000
_PAGE_BYTES = 6000
_LONGEST_KEY_TEXT = 512
_LONGEST_IN_PAGE = 63


class Plan:
    """What the settings ask for. Until they go into a layout, columns go by their names in the source."""

    def __init__(self, stream: str, settings: TableSettings, shape: Shape) -> None:
        self._stream, self._settings, self._shape = stream, settings, shape
        self._table = "the query" if settings.query else settings.table or stream
        self._new_names: dict[str, str] = {}  # for `_named`, which the next line needs
        self._new_names = {self._named("rename", [old])[0]: new for old, new in settings.rename.items()}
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
        if self._updated and not may_hold_times(shape.columns[self._updated].type):
            raise self._error(f"`updated` must be a date or a time, and {self._updated} is {self._type(self._updated)}")
        [(name, count)] = Counter(self._in_target(name).lower() for name in self._chosen).most_common(1)
        if count > 1:
            raise self._error(f"two columns would both be {name} in the target. Give one another name in `rename`")

    def layout(self, current: Layout | None) -> Layout:
        """Returns the target's layout. A column keeps its type while its values fit, which avoids a new download."""
        kept = current.types if current else {}
        natural = {self._in_target(name): self._type(name) for name in self._chosen}
        types = {name: natural[name] for name in [*(name for name in kept if name in natural), *natural]}
        types |= {name: kept[name] for name in types.keys() & kept if holds(kept[name], types[name])}
        return self._layout_of(_within_row_limits(types, [*map(self._in_target, self._key)]))

    def check(self, entry: Entry, layout: Layout) -> list[str]:
        """Fails unless the source can still be copied as `layout` says. Returns the columns that are new."""
        copied = layout.source_names
        is_same_origin = (layout.table, layout.query) == (self._table, self._settings.query)
        if is_same_origin and (dropped := [name for name in copied.values() if name not in self._shape.columns]):
            raise self._error(
                f"{self._table} no longer has the column {', '.join(dropped)}. Restore it, or run `wdtsync init` to go "
                "on without it"
            )
        if layout != self._layout_of(layout.types) or not set(copied.values()) <= set(self._chosen):
            raise self._error("the settings, or the primary key, have changed. Run `wdtsync init`")
        if unfit := [
            f"{copied[name]} is now {self._type(copied[name])} and no longer fits its {kind}"
            for name, kind in layout.columns
            if not holds(kind, self._type(copied[name]))
        ]:
            raise Failure(f"[tables.{self._stream}]: {'; '.join(unfit)}. Run `wdtsync init` to change the target.")
        unseen = {*self._chosen, *self._shape.columns.keys() - set(entry.known_columns)} - set(copied.values())
        return [name for name in self._shape.columns if name in unseen]

    def _layout_of(self, types: dict[str, str]) -> Layout:
        """Returns the layout that has these columns of the target."""
        settings, names = self._settings, {self._in_target(name): name for name in self._chosen}
        copied = {name: names[name] for name in types if name in names}
        return Layout(
            self._table,
            settings.target or self._stream,
            tuple(map(Column._make, types.items())),
            tuple(map(self._in_target, self._key)),
            self._updated and self._in_target(self._updated),
            settings.where,
            settings.query,
            tuple((name, there) for name, there in copied.items() if name != there),
            next(filter(None, (self._shape.columns[there].encoding for there in copied.values())), None),
        )

    def _in_target(self, name: str) -> str:
        return self._new_names.get(name, name)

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
        """Returns the columns that a setting names, as the source spells them. A column's new name will do too."""
        known = {new.lower(): old for old, new in self._new_names.items()}
        known |= {name.lower(): name for name in self._shape.columns} | {name: name for name in self._shape.columns}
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
