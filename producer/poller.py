"""The poller's three ways to run: until stopped, once up to now, and once over a range."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import structlog
from cronsim import CronSim

from core.account import check_account
from core.cursors import Cursor
from core.dead_letters import DEAD_LETTERS, DeadLetters
from core.errors import Failure, Unavailable
from core.kafka import Kafka
from core.lifecycle import Lifecycle
from core.migrations import require_current
from core.mysql import Database
from core.publisher import Publisher
from core.settings import PollerSettings
from core.streams import Stream
from core.times import BEIJING, Window, to_text
from producer.erp.client import ErpClient
from producer.feed import Feed, Horizon

LIVE = "live"

log = structlog.get_logger()


@dataclass
class _Lane:
    feed: Feed
    cursor: Cursor
    due: float = 0  # by the ERP's clock


class Poller:
    def __init__(self, settings: PollerSettings, streams: Sequence[Stream], lifecycle: Lifecycle) -> None:
        self._settings = settings
        self._lifecycle = lifecycle
        self._kafka = Kafka(settings.kafka)
        self._database = Database(settings.mysql)
        self._erp = ErpClient(settings.erp, lifecycle)
        publisher = Publisher(self._kafka, lifecycle)
        self._dead_letters = DeadLetters(publisher, settings.dlq.limit)
        self._feeds = [Feed(s, settings, self._erp, publisher, self._dead_letters, lifecycle) for s in streams]

    def run(self, since: int | None) -> None:
        """Gives each stream that is due one window in turn, so that a backlog in one starves no other."""
        lanes = self._lifecycle.wait_out(lambda: self._open_lanes(since), patience=math.inf)
        for lane in lanes:
            lane.due = self._next_poll(lane)
        while True:
            lane = min(lanes, key=lambda lane: lane.due)
            self._lifecycle.sleep(min(lane.due - self._erp.clock.now(), 1))
            if lane.due > self._erp.clock.now():
                continue
            try:
                lane.due = self._take_turn(lane)
            except Unavailable as error:
                log.warning("Will try again", stream=lane.feed.stream.name, reason=str(error))
                lane.due = self._erp.clock.now() + min(max(self._settings.poll.interval, 1), 10)
                # Reading with nowhere to publish would only spend ERP calls.
                self._lifecycle.wait_out(self._kafka.topics, patience=math.inf)

    def run_to_now(self, since: int | None) -> None:
        horizon = self._horizon(self._settings.poll.settle)
        unproven: dict[str, list[Window]] = {}
        for lane in self._open_lanes(since):
            while self._advance(lane, horizon):
                lane.cursor.save()
            for window, attempts in lane.cursor.unproven().items():
                lane.cursor.replace_unproven(window, lane.feed.publish_again(window), attempts + 1)
            unproven[lane.feed.stream.name] = list(lane.cursor.unproven())
        self._finish(unproven, "They are on record, and the next run reads them again.")

    def run_range(self, window: Window) -> None:
        now = self._horizon(settle=0)
        self._check_setup()
        unproven: dict[str, list[Window]] = {}
        for feed in self._feeds:
            doubtful = feed.publish_range(window.start, lambda: min(window.end, now()))
            unproven[feed.stream.name] = [part for one in doubtful for part in feed.publish_again(one)]
        self._finish(unproven, "Read them again later with `poller --window START/END`.")

    def _advance(self, lane: _Lane, horizon: Horizon) -> bool:
        """The poller's half of the guarantee: the cursor moves only after the broker has confirmed."""
        reading = lane.feed.publish_window(lane.cursor.through + 1, horizon)
        if reading:
            lane.cursor.advance(reading.window.end, reading.unproven)
        return reading is not None

    def _take_turn(self, lane: _Lane) -> float:
        """Reads one window, and returns when the lane is next due."""
        horizon = self._horizon(self._settings.poll.settle)
        self._advance(lane, horizon)
        caught_up = lane.cursor.through >= horizon()
        try:
            lane.cursor.save()
            revisits = lane.cursor.unproven(first_wait=self._settings.poll.interval) if caught_up else {}
        except Unavailable as error:
            log.warning("Publishing goes on, and the cursor is saved later", reason=str(error))
            revisits = {}
        for window, attempts in list(revisits.items())[:1]:
            lane.cursor.replace_unproven(window, lane.feed.publish_again(window), attempts + 1)
        return self._next_poll(lane) if caught_up else self._erp.clock.now()

    def _next_poll(self, lane: _Lane) -> float:
        """Counted from the cursor, so that a poll missed while we were down is made up at once."""
        last_poll = lane.cursor.through + math.ceil(self._settings.poll.settle)
        if cron := self._settings.of_stream(lane.feed.stream.name).cron:
            return next(CronSim(cron, datetime.fromtimestamp(last_poll, BEIJING))).timestamp()
        return last_poll + max(self._settings.poll.interval, 1)

    def _horizon(self, settle: float) -> Horizon:
        moment = time.time()
        return lambda: math.floor(self._erp.clock.at(moment) - settle)

    def _check_setup(self) -> None:
        require_current(self._database)
        with self._database.transaction() as sql:
            check_account(self._database, sql, self._settings.erp.sid)
        self._kafka.require_topics([DEAD_LETTERS, *(feed.stream.name for feed in self._feeds)])

    def _open_lanes(self, since: int | None) -> list[_Lane]:
        self._check_setup()
        if self._settings.erp.gateway == "direct":
            log.warning("The direct gateway leaves out Taobao and Tmall orders; they come only through Qimen")
        lanes = []
        for feed in self._feeds:
            cursor = Cursor(self._database, self._settings.erp.sid, feed.stream.name, LIVE, since=since)
            note = {} if since is None or cursor.is_new else {"note": "--since is ignored: the cursor exists"}
            log.info("Reading", stream=feed.stream.name, since=to_text(cursor.through + 1), **note)
            lanes.append(_Lane(feed, cursor))
        return lanes

    def _finish(self, unproven: dict[str, list[Window]], what_next: str) -> None:
        published = {feed.stream.name: feed.published for feed in self._feeds}
        log.info("Finished", **published, dead_letters=self._dead_letters.count, erp_calls=self._erp.calls)
        if named := [f"{stream} {window}" for stream, windows in unproven.items() for window in windows]:
            raise Failure(
                f"The ERP counts more orders than it sent in {len(named)} window(s), which are not proven "
                f"complete: {', '.join(named[:10])}. All else is published. {what_next}"
            )
