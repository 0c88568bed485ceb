"""Shows a verification's result, for people or as JSON."""

from collections.abc import Sequence
from typing import Any

from core.times import to_text
from core.words import counted
from ops.reporting import blind_spots
from ops.reporting.blind_spots import BlindSpot
from ops.reporting.terminal import console, exact, say, table
from ops.verify.findings import Day, Detail, Finding, Tally

_MOST_DETAILS = 6
_MOST_FINDINGS = 50
_HOW_TO_MARK = (
    "An order that only MySQL has is marked as deleted after two look-ups that include the archive, the sweep delay "
    "apart. --repair makes those that are due, and so does the poller's audit."
)
_HOW_TO_DECIDE = "After --repair, `wdtsync vanished` lets you mark a document that may be deleted, or keep it."


def agrees(tallies: Sequence[Tally]) -> bool:
    return not any(tally.findings or tally.unproven for tally in tallies)


def show(tallies: Sequence[Tally], unseen: Sequence[BlindSpot] = ()) -> None:
    for tally in tallies:
        _show_stream(tally)
        say()
    findings = [finding for tally in tallies for finding in tally.findings]
    if in_flight := sum(tally.in_flight for tally in tallies):
        say(f"{in_flight:,} in flight: not yet polled, or still in Kafka, and so in neither total.", "yellow")
    blind_spots.show(unseen)
    if agrees(tallies):
        compared = sum(day.erp.orders for tally in tallies for day in tally.days.values())
        blind_spots.show_agreement(counted(compared, "document"), unseen)
    elif findings:
        unlisted = sum(tally.unlisted for tally in tallies)
        say(f"{counted(len(findings) + unlisted, 'difference')}. {_next_step(tallies, findings, unlisted)}", "bold red")


def _is_unmarked(finding: Finding) -> bool:
    return finding.kind == "only_in_mysql" and not finding.repaired


def _next_step(tallies: Sequence[Tally], findings: Sequence[Finding], unlisted: int) -> str:
    steps = []
    if repaired := sum(finding.repaired for finding in findings):
        steps.append(f"Published {repaired + unlisted:,} again; verify once more when the consumers have written them.")
    elif any(finding.kind in ("missing", "stale", "different") for finding in findings):
        steps.append("Add --repair to publish them again.")
        if sum(finding.kind == "missing" for finding in findings) > _MOST_FINDINGS:
            steps.append("If a table was emptied, `wdtsync replay` refills it with no ERP call.")
    unmarked = [tally.stream for tally in tallies if any(map(_is_unmarked, tally.findings))]
    steps += dict.fromkeys(_HOW_TO_MARK if one.look_up_is_confirmed else _HOW_TO_DECIDE for one in unmarked)
    return " ".join(steps)


def _show_stream(tally: Tally) -> None:
    amount = tally.stream.amount
    say(f"{tally.stream.name} modified {tally.range}: count{amount and f' and {amount}'}", "bold")
    if tally.days:
        headings = ["Day", "ERP", "MySQL", "ERP amount", "MySQL amount", "In flight"]
        rows = [headings, *(_row(*item) for item in sorted(tally.days.items()))]
        shown = rows if amount else [[*row[:3], row[-1]] for row in rows]
        console.print(table(shown[0], shown[1:], numbers_from=1))
    for finding in _sorted(tally)[:_MOST_FINDINGS]:
        key = f"{tally.stream.key} {finding.id}" if finding.id else f"no {tally.stream.key}"
        details = [in_words(detail) for detail in finding.details[:_MOST_DETAILS]]
        more = [f"and {left} more"] if (left := len(finding.details) - len(details)) else []
        why = "; ".join([*filter(None, [finding.reason]), *details, *more])
        kind = finding.kind.replace("_mysql", " MySQL").replace("_", " ")
        say(f"  {kind:13}  {finding.number or '-'} ({key}){': ' if why else ''}{why}", "red")
    if (unlisted := len(tally.findings) - _MOST_FINDINGS) > 0:
        say(f"  and {unlisted:,} more, which --json lists", "red")
    if tally.unlisted:
        say(f"  and {counted(tally.unlisted, 'more imported order')}, only counted", "red")
    for window in tally.unproven:
        say(f"  Could not prove that the ERP sent all of {window}, so an order there may be unchecked.", "red")


def _row(date: str, day: Day) -> list[str]:
    amounts = (exact(side.amount, grouped=True) for side in (day.erp, day.mysql))
    return [date, f"{day.erp.orders:,}", f"{day.mysql.orders:,}", *amounts, f"{day.in_flight:,}"]


def in_words(detail: Detail) -> str:
    where = "" if detail.line is None else f"line {detail.line} "
    if detail.field is None:
        return f"{where}is {'missing' if detail.erp else 'only in MySQL'}"
    if detail.erp == detail.mysql:
        return f"{where}{detail.field} differs"
    return f"{where}{detail.field} is {detail.mysql or 'NULL'} in MySQL and {detail.erp or 'NULL'} in the ERP"


def as_json(tallies: Sequence[Tally], unseen: Sequence[BlindSpot] = ()) -> dict[str, Any]:
    """Returns the result for `--json`. Amounts are strings, so that no reader rounds them."""
    return {
        "agrees": agrees(tallies),
        "blind_spots": blind_spots.as_json(unseen),
        "streams": {
            tally.stream.name: {
                "since": to_text(tally.range.start),
                "until": to_text(tally.range.end),
                "amount_field": tally.stream.amount,
                "in_flight": tally.in_flight,
                "unlisted_differences": tally.unlisted,
                "days": [
                    {
                        "day": date,
                        "erp": {"orders": day.erp.orders, "amount": exact(day.erp.amount)},
                        "mysql": {"orders": day.mysql.orders, "amount": exact(day.mysql.amount)},
                        "in_flight": day.in_flight,
                    }
                    for date, day in sorted(tally.days.items())
                ],
                "differences": [
                    vars(finding) | {"details": [detail._asdict() for detail in finding.details]}
                    for finding in _sorted(tally)
                ],
                "unproven_windows": [{"since": to_text(w.start), "until": to_text(w.end)} for w in tally.unproven],
            }
            for tally in tallies
        },
    }


def _sorted(tally: Tally) -> list[Finding]:
    return sorted(tally.findings, key=lambda finding: finding.id or 0)
