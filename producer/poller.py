"""The poller's three ways to run: until stopped, once up to now, and once over a range."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress

import structlog

from core import refusal
from core.errors import Failure, SettingsError, Unavailable
from core.lifecycle import TICK_SECONDS, Lifecycle, in_background
from core.mysql import Database
from core.settings import PollerSettings
from core.settings_sources import variable
from core.streams import Directory, Source, Stream
from core.times import Window
from producer.directory_reader import DirectoryReader
from producer.erp.budget import Priority
from producer.erp.refusals import Refused
from producer.feed import Feed
from producer.lane import require_proven
from producer.lease import Lease
from producer.live import Live
from producer.station import Station
from producer.sweep import Sweep, keep_sweeping

log = structlog.get_logger()


def run(settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Source], since: int | None) -> None:
    station = Station(settings, lifecycle, Priority.LIVE)
    streams, directories = _split(station, sources)
    lives = lifecycle.wait_out(lambda: _open(station, sources, streams, since, every_topic=False), patience=math.inf)
    # Directories last: a lease that arrives in mid-look is then never seen for orders alone.
    readers: list[Live | DirectoryReader] = [*lives, *directories]
    sweep_station = Station(settings, lifecycle, Priority.SWEEP, station.erp.clock)
    with (
        Lease(Database(settings.mysql, impatient=True), [reader.stream for reader in readers]) as lease,
        _noting_a_refusal(station),
    ):
        sweeping = [in_background(lambda: keep_sweeping(sweep_station, streams, lease.holds))] if streams else []
        try:
            _take_turns(station, readers, lease, sweeping)
        finally:
            lifecycle.stop()
            wait(sweeping, 1)


def _take_turns(
    station: Station, readers: Sequence[Live | DirectoryReader], lease: Lease, sweeping: Sequence[Future[None]]
) -> None:
    """Gives each stream that is ours and due one window in turn, so that a backlog in one starves no other."""
    clock = station.erp.clock
    due: dict[Live | DirectoryReader, float] = {}
    while True:
        station.lifecycle.check()
        for ended in filter(Future.done, sweeping):
            ended.result()
        for reader in readers:
            if not lease.holds(reader.stream):
                due.pop(reader, None)
            elif reader not in due:
                due[reader] = reader.take_over()
        if not due or min(due.values()) > clock.now():
            station.lifecycle.sleep(TICK_SECONDS)
            continue
        reader = min(due, key=due.__getitem__)
        try:
            due[reader] = reader.take_turn()
            lease.report(reader.stream, working=True)
        except Unavailable as error:
            log.warning("Will try again", stream=reader.stream, reason=str(error))
            due[reader] = clock.now() + min(max(station.settings.poll.interval, 1), 10)
            lease.report(reader.stream, working=False)
            _wait_for_kafka(station, lease, [other.stream for other in due])


def _wait_for_kafka(station: Station, lease: Lease, streams: Sequence[str]) -> None:
    try:
        station.kafka.topics()
    except Unavailable:
        for stream in streams:
            lease.report(stream, working=False)
        station.wait_for_kafka()


def run_to_now(settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Source], since: int | None) -> None:
    """Takes no lease: its caller expects everything up to now to be in Kafka when it returns."""
    station = Station(settings, lifecycle, Priority.LIVE)
    streams, directories = _split(station, sources)
    lives = _open(station, sources, streams, since)
    _read_once(directories, beside_orders=bool(streams))
    sweep_station = Station(settings, lifecycle, Priority.SWEEP, station.erp.clock)
    with _noting_a_refusal(station):
        for live in lives:
            live.catch_up()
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


def run_range(settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Source], window: Window) -> None:
    station = Station(settings, lifecycle, Priority.SWEEP)
    streams, directories = _split(station, sources)
    station.check_setup(sources)
    _read_once(directories, beside_orders=bool(streams))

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


@contextmanager
def _noting_a_refusal(station: Station) -> Iterator[None]:
    try:
        yield
    except Refused as refused:
        with suppress(Failure):
            refusal.record(station.database, refused.stream, str(refused))
        raise


def _split(station: Station, sources: Sequence[Source]) -> tuple[list[Stream], list[DirectoryReader]]:
    streams = [source for source in sources if isinstance(source, Stream)]
    enabled = [s for s in sources if isinstance(s, Directory) and station.settings.of_directory(s.name).enabled]
    if not (streams or enabled):
        raise SettingsError(f"There is nothing to read: {variable(sources[0].name, 'enabled')} is false.")
    return streams, [DirectoryReader(station, directory) for directory in enabled]


def _read_once(directories: Sequence[DirectoryReader], *, beside_orders: bool) -> None:
    for directory in directories:
        if beside_orders:
            directory.read_or_warn()
        else:
            directory.read()


def _open(
    station: Station,
    sources: Sequence[Source],
    streams: Sequence[Stream],
    since: int | None,
    *,
    every_topic: bool = True,
) -> list[Live]:
    station.check_setup(sources, every_topic=every_topic)
    return [Live(station, stream, since) for stream in streams]


def log_totals(stations: Sequence[Station], feeds: Sequence[Feed]) -> None:
    published = {feed.stream.name: sum(f.published for f in feeds if f.stream is feed.stream) for feed in feeds}
    letters, calls = sum(s.dead_letters.count for s in stations), sum(s.erp.calls for s in stations)
    log.info("Finished", **published, dead_letters=letters, erp_calls=calls)
