"""Runs the poller until it is stopped.

Each stream has one thread for live reading and one for the sweep. Two more threads retry unproven windows, and one
audits. A thread makes one call at a time, and the budget decides whose call is next, so no long read holds up another.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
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
from producer.runs.startup import open_live_readers, streams_and_lists
from producer.scheduler import LONGEST_RETRY_SECONDS, FailurePolicy, Job, Scheduler
from producer.windows.intervals import Intervals
from producer.windows.retries import keep_retrying
from producer.windows.sweep import keep_sweeping
from schemas.declaration import Declaration, Stream
from schemas.streams import DIRECTORIES

Work = Callable[[], None]


def run(settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Declaration], since: int | None) -> None:
    connections = Connections(settings, lifecycle, Priority.LIVE)
    streams, lists = streams_and_lists(connections, sources)
    intervals = Intervals(settings, streams)
    open_all = partial(open_live_readers, connections, sources, streams, since, intervals)
    lives = lifecycle.wait_out(open_all, patience=math.inf)
    jobs: list[Job] = [*lives, *lists]
    with (
        Lease(Database(settings.mysql, impatient=True), [job.stream for job in jobs]) as lease,
        RefusedStreams(connections, streams) as refused,
    ):
        unread_lists = {one.stream for one in lists}

        def may_read(stream: str) -> bool:
            """Lets the lists go first, so that the first orders find their shops and warehouses."""
            return lease.holds(stream) and (stream in DIRECTORIES or not any(map(lease.holds, [*unread_lists])))

        def report(stream: str, worked: bool) -> None:
            unread_lists.discard(stream)
            lease.report(stream, working=worked)
            if worked:
                refused.clear(stream)

        def read(own: Connections, its_jobs: Sequence[Job], watching: Sequence[Future[None]] = ()) -> None:
            lifecycle.watch_this_thread()
            policy = _live_policy(own, lease, refused, [job.stream for job in its_jobs])
            Scheduler(lifecycle, may_read, policy, now=own.erp.clock.now, report=report).run(
                its_jobs, watching=watching
            )

        reading = [in_background(partial(read, live.connections, [live])) for live in lives]
        rereading = [*map(in_background, _rereading(connections, streams, intervals, lease.holds))]
        try:
            read(connections, lists, watching=[*reading, *rereading])
        finally:
            lifecycle.stop()
            wait(reading, GRACE_SECONDS + 2)  # a window that is under way may finish
            wait(rereading, 1)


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
    if streams and connections.settings.audit.calls_per_day:
        work.append(partial(keep_auditing, another(Priority.AUDIT), streams, is_ours))
    return work


def _live_policy(connections: Connections, lease: Lease, refused: RefusedStreams, streams: list[str]) -> FailurePolicy:
    return FailurePolicy(
        retry_seconds=min(max(connections.settings.poll.interval, 1), LONGEST_RETRY_SECONDS),
        after_outage=partial(_wait_for_kafka, connections, lease, streams),
        seconds_after_refusal=refused.seconds_to_wait,
    )


def _wait_for_kafka(connections: Connections, lease: Lease, streams: Sequence[str]) -> None:
    """Waits while Kafka is away, and lets our leases lapse meanwhile, in case a standby can reach it."""
    try:
        connections.kafka.topics()
    except Unavailable:
        for stream in filter(lease.holds, streams):
            lease.report(stream, working=False)
        connections.wait_for_kafka()
