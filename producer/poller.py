"""The poller's three ways to run: until stopped, once up to now, and once over a range."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial

import structlog

from core.errors import SettingsError, Unavailable
from core.kafka.dead_letters import DEAD_LETTERS
from core.mysql.database import Database
from core.runtime.lifecycle import TICK_SECONDS, Lifecycle, in_background
from core.settings.sections import PollerSettings
from core.settings.sources import variable
from core.state.streams import set_enabled
from core.times import Window
from producer.connections import Connections
from producer.directory_reader import DirectoryReader
from producer.erp.budget import Priority
from producer.erp.refusals import AccountRefused, Refused
from producer.lease import Lease
from producer.refused_streams import RefusedStreams, Step, run_streams
from producer.windows.extractor import Extractor
from producer.windows.live import Live
from producer.windows.scan import require_proven, require_scans_proven
from producer.windows.sweep import Sweep, keep_sweeping
from schemas.declaration import Declaration, Directory, Stream

log = structlog.get_logger()


def run(settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Declaration], since: int | None) -> None:
    connections = Connections(settings, lifecycle, Priority.LIVE)
    streams, directories = _split(connections, sources)
    lives = lifecycle.wait_out(lambda: _open(connections, sources, streams, since), patience=math.inf)
    # Directories last: a lease that arrives in mid-look is then never seen for orders alone.
    readers: list[Live | DirectoryReader] = [*lives, *directories]
    sweep_connections = Connections(settings, lifecycle, Priority.SWEEP, connections.erp.clock)
    with (
        Lease(Database(settings.mysql, impatient=True), [reader.stream for reader in readers]) as lease,
        RefusedStreams(connections, streams) as refused,
    ):
        sweeping = [in_background(lambda: keep_sweeping(sweep_connections, streams, lease.holds))] if streams else []
        try:
            _take_turns(connections, readers, lease, sweeping, refused)
        finally:
            lifecycle.stop()
            wait(sweeping, 1)


def _take_turns(
    connections: Connections,
    readers: Sequence[Live | DirectoryReader],
    lease: Lease,
    sweeping: Sequence[Future[None]],
    refused: RefusedStreams,
) -> None:
    """Gives each stream that is ours and due one window in turn, so that a backlog in one starves no other."""
    clock = connections.erp.clock
    due: dict[Live | DirectoryReader, float] = {}
    latest = clock.now()
    while True:
        connections.lifecycle.check()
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
            connections.lifecycle.sleep(TICK_SECONDS)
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
            due[reader] = clock.now() + min(max(connections.settings.poll.interval, 1), 10)
            lease.report(reader.stream, working=False)
            _wait_for_kafka(connections, lease, [other.stream for other in due])


def _wait_for_kafka(connections: Connections, lease: Lease, streams: Sequence[str]) -> None:
    try:
        connections.kafka.topics()
    except Unavailable:
        for stream in streams:
            lease.report(stream, working=False)
        connections.wait_for_kafka()


def run_to_now(
    settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Declaration], since: int | None
) -> None:
    """Takes no lease: its caller expects everything up to now to be in Kafka when it returns."""
    connections = Connections(settings, lifecycle, Priority.LIVE)
    streams, directories = _split(connections, sources)
    lives = _open(connections, sources, streams, since)
    sweep_connections = Connections(settings, lifecycle, Priority.SWEEP, connections.erp.clock)
    scans = [live.scan for live in lives]

    def sweep_all(stream: Stream) -> None:
        sweep = Sweep(sweep_connections, stream)
        scans.append(sweep.scan)
        while sweep.step():
            pass
        sweep.scan.revisit()

    steps: list[Step] = [
        *((live.stream, live.catch_up) for live in lives),
        *((stream.name, partial(sweep_all, stream)) for stream in streams),
        *((live.stream, live.look_again) for live in lives),
    ]
    with RefusedStreams(connections, streams) as refused:
        _run_once(connections, directories, steps, refused.record)
    log_totals([connections, sweep_connections], [scan.extractor for scan in scans])
    require_scans_proven(scans, "They are on record, and the next run reads them again.")


def run_range(settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Declaration], window: Window) -> None:
    connections = Connections(settings, lifecycle, Priority.SWEEP)
    streams, directories = _split(connections, sources)
    connections.check_setup(sources, every_topic=False)
    extractors = [Extractor(connections, stream) for stream in streams]
    unproven: dict[str, dict[Window, str]] = {stream.name: {} for stream in streams}

    def publish(extractor: Extractor, part: Window) -> dict[Window, str]:
        doubts: dict[Window, str] = {}
        for published in extractor.publish_range(part.start, connections.horizon(0, at_most=part.end)):
            connections.dead_letters.save_list()
            connections.note_in_flight("range", published)
            doubts |= published.reasons
        return doubts

    def publish_twice_if_unproven(extractor: Extractor) -> None:
        for doubtful in publish(extractor, window):
            unproven[extractor.stream.name] |= publish(extractor, doubtful)

    _run_once(
        connections,
        directories,
        [(extractor.stream.name, partial(publish_twice_if_unproven, extractor)) for extractor in extractors],
    )
    log_totals([connections], extractors)
    reasons = (reason for doubts in unproven.values() for reason in doubts.values())
    require_proven(unproven.items(), "Read them again later with `poller --window START/END`.", reasons)


def _split(connections: Connections, sources: Sequence[Declaration]) -> tuple[list[Stream], list[DirectoryReader]]:
    streams = [stream for stream in connections.settings.enabled_streams() if stream in sources]
    enabled = [s for s in sources if isinstance(s, Directory) and connections.settings.of_directory(s.name).enabled]
    if not (streams or enabled):
        raise SettingsError(f"There is nothing to read: {variable(sources[0].name, 'enabled')} is false.")
    return streams, [DirectoryReader(connections, directory) for directory in enabled]


def _run_once(
    connections: Connections,
    directories: Sequence[DirectoryReader],
    steps: Sequence[Step],
    on_refusal: Callable[[Refused], None] = lambda _: None,
) -> None:
    """Reads the lists, then takes the streams' steps. Beside orders, a list that the ERP withholds is no failure."""
    topics = dict.fromkeys([*(name for name, _ in steps), *(one.stream for one in directories), DEAD_LETTERS])
    run_streams(
        [
            *((name, partial(connections.kafka.require_topics, [name])) for name in topics),
            *((one.stream, one.read_or_warn if steps else one.read) for one in directories),
            *steps,
            *((one.stream, one.report_failure) for one in directories),
        ],
        on_refusal,
    )


def _open(
    connections: Connections, sources: Sequence[Declaration], streams: Sequence[Stream], since: int | None
) -> list[Live]:
    connections.check_setup(sources, every_topic=False)
    with connections.database.transaction() as sql:  # so that `sync_status` lists the streams that are read
        set_enabled(connections.database, sql, {one.name: one in streams for one in sources if isinstance(one, Stream)})
    return [Live(connections, stream, since) for stream in streams]


def log_totals(all_connections: Sequence[Connections], extractors: Sequence[Extractor]) -> None:
    published = {
        extractor.stream.name: sum(f.published for f in extractors if f.stream is extractor.stream)
        for extractor in extractors
    }
    letters, calls = sum(s.dead_letters.count for s in all_connections), sum(s.erp.calls for s in all_connections)
    log.info("Finished", **published, dead_letters=letters, erp_calls=calls)
