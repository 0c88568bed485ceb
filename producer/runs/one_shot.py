"""Runs the poller once: from its cursors up to now, or over a given range with no cursor."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from core.kafka.dead_letters import DEAD_LETTERS
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import PollerSettings
from core.times import Window
from producer.audit.auditor import audit_once
from producer.connections import Connections
from producer.erp.budget import Priority
from producer.erp.refusals import Refused
from producer.lists.reader import DirectoryReader
from producer.runs.refused_streams import RefusedStreams
from producer.runs.startup import check_sources, prepare, streams_and_lists
from producer.runs.steps import Step, log_totals, run_streams
from producer.windows.difference_extractor import DifferenceExtractor
from producer.windows.extractor import Extractor
from producer.windows.first_load import FirstLoad
from producer.windows.live import Live
from producer.windows.retries import Retries
from producer.windows.scan import require_proven, require_scans_proven
from producer.windows.sweep import Sweep
from schemas.declaration import Declaration, Stream


def run_to_now(
    settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Declaration], since: int | None
) -> None:
    """Reads and sweeps up to now, and audits. It takes no lease, as its caller expects all in Kafka when it returns."""
    connections = Connections(settings, lifecycle, Priority.LIVE)
    streams, lists = streams_and_lists(connections, sources)
    prepare(connections, sources, streams)
    lives = [Live(connections, stream, since) for stream in streams]
    priorities = Priority.SWEEP, Priority.RETRY, Priority.BACKFILL, Priority.AUDIT
    sweeping, retrying, loading, auditing = map(connections.another, priorities)
    started, scans = time.time(), [live.scan for live in lives]
    retries = [Retries(DifferenceExtractor(retrying, stream)) for stream in streams]
    loads = [FirstLoad(loading, stream) for stream in streams if stream.first_load]

    def sweep_all(stream: Stream) -> None:
        sweep = Sweep(sweeping, stream)
        scans.append(sweep.scan)
        while sweep.step():
            pass

    def retry_all(one: Retries, live: Live) -> None:
        one.read_all()
        live.look_again()
        one.read_all(only_untried=True)  # those that the last polls gave up on

    steps: list[Step] = [
        *((live.stream, partial(live.read_to_now, due_at=started)) for live in lives),
        *((stream.name, partial(sweep_all, stream)) for stream in streams),
        *((live.stream, partial(retry_all, one, live)) for one, live in zip(retries, lives, strict=True)),
        *((load.stream, load.read_for_a_while) for load in loads),
    ]
    with RefusedStreams(connections, streams) as refused:
        _run_once(connections, lists, steps, refused.record)
    if streams and settings.audit.calls_per_day:
        audit_once(auditing, streams)
    extractors = [one.extractor for some in (scans, retries, loads) for one in some]
    log_totals([connections, sweeping, retrying, loading, auditing], extractors)
    require_scans_proven(scans, "They are on record, and the next run reads them again.")


def run_range(settings: PollerSettings, lifecycle: Lifecycle, sources: Sequence[Declaration], window: Window) -> None:
    """Publishes every order that was modified in the range, and leaves the cursors alone."""
    connections = Connections(settings, lifecycle, Priority.BACKFILL)
    streams, lists = streams_and_lists(connections, sources)
    check_sources(connections, sources, streams)
    extractors = [Extractor(connections, stream) for stream in streams]
    unproven: dict[str, dict[Window, str]] = {stream.name: {} for stream in streams}

    def publish(extractor: Extractor, part: Window) -> dict[Window, str]:
        doubts: dict[Window, str] = {}
        horizon, save = connections.horizon(0, at_most=part.end), partial(connections.note_in_flight, "range")
        for published in extractor.publish_range(part.start, horizon, save=save):
            doubts |= published.reasons
        return doubts

    def publish_twice_if_unproven(extractor: Extractor) -> None:
        for doubtful in publish(extractor, window):
            unproven[extractor.stream.name] |= publish(extractor, doubtful)

    _run_once(
        connections,
        lists,
        [(extractor.stream.name, partial(publish_twice_if_unproven, extractor)) for extractor in extractors],
    )
    log_totals([connections], extractors)
    reasons = (reason for doubts in unproven.values() for reason in doubts.values())
    require_proven(unproven.items(), "Read them again later with `poller --window START/END`.", reasons)


def _run_once(
    connections: Connections,
    lists: Sequence[DirectoryReader],
    steps: Sequence[Step],
    on_refusal: Callable[[Refused], None] = lambda _: None,
) -> None:
    """Reads the lists, and then runs the steps. If orders are read too, a list that fails is only a warning."""
    topics = dict.fromkeys([*(name for name, _ in steps), *(one.stream for one in lists), DEAD_LETTERS])
    run_streams(
        [
            *((name, partial(connections.kafka.require_topics, [name])) for name in topics),
            *((one.stream, one.read_or_warn if steps else one.read) for one in lists),
            *steps,
            *((one.stream, one.report_failure) for one in lists),
        ],
        on_refusal,
    )
