"""The poller's three ways to run: until stopped, once up to now, and once over a range."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial

import structlog

from core.dead_letters import DEAD_LETTERS
from core.errors import SettingsError, Unavailable
from core.lifecycle import TICK_SECONDS, Lifecycle, in_background
from core.mysql import Database
from core.settings import PollerSettings
from core.settings_sources import variable
from core.streams import Directory, Source, Stream
from core.times import Window
from producer.directory_reader import DirectoryReader
from producer.erp.budget import Priority
from producer.erp.refusals import AccountRefused, Refused
from producer.feed import Feed
from producer.lane import require_lanes_proven, require_proven
from producer.lease import Lease
from producer.live import Live
from producer.refused_streams import RefusedStreams, Step, run_streams
from producer.station import Station
from producer.sweep import Sweep, keep_sweeping

log = structlog.get_logger()


def run(settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Source], since: int | None) -> None:
    station = Station(settings, lifecycle, Priority.LIVE)
    streams, directories = _split(station, sources)
    lives = lifecycle.wait_out(lambda: _open(station, sources, streams, since), patience=math.inf)
    # Directories last: a lease that arrives in mid-look is then never seen for orders alone.
    readers: list[Live | DirectoryReader] = [*lives, *directories]
    sweep_station = Station(settings, lifecycle, Priority.SWEEP, station.erp.clock)
    with (
        Lease(Database(settings.mysql, impatient=True), [reader.stream for reader in readers]) as lease,
        RefusedStreams(station, streams) as refused,
    ):
        sweeping = [in_background(lambda: keep_sweeping(sweep_station, streams, lease.holds))] if streams else []
        try:
            _take_turns(station, readers, lease, sweeping, refused)
        finally:
            lifecycle.stop()
            wait(sweeping, 1)


def _take_turns(
    station: Station,
    readers: Sequence[Live | DirectoryReader],
    lease: Lease,
    sweeping: Sequence[Future[None]],
    refused: RefusedStreams,
) -> None:
    """Gives each stream that is ours and due one window in turn, so that a backlog in one starves no other."""
    clock = station.erp.clock
    due: dict[Live | DirectoryReader, float] = {}
    latest = clock.now()
    while True:
        station.lifecycle.check()
        if clock.now() < latest - 1:  # it went back, so every turn that was planned by it is too late
            due = dict.fromkeys(due, -math.inf)
        latest = clock.now()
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
            refused.clear(reader.stream)
        except AccountRefused:
            raise
        except Refused as refusal:
            due[reader] = clock.now() + refused.seconds_to_wait(refusal)
            lease.report(reader.stream, working=False)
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
    sweep_station = Station(settings, lifecycle, Priority.SWEEP, station.erp.clock)
    lanes = [live.lane for live in lives]

    def sweep_all(stream: Stream) -> None:
        sweep = Sweep(sweep_station, stream)
        lanes.append(sweep.lane)
        while sweep.step():
            pass
        sweep.lane.revisit()

    steps: list[Step] = [
        *((live.stream, live.catch_up) for live in lives),
        *((stream.name, partial(sweep_all, stream)) for stream in streams),
        *((live.stream, live.look_again) for live in lives),
    ]
    with RefusedStreams(station, streams) as refused:
        _run_once(station, directories, steps, refused.record)
    log_totals([station, sweep_station], [lane.feed for lane in lanes])
    require_lanes_proven(lanes, "They are on record, and the next run reads them again.")


def run_range(settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Source], window: Window) -> None:
    station = Station(settings, lifecycle, Priority.SWEEP)
    streams, directories = _split(station, sources)
    station.check_setup(sources, every_topic=False)
    feeds = [Feed(station, stream) for stream in streams]
    unproven: dict[str, dict[Window, str]] = {stream.name: {} for stream in streams}

    def publish(feed: Feed, part: Window) -> dict[Window, str]:
        doubts: dict[Window, str] = {}
        for published in feed.publish_range(part.start, station.horizon(0, at_most=part.end)):
            station.dead_letters.save_list()
            station.note_in_flight("range", published)
            doubts |= published.reasons
        return doubts

    def publish_twice_if_unproven(feed: Feed) -> None:
        for doubtful in publish(feed, window):
            unproven[feed.stream.name] |= publish(feed, doubtful)

    _run_once(station, directories, [(feed.stream.name, partial(publish_twice_if_unproven, feed)) for feed in feeds])
    log_totals([station], feeds)
    reasons = (reason for doubts in unproven.values() for reason in doubts.values())
    require_proven(unproven.items(), "Read them again later with `poller --window START/END`.", reasons)


def _split(station: Station, sources: Sequence[Source]) -> tuple[list[Stream], list[DirectoryReader]]:
    streams = [source for source in sources if isinstance(source, Stream)]
    enabled = [s for s in sources if isinstance(s, Directory) and station.settings.of_directory(s.name).enabled]
    if not (streams or enabled):
        raise SettingsError(f"There is nothing to read: {variable(sources[0].name, 'enabled')} is false.")
    return streams, [DirectoryReader(station, directory) for directory in enabled]


def _run_once(
    station: Station,
    directories: Sequence[DirectoryReader],
    steps: Sequence[Step],
    on_refusal: Callable[[Refused], None] = lambda _: None,
) -> None:
    """Reads the lists, then takes the streams' steps. Beside orders, a list that the ERP withholds is no failure."""
    topics = dict.fromkeys([*(name for name, _ in steps), *(one.stream for one in directories), DEAD_LETTERS])
    run_streams(
        [
            *((name, partial(station.kafka.require_topics, [name])) for name in topics),
            *((one.stream, one.read_or_warn if steps else one.read) for one in directories),
            *steps,
            *((one.stream, one.report_failure) for one in directories),
        ],
        on_refusal,
    )


def _open(station: Station, sources: Sequence[Source], streams: Sequence[Stream], since: int | None) -> list[Live]:
    station.check_setup(sources, every_topic=False)
    return [Live(station, stream, since) for stream in streams]


def log_totals(stations: Sequence[Station], feeds: Sequence[Feed]) -> None:
    published = {feed.stream.name: sum(f.published for f in feeds if f.stream is feed.stream) for feed in feeds}
    letters, calls = sum(s.dead_letters.count for s in stations), sum(s.erp.calls for s in stations)
    log.info("Finished", **published, dead_letters=letters, erp_calls=calls)
