"""Marks as deleted the orders that `verify --repair` found only in MySQL, by the same rules as the audit."""

import time
from dataclasses import replace

from core.state import vanished
from core.state.vanished import Suspect
from core.times import to_text
from ops.verify.findings import Finding, Tally
from producer.audit.deletions import Deletions
from producer.audit.merges import suspect_absent
from producer.connections import Connections

_LONGEST_WAIT = 60  # seconds, for the second look-up


def mark_vanished(connections: Connections, tally: Tally) -> None:
    """Takes each such order as far as it can now, and notes on its finding what became of it."""
    database, stream, delay = connections.database, tally.stream, connections.settings.poll.sweep_delay
    ids = {one.id for one in tally.findings if one.kind == "only_in_mysql" and one.id and one.number}
    if not ids:
        return
    deletions = Deletions(connections, stream)

    def look_up_and_list() -> dict[int, Suspect]:
        due = [one for one in deletions.due() if one.order_id in ids - deletions.marked]
        while due:
            due = deletions.look_up_some(due)
        with database.transaction() as sql:
            return {one.order_id: one for one in vanished.suspects(database, sql, stream.name) if one.order_id in ids}

    with database.transaction() as sql:
        suspect_absent(database, sql, stream, ids, noticed_at=0)
    cases = look_up_and_list()
    if (missed_at := max((one.missed_at for one in cases.values()), default=0)) and delay <= _LONGEST_WAIT:
        connections.lifecycle.sleep(missed_at + delay - time.time())
        cases = look_up_and_list()

    def outcome(finding: Finding) -> Finding:
        if finding.id in deletions.marked:
            return replace(finding, reason="now marked as deleted", repaired=True)
        if case := cases.get(finding.id or 0):
            later = f"it is marked if a look-up after {to_text(case.missed_at + delay)} finds nothing either"
            return replace(finding, reason=case.held_back or (later if case.missed_at else None))
        return finding

    tally.findings = [*map(outcome, tally.findings)]
