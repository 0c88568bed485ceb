"""`wdtsync backfill` and `wdtsync recover`: past ranges, read with cursors of their own."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import structlog

from consumer.audit import Audit
from core import cursors, gaps, history_start
from core.lifecycle import Lifecycle
from core.settings import PollerSettings
from core.streams import STREAMS, Stream
from core.times import to_text
from ops.options import Period
from ops.progress import RangeProgress
from producer.difference_feed import DifferenceFeed
from producer.erp.budget import Priority
from producer.feed import Feed
from producer.lane import Lane, require_lanes_proven
from producer.poller import log_totals
from producer.refused_streams import Step, run_streams
from producer.station import Station

# Hours of work should outlast a server's restart. Past this, the same command goes on later.
PATIENCE = 60

log = structlog.get_logger()


@dataclass(frozen=True)
class _Range:
    stream: Stream
    cursor_name: str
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
    station = Station(settings, lifecycle, Priority.BACKFILL)
    station.check_setup(streams)
    # Named by the command, so that the same one resumes and any other starts afresh.
    since, until = period
    name = f"backfill {since.name}/{until.name if until else 'now'}{'' if archive else ' no-archive'}"
    with station.database.transaction() as sql:
        for stream in streams:
            saved = cursors.saved_position(station.database, sql, stream.name, name)
            # `--since 2h` may have moved on past all that the last run read.
            if restart or (saved and saved.through < since.second - 1):
                cursors.forget(station.database, sql, stream.name, name)
    end = until.second if until else math.inf
    _read(station, [_Range(stream, name, since.second, end) for stream in streams], Feed, archive)


def recover(settings: PollerSettings, lifecycle: Lifecycle, *, archive: bool) -> None:
    station = Station(settings, lifecycle, Priority.BACKFILL)
    station.check_setup(STREAMS.values())
    audit = Audit(station.kafka, station.database)
    audit.run(STREAMS)
    tried: set[str] = set()

    def fetch(gap: gaps.Gap) -> None:
        name = f"recover {gap.id}"
        _read(station, [_Range(STREAMS[gap.stream], name, gap.window.start, gap.window.end)], DifferenceFeed, archive)
        with station.database.transaction() as sql:
            gaps.close(station.database, sql, gap)
            # The ERP gave the newest versions, which need not be those that were lost.
            history_start.restart(station.database, sql, gap.stream, "lost_range", int(station.erp.clock.now()))
            cursors.forget(station.database, sql, gap.stream, name)

    def steps() -> Iterator[Step]:
        """Each range is a step of its own, so that one which stays unproven holds back no other."""
        while gap := next((gap for gap in audit.gaps if gap.id not in tried), None):
            tried.add(gap.id)
            yield gap.id, partial(fetch, gap)
            lifecycle.wait_out(lambda: audit.run(STREAMS), patience=PATIENCE)

    run_streams(steps())
    log.info("Nothing is at risk now", ranges_fetched=len(tried))


def _read(station: Station, ranges: Sequence[_Range], feed: type[Feed], archive: bool) -> None:
    lanes = [
        Lane(station, feed(station, r.stream, archive=archive, quiet=True), r.cursor_name, since=r.since)
        for r in ranges
    ]
    for lane, wanted in zip(lanes, ranges, strict=True):
        lane.cursor.aim_at(station.horizon(station.settings.poll.settle, at_most=wanted.until)())
    run_streams((lane.stream, partial(_read_lane, station, lane, one)) for lane, one in zip(lanes, ranges, strict=True))
    log_totals([station], [lane.feed for lane in lanes])
    require_lanes_proven(lanes, "They are on record, and the same command reads them again.")


def _read_lane(station: Station, lane: Lane, wanted: _Range) -> None:
    horizon = station.horizon(station.settings.poll.settle, at_most=wanted.until)
    if lane.cursor.through >= wanted.until:
        log.info("This range is already read; --restart reads it again", stream=lane.stream)
    elif lane.cursor.through >= wanted.since:
        log.info("Resuming", stream=lane.stream, since=to_text(lane.cursor.through + 1))

    def step() -> bool:
        published = lane.advance(horizon)
        lane.save()
        return published is not None

    with RangeProgress(lane.stream, lane.cursor.position.start, lane.cursor.through, horizon()) as progress:
        while station.lifecycle.wait_out(step, patience=PATIENCE):
            progress.update(lane.cursor.through, lane.feed.published)
    station.lifecycle.wait_out(lambda: lane.cursor.aim_at(lane.cursor.through), patience=PATIENCE)
    station.lifecycle.wait_out(lane.revisit, patience=PATIENCE)
