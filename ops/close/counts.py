"""Sets the ERP's count of a period's documents beside ours, in a limited number of calls.

A stream is counted by its business date if the ERP can select by that, and otherwise by the time of the last change.
If the calls do not reach for all of its windows, they go to windows that are spread evenly over the period.
"""

import itertools
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pymysql.cursors import Cursor

from core.errors import Failure, SettingsError, Unavailable
from core.runtime.lifecycle import Lifecycle
from core.settings.accounts import account_values
from core.settings.loader import validate
from core.settings.sections import PollerSettings
from core.state.holdings import Holdings
from core.times import Window
from ops.close.language import Phrase
from producer.audit.business_dates import BusinessDates
from producer.connections import Connections
from producer.erp.budget import NoCallLeft, Priority
from producer.erp.refusals import AccountRefused, Refused, Uncounted
from producer.windows.extractor import Extractor
from producer.windows.reader import queries_for
from schemas.declaration import Stream

_CALL_PATIENCE = 70  # seconds; within a minute, the budget has a call for everyone
_LANDING_PATIENCE = 30
_SECOND_LOOKS = 3  # for each stream

_NO_SETTINGS = Phrase("This command lacks the poller's settings: {error}", "缺少 poller 的配置：{error}")
_FAILED = Phrase("{error}", "调用失败：{error}")
_NO_CALLS = Phrase("--calls allows too few calls.", "--calls 允许的调用次数不够。")
_PREVIEW = Phrase("A preview makes no ERP call.", "预览不调用 ERP。")
_TOO_EARLY = Phrase("None of the period has been read yet.", "本期还没有任何时间段被读取。")
_MAYBE_ARCHIVED = Phrase(
    "The ERP has {erp:,} documents and we have {ours:,}. The others are deleted, or are in an archive that cannot be "
    "asked.",
    "ERP 有 {erp:,} 张，本库有 {ours:,} 张；多出的单据可能已被删除，也可能在无法查询的归档中。",
)


class Tally(NamedTuple):
    window: Window
    erp: int
    ours: int


@dataclass(frozen=True)
class Count:
    by: str  # the field that selects a window's documents
    windows: int = 0  # that the period has
    tallies: Sequence[Tally] = field(default_factory=list)
    with_archive: bool = False
    why_not: Phrase | None = None  # if there is no count

    @property
    def erp(self) -> int | None:
        return None if self.why_not else sum(one.erp for one in self.tallies)

    @property
    def ours(self) -> int | None:
        return None if self.why_not else sum(one.ours for one in self.tallies)

    @property
    def differing(self) -> list[Tally]:
        return [one for one in self.tallies if one.erp != one.ours]

    @property
    def agrees(self) -> bool | None:
        return None if self.why_not else not self.differing


def count_all(
    lifecycle: Lifecycle, streams: Sequence[Stream], period: Window, *, calls: int, archive: bool
) -> dict[str, Count]:
    try:
        settings = validate(PollerSettings, account_values())
    except SettingsError as error:
        return {one.name: _not_counted(one, _NO_SETTINGS.fill(error=error) if calls else _NO_CALLS) for one in streams}
    connections = Connections(settings, lifecycle, Priority.BACKFILL)
    connections.budget.patience = _CALL_PATIENCE
    counters = [_Counter(connections, stream, period, archive=archive) for stream in streams]
    counts: dict[str, Count] = {}
    # The cheapest go first, and leave what they do not need to the others.
    for place, counter in enumerate(sorted(counters, key=lambda one: one.price * len(one.windows))):
        try:
            counts[counter.stream.name] = counter.count((calls - connections.erp.calls) // (len(streams) - place))
        except Failure as error:
            if isinstance(error, Unavailable | AccountRefused | NoCallLeft) and not isinstance(error, Uncounted):
                # The other streams would wait for the same end.
                return {one.name: _not_counted(one, _FAILED.fill(error=error)) for one in streams} | counts
            counts[counter.stream.name] = _not_counted(counter.stream, _FAILED.fill(error=error))
    return counts


def not_counted_in_a_preview(streams: Sequence[Stream]) -> dict[str, Count]:
    return {one.name: _not_counted(one, _PREVIEW) for one in streams}


def _not_counted(stream: Stream, why: Phrase) -> Count:
    return Count(_counted_by(stream), why_not=why)


def _counted_by(stream: Stream) -> str:
    return stream.business_date.field if stream.business_date else stream.time


class _ByLastChange:
    """Counts as `BusinessDates` does, but by the time of the last change."""

    def __init__(self, connections: Connections, stream: Stream, *, archive: bool) -> None:
        self._clock = connections.erp.clock
        self._queries = queries_for(stream, connections.settings, archive=archive)
        self._extractor = Extractor(connections, stream, archive=archive, quiet=True)
        filters = connections.settings.of_stream(stream.name).filters(stream)
        self._holdings = Holdings(connections.database, stream, filters)
        self._counted_at: dict[Window, int] = {}

    def calls_to_count(self, window: Window) -> int:
        return len(self._queries)

    def count_in_erp(self, window: Window) -> int:
        count = self._extractor.count(window)
        self._counted_at[window] = math.ceil(self._clock.now())
        return count + self._extractor.count(window, archive=True)

    def count_in_mysql(self, sql: Cursor, window: Window) -> int:
        return self._holdings.count(sql, window, at=self._counted_at.get(window))


class _Counter:
    def __init__(self, connections: Connections, stream: Stream, period: Window, *, archive: bool) -> None:
        self.stream = stream
        self._connections = connections
        self._holdings = Holdings(connections.database, stream, {})
        own = connections.settings.of_stream(stream.name)
        self._use_archive(archive and bool(own.archive_on(stream, connections.settings.erp.gateway)))
        # Later documents are still on their way.
        last = min(period.end, self._landed_through() or int(time.time()))
        self.windows = _cut(Window(period.start, last), stream.longest_window)

    @property
    def price(self) -> int:
        """Returns the calls that one window takes."""
        return self._source.calls_to_count(self.windows[0]) if self.windows else 0

    def count(self, calls: int) -> Count:
        made_before = self._connections.erp.calls
        try:
            return self._count(calls)
        except Refused as error:
            if isinstance(error, AccountRefused) or not self._archive:
                raise
            self._use_archive(False)  # many accounts are not granted it
            return self._count(calls - (self._connections.erp.calls - made_before))

    def _use_archive(self, archive: bool) -> None:
        self._archive = archive
        source = BusinessDates if self.stream.business_date else _ByLastChange
        self._source = source(self._connections, self.stream, archive=archive)

    def _count(self, calls: int) -> Count:
        if not self.windows or calls < self.price:
            return _not_counted(self.stream, _NO_CALLS if self.windows else _TOO_EARLY)
        erp, tallies = self._connections.erp, []
        last_call = erp.calls + calls
        waiting, second_looks = _spread(self.windows, calls // self.price), _SECOND_LOOKS
        while waiting and erp.calls + self.price <= last_call:
            tally = self._tally(waiting.pop(0))
            if tally.erp != tally.ours and second_looks:
                second_looks -= 1
                tally = self._look_again(tally, may_call=erp.calls + self.price <= last_call)
            tallies.append(tally)
        count = Count(_counted_by(self.stream), len(self.windows), tallies, self._archive)
        has_unasked_archive = self.stream.archive_endpoints and not self._archive
        if has_unasked_archive and count.differing and all(one.ours > one.erp for one in count.differing):
            return _not_counted(self.stream, _MAYBE_ARCHIVED.fill(erp=count.erp, ours=count.ours))
        return count

    def _tally(self, window: Window) -> Tally:
        return Tally(window, self._source.count_in_erp(window), self._ours(window))

    def _look_again(self, tally: Tally, *, may_call: bool) -> Tally:
        """Rules out the harmless causes of a difference: an edit on its way, and an ERP that omits the last second."""
        window = tally.window
        if may_call:
            while window.seconds > 2 and self._ours(Window(window.end, window.end)):
                window = Window(window.start, window.end - 1)
            tally = self._tally(window)
        counted_at, give_up_at = self._connections.erp.clock.now(), time.monotonic() + _LANDING_PATIENCE
        while tally.erp != tally.ours and time.monotonic() < give_up_at and self._is_polled():
            has_landed = self._landed_through() > counted_at
            tally = tally._replace(ours=self._ours(window))
            if has_landed:
                break
            self._connections.lifecycle.sleep(0.5)
        return tally

    def _ours(self, window: Window) -> int:
        with self._connections.database.snapshot() as sql:
            return self._source.count_in_mysql(sql, window)

    def _landed_through(self) -> int:
        with self._connections.database.transaction() as sql:
            return self._holdings.landed_through(sql)

    def _is_polled(self) -> bool:
        database = self._connections.database
        with database.transaction() as sql:
            held = f"SELECT 1 FROM {database.table('sync_lease')} WHERE stream = %s AND expires_at > NOW(6)"
            return bool(sql.execute(held, [self.stream.name]))


def _cut(period: Window, longest: int) -> list[Window]:
    """Cuts a period into windows of equal length. A single second cannot be counted, so it gives none."""
    parts = math.ceil(period.seconds / longest) if period.seconds > 1 else 0
    starts = [period.start + period.seconds * place // parts for place in range(parts)]
    return [Window(start, after - 1) for start, after in itertools.pairwise([*starts, period.end + 1])]


def _spread(windows: list[Window], most: int) -> list[Window]:
    """Chooses windows at even steps. The first is among them, as it is the first to be archived."""
    most = min(most, len(windows))
    return [windows[place * (len(windows) - 1) // max(most - 1, 1)] for place in range(most)]
