"""Defines a stream's views: its tables with labels and names beside their codes, and its changes of status.

Each label is a subquery. Unlike a join, that can neither multiply nor drop a row, and MySQL skips one that is not used.
Columns are listed by name, so that they have the same places in every installation. `wdtsync init` adds the users' own.
"""

import re
from collections.abc import Iterable, Iterator

from schemas.declaration import DELETED_AT, Declaration, Directory, Field, Lines, Stream
from schemas.generator.structure import prefixed

_CODES = prefixed("code")
_SEPARATORS = {"zh": "、", "en": ", "}  # between the labels of a bit mask
_MARK = {DELETED_AT: f"t.{DELETED_AT}"}  # comes last, so that the columns of earlier releases keep their places

Columns = dict[str, str]  # each one's expression, by its name


def views_of(stream: Declaration) -> dict[str, str]:
    """Returns each view's SELECT, by its name."""
    if not isinstance(stream, Stream):
        return {}
    names = {name: sql for column, to in stream.references.items() for name, sql in _names(stream, column, to).items()}
    own, added = _listed("t", [*stream.header_columns, "synced_at"]), names | _all_labels(stream.fields, "t") | _MARK
    views = {f"v_{stream.table}": _select(own, added, f"{prefixed(stream.table)} t")}
    views |= {f"v_{stream.table_of(lines)}": _of_lines(stream, lines) for lines in stream.lines}
    if stream.history and stream.status:
        views[f"v_{stream.table}_status_change"] = _of_status_changes(stream)
    return views


def columns_of(select: str) -> list[str]:
    """Returns the names of the columns of one of these views."""
    own, *added = select.rpartition("\nFROM ")[0].split(",\n")
    return [re.split(r"[ .]", column)[-1] for column in (*own.split(", "), *added)]


def _of_lines(stream: Stream, lines: Lines) -> str:
    labels = _all_labels(lines.fields, "l")
    # Where a line has a column of the same name, the header's becomes `trade_pay_time` or the like.
    taken, start = {*lines.columns, *labels}, re.sub(r"(?<=.)([A-Z])", r"_\1", stream.record).lower()
    of_header = {f"{start}_{name}" if name in taken else name: f"t.{name}" for name in _beside_lines(stream, lines)}
    join = f"LEFT JOIN {prefixed(f'v_{stream.table}')} t ON t.{stream.key} = l.{stream.key}"
    own = _listed("l", [*lines.columns, "header_modified"])
    return _select(own, of_header | labels | _MARK, f"{prefixed(stream.table_of(lines))} l {join}")


def _beside_lines(stream: Stream, lines: Lines) -> Iterator[str]:
    """Yields the columns of the header's view that the view of its lines repeats."""
    for name in filter(None, [stream.number, stream.status, *lines.from_header]):
        yield name
        yield from _all_labels([field for field in stream.fields if field.name == name], "t")
    for column, directory in stream.references.items():
        yield column
        yield from _names(stream, column, directory)


def _of_status_changes(stream: Stream) -> str:
    [codes] = [field.codes for field in stream.fields if field.name == stream.status]
    columns = {name: f"h.{name}" for name in filter(None, [stream.number, *stream.key_from])}
    columns |= {"changed_at": "h.valid_from", "last_seen_at": "h.last_seen_at"}
    statuses = {"from_status": "h.previous_status", "to_status": f"h.{stream.status}"}
    labels = {name: sql for status, value in statuses.items() for name, sql in _labels(status, codes, value).items()}
    changed = f"{prefixed(f'{stream.table}_history')} h WHERE NOT (h.{stream.status} <=> h.previous_status)"
    return _select(f"h.{stream.key}", columns | statuses | labels, changed)


def _names(stream: Stream, column: str, directory: Directory) -> Columns:
    """Gives the name of the shop or warehouse that a column refers to, and the company's own code for it."""
    name = f"{column.removesuffix('_no')}_name"
    listed = f"(SELECT {directory.label} FROM {prefixed(directory.table)} WHERE {directory.key} = t.{column})"
    own = f"(SELECT own_code FROM {_CODES} WHERE field = '{directory.key}' AND code = t.{column})"
    if name in stream.header_columns:  # the header has the name as it was then
        name, listed = f"current_{name}", f"COALESCE({listed}, t.{name})"
    return {name: listed, f"own_{column}": own}


def _all_labels(fields: Iterable[Field], alias: str) -> Columns:
    return {name: sql for f in fields for name, sql in _labels(f.name, f.codes, f"{alias}.{f.name}").items()}


def _labels(name: str, codes: str, value: str) -> Columns:
    labels = {}
    for language, separator in _SEPARATORS.items() if codes else ():
        if codes.endswith(":bit"):
            label, matches = f"GROUP_CONCAT(label_{language} ORDER BY code_number SEPARATOR '{separator}')", "&"
        else:
            label, matches = f"MIN(label_{language})", "="
        rows = f"{_CODES} WHERE field = '{codes}' AND code_number {matches} {value}"
        labels[f"{name}_{language}"] = f"(SELECT {label} FROM {rows})"
    return labels


def _listed(alias: str, columns: Iterable[str]) -> str:
    return ", ".join(f"{alias}.{name}" for name in columns)


def _select(first: str, columns: Columns, source: str) -> str:
    listed = [sql if sql.partition(".")[2] == name else f"{sql} AS {name}" for name, sql in columns.items()]
    return "SELECT " + ",\n  ".join([first, *listed]) + f"\nFROM {source}"
