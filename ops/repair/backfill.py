"""`wdtsync backfill` and `wdtsync recover`: past ranges, read with cursors of their own."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import structlog

from consumer.offsets.loss_check import LossCheck
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import PollerSettings
from core.state import cursors, gaps, history_start
from core.state.cursors import BACKFILL, RECOVER, CursorKind
from core.times import to_text
from ops.options import Period
from ops.reporting.progress import RangeProgress
from producer.connections import Connections
from producer.erp.budget import Priority
from producer.poller import log_totals
from producer.refused_streams import Step, run_streams
from producer.windows.difference_extractor import DifferenceExtractor
from producer.windows.extractor import Extractor
from producer.windows.scan import Scan, require_scans_proven
from schemas.declaration import Stream
from schemas.streams import STREAMS

# Hours of work should outlast a server's restart. Past this, the same command goes on later.
PATIENCE = 60

log = structlog.get_logger()


@dataclass(frozen=True)
class _Range:
    stream: Stream
    cursor_name: str
    kind: CursorKind
    since: int
    until: float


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
    # Named by the command, so that the same one resumes and any other starts afresh.
    since, until = period
    name = f"backfill {since.name}/{until.name if until else 'now'}{'' if archive else ' no-archive'}"
    with connections.database.transaction() as sql:
        for stream in streams:
            saved = cursors.saved_position(connections.database, sql, stream.name, name)
            # `--since 2h` may have moved on past all that the last run read.
            if restart or (saved and saved.through < since.second - 1):
                cursors.forget(connections.database, sql, stream.name, name)
    end = until.second if until else math.inf
    kind = CursorKind(BACKFILL, with_archive=archive)
    _read(connections, [_Range(stream, name, kind, since.second, end) for stream in streams], Extractor, archive)


def recover(settings: PollerSettings, lifecycle: Lifecycle, *, archive: bool) -> None:
    connections = Connections(settings, lifecycle, Priority.BACKFILL)
    connections.check_setup(STREAMS.values())
    loss_check = LossCheck(connections.kafka, connections.database)
    loss_check.run(STREAMS)
    tried: set[str] = set()

    def fetch(gap: gaps.Gap) -> None:
        name = f"recover {gap.id}"
        _read(
            connections,
            [_Range(STREAMS[gap.stream], name, CursorKind(RECOVER), gap.window.start, gap.window.end)],
            DifferenceExtractor,
            archive,
        )
        with connections.database.transaction() as sql:
            gaps.close(connections.database, sql, gap)
            # The ERP gave the newest versions, which need not be those that were lost.
            history_start.restart(connections.database, sql, gap.stream, "lost_range", int(connections.erp.clock.now()))
            cursors.forget(connections.database, sql, gap.stream, name)

    def steps() -> Iterator[Step]:
        """Each range is a step of its own, so that one which stays unproven holds back no other."""
        while gap := next((gap for gap in loss_check.gaps if gap.id not in tried), None):
            tried.add(gap.id)
            yield gap.id, partial(fetch, gap)
            lifecycle.wait_out(lambda: loss_check.run(STREAMS), patience=PATIENCE)

    run_streams(steps())
    log.info("Nothing is at risk now", ranges_fetched=len(tried))


def _read(connections: Connections, ranges: Sequence[_Range], extractor: type[Extractor], archive: bool) -> None:
    scans = [
        Scan(
            connections,
            extractor(connections, r.stream, archive=archive, quiet=True),
            r.cursor_name,
            since=r.since,
            kind=r.kind,
        )
        for r in ranges
    ]
    for scan, wanted in zip(scans, ranges, strict=True):
        scan.cursor.aim_at(connections.horizon(connections.settings.poll.settle, at_most=wanted.until)())
    run_streams(
        (scan.stream, partial(_read_scan, connections, scan, one)) for scan, one in zip(scans, ranges, strict=True)
    )
    log_totals([connections], [scan.extractor for scan in scans])
    require_scans_proven(scans, "They are on record, and the same command reads them again.")


def _read_scan(connections: Connections, scan: Scan, wanted: _Range) -> None:
    horizon = connections.horizon(connections.settings.poll.settle, at_most=wanted.until)
    if scan.cursor.through >= wanted.until:
        log.info("This range is already read; --restart reads it again", stream=scan.stream)
    elif scan.cursor.through >= wanted.since:
        log.info("Resuming", stream=scan.stream, since=to_text(scan.cursor.through + 1))

    def step() -> bool:
        published = scan.advance(horizon)
        scan.save()
        return published is not None

    with RangeProgress(scan.stream, scan.cursor.position.start, scan.cursor.through, horizon()) as progress:
        while connections.lifecycle.wait_out(step, patience=PATIENCE):
            progress.update(scan.cursor.through, scan.extractor.published)
    connections.lifecycle.wait_out(lambda: scan.cursor.aim_at(scan.cursor.through), patience=PATIENCE)
    connections.lifecycle.wait_out(scan.revisit, patience=PATIENCE)
