"""Shows how far the audit has come and what it has found, for `wdtsync status`."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text

from core.settings.sections import AuditSettings
from core.state.audit import KEPT_DAYS
from core.status.stored_state import AuditState
from core.times import duration, to_text
from core.words import counted
from ops.reporting.terminal import plain

_MOST_NAMED = 5
_MENDED = {"missing": "Added by the audit", "different": "Corrected by the audit", "deleted": "Marked as deleted"}


def cell(audit: AuditState | None, now: int, settings: AuditSettings) -> Text:
    if audit and audit.audited_at:
        return Text.assemble(to_text(audit.audited_at), (f" {duration(now - audit.audited_at)} ago", "dim"))
    if not settings.calls_per_day:
        return plain("turned off", "dim")
    so_far = (
        f" ({audit.progress.checked:,} of {audit.progress.windows:,} windows)"
        if audit and audit.progress.windows
        else ""
    )
    return plain(f"not yet{so_far}", "dim")


def lines(stream: str, audit: AuditState | None) -> Iterator[str]:
    if not audit:
        return
    for kind, count in audit.progress.found.items():
        if count:
            numbers = [one.number or str(one.order_id) for one in audit.progress.latest if one.kind == kind][
                :_MOST_NAMED
            ]
            named = f" ({', '.join(numbers)}{', ...' if count > len(numbers) else ''})" if numbers else ""
            yield f"{_MENDED[kind]} in the last {KEPT_DAYS} days: {count:,} of {stream}{named}"
    if waiting := audit.vanished.suspected - audit.vanished.held_back:
        yield f"Maybe deleted in the ERP, and being looked up: {counted(waiting, 'order')} of {stream}"


def as_json(audit: AuditState) -> dict[str, Any]:
    progress = audit.progress
    return {
        "windows": progress.windows,
        "windows_checked": progress.checked,
        "found": progress.found,
        "latest": [
            {"kind": one.kind, "id": one.order_id, "number": one.number, "found_at": to_text(one.found_at)}
            for one in progress.latest
        ],
        "suspected": audit.vanished.suspected - audit.vanished.held_back,
        "held_back": audit.vanished.held_back,
    }
