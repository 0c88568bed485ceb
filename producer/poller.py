"""The poller's three ways to run: until stopped, once up to now, and once over a range."""

import math
from collections.abc import Sequence
from concurrent.futures import Future, wait

import structlog

from core.errors import Unavailable
from core.lifecycle import TICK_SECONDS, Lifecycle, in_background
from core.mysql import Database
from core.settings import PollerSettings
from core.streams import Stream
from core.times import Window
from producer.erp.budget import Priority
from producer.feed import Feed
from producer.lane import require_proven
from producer.lease import Lease
from producer.live import Live
from producer.station import Station
from producer.sweep import Sweep, keep_sweeping

log = structlog.get_logger()


def run(settings: PollerSettings, lifecycle: Lifecycle, streams: Sequence[Stream], since: int | None) -> None:
    station = Station(settings, lifecycle, Priority.LIVE)
    lives = lifecycle.wait_out(lambda: _open(station, streams, since), patience=math.inf)
    sweep_station = Station(settings, lifecycle, Priority.SWEEP, station.erp.clock)
    with Lease(Database(settings.mysql, impatient=True), [stream.name for stream in streams]) as lease:
        sweeping = in_background(lambda: keep_sweeping(sweep_station, streams, lease.holds))
        try:
            _take_turns(station, lives, lease, sweeping)
        finally:
            lifecycle.stop()
            wait([sweeping], 1)


def _take_turns(station: Station, lives: Sequence[Live], lease: Lease, sweeping: Future[None]) -> None:
    """Gives each stream that is ours and due one window in turn, so that a backlog in one starves no other."""
    clock = station.erp.clock
    due: dict[Live, float] = {}
    while True:
        station.lifecycle.check()
        if sweeping.done():
            sweeping.result()
        for live in lives:
            if not lease.holds(live.lane.stream):
                due.pop(live, None)
            elif live not in due:
                live.save()  # which takes over the last holder's progress
                due[live] = live.next_poll()
        if not due or min(due.values()) > clock.now():
            station.lifecycle.sleep(TICK_SECONDS)
            continue
        live = min(due, key=due.__getitem__)
        try:
            due[live] = live.take_turn()
            lease.report(live.lane.stream, working=True)
        except Unavailable as error:
            log.warning("Will try again", stream=live.lane.stream, reason=str(error))
            due[live] = clock.now() + min(max(station.settings.poll.interval, 1), 10)
            lease.report(live.lane.stream, working=False)
            _wait_for_kafka(station, lease, [other.lane.stream for other in due])


def _wait_for_kafka(station: Station, lease: Lease, streams: Sequence[str]) -> None:
    try:
        station.kafka.topics()
    except Unavailable:
        for stream in streams:
            lease.report(stream, working=False)
        station.wait_for_kafka()


def run_to_now(settings: PollerSettings, lifecycle: Lifecycle, streams: Sequence[Stream], since: int | None) -> None:
    """Takes no lease: its caller expects everything up to now to be in Kafka when it returns."""
    station = Station(settings, lifecycle, Priority.LIVE)
    lives = _open(station, streams, since)
    for live in lives:
        live.catch_up()
    sweep_station = Station(settings, lifecycle, Priority.SWEEP, station.erp.clock)
    sweeps = [Sweep(sweep_station, stream) for stream in streams]
    for sweep in sweeps:
        while sweep.step():
            pass
        sweep.lane.revisit()
    for live in lives:
        live.look_again()
    lanes = [live.lane for live in lives] + [sweep.lane for sweep in sweeps]
    log_totals([station, sweep_station], [lane.feed for lane in lanes])
    unproven = [(lane.stream, lane.cursor.unproven()) for lane in lanes]
    require_proven(unproven, "They are on record, and the next run reads them again.")


def run_range(settings: PollerSettings, lifecycle: Lifecycle, streams: Sequence[Stream], window: Window) -> None:
    station = Station(settings, lifecycle, Priority.SWEEP)
    station.check_setup(streams)

    def publish(feed: Feed, part: Window) -> list[Window]:
        unproven = []
        for published in feed.publish_range(part.start, station.horizon(0, at_most=part.end)):
            station.dead_letters.save_list()
            station.note_in_flight("range", published)
            unproven += published.unproven
        return unproven

    feeds = [Feed(station, stream) for stream in streams]
    unproven = [(feed.stream.name, publish(feed, doubtful)) for feed in feeds for doubtful in publish(feed, window)]
    log_totals([station], feeds)
    require_proven(unproven, "Read them again later with `poller --window START/END`.")


def _open(station: Station, streams: Sequence[Stream], since: int | None) -> list[Live]:
    station.check_setup(streams)
    return [Live(station, stream, since) for stream in streams]


def log_totals(stations: Sequence[Station], feeds: Sequence[Feed]) -> None:
    published = {feed.stream.name: sum(f.published for f in feeds if f.stream is feed.stream) for feed in feeds}
    letters, calls = sum(s.dead_letters.count for s in stations), sum(s.erp.calls for s in stations)
    log.info("Finished", **published, dead_letters=letters, erp_calls=calls)
