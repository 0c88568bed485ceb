"""`wdtsync backfill` and `wdtsync recover`: chooses the past ranges to read, and shows their progress."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import structlog

from consumer.offsets.loss_check import LossCheck
from core.mysql.migrations import require_current
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import PollerSettings
from core.state.streams import installed
from ops.options import Period
from ops.reporting.progress import RangeProgress
from producer.connections import Connections
from producer.erp.budget import Priority
from producer.runs.steps import Step, run_streams
from producer.windows.backfill import PATIENCE, RangeReader
from schemas.declaration import Stream

log = structlog.get_logger()


def backfill(
    settings: PollerSettings,
    lifecycle: Lifecycle,
    streams: Sequence[Stream],
    period: Period,
    *,
    archive: bool,
    restart: bool,
) -> None:
    connections = Connections(settings, lifecycle, Priority.BACKFILL)
    connections.check_setup(streams)
    # The cursors are named after the command, so that the same command resumes and any other starts afresh.
    since, until = period
    name = f"backfill {since.name}/{until.name if until else 'now'}{'' if archive else ' no-archive'}"
    reader = RangeReader(connections, archive, RangeProgress)
    reader.backfill(streams, name, since.second, until.second if until else math.inf, restart=restart)


def recover(settings: PollerSettings, lifecycle: Lifecycle, *, archive: bool) -> None:
    connections = Connections(settings, lifecycle, Priority.BACKFILL)
    require_current(connections.database)
    with connections.database.transaction() as sql:
        streams = {name: one for name, one in installed(connections.database, sql).items() if isinstance(one, Stream)}
    connections.check_setup(streams.values())
    reader = RangeReader(connections, archive, RangeProgress)
    loss_check = LossCheck(connections.kafka, connections.database)
    loss_check.run(streams)
    tried: set[str] = set()

    def steps() -> Iterator[Step]:
        """Yields a step for each gap, so that one which stays unproven holds back no other."""
        while gap := next((gap for gap in loss_check.gaps if gap.id not in tried), None):
            tried.add(gap.id)
            yield gap.id, partial(reader.recover, gap)
            lifecycle.wait_out(lambda: loss_check.run(streams), patience=PATIENCE)

    run_streams(steps())
    log.info("Nothing is at risk now", ranges_fetched=len(tried))
