"""Turns what a driver has fetched into rows of text and bytes, and marks those that have a value with no such form."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from core.errors import Failure
from core.tables.layout import Layout, Value
from producer.tables.dialects.portable import Selected

Row = tuple[Value, ...]


class UnreadableRow(Row):
    """A row that must not be copied. It has None in place of each value that could not be read."""

    problem: str  # with the first such value
    places: list[int]  # of all of them


def finished(
    rows: Sequence[Sequence[Any]], layout: Layout, selected: Mapping[str, Selected], *, needs_every_key: bool
) -> Iterable[Row]:
    """Returns the rows. One whose key cannot be read cannot be a dead letter, so it fails or is left out."""
    columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
    try:
        for place, name in enumerate(layout.names):
            if finish := selected[name].finish:
                columns[place] = [None if value is None else finish(value) for value in columns[place]]
    except ValueError:
        alone = (_finished_alone(row, layout, selected, needs_key=needs_every_key) for row in rows)
        return [row for row in alone if row is not None]
    return zip(*columns, strict=True)


def _finished_alone(
    row: Sequence[Any], layout: Layout, selected: Mapping[str, Selected], *, needs_key: bool
) -> Row | None:
    values: list[Value] = []
    problems: dict[int, str] = {}
    for name, value in zip(layout.names, row, strict=True):
        finish = selected[name].finish
        try:
            values.append(finish(value) if finish and value is not None else value)
        except ValueError:
            problems[len(values)] = problem = selected[name].problem.format(layout.source_names[name])
            values.append(None)
            if name in layout.key and not needs_key:
                return None
            if name in layout.key:
                raise Failure(f"A key in {layout.table} cannot be read: {problem.partition(';')[0]}.") from None
    if not problems:
        return tuple(values)
    unreadable = UnreadableRow(values)
    unreadable.problem, unreadable.places = problems[min(problems)], list(problems)
    return unreadable
