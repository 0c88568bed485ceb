"""Puts a record from Flagship into the form that its declaration describes: the lists' names, and times as text."""

import re
from collections.abc import Mapping
from typing import Any

from core.times import LAST_SECOND, to_text
from schemas.declaration import IS_ARCHIVED, Declaration, Lines, Stream

_INTEGER = re.compile(r"-?\d{1,15}", re.ASCII)
_FIRST_MILLISECOND = 10**11  # in 1973. A smaller number is more likely in seconds, and goes to `extra` as it came.


def as_declared(source: Declaration, record: Any, *, archive: bool) -> Any:
    """Leaves alone whatever has another shape than it should, for the cleaner to judge."""
    if not isinstance(record, dict):
        return record
    record = _with_times_as_text(record, source.header_columns)
    if not isinstance(source, Stream):
        return record
    for lines in source.lines:
        _move_list(record, lines)
        if isinstance(received := record.get(lines.name), list):
            record[lines.name] = [
                _line(lines, one, archive=archive) if isinstance(one, dict) else one for one in received
            ]
    if source.has_thin_archive:
        record[IS_ARCHIVED] = 1 if archive else None
    return record


def _move_list(record: dict[str, Any], lines: Lines) -> None:
    within, _, name = lines.sent_as.rpartition(".")
    holder = record.get(within) if within else record
    if name and isinstance(holder, dict) and name in holder:
        record[lines.name] = holder.pop(name)


def _line(lines: Lines, line: dict[str, Any], *, archive: bool) -> dict[str, Any]:
    if archive and lines.archive_names:
        line = {lines.archive_names.get(name, name): value for name, value in line.items()}
    return _with_times_as_text(line, lines.columns)


def _with_times_as_text(row: dict[str, Any], columns: Mapping[str, str]) -> dict[str, Any]:
    """Any time may come as text or as epoch milliseconds, and on Qimen those may be quoted."""
    return {name: _time(value) if columns.get(name) == "datetime" else value for name, value in row.items()}


def _time(value: Any) -> Any:
    if not (type(value) in (int, str) and _INTEGER.fullmatch(str(value))):
        return value
    if (milliseconds := int(value)) <= 0:
        return ""  # how Java shows a date that was never set
    return to_text(milliseconds // 1000) if _FIRST_MILLISECOND <= milliseconds <= 1000 * LAST_SECOND else value
