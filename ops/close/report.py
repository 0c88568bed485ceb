"""Reports a close on the terminal, or as JSON."""

from collections.abc import Mapping
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from core.times import to_text
from core.words import counted
from ops.close import period as periods
from ops.close.labels import EXCEPTIONS, FIGURES, NOT_CHECKED
from ops.close.outcome import Changes, Outcome
from ops.close.reasons import Reason
from ops.close.verdict import Evidence, headline
from ops.reporting import blind_spots
from ops.reporting.terminal import console, say, table


def show(outcome: Outcome) -> None:
    verdict, changes = outcome.verdict, outcome.changes
    say(f"Close {outcome.number} of {periods.title(verdict.period).en}", "bold")
    columns = [outcome.totals, *([changes.difference] if changes else [])]
    headings = ["Figure", "Yuan", *([f"Since close {changes.since.number}"] if changes else [])]
    rows = ([name.en, *(money(getattr(one, figure)) for one in columns)] for figure, (name, _) in FIGURES.items())
    console.print(table(headings, rows, numbers_from=1))
    say()
    console.print(table(["Stream", "Counted", "ERP", "MySQL"], map(_count_row, verdict.evidence), numbers_from=2))
    say()
    if changes:
        say(f"{counted(changes.documents, 'document')} changed since close {changes.since.number}.")
    for kind, count in outcome.exceptions.items():
        if count != 0:
            say(f"{EXCEPTIONS[kind].en}: {NOT_CHECKED.en if count is None else format(count, ',')}")
    for written in outcome.tables:
        if len(written.sheets) > 1:
            say(f"{written.name.en} has {written.rows:,} rows, and is split into {len(written.sheets)} sheets.")
    if shops := verdict.unseen_shops:
        say(f"Shops that may not be seen: {', '.join(shop.shop_no for shop in shops)}", "yellow")
    for one in verdict.notes:
        say(f"Note: {_sentence(one)}", "yellow")
    for one in verdict.obstacles:
        say(_sentence(one), "red")
    say(f"Wrote {outcome.path}")
    show_headline(complete=verdict.complete, is_limited=verdict.is_limited)


def show_headline(*, complete: bool, is_limited: bool) -> None:
    colour = "red" if not complete else "yellow" if is_limited else "green"
    say(f"{headline(complete=complete, is_limited=is_limited).en}.", f"bold {colour}")


def as_json(outcome: Outcome) -> dict[str, Any]:
    verdict, stock = outcome.verdict, outcome.stock
    return {
        "complete": verdict.complete,
        "since": to_text(verdict.period.start),
        "until": to_text(verdict.period.end),
        "number": outcome.number,
        "at": to_text(verdict.at),
        "file": str(outcome.path),
        "totals": decimals(outcome.totals.as_dict()),
        "reasons": [*map(_reason, verdict.obstacles)],
        "notes": [*map(_reason, verdict.notes)],
        "streams": {one.stream.name: _stream(outcome, one) for one in verdict.evidence},
        "blind_spots": blind_spots.as_json(verdict.blind_spots),
        "stock": stock and {"day": str(stock.day), "state": stock.state} | decimals({"value": outcome.stock_value}),
        "exceptions": outcome.exceptions,
        "changes": outcome.changes and _changes(outcome.changes),
        "sheets": {name: rows for written in outcome.tables for name, rows in written.sheets.items()},
    }


def money(amount: Decimal | None) -> str:
    # Excel rounds a half up too.
    return "not synced" if amount is None else f"{amount.quantize(Decimal('0.01'), ROUND_HALF_UP):,}"


def _count_row(evidence: Evidence) -> list[str]:
    count = evidence.count
    if not count or count.why_not:
        return [evidence.stream.name, "not counted" if evidence.synced else "not synced", "", ""]
    scope = f"by {count.by}, {len(count.tallies):,} of {counted(count.windows, 'window')}"
    return [evidence.stream.name, scope, f"{count.erp:,}", f"{count.ours:,}"]


def _sentence(one: Reason) -> str:
    return f"{', '.join(one.streams)}{': ' if one.streams else ''}{one.text.en} {one.remedy.en}"


def _reason(one: Reason) -> dict[str, Any]:
    return {"kind": one.kind, "streams": one.streams, "text": one.text.en, "remedy": one.remedy.en}


def _stream(outcome: Outcome, evidence: Evidence) -> dict[str, Any]:
    name, count = evidence.stream.name, evidence.count
    times = {one: getattr(evidence, one) for one in ("complete_from", "complete_through", "audited_at")}
    return {
        "synced": evidence.synced,
        "complete": outcome.verdict.is_complete(name),
        **{one: second and to_text(second) for one, second in times.items()},
        "documents": outcome.documents.get(name),
        "count": None
        if not count or count.why_not
        else {
            "by": count.by,
            "erp": count.erp,
            "mysql": count.ours,
            "agrees": count.agrees,
            "windows": count.windows,
            "windows_counted": len(count.tallies),
            "with_archive": count.with_archive,
        },
    }


def _changes(changes: Changes) -> dict[str, Any]:
    return {
        "against": changes.since.number,
        "documents": changes.documents,
        "difference": decimals(changes.difference.as_dict()),
        "sum": decimals(changes.sums),
        "first": [
            {
                "stream": one.stream,
                "number": one.number,
                "kind": one.kind,
                "difference": decimals(one.difference.as_dict()),
            }
            for one in changes.first
        ],
    }


def decimals(amounts: Mapping[str, Decimal | None]) -> dict[str, str | None]:
    return {name: None if amount is None else f"{amount:.4f}" for name, amount in amounts.items()}
