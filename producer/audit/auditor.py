"""Chooses the audit's next piece of work, over all streams, and keeps it within the daily allowance.

The order is: look up suspected orders, read the log of merges, investigate counts that differ, count the windows that
are due, and then read whole windows. The last three keep to an even pace, of a 24th of the allowance in any hour. A
stream that has used calls which the others' counts need investigates no more until those calls are a day old.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product

import structlog

from core.errors import Failure, Stopped
from core.settings.sections import PollerSettings
from core.state import audit, calls
from core.status import metrics
from producer.audit.deletions import Deletions
from producer.audit.merge_log import MergeLogReader
from producer.audit.merges import look_for_merges
from producer.audit.windows import WindowAudit, as_counted, window_seconds
from producer.connections import Connections
from producer.erp.budget import NoCallLeft, Priority
from producer.erp.refusals import AccountRefused
from producer.scheduler import FailurePolicy, Scheduler
from producer.windows.reader import queries_for
from schemas.declaration import Stream

_COUNTS_SHARE = 0.85  # of the allowance; the rest is left for reading
_ROUTINE_SHARE = 0.95  # for counting and reading together, so that a new suspect need not wait
_DAY = 86400
# A single run starts no new work after the first, and gives up if it must wait the second for a call.
_RUN_SECONDS, _PATIENCE_SECONDS = 120, 70
_QUICK_ROUND_SECONDS = 3 * 3600
_LONGEST_REST = 300
_LONGEST_IDLE = 30
_WRITE_SECONDS = 10  # within which a consumer commits a batch

Work = tuple[Stream, Callable[[], object]]

log = structlog.get_logger()


def seconds_for_a_round(settings: PollerSettings, windows: Mapping[Stream, int]) -> float:
    """Returns how long the allowance takes to count so many windows of each stream once."""
    needed = sum(n * len(queries_for(as_counted(stream), settings, archive=False)) for stream, n in windows.items())
    return _DAY * needed / (_COUNTS_SHARE * settings.audit.calls_per_day)


def seconds_for_a_full_round(settings: PollerSettings) -> float:
    """Returns how long a round takes once all the days that the audit covers are filled."""
    span = settings.audit.days * _DAY
    windows = {one: math.ceil(span / window_seconds(one)) for one in settings.enabled_streams()}
    return seconds_for_a_round(settings, windows)


class Auditor:
    stream = "audit"  # as a job of the scheduler

    def __init__(
        self, connections: Connections, streams: Sequence[Stream], is_ours: Callable[[str], bool] = lambda _: True
    ) -> None:
        self._connections = connections
        self._settings = settings = connections.settings
        self._is_ours = is_ours
        self._windows = {stream: WindowAudit(connections, stream) for stream in streams}
        self._deletions = {stream: Deletions(connections, stream) for stream in streams}
        self._merge_logs = {one: MergeLogReader(connections, one, one.merge_log) for one in streams if one.merge_log}
        # At 0 from the start, or `increase()` would miss the first finding.
        for stream, kind in product(streams, audit.KINDS):
            metrics.AUDIT_FINDINGS.labels(stream.name, kind)
        self._shortest_period = max(settings.poll.sweep_delay, 1)
        self._idle_seconds = min(self._shortest_period, _LONGEST_IDLE)
        self._counted_last = False
        self._planned_at = dict.fromkeys(streams, -math.inf)
        self._resting_until = dict.fromkeys(streams, -math.inf)

    def take_over(self) -> float:
        return time.monotonic()

    def take_turn(self) -> float:
        return time.monotonic() + (0 if self.step(time.time()) else self._idle_seconds)

    def step(self, now: float) -> bool:
        """Does the most urgent piece of work that was due at `now`, and returns whether there was any."""
        streams = [one for one, until in self._resting_until.items() if self._is_ours(one.name) and until <= now]
        if not (work := self._most_urgent(streams, now)):
            return False
        stream, step = work
        try:
            step()
        except NoCallLeft as reason:
            log.info("The audit stops for now", reason=str(reason))
            return False
        except (AccountRefused, Stopped):
            raise
        except Failure as failure:  # one stream's trouble must not stop the audit of the others
            log.warning("The audit will try again", stream=stream.name, reason=str(failure))
            self._resting_until[stream] = time.time() + min(self._shortest_period, _LONGEST_REST)
        return True

    def _most_urgent(self, streams: Sequence[Stream], now: float) -> Work | None:
        database, allowance = self._connections.database, self._settings.audit.calls_per_day
        for stream in streams:
            self._prepare(stream)
        differing = {stream: self._windows[stream].judge_counts() for stream in streams}
        suspects = {stream: self._deletions[stream].due() for stream in streams}
        with database.transaction() as sql:
            today, this_hour = (calls.made(database, sql, Priority.AUDIT, hours=hours) for hours in (24, 1))
        if today >= allowance:
            return None
        for stream, due in suspects.items():
            if due:
                return stream, partial(self._deletions[stream].look_up_some, due, calls_left=allowance - today)
        for stream in (one for one in streams if one in self._merge_logs and today < _ROUTINE_SHARE * allowance):
            if entries := self._merge_logs[stream].due():
                return stream, partial(self._merge_logs[stream].read, entries)
        if this_hour >= allowance / 24 or today >= _ROUTINE_SHARE * allowance:
            return None
        planned = {stream: len(self._windows[stream].windows) for stream in streams}
        for stream, window in differing.items():
            if window and self._is_within_its_share(stream, planned):
                return stream, partial(self._windows[stream].investigate, window)
        return self._count_or_read(planned, now)

    def _count_or_read(self, planned: Mapping[Stream, int], now: float) -> Work | None:
        period = max(seconds_for_a_round(self._settings, planned), self._shortest_period)
        to_count = [(one, stream) for stream in planned if (one := self._windows[stream].next_to_count(now, period))]
        to_read = [(one, stream) for stream in planned if (one := self._windows[stream].next_to_read(now, period))]
        # An allowance above the calls that are really spare makes a count due at all times, so reads then take turns.
        is_round_quick = all(window.checked_at > now - _QUICK_ROUND_SECONDS for window, _ in to_count)
        if to_count and not (to_read and is_round_quick and self._counted_last):
            window, stream = min(to_count, key=lambda pair: pair[0].checked_at)
            self._counted_last = True
            return stream, partial(self._windows[stream].count, window)
        if to_read:
            window, stream = min(to_read, key=lambda pair: pair[0].read_at)
            self._counted_last = False
            most_pages = max(self._settings.audit.calls_per_day / 24, 1)
            return stream, partial(self._windows[stream].read, window, most_pages=most_pages)
        return None

    def _is_within_its_share(self, stream: Stream, planned: Mapping[Stream, int]) -> bool:
        """Says whether a stream has left enough of the day's allowance for the counts of the others."""
        database, settings = self._connections.database, self._settings
        with database.transaction() as sql:
            made = {one.stream: one.calls for one in calls.by_stream(database, sql, [Priority.AUDIT], hours=24)}
        of_others = seconds_for_a_round(settings, {one: count for one, count in planned.items() if one is not stream})
        share = 1 - _COUNTS_SHARE * of_others / max(seconds_for_a_round(settings, planned), _DAY)
        return made.get(stream.name, 0) < share * settings.audit.calls_per_day

    def _prepare(self, stream: Stream) -> None:
        """Brings what is known of a stream up to date. It makes no call."""
        if time.monotonic() >= self._planned_at[stream] + self._idle_seconds:
            connections, now = self._connections, int(self._connections.erp.clock.now())
            since, lag = now - self._settings.audit.days * _DAY, min(self._settings.poll.sweep_delay, _WRITE_SECONDS)
            self._windows[stream].plan(since)
            while look_for_merges(connections.database, stream, since=since, now=now, lag=lag):
                connections.lifecycle.check()
            self._planned_at[stream] = time.monotonic()
        self._windows[stream].refresh()


def keep_auditing(connections: Connections, streams: Sequence[Stream], is_ours: Callable[[str], bool]) -> None:
    """Audits until stopped. It needs a thread of its own."""
    structlog.contextvars.bind_contextvars(cursor="audit")
    policy = FailurePolicy(
        retry_seconds=min(max(connections.settings.poll.sweep_delay, 1), _LONGEST_IDLE),
        retry_message="The audit will try again",
        after_outage=connections.wait_for_kafka,
        keeps_running=True,
    )
    Scheduler(connections.lifecycle, lambda _: True, policy).run([Auditor(connections, streams, is_ours)])


def audit_once(connections: Connections, streams: Sequence[Stream]) -> None:
    """Does the work that is due now. The orders of this run are in Kafka already, so a failure is only a warning."""
    auditor, now = Auditor(connections, streams), time.time()
    connections.budget.patience, deadline = _PATIENCE_SECONDS, time.monotonic() + _RUN_SECONDS
    try:
        while time.monotonic() < deadline and auditor.step(now):
            pass
    except (AccountRefused, Stopped):
        raise
    except Failure as failure:
        log.warning("The audit goes on in the next run", reason=str(failure))
