"""Runs the poller until it is stopped.

Each stream has one thread for live reading and one for the sweep. Two more threads retry unproven windows, one does
the first loads, and one audits. A thread makes one call at a time, and the budget decides whose call is next, so no
long read holds up another.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial

from core.errors import Unavailable
from core.mysql.database import Database
from core.runtime.lifecycle import GRACE_SECONDS, Lifecycle, in_background
from core.settings.sections import PollerSettings
from producer.audit.auditor import keep_auditing
from producer.connections import Connections
from producer.erp.budget import Priority
from producer.lease import Lease
from producer.runs.refused_streams import RefusedStreams
from producer.runs.startup import prepare, streams_and_lists
from producer.scheduler import LONGEST_RETRY_SECONDS, FailurePolicy, Job, Scheduler
from producer.windows.first_load import keep_loading
from producer.windows.intervals import Intervals
from producer.windows.live import Live
from producer.windows.retries import keep_retrying
from producer.windows.sweep import keep_sweeping
from schemas.declaration import Declaration, Stream
from schemas.streams import DIRECTORIES

Work = Callable[[], None]


def run(settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Declaration], since: int | None) -> None:
    connections = Connections(settings, lifecycle, Priority.LIVE)
    streams, lists = streams_and_lists(connections, sources)
    intervals = Intervals(settings, streams)

    def open_live_readers() -> list[Live]:
        prepare(connections, sources, streams)
        return [Live(connections.another(Priority.LIVE), stream, since, intervals=intervals) for stream in streams]

    lives = lifecycle.wait_out(open_live_readers, patience=math.inf)
    jobs: list[Job] = [*lives, *lists]
    with (
        Lease(Database(settings.mysql, impatient=True), [job.stream for job in jobs]) as lease,
        RefusedStreams(connections, streams) as refused,
    ):
        polling = _Polling(lease, refused, unread_lists={one.stream for one in lists})
        reading = [in_background(partial(polling.run, live.connections, [live])) for live in lives]
        rereading = [*map(in_background, _rereading(connections, streams, intervals, lease.holds))]
        try:
            polling.run(connections, lists, watching=[*reading, *rereading])
        finally:
            lifecycle.stop()
            wait(reading, GRACE_SECONDS + 2)  # a window that is under way may finish
            wait(rereading, 1)


@dataclass(frozen=True)
class _Polling:
    """What the threads that poll have in common."""

    lease: Lease
    refused: RefusedStreams
    unread_lists: set[str]

    def run(self, connections: Connections, jobs: Sequence[Job], watching: Sequence[Future[None]] = ()) -> None:
        """Polls until stopped, or until a thread that it watches has failed."""
        lifecycle = connections.lifecycle
        lifecycle.watch_this_thread()
        policy = FailurePolicy(
            retry_seconds=min(max(connections.settings.poll.interval, 1), LONGEST_RETRY_SECONDS),
            after_outage=partial(self._wait_for_kafka, connections, [job.stream for job in jobs]),
            seconds_after_refusal=self.refused.seconds_to_wait,
        )
        scheduler = Scheduler(lifecycle, self._may_read, policy, now=connections.erp.clock.now, report=self._report)
        scheduler.run(jobs, watching=watching)

    def _may_read(self, stream: str) -> bool:
        """Lets the lists go first, so that the first orders find their shops and warehouses."""
        holds = self.lease.holds
        return holds(stream) and (stream in DIRECTORIES or not any(map(holds, [*self.unread_lists])))

    def _report(self, stream: str, worked: bool) -> None:
        self.unread_lists.discard(stream)
        self.lease.report(stream, working=worked)
        if worked:
            self.refused.clear(stream)

    def _wait_for_kafka(self, connections: Connections, streams: Sequence[str]) -> None:
        """Waits while Kafka is away, and lets our leases lapse meanwhile, in case a standby can reach it."""
        try:
            connections.kafka.topics()
        except Unavailable:
            for stream in filter(self.lease.holds, streams):
                self.lease.report(stream, working=False)
            connections.wait_for_kafka()


def _rereading(
    connections: Connections, streams: Sequence[Stream], intervals: Intervals, is_ours: Callable[[str], bool]
) -> list[Work]:
    """Returns the work of each thread that reads the past again."""
    another = connections.another
    work: list[Work] = [
        partial(keep_sweeping, another(Priority.SWEEP), [stream], is_ours, intervals=intervals) for stream in streams
    ]
    if streams:
        # A crowded second may take half an hour, for which the orders of other unproven windows must not wait.
        work += [partial(keep_retrying, another(Priority.RETRY), streams, is_ours, crowded=c) for c in (False, True)]
    if loaded := [stream for stream in streams if stream.first_load]:
        work.append(partial(keep_loading, another(Priority.BACKFILL), loaded, is_ours))
    if streams and connections.settings.audit.calls_per_day:
        work.append(partial(keep_auditing, another(Priority.AUDIT), streams, is_ours))
    return work
