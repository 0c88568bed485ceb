"""Explains why one order differs between the old job's tables and ours."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from core.model.orders import Row
from core.state.differences import Rows
from core.words import counted
from ops.switching.old_orders import OldOrder, OldOrders
from ops.verify.findings import shown
from schemas.declaration import Stream

Kind = Literal[
    "missing_in_old",
    "missing_in_ours",
    "outdated_in_old",
    "outdated_in_ours",
    "cancelled_transfer",
    "withdrawn_transfer",
    "deleted_in_erp",
    "stale_line",
    "missing_line",
    "repeated_rows",
    "different",
    "unusable",
]
_MOST_FIELDS = 6
_RESYNC = "`wdtsync trace` shows what the ERP has"


class Cause(NamedTuple):
    kind: Kind
    text: str


def explain(source: OldOrders, old: OldOrder | None, ours: Rows, *, ours_left_it_out: bool) -> Iterator[Cause]:
    """Yields each cause. `ours_left_it_out` says that the order's status keeps it out of our tables."""
    stream, header = source.stream, ours.header
    cancelled = stream.cancelled_status is not None and header and header.get(stream.status) == stream.cancelled_status
    if ours.deleted_at:
        if old:
            yield Cause("deleted_in_erp", "the ERP no longer has it, and the old tables still count it")
        return
    if not old:
        if cancelled:
            yield Cause("cancelled_transfer", "it is cancelled, and the old job does not ask for those")
        elif header:
            yield Cause("missing_in_old", "the old job skipped it")
        return
    if old.repeats:
        yield Cause(
            "repeated_rows",
            f"{counted(old.repeats, 'row repeats', 'rows repeat')} its header or a line, so sums count them twice",
        )
    theirs = old.order.header
    if not header and ours_left_it_out:
        yield Cause("withdrawn_transfer", f"it is not approved now; the old tables have status {theirs[stream.status]}")
    elif not header:
        yield Cause("missing_in_ours", f"only the old tables have it; {_RESYNC}")
    elif cancelled and theirs[stream.status] != stream.cancelled_status:
        yield Cause("cancelled_transfer", f"it is cancelled; the old tables still have status {theirs[stream.status]}")
    elif theirs[stream.time] < header[stream.time]:
        yield Cause("outdated_in_old", f"the old job skipped an edit, and has the version of {theirs[stream.time]}")
    elif theirs[stream.time] > header[stream.time]:
        yield Cause("outdated_in_ours", f"ours is the version of {header[stream.time]}; {_RESYNC}")
    else:
        yield from _of_one_version(
            source, old, header, {key: line for key, line in ours.lines.items() if isinstance(key, int)}
        )


def _of_one_version(source: OldOrders, old: OldOrder, header: Row, lines: dict[int, Row]) -> Iterator[Cause]:
    stream = source.stream
    changed = [*_changed("", source.header_columns, stream.header_columns, old.order.header, header)]
    if any(line[stream.lines[0].key] > 0 for line in old.order.lines):
        theirs = {line[stream.lines[0].key]: line for line in old.order.lines}
        stale, missing = _some(theirs.keys() - lines.keys()), _some(lines.keys() - theirs.keys())
        for line in sorted(theirs.keys() & lines.keys()):
            changed += _changed(f"line {line} ", source.line_columns, stream.line_columns, theirs[line], lines[line])
    else:  # lines can only be counted
        surplus = len(old.order.lines) - len(lines)
        stale, missing = (counted(count, "line") if count > 0 else "" for count in (surplus, -surplus))
    if stale:
        yield Cause("stale_line", f"{stale} left the order, and REPLACE never deletes a line")
    if missing:
        yield Cause("missing_line", f"the old tables lack {missing}")
    if changed:
        more = [f"and {len(changed) - _MOST_FIELDS} more"] if len(changed) > _MOST_FIELDS else []
        yield Cause("different", "; ".join([*changed[:_MOST_FIELDS], *more]))


def _some(lines: set[int]) -> str:
    return f"line {', '.join(map(str, sorted(lines)[:_MOST_FIELDS]))}" if lines else ""


def _changed(where: str, names: list[str], types: dict[str, str], old: Row, ours: Row) -> Iterator[str]:
    for name in (name for name in names if old.get(name) != ours.get(name)):
        if name not in ours and _is_blank(old.get(name)):
            continue
        theirs, own = (shown(row.get(name), types[name]) or "NULL" for row in (old, ours))
        yield f"{where}{name} " + ("differs" if theirs == own else f"is {theirs} in the old tables and {own} in ours")


def blanks(stream: Stream, old: OldOrder, ours: Rows) -> Iterator[tuple[str, str]]:
    """Yields the table and column of each '', zero date or 0 for which ours have NULL."""
    pairs = [(stream.table, old.record, ours.header)]
    for line in old.record[stream.line_list]:
        line_id = str(line.get(stream.lines[0].key))
        pairs.append((stream.line_table, line, ours.lines.get(int(line_id)) if line_id.isdecimal() else None))
    for table, theirs, own in pairs:
        yield from ((table, name) for name, value in theirs.items() if own and name not in own and _is_blank(value))


def _is_blank(value: object) -> bool:
    """Says whether this is what a lenient MySQL makes of the ERP's '', in a column of any type."""
    return isinstance(value, str | int) and not str(value).strip("0-:. ")
