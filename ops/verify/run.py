"""Runs a verification over streams, with progress."""

from collections.abc import Sequence
from functools import partial

import structlog

from core.lifecycle import Lifecycle
from core.settings import PollerSettings
from core.streams import Stream
from core.times import Window
from ops.history import PATIENCE
from ops.progress import RangeProgress
from ops.terminal import working
from ops.verify.findings import Tally
from ops.verify.verifier import Verifier
from producer.erp.budget import Priority
from producer.station import Station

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
    station = Station(settings, lifecycle, Priority.BACKFILL)
    station.check_setup(streams)
    horizon = station.horizon(0, at_most=wanted.end)
    tallies: list[Tally] = []
    for stream in streams:
        verifier = Verifier(station, stream, wanted.start, horizon, archive=archive, repair=repair)
        with RangeProgress(stream.name, wanted.start, verifier.through, horizon()) as progress:
            # An ERP that has never answered is named at once.
            while lifecycle.wait_out(verifier.verify_window, patience=PATIENCE if verifier.orders or tallies else 0):
                progress.update(verifier.through, verifier.orders)
        lifecycle.wait_out(verifier.thin_out_strangers, patience=PATIENCE)
        if verifier.strangers:
            log.info("Asking by number for orders that only MySQL has in the range", orders=len(verifier.strangers))
        for place, order_id in enumerate(sorted(verifier.strangers), start=1):
            with working(f"{stream.name} {place:,} of {len(verifier.strangers):,}"):
                lifecycle.wait_out(partial(verifier.settle_stranger, order_id), patience=PATIENCE)
        tallies.append(verifier.total)
    return tallies
