"""Reads a past range with a cursor of its own, so that a run which is interrupted can go on later."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import structlog

from core.state import cursors, gaps, history_start, in_flight, snapshots
from core.state.cursors import BACKFILL, RECOVER, CursorKind
from core.times import to_text
from producer.connections import Connections
from producer.runs.steps import log_totals, run_streams
from producer.windows.difference_extractor import DifferenceExtractor
from producer.windows.extractor import Extractor
from producer.windows.scan import Scan, require_scans_proven
from schemas.declaration import Stream

# Seconds to wait for a server. Hours of work should outlast its restart. Past this, the same command goes on later.
PATIENCE = 60

log = structlog.get_logger()


class Progress(Protocol):
    def update(self, through: int, orders: int) -> None: ...


# Takes a stream, the range's first second, the last second read so far, and the range's last second.
ShowProgress = Callable[[str, int, int, int], AbstractContextManager[Progress]]


@dataclass(frozen=True)
class RangeReader:
    """Reads past ranges, for a backfill or to recover what Kafka lost."""

    connections: Connections
    archive: bool
    show_progress: ShowProgress

    def backfill(self, streams: Sequence[Stream], name: str, since: int, until: float, *, restart: bool) -> None:
        """Publishes every order in the range. It goes on from the cursors of that name, unless `restart` is set."""
        connections, database = self.connections, self.connections.database
        with database.transaction() as sql:
            for stream in streams:
                saved = cursors.saved_position(database, sql, stream.name, name)
                # `--since 2h` may have moved on past all that the last run read.
                if restart or (saved and saved.through < since - 1):
                    cursors.forget(database, sql, stream.name, name)
        kind = CursorKind(BACKFILL, with_archive=self.archive)
        extractors = [Extractor(connections, stream, archive=self.archive, quiet=True) for stream in streams]
        self._read([Scan(connections, one, name, since=since, kind=kind) for one in extractors], since, until)

    def recover(self, gap: gaps.Gap) -> None:
        """Publishes what MySQL lacks of a range that Kafka lost, and then closes the gap."""
        connections, database = self.connections, self.connections.database
        name, since = f"recover {gap.id}", gap.window.start
        extractor = DifferenceExtractor(
            connections, connections.settings.edition.streams[gap.stream], archive=self.archive, quiet=True
        )
        self._read([Scan(connections, extractor, name, since=since, kind=CursorKind(RECOVER))], since, gap.window.end)
        with database.transaction() as sql:
            if gap.vouched_before is not None:
                in_flight.hold_claim(database, sql, gap.stream, name, gap.vouched_before)
            gaps.close(database, sql, gap)
            # The ERP gave the newest versions, which need not be those that were lost.
            history_start.restart(database, sql, gap.stream, "lost_range", int(connections.erp.clock.now()))
            if extractor.stream.snapshot:
                snapshots.reopen(database, sql, extractor.stream, since)
            cursors.forget(database, sql, gap.stream, name)

    def _read(self, scans: Sequence[Scan], since: int, until: float) -> None:
        connections = self.connections
        for scan in scans:
            scan.cursor.aim_at(connections.horizon(connections.settings.poll.settle, at_most=until)())
        run_streams((scan.stream, partial(self._read_stream, scan, since, until)) for scan in scans)
        log_totals([connections], [scan.extractor for scan in scans])
        require_scans_proven(scans, "They are on record, and the same command reads them again.")

    def _read_stream(self, scan: Scan, since: int, until: float) -> None:
        connections, cursor = self.connections, scan.cursor
        horizon = connections.horizon(connections.settings.poll.settle, at_most=until)
        if cursor.through >= until:
            log.info("This range is already read; --restart reads it again", stream=scan.stream)
        elif cursor.through >= since:
            log.info("Resuming", stream=scan.stream, since=to_text(cursor.through + 1))
        with self.show_progress(scan.stream, cursor.position.start, cursor.through, horizon()) as progress:
            while connections.lifecycle.wait_out(lambda: scan.advance(horizon, must_save=True), patience=PATIENCE):
                progress.update(cursor.through, scan.extractor.published)
        connections.lifecycle.wait_out(lambda: cursor.aim_at(cursor.through), patience=PATIENCE)
        connections.lifecycle.wait_out(scan.revisit, patience=PATIENCE)
