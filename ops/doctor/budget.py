"""Checks that the polls and the audit that the settings ask for fit the account's calls."""

from collections.abc import Iterator

from core.errors import SettingsError
from core.settings.sections import PollerSettings
from core.times import duration
from ops.doctor import Check, ok, warn
from producer.audit.auditor import seconds_for_a_full_round
from producer.windows.intervals import LIVE_SHARE, Intervals

_DAY = 86400


def check_budget(settings: PollerSettings) -> Iterator[Check]:
    try:
        intervals = Intervals(settings, settings.enabled_streams())
    except SettingsError:
        return  # the check of the endpoints says why
    yield _check_polls(intervals, settings.erp.calls_per_minute)
    yield _check_audit(settings)


def _check_polls(intervals: Intervals, calls_per_minute: int) -> Check:
    share = LIVE_SHARE * calls_per_minute
    asked = f"Polls at the set intervals take {intervals.calls_asked_for:.0f} calls a minute"
    if intervals.calls_asked_for <= share:
        return ok("Calls", f"{asked}, of the {calls_per_minute} allowed")
    stretched = ", ".join(f"{name} every {duration(seconds)}" for name, seconds in intervals.of_live().items())
    return warn(
        "Calls",
        f"{asked}, but their share of the {calls_per_minute} allowed is {share:.0f}. So they are made less often: "
        f"about {stretched}. Use fewer filter codes, or give the less urgent streams a longer INTERVAL.",
    )


def _check_audit(settings: PollerSettings) -> Check:
    audit = settings.audit
    if not audit.calls_per_day:
        return ok("Audit", "turned off, so no deleted or very late order is noticed")
    seconds = seconds_for_a_full_round(settings)
    if audit.calls_per_day > _DAY / 60 * settings.erp.calls_per_minute:
        return warn("Audit", "WDTSYNC_AUDIT_CALLS_PER_DAY is more than all the calls of a day. It gets what is left.")
    if seconds <= _DAY:
        return ok("Audit", f"counts the last {audit.days} days once in {duration(seconds)}")
    return warn(
        "Audit",
        f"Counting the last {audit.days} days once takes {duration(seconds)}. For once a day, raise "
        f"WDTSYNC_AUDIT_CALLS_PER_DAY to {round(audit.calls_per_day * seconds / _DAY + 50, -2):.0f}, "
        "or lower WDTSYNC_AUDIT_DAYS.",
    )
