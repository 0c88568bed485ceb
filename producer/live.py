"""Live reading: a stream's cursor, kept a few seconds behind the ERP's clock."""

import math
from datetime import datetime

import structlog
from cronsim import CronSim

from core.cursors import LIVE
from core.errors import Unavailable
from core.streams import Stream
from core.times import BEIJING, to_text
from producer.feed import Feed
from producer.lane import Lane
from producer.station import Station

# An idle stream is polled half as often after so many empty windows, and a third as often after twice that.
_IDLE_WINDOWS = 6
_LONGEST_IDLE_INTERVAL = 30

log = structlog.get_logger()


class Live:
    def __init__(self, station: Station, stream: Stream, since: int | None) -> None:
        self.lane = Lane(station, Feed(station, stream), LIVE, since=since)
        self._station = station
        self._poll = station.settings.poll
        self._cron = station.settings.of_stream(stream.name).cron
        self._empty_windows = 0
        start = self.lane.cursor.position.start
        log.info("Reading", stream=stream.name, since=to_text(self.lane.cursor.through + 1))
        if since not in (None, start):
            log.warning(
                "--since is ignored: the cursor exists. `wdtsync backfill` reads what came before it",
                stream=stream.name,
                cursor_started=to_text(start),
            )

    def catch_up(self) -> None:
        horizon, aged = self._station.horizon(self._poll.settle), self._station.horizon(self._poll.sweep_delay)
        while self.lane.advance(horizon, aged):
            self.lane.save()
        self.lane.revisit()

    def take_turn(self) -> float:
        """Reads one window, and returns when the stream is next due, by the ERP's clock."""
        horizon = self._station.horizon(self._poll.settle)
        if published := self.lane.advance(horizon, self._station.horizon(self._poll.sweep_delay)):
            self._empty_windows = 0 if published.records else self._empty_windows + 1
        if self.save() and self.lane.cursor.through >= horizon():
            self.lane.revisit(first_wait=self._poll.interval, at_most=1)
        return self.next_poll() if self.lane.cursor.through >= horizon() else self._station.erp.clock.now()

    def save(self) -> bool:
        try:
            self.lane.save()
        except Unavailable as error:
            log.warning("Publishing goes on, and the cursor is saved later", reason=str(error))
            return False
        return True

    def next_poll(self) -> float:
        """Counted from the cursor, so that a poll missed while we were down is made up at once."""
        last_poll = self.lane.cursor.through + math.ceil(self._poll.settle)
        if self._cron:
            return next(CronSim(self._cron, datetime.fromtimestamp(last_poll, BEIJING))).timestamp()
        stretched = self._poll.interval * min(1 + self._empty_windows // _IDLE_WINDOWS, 3)
        return last_poll + max(min(stretched, _LONGEST_IDLE_INTERVAL), self._poll.interval, 1)
