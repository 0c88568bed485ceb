"""Compares the old job's tables with ours, by day and by order, without asking the ERP: `wdtsync compare`."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from core.errors import Failure
from core.model.orders import Row
from core.mysql.database import Database
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import SwitchSettings
from core.state import ledger
from core.state.differences import Rows, stored_rows
from core.status.stored_state import StreamState, read_state
from core.times import Window, to_second, to_text
from ops.reporting.terminal import working
from ops.switching.explaining import Cause, Kind, blanks, explain
from ops.switching.old_orders import OldOrder, OldOrders, Unreadable, old_streams
from ops.verify.findings import Total
from schemas.declaration import DELETED_AT, Stream

# Twice as long as the usual schedule of the old job can take.
OLD_JOBS_DELAY = 1800
_MOST_LISTED = 1000  # of each kind, so that a common one hides no rare one
_SECONDS_AT_ONCE = 6 * 3600


class Difference(NamedTuple):
    kind: Kind
    id: int | None
    number: str | None
    day: str | None
    explanation: str


@dataclass
class Day:
    old: Total = field(default_factory=Total)
    ours: Total = field(default_factory=Total)
    differing: int = 0


@dataclass
class Outcome:
    stream: Stream
    range: Window
    only_old_columns: dict[str, list[str]]
    days: dict[str, Day] = field(default_factory=lambda: defaultdict(Day))
    counts: Counter[Kind] = field(default_factory=Counter)
    differences: list[Difference] = field(default_factory=list)
    blanks: Counter[tuple[str, str]] = field(default_factory=Counter)  # by table and column
    edited_since: int = 0
    unplaced: int = 0  # old rows with no usable id or time, which may be of any day

    def note(self, difference: Difference) -> None:
        self.counts[difference.kind] += 1
        if self.counts[difference.kind] <= _MOST_LISTED:
            self.differences.append(difference)


def compare(
    settings: SwitchSettings, lifecycle: Lifecycle, streams: Sequence[Stream], since: int | None, until: int | None
) -> list[Outcome]:
    database = Database(settings.mysql)
    states = {state.name: state for state in read_state(database).streams}
    with old_streams(settings, lifecycle, streams, sid="") as sources:
        ranges = [_range(states[old.stream.name], since, until) for old in sources]
        return [
            _Comparer(old, wanted, database, settings.min_statuses()[old.stream.name]).run(lifecycle)
            for old, wanted in zip(sources, ranges, strict=True)
        ]


def _range(state: StreamState, since: int | None, until: int | None) -> Window:
    if not (state.read_from and (landed := state.positions["landed_through"])):
        raise Failure(f"Our tables have no {state.name} yet. Run the poller and a consumer, or choose a --stream.")
    wanted = Window(since or state.read_from, min(landed, until or int(time.time()) - OLD_JOBS_DELAY))
    if wanted.seconds <= 0:
        raise Failure(
            f"Nothing to compare yet: the range would start at {to_text(wanted.start)}, ours have {state.name} "
            f"through {to_text(landed)}, and without --until the old job is given {OLD_JOBS_DELAY // 60} minutes."
        )
    return wanted


class _Comparer:
    def __init__(self, old: OldOrders, wanted: Window, database: Database, min_status: int) -> None:
        self._old, self._stream, self._database, self._min_status = old, old.stream, database, min_status
        self._outcome = Outcome(old.stream, wanted, old.columns_left_out)

    def run(self, lifecycle: Lifecycle) -> Outcome:
        old, stream, database, outcome = self._old, self._stream, self._database, self._outcome
        with working(f"Comparing {stream.name}"):
            outcome.unplaced = old.list_ids(outcome.range)
            old.add_ids(self._our_ids(lifecycle))
            for batch in old.batches(after=0):
                lifecycle.check()
                with database.snapshot() as sql:
                    ours = stored_rows(database, sql, stream, list(batch))
                    entries = ledger.entries(database, sql, stream, list(batch))
                for order_id, theirs in batch.items():
                    self._judge(order_id, theirs, ours[order_id], entries.get(order_id))
        return outcome

    def _our_ids(self, lifecycle: Lifecycle) -> Iterator[int]:
        database, stream, wanted = self._database, self._stream, self._outcome.range
        for start in range(wanted.start, wanted.end + 1, _SECONDS_AT_ONCE):
            lifecycle.check()
            part = Window(start, wanted.end).first(_SECONDS_AT_ONCE)
            with database.transaction() as sql:
                ask = f"SELECT {stream.key} FROM {database.table(stream.table)} WHERE {stream.time} BETWEEN %s AND %s"
                sql.execute(ask, [to_text(part.start), to_text(part.end)])
            yield from (order_id for (order_id,) in sql.fetchall())
        if stream.min_status is not None:  # one that was sent back has no row
            yield from ledger.modified_in(database, stream, wanted)

    def _judge(self, order_id: int, old: OldOrder | Unreadable | None, ours: Rows, entry: ledger.Entry | None) -> None:
        stream, outcome = self._stream, self._outcome
        if isinstance(old, Unreadable):
            if ours.header and to_second(ours.header[stream.time]) in outcome.range:
                number, day = ours.header.get(stream.number), ours.header[stream.time][:10]
                outcome.note(Difference("unusable", order_id, number, day, f"in the old tables, {old.reason}"))
                outcome.days[day].differing += 1
                self._count(ours.header, "ours")
            else:
                outcome.unplaced += 1
            return
        headers = [header for header in (ours.header, old and old.order.header) if header]
        if not headers:
            return
        withdrawn = entry if stream.min_status is not None and not ours.header else None
        newest = max([header[stream.time] for header in headers] + ([withdrawn.version.modified] if withdrawn else []))
        if to_second(newest) not in outcome.range:  # one side may simply not have that edit yet
            outcome.edited_since += newest > to_text(outcome.range.end)
            return
        self._count(ours.header, "ours")
        self._count(old.order.header if old else None, "old")
        left_out = bool(withdrawn or (old and not old.order.belongs_in_tables(self._min_status)))
        causes: list[Cause] = [*explain(self._old, old, ours, ours_left_it_out=left_out)]
        outcome.days[newest[:10]].differing += bool(causes)
        for kind, text in causes:
            outcome.note(Difference(kind, order_id, headers[0].get(stream.number), newest[:10], text))
        outcome.blanks.update(blanks(stream, old, ours) if old else ())

    def _count(self, header: Row | None, side: str) -> None:
        stream = self._stream
        if header and DELETED_AT not in header and to_second(header[stream.time]) in self._outcome.range:
            total: Total = getattr(self._outcome.days[header[stream.time][:10]], side)
            total.add(Total(1, Decimal(header.get(stream.amount) or 0)))
