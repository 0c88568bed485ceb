"""Shows where the account's ERP calls went, for `wdtsync status`."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from core.settings.sections import StatusSettings
from core.status.stored_state import State
from core.times import to_text


def lines(state: State, settings: StatusSettings) -> Iterator[str]:
    ban = f"; the ERP has banned calls until {to_text(state.banned_until)}" if state.banned_until else ""
    yield f"ERP calls in the last minute: {state.calls_last_minute} of the {settings.erp.calls_per_minute} allowed{ban}"
    if total := sum(one.calls for one in state.calls_last_hour):
        yield f"ERP calls in the last hour: {total:,}"
    for priority, group in groupby(state.calls_last_hour, lambda one: one.priority):
        rows = list(group)
        streams = ", ".join(f"{one.stream} {one.calls:,}" for one in rows)
        yield f"  {priority.label:9}{sum(one.calls for one in rows):6,}  ({streams})"
    if used := state.audit_calls_last_day:
        advice = " It waits. Raise WDTSYNC_AUDIT_CALLS_PER_DAY." if used >= settings.audit.calls_per_day > 0 else ""
        yield f"Audit calls in the last 24 hours: {used:,} of the {settings.audit.calls_per_day:,} allowed.{advice}"


def as_json(state: State | None, settings: StatusSettings) -> dict[str, Any]:
    return {
        "last_minute": state and state.calls_last_minute,
        "limit": settings.erp.calls_per_minute,
        "banned_until": to_text(state.banned_until) if state and state.banned_until else None,
        "last_hour": state
        and [{"class": one.priority.label, "stream": one.stream, "calls": one.calls} for one in state.calls_last_hour],
        "audit_last_day": state and state.audit_calls_last_day,
        "audit_limit": settings.audit.calls_per_day,
    }
