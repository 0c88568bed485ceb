"""The sweep: reads everything a second time, later, and publishes what MySQL lacks or holds differently.

It finds rows that the ERP committed after the live cursor had passed their time.
"""

import math
import time
from collections.abc import Callable, Sequence

import structlog

from core.errors import Unavailable
from core.state.cursors import LIVE, SWEEP, CursorKind, CursorPosition, saved_position
from producer.connections import Connections
from producer.erp.refusals import AccountRefused, Refused
from producer.windows.difference_extractor import DifferenceExtractor
from producer.windows.scan import Scan
from schemas.declaration import Stream

_INTERVALS_AFTER_A_REFUSAL = 6

log = structlog.get_logger()


class Sweep:
    """Follows the saved live cursor, so it needs nothing of the live lane but MySQL."""

    def __init__(self, connections: Connections, stream: Stream) -> None:
        self._connections = connections
        self._stream = stream
        self.scan = Scan(
            connections,
            DifferenceExtractor(connections, stream),
            SWEEP,
            since=self._live().start,
            kind=CursorKind(SWEEP),
        )

    def step(self, *, on_cron: bool = False) -> bool:
        """Sweeps one window, and returns whether more is due."""
        poll, cursor, live = self._connections.settings.poll, self.scan.cursor, self._live()
        self.scan.save()
        # A stream on a schedule is swept on it too.
        limit = min(live.through, live.through + poll.settle - poll.sweep_delay) if on_cron else live.through
        due = self._connections.aged_horizon(at_most=limit)
        if live.aged and cursor.through + 1 in live.aged:
            cursor.skip_to(live.aged.end)
            self.scan.save()
        aged_ahead = live.aged.start - 1 if live.aged and cursor.through < live.aged.start else math.inf
        swept = self.scan.advance(lambda: int(min(due(), aged_ahead)))
        self.scan.save()
        return swept is not None and cursor.through < due()

    def _live(self) -> CursorPosition:
        with self._connections.database.transaction() as sql:
            live = saved_position(self._connections.database, sql, self._stream.name, LIVE)
        if not live:
            raise Unavailable(f"The live cursor of {self._stream.name} is missing from MySQL.")
        return live


def keep_sweeping(connections: Connections, streams: Sequence[Stream], is_ours: Callable[[str], bool]) -> None:
    """Runs until stopped, in a thread of its own: waiting for spare calls must not hold up live reads."""
    structlog.contextvars.bind_contextvars(cursor=SWEEP)
    interval = max(connections.settings.poll.interval, 1)
    sweeps: dict[Stream, Sweep] = {}
    due = dict.fromkeys(streams, 0.0)
    while True:
        stream = min(streams, key=due.__getitem__)
        connections.lifecycle.sleep(due[stream] - time.monotonic())
        due[stream] = time.monotonic() + (interval if is_ours(stream.name) else 1)
        if not is_ours(stream.name):
            continue
        try:
            sweep = sweeps[stream] = sweeps.get(stream) or Sweep(connections, stream)
            if sweep.step(on_cron=bool(connections.settings.of_stream(stream.name).cron)):
                due[stream] = time.monotonic()
            else:
                sweep.scan.revisit(first_wait=interval, at_most=1)
        except Unavailable as error:
            log.warning("The sweep will try again", stream=stream.name, reason=str(error))
            connections.wait_for_kafka()
        except AccountRefused:
            raise
        except Refused as refused:  # live reading meets the same refusal, and reports it
            log.warning("The sweep will try again", stream=stream.name, reason=refused.said or str(refused))
            due[stream] = time.monotonic() + _INTERVALS_AFTER_A_REFUSAL * interval
