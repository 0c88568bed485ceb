"""Reads the tables as a user would, and compares each order with the versions that the ERP really had."""

from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Any, Literal, get_args

from pymysql.cursors import DictCursor

from chaos.history import ABSENT, Fingerprint, History, OrderKey, Version, fingerprint
from sandbox.comparison import PREFIX, lines_table, table_of
from sandbox.erp.contract import Kind, Record, stamp, unstamp

# lost: not in MySQL at the end. torn: rows that are no version at all. stale: went back, or ended on an old version.
# overclaimed: was missing or outdated while `sync_status` called its time complete; or that time was yet to come.
Verdict = Literal["lost", "torn", "stale", "overclaimed", "live orders marked as deleted"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
WRONGLY_MARKED: Verdict = "live orders marked as deleted"


class Checker:
    def __init__(
        self, history: History, polled_past_claim: int, now: Callable[[], float], *, prefix: str = PREFIX
    ) -> None:
        """Takes `polled_past_claim`, the seconds by which polls must have passed `complete_through` to claim it."""
        self.findings: dict[Verdict, dict[OrderKey | str, str]] = {verdict: {} for verdict in VERDICTS}
        self.snapshots = 0
        self.states_checked = 0
        self.claimed: set[tuple[OrderKey, int]] = set()  # versions seen in MySQL under a claim that covered them
        self.excused: set[OrderKey] = set()
        self.marked: set[OrderKey] = set()  # as deleted, at the last look
        self.claims: dict[Kind, tuple[str, str]] = {}
        self._polled_past_claim = polled_past_claim
        self._history = history
        self._now = now
        self._prefix = prefix
        self._traces: dict[Kind, set[tuple[Any, ...]]] = {kind: set() for kind in history.kinds}
        self._held: dict[OrderKey, Fingerprint] = {}
        self._reached: dict[OrderKey, int] = defaultdict(int)

    def look(self, sql: DictCursor) -> None:
        """Checks every order that has changed since the last look, in one snapshot of the database."""
        began = self._now()
        sql.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        self.marked = set(marked(sql, self._history.kinds, self._prefix))
        for key in self.marked - self._history.vanished:
            self._note(WRONGLY_MARKED, key, "was marked while the ERP had it")
        for kind in self._history.kinds:
            traces = _traces(sql, kind, self._prefix)
            changed = {trace[0] for trace in traces ^ self._traces[kind]}
            for order_id, held in _fingerprints(sql, kind, changed, self._prefix).items():
                self._check(OrderKey(kind, order_id), held)
            self._traces[kind] = traces
        sql.execute(f"SELECT * FROM {self._prefix}sync_status WHERE complete_through IS NOT NULL")
        claims = {row["stream"]: (str(row["complete_from"]), str(row["complete_through"])) for row in sql.fetchall()}
        sql.execute("COMMIT")
        now = stamp(max(began, self._now()))  # the clock may have been set back meanwhile
        for stream, (_, end) in claims.items():
            if end > now:
                self.findings["overclaimed"].setdefault(stream, f"{stream} was called complete through {end} at {now}")
        self.claims = {kind: claims[kind.name] for kind in self._history.kinds if kind.name in claims}
        self._check_claims()
        self.snapshots += 1

    def behind(self) -> list[OrderKey]:
        """Returns the orders that the ERP has, and that were not at its latest version at the last look."""
        history = self._history
        return [key for key in history.versions if key not in history.vanished and not self._holds_latest(key)]

    def has_landed(self, key: OrderKey) -> bool:
        """Says whether the order had rows at the last look, and they were its latest version."""
        return self._held.get(key, ABSENT) != ABSENT and self._holds_latest(key)

    def unmarked(self) -> set[OrderKey]:
        """Returns the vanished orders that had rows and no mark at the last look."""
        return {key for key in self._history.vanished - self.marked if self._held.get(key, ABSENT) != ABSENT}

    def _holds_latest(self, key: OrderKey) -> bool:
        return self._held.get(key, ABSENT) == self._history.versions[key][-1].fingerprint

    def conclude(self) -> None:
        """Notes the lost and stale orders. Call it when the ERP is quiet and the pipeline has nothing left to do."""
        for key in self.behind():
            if self._held.get(key, ABSENT) == ABSENT:
                self._note("lost", key, "is not in MySQL")
            elif key not in self.findings["torn"]:
                self._note("stale", key, f"ended at version {self._reached[key]}")

    def _check(self, key: OrderKey, held: Fingerprint) -> None:
        self.states_checked += 1
        self._held[key] = held
        prints = [version.fingerprint for version in self._history.versions.get(key, ())]
        # Several versions may give the same rows; then the order gets the benefit of the doubt.
        matches = [number for number, one in enumerate(prints) if one == held]
        if onward := [number for number in matches if number >= self._reached[key]]:
            self._reached[key] = onward[0]
        elif matches:
            self._note("stale", key, f"went back from version {self._reached[key]} to {matches[-1]}")
        else:
            headers = [number for number, one in enumerate(prints) if one.header == held.header]
            lines = [number for number, one in enumerate(prints) if one.lines == held.lines]
            self._note("torn", key, f"has the header of versions {headers} and the lines of versions {lines}")

    def _check_claims(self) -> None:
        """Checks that every version in a complete range is in MySQL, or was replaced there by a later one."""
        polled = {kind: stamp(unstamp(end) + self._polled_past_claim) for kind, (_, end) in self.claims.items()}
        for key, versions in self._history.versions.copy().items():
            if key.kind not in self.claims or (key, len(versions) - 1) in self.claimed:
                continue
            if key in self._history.vanished or self._history.was_hidden(key):  # the ERP may never have shown it
                continue
            start, end = self.claims[key.kind]
            if not (due := max((n for n, one in enumerate(versions) if start <= one.modified <= end), default=0)):
                continue
            if any(one.fingerprint == self._held.get(key, ABSENT) for one in versions[due:]):
                self.claimed.add((key, due))
            elif any(is_in_no_window_yet(one, swept=end, polled=polled[key.kind]) for one in versions[due:]):
                self.excused.add(key)
            else:
                self._note("overclaimed", key, f"lacked version {due} while {start}/{end} was called complete")

    def _note(self, verdict: Verdict, key: OrderKey, what: str) -> None:
        versions = enumerate(self._history.versions.get(key, [])[1:], start=1)
        known = "; ".join(f"{number}: modified {one.modified}, saved {one.saved}" for number, one in versions)
        self.findings[verdict].setdefault(key, f"{key} {what} (the ERP had {known or 'no such order'})")


def is_in_no_window_yet(edit: Version, *, swept: str, polled: str) -> bool:
    """Says whether an edit lies beyond what has been read. No poll sees a late edit, so it waits for the sweep."""
    return edit.modified > (swept if edit.is_late else polled)


def marked(sql: DictCursor, kinds: Collection[Kind], prefix: str = PREFIX) -> dict[OrderKey, datetime]:
    """Returns the `deleted_at` of each order that has one."""
    found: dict[OrderKey, datetime] = {}
    for kind in kinds:
        sql.execute(
            f"SELECT {kind.id_key} AS id, deleted_at FROM {table_of(kind, prefix)} WHERE deleted_at IS NOT NULL"
        )
        found |= {OrderKey(kind, row["id"]): row["deleted_at"] for row in sql.fetchall()}
    return found


def _traces(sql: DictCursor, kind: Kind, prefix: str) -> set[tuple[Any, ...]]:
    """Returns a few values that change when an order is written. Reading all rows in full would take seconds."""
    key, table, lines = kind.id_key, table_of(kind, prefix), kind.line_lists[0]
    sql.execute(
        f"SELECT {key}, CONCAT(synced_at, modified) AS trace FROM {table} UNION ALL "
        f"SELECT {key}, CONCAT(SUM(CRC32(CONCAT({lines.key}, header_modified)))) "
        f"FROM {lines_table(kind, lines, prefix)} GROUP BY 1"
    )
    return {(row[key], row["trace"]) for row in sql.fetchall()}


def _fingerprints(sql: DictCursor, kind: Kind, ids: set[int], prefix: str) -> dict[int, Fingerprint]:
    if not ids:
        return {}
    key, table = kind.id_key, table_of(kind, prefix)
    sql.execute(f"SELECT * FROM {table} WHERE {key} IN %s", [list(ids)])
    headers = {row[key]: row for row in sql.fetchall()}
    sql.execute(f"SELECT * FROM {lines_table(kind, kind.line_lists[0], prefix)} WHERE {key} IN %s", [list(ids)])
    lines: dict[int, list[Record]] = defaultdict(list)
    for row in sql.fetchall():
        lines[row[key]].append(row)
    return {order_id: fingerprint(kind, headers.get(order_id), lines[order_id]) for order_id in ids}
