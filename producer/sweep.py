"""The sweep: reads everything a second time, later, and publishes what MySQL lacks or holds differently.

It finds rows that the ERP committed after the live cursor had passed their time.
"""

import math
import time
from collections.abc import Callable, Sequence

import structlog

from core.cursors import LIVE, SWEEP, Position, saved_position
from core.errors import Unavailable
from core.streams import Stream
from producer.difference_feed import DifferenceFeed
from producer.erp.refusals import AccountRefused, Refused
from producer.lane import Lane
from producer.station import Station

_INTERVALS_AFTER_A_REFUSAL = 6

log = structlog.get_logger()


class Sweep:
    """Follows the saved live cursor, so it needs nothing of the live lane but MySQL."""

    def __init__(self, station: Station, stream: Stream) -> None:
        self._station = station
        self._stream = stream
        self.lane = Lane(station, DifferenceFeed(station, stream), SWEEP, since=self._live().start)

    def step(self, *, on_cron: bool = False) -> bool:
        """Sweeps one window, and returns whether more is due."""
        poll, cursor, live = self._station.settings.poll, self.lane.cursor, self._live()
        self.lane.save()
        # A stream on a schedule is swept on it too.
        limit = min(live.through, live.through + poll.settle - poll.sweep_delay) if on_cron else live.through
        due = self._station.aged_horizon(at_most=limit)
        if live.aged and cursor.through + 1 in live.aged:
            cursor.skip_to(live.aged.end)
            self.lane.save()
        aged_ahead = live.aged.start - 1 if live.aged and cursor.through < live.aged.start else math.inf
        swept = self.lane.advance(lambda: int(min(due(), aged_ahead)))
        self.lane.save()
        return swept is not None and cursor.through < due()

    def _live(self) -> Position:
        with self._station.database.transaction() as sql:
            live = saved_position(self._station.database, sql, self._stream.name, LIVE)
        if not live:
            raise Unavailable(f"The live cursor of {self._stream.name} is missing from MySQL.")
        return live


def keep_sweeping(station: Station, streams: Sequence[Stream], is_ours: Callable[[str], bool]) -> None:
    """Runs until stopped, in a thread of its own: waiting for spare calls must not hold up live reads."""
    structlog.contextvars.bind_contextvars(cursor=SWEEP)
    interval = max(station.settings.poll.interval, 1)
    sweeps: dict[Stream, Sweep] = {}
    due = dict.fromkeys(streams, 0.0)
    while True:
        stream = min(streams, key=due.__getitem__)
        station.lifecycle.sleep(due[stream] - time.monotonic())
        due[stream] = time.monotonic() + (interval if is_ours(stream.name) else 1)
        if not is_ours(stream.name):
            continue
        try:
            sweep = sweeps[stream] = sweeps.get(stream) or Sweep(station, stream)
            if sweep.step(on_cron=bool(station.settings.of_stream(stream.name).cron)):
                due[stream] = time.monotonic()
            else:
                sweep.lane.revisit(first_wait=interval, at_most=1)
        except Unavailable as error:
            log.warning("The sweep will try again", stream=stream.name, reason=str(error))
            station.wait_for_kafka()
        except AccountRefused:
            raise
        except Refused as refused:  # live reading meets the same refusal, and reports it
            log.warning("The sweep will try again", stream=stream.name, reason=refused.said or str(refused))
            due[stream] = time.monotonic() + _INTERVALS_AFTER_A_REFUSAL * interval
