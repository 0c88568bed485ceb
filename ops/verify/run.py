"""Verifies a range in each stream, and shows the progress."""

from collections.abc import Sequence
from functools import partial

import structlog

from core.runtime.lifecycle import Lifecycle
from core.settings.sections import PollerSettings
from core.times import Window
from ops.reporting.progress import RangeProgress
from ops.reporting.terminal import working
from ops.verify.findings import Tally
from ops.verify.marking import mark_vanished
from ops.verify.verifier import Verifier
from producer.connections import Connections
from producer.erp.budget import Priority
from producer.windows.backfill import PATIENCE
from schemas.declaration import Stream

log = structlog.get_logger()


def verify(
    settings: PollerSettings,
    lifecycle: Lifecycle,
    streams: Sequence[Stream],
    wanted: Window,
    *,
    archive: bool,
    repair: bool,
) -> list[Tally]:
    connections = Connections(settings, lifecycle, Priority.BACKFILL)
    connections.check_setup(streams)
    horizon = connections.horizon(0, at_most=wanted.end)
    tallies: list[Tally] = []
    for stream in streams:
        verifier = Verifier(connections, stream, wanted.start, horizon, archive=archive, repair=repair)
        with RangeProgress(stream.name, wanted.start, verifier.through, horizon()) as progress:
            # An ERP that has never answered is named at once.
            while lifecycle.wait_out(verifier.verify_window, patience=PATIENCE if verifier.orders or tallies else 0):
                progress.update(verifier.through, verifier.orders)
        lifecycle.wait_out(verifier.thin_out_only_in_mysql, patience=PATIENCE)
        if verifier.only_in_mysql:
            log.info("Asking by number for orders that only MySQL has in the range", orders=len(verifier.only_in_mysql))
        for number, order_id in enumerate(sorted(verifier.only_in_mysql), start=1):
            with working(f"{stream.name} {number:,} of {len(verifier.only_in_mysql):,}"):
                lifecycle.wait_out(partial(verifier.settle_only_in_mysql, order_id), patience=PATIENCE)
        if repair and (archive or not stream.archive_endpoints):  # the archive may have what seems to be gone
            lifecycle.wait_out(partial(mark_vanished, connections, verifier.total), patience=PATIENCE)
        tallies.append(verifier.total)
    return tallies
