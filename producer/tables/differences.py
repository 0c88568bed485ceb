"""Finds the keys at which a large table's target may differ from its source, and fetches as few rows as it can.

Between two MySQL servers, each side sums up the hashes of groups of rows. Only a group whose sums differ is split
further, and at last read. With any other source, every row is read.
"""

from collections.abc import Iterable, Iterator

import sqlalchemy as sa
from sqlalchemy.dialects.mysql import BIGINT

from core.tables.types import BLOBS, TEXTS, base, canonical
from producer.tables.dialects.mysql import Mysql, as_bytes
from producer.tables.finishing import UnreadableRow
from producer.tables.queries import Row, SourceTable
from producer.tables.verbatim import Expression, untyped

_ROWS_AT_ONCE = 1000
_ROWS_A_RANGE = 50_000
_SPLIT = 64
_FEW_ROWS = 32  # in a group, on average; reading them costs no more than splitting it
_MOST_GROUPS = 1000  # that differ; beyond this, their rows are read
_COMMA: Expression = sa.literal_column("','")

Sides = list[SourceTable]  # the source, and the target
Suspects = Iterator[list[str]]  # some keys after each short piece of work, or none


def suspects(source: SourceTable, target: SourceTable) -> Suspects:
    """Yields the keys of rows that differ, or that one side lacks. A row that is being changed may be among them."""
    has_checksums = isinstance(source.dialect, Mysql)
    for sides in _ranges(source, target) if has_checksums else [[source, target]]:
        if part := _differing_part(*sides) if has_checksums else sides:
            yield from _changed(part[0], target)
            yield from strays(source, part[1])
        yield []


def strays(source: SourceTable, target: SourceTable) -> Suspects:
    """Yields the keys that only the target has."""
    for held in _chunks(target.keys_and_stamps()):
        found = source.keys_among(list(held))
        yield [key for key in held if key not in found]


def _changed(source: SourceTable, target: SourceTable) -> Suspects:
    for rows in _chunks(source):
        held = _digests(target, target.with_keys(list(rows)))
        yield [key for key, digest in rows.items() if digest is None or digest != held.get(key)]


def _chunks(table: SourceTable) -> Iterator[dict[str, int | None]]:
    last = None
    while rows := _digests(table, table.after(last, _ROWS_AT_ONCE)):
        yield rows
        if len(rows) < _ROWS_AT_ONCE:
            return
        *_, last = rows


def _digests(table: SourceTable, rows: Iterable[Row]) -> dict[str, int | None]:
    """Returns a hash of each row by its key, or None for a row that could not have been copied."""
    spellings = [canonical(kind) for _, kind in table.layout.columns]

    def digest(row: Row) -> int | None:
        try:
            texts = tuple(None if value is None else spell(value) for spell, value in zip(spellings, row, strict=True))
        except (ValueError, OverflowError, RecursionError):
            return None
        return None if isinstance(row, UnreadableRow) else hash(texts)

    return {table.layout.key_of(row): digest(row) for row in rows}


def _ranges(source: SourceTable, target: SourceTable) -> Iterator[Sides]:
    """Splits both sides at the same keys. Only integers are sure to sort alike, so other keys make one range."""
    rest = [source, target]
    while source.layout.has_integer_key and (last := rest[0].key_at(_ROWS_A_RANGE)) is not None:
        yield [side.restricted(side.key[0] <= untyped(last)) for side in rest]
        rest = [side.restricted(side.key[0] > untyped(last)) for side in (source, target)]
    yield rest


def _differing_part(source: SourceTable, target: SourceTable) -> Sides | None:
    """Returns the groups of rows in which the sides differ, or None if there are none."""
    part, groups = [source, target], _SPLIT
    while True:
        ours, theirs = (side.totals(_group(side, groups), sa.func.count(), _checksum(side)) for side in part)
        if not (differing := sorted(n for n in ours.keys() | theirs.keys() if ours.get(n) != theirs.get(n))):
            return None
        if len(differing) > _MOST_GROUPS:
            return part
        rows = max(sum(side.get(number, (0,))[0] for number in differing) for side in (ours, theirs))
        part = [side.restricted(_group(side, groups).in_(differing)) for side in (source, target)]
        if rows <= _FEW_ROWS * len(differing) or groups * _SPLIT > 2**32:
            return part
        groups *= _SPLIT


def _group(table: SourceTable, groups: int) -> Expression:
    """Returns the number of a row's group. It comes from the key, so it is the same on both sides."""
    key = sa.func.concat_ws(_COMMA, *(as_bytes(table.selected[name].expression) for name in table.layout.key))
    return sa.func.mod(sa.func.crc32(key), sa.literal_column(str(groups)))


def _checksum(table: SourceTable) -> Expression:
    """Returns the sum of 60 bits of each row's SHA-256. QUOTE keeps NULL, empty text and commas apart."""
    values = []
    for name, kind in table.layout.columns:
        value = as_bytes(table.selected[name].expression)
        is_long = base(kind) in (*TEXTS, *BLOBS, "json")  # joined to others, it could pass max_allowed_packet
        values.append(sa.func.quote(sa.func.sha2(value, 256) if is_long else value))
    digest = sa.func.left(sa.func.sha2(sa.func.concat_ws(_COMMA, *values), 256), 15)
    return sa.func.sum(sa.cast(sa.func.conv(digest, 16, 10), BIGINT(unsigned=True)))
