"""Erases a buyer's details from a document, and names the tags by which a forgotten document is recognised."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from core.model.orders import MARK_KEY, Order, Row
from schemas.declaration import EXTRA, Field, Lines, Stream

PLATFORM = "platform"
SHOP = "shop_no"
AFTER_SHOP = "::"  # in the tag of a platform's number
_LONGEST_VALUE = 600
_is_a_number = re.compile("[1-9]").search  # the ERP writes 0, 无 or the like where there is none


class Tag(NamedTuple):
    """A number that a document has or refers to."""

    kind: str  # a stream's name for its numbers, that name and `.id` for its ids, or `platform`
    value: str

    @classmethod
    def of(cls, kind: str, value: object) -> "Tag":
        return cls(kind, str(value).strip().lower()[:_LONGEST_VALUE])


def own_tags(stream: Stream, header: Row) -> set[Tag]:
    names = {f"{stream.name}.id": stream.key, stream.name: stream.number}
    return {Tag.of(kind, header[name]) for kind, name in names.items() if header.get(name)}


def linked_tags(stream: Stream, header: Row, lists: Mapping[Lines, Iterable[Row]]) -> set[Tag]:
    """Returns the numbers of the documents that this one follows from, and those of its orders on the platform."""
    tags = set()
    for part, rows in [(stream, [header]), *lists.items()]:
        for column, kind in link_columns(part).items():
            # Two platforms may use one number.
            shop = f"{header.get(SHOP) or ''}{AFTER_SHOP}" if kind == PLATFORM else ""
            numbers = (number for row in rows for number in str(row.get(column) or "").split(","))
            tags |= {Tag.of(kind, shop + number.strip()) for number in numbers if _is_a_number(number)}
    return tags


def tags_of(order: Order) -> set[Tag]:
    stream = order.stream
    lists = {lines: order.lines_of(lines) for lines in stream.lines}
    return own_tags(stream, order.header) | linked_tags(stream, order.header, lists)


@cache
def link_columns(part: Stream | Lines) -> dict[str, str]:
    """Maps each column that refers to another order or document to the kind of its tags."""
    on_platform: dict[str, str] = {column: PLATFORM for column, kind in part.found_by.items() if kind == PLATFORM}
    on_platform |= dict.fromkeys(part.platform_numbers if isinstance(part, Stream) else (), PLATFORM)
    return on_platform | {column: stream.name for column, stream in part.follows.items()}


def buyers_columns(fields: Sequence[Field]) -> list[str]:
    return [field.name for field in fields if field.private and not field.staff]


def erased(order: Order) -> Order:
    """Returns the order without the buyer's details. It keeps its digest, so that it counts as the same version."""
    stream = order.stream
    lists = {one.name: [_erased_row(line, one.fields) for line in order.lines_of(one)] for one in stream.lines}
    header = _erased_row(order.header, stream.fields)
    return replace(order, header=header, lines=lists.pop(stream.line_list, []), more_lines=lists, _content=b"")


def erased_extra(text: str, fields: Sequence[Field]) -> str | None:
    try:
        return json.dumps(_harmless(json.loads(text), fields), ensure_ascii=False, sort_keys=True)
    except ValueError:
        return None


def erased_record(stream: Stream, record: Row) -> Row:
    """Erases the buyer's details from a record as the ERP sent it, which may have any shape."""
    lists = {
        lines.name: [_harmless(line, lines.fields) for line in record[lines.name]]
        for lines in stream.lines
        if isinstance(record.get(lines.name), list)
    }
    return _harmless(record, stream.fields) | lists


def _erased_row(row: Row, fields: Sequence[Field]) -> Row:
    extra = {EXTRA: erased_extra(row[EXTRA], fields)} if row.get(EXTRA) else {}
    return row | dict.fromkeys(buyers_columns(fields)) | extra


def _harmless(values: Any, fields: Sequence[Field]) -> Row:
    """Keeps all names, but only the plain values of fields that are known to say nothing about the buyer."""
    known = {MARK_KEY, *(field.name for field in fields)} - {*buyers_columns(fields)}
    pairs = values.items() if isinstance(values, dict) else ()
    return {name: value if name in known and not isinstance(value, dict | list) else None for name, value in pairs}
