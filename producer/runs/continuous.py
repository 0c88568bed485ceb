"""Runs the poller until it is stopped: live reading and the lists in this thread, and the sweep in another."""

import math
from collections.abc import Sequence
from concurrent.futures import wait
from functools import partial

from core.errors import Unavailable
from core.mysql.database import Database
from core.runtime.lifecycle import Lifecycle, in_background
from core.settings.sections import PollerSettings
from producer.connections import Connections
from producer.erp.budget import Priority
from producer.lease import Lease
from producer.runs.refused_streams import RefusedStreams
from producer.runs.startup import open_live_readers, streams_and_lists
from producer.scheduler import LONGEST_RETRY_SECONDS, FailurePolicy, Job, Scheduler
from producer.windows.sweep import keep_sweeping
from schemas.declaration import Declaration


def run(settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Declaration], since: int | None) -> None:
    connections = Connections(settings, lifecycle, Priority.LIVE)
    streams, lists = streams_and_lists(connections, sources)
    lives = lifecycle.wait_out(lambda: open_live_readers(connections, sources, streams, since), patience=math.inf)
    # The lists come last. If the leases arrive while the scheduler looks through its jobs, it then never sees only
    # those of the orders, and so the lists are still read first.
    jobs: list[Job] = [*lives, *lists]
    names = [job.stream for job in jobs]
    sweep_connections = Connections(settings, lifecycle, Priority.SWEEP, connections.erp.clock)
    with (
        Lease(Database(settings.mysql, impatient=True), names) as lease,
        RefusedStreams(connections, streams) as refused,
    ):
        sweeping = [in_background(lambda: keep_sweeping(sweep_connections, streams, lease.holds))] if streams else []
        try:
            _live_scheduler(connections, lease, refused, names).run(jobs, watching=sweeping)
        finally:
            lifecycle.stop()
            wait(sweeping, 1)


def _live_scheduler(connections: Connections, lease: Lease, refused: RefusedStreams, names: list[str]) -> Scheduler:
    def report(stream: str, worked: bool) -> None:
        lease.report(stream, working=worked)
        if worked:
            refused.clear(stream)

    policy = FailurePolicy(
        retry_seconds=min(max(connections.settings.poll.interval, 1), LONGEST_RETRY_SECONDS),
        after_outage=partial(_wait_for_kafka, connections, lease, names),
        seconds_after_refusal=refused.seconds_to_wait,
    )
    return Scheduler(connections.lifecycle, lease.holds, policy, now=connections.erp.clock.now, report=report)


def _wait_for_kafka(connections: Connections, lease: Lease, streams: Sequence[str]) -> None:
    """Waits while Kafka is away, and lets our leases lapse meanwhile, in case a standby can reach it."""
    try:
        connections.kafka.topics()
    except Unavailable:
        for stream in filter(lease.holds, streams):
            lease.report(stream, working=False)
        connections.wait_for_kafka()
