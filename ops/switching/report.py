"""Shows the result of `wdtsync compare`, for people and as JSON."""

from collections.abc import Sequence
from typing import Any

from core.times import to_text
from core.words import counted
from ops.reporting import blind_spots
from ops.reporting.blind_spots import BlindSpot
from ops.reporting.terminal import console, exact, say, table
from ops.switching.comparing import Outcome

_MOST_OF_A_KIND = 10
_MOST_COLUMNS = 12


def agrees(outcomes: Sequence[Outcome]) -> bool:
    return not any(outcome.counts for outcome in outcomes)


def show(outcomes: Sequence[Outcome], unseen: Sequence[BlindSpot] = ()) -> None:
    for outcome in outcomes:
        _show_stream(outcome)
        say()
    if edited := sum(outcome.edited_since for outcome in outcomes):
        say(f"{edited:,} edited after the range, and so in neither total.", "yellow")
    blind_spots.show(unseen)
    if agrees(outcomes):
        compared = sum(day.ours.orders for outcome in outcomes for day in outcome.days.values())
        blind_spots.show_agreement(counted(compared, "order or transfer", "orders and transfers"), unseen)
    else:
        found = sum(outcome.counts.total() for outcome in outcomes)
        say(
            f"{counted(found, 'difference')}. `wdtsync verify` over the same time checks our side against the ERP.",
            "bold red",
        )


def _show_stream(outcome: Outcome) -> None:
    stream = outcome.stream
    say(f"{stream.name} modified {outcome.range}: count and {stream.amount}", "bold")
    rows = [
        [
            date,
            *(f"{side.orders:,}" for side in (day.old, day.ours)),
            *(exact(side.amount, grouped=True) for side in (day.old, day.ours)),
            f"{day.differing:,}",
        ]
        for date, day in sorted(outcome.days.items())
    ]
    if rows:
        console.print(table(["Day", "Old", "Ours", "Old amount", "Our amount", "Differing"], rows, numbers_from=1))
    for kind, count in sorted(outcome.counts.items()):
        for one in [one for one in outcome.differences if one.kind == kind][:_MOST_OF_A_KIND]:
            say(f"  {kind.replace('_', ' '):18}  {one.number or '-'} ({stream.key} {one.id}): {one.explanation}", "red")
        if count > _MOST_OF_A_KIND:
            say(f"  {'':18}  and {count - _MOST_OF_A_KIND:,} more; see --json", "red")
    if outcome.unplaced:
        left_out = counted(outcome.unplaced, "old row is", "old rows are")
        say(f"  {left_out} left out, for lack of a usable {stream.key} or {stream.time}", "yellow")
    for name in (stream.table, stream.line_table):
        if columns := [column for (of_table, column), _ in outcome.blanks.most_common() if of_table == name]:
            say(f"  '', 0 or a zero date for our NULL, in {name}: {_some(columns)}", "yellow")
    for name, columns in outcome.only_old_columns.items():
        if columns:
            say(f"  Columns that ours lack, in {name}: {_some(columns)}", "yellow")


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_COLUMNS} more" if len(names) > _MOST_COLUMNS else ""
    return ", ".join(names[:_MOST_COLUMNS]) + more


def as_json(outcomes: Sequence[Outcome], unseen: Sequence[BlindSpot] = ()) -> dict[str, Any]:
    return {
        "agrees": agrees(outcomes),
        "blind_spots": blind_spots.as_json(unseen),
        "streams": {outcome.stream.name: _stream_json(outcome) for outcome in outcomes},
    }


def _stream_json(outcome: Outcome) -> dict[str, Any]:
    """Amounts are strings, so that no reader rounds them."""
    return {
        "since": to_text(outcome.range.start),
        "until": to_text(outcome.range.end),
        "amount_field": outcome.stream.amount,
        "edited_since": outcome.edited_since,
        "unplaced_old_rows": outcome.unplaced,
        "days": [
            {
                "day": date,
                "old": {"orders": day.old.orders, "amount": exact(day.old.amount)},
                "ours": {"orders": day.ours.orders, "amount": exact(day.ours.amount)},
                "differing": day.differing,
            }
            for date, day in sorted(outcome.days.items())
        ],
        "counts": outcome.counts,
        "differences": [difference._asdict() for difference in outcome.differences],
        "empty_for_null": [
            {"table": name, "column": column, "rows": rows} for (name, column), rows in sorted(outcome.blanks.items())
        ],
        "only_old_columns": outcome.only_old_columns,
    }
