"""Times wdtsync itself, with default settings except for the call budget, and for history where that is compared."""

import json
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from benchmarks.checksum import HEADERS
from benchmarks.loads import Load, Timings
from benchmarks.ready_pages import ReadyPages, serving
from benchmarks.sites import Servers, Site, finish, wait_until
from core.errors import Failure
from sandbox.erp.server import client_settings
from sandbox.ports import HOST
from sandbox.programs import Program

JOINED, WROTE = "Joined the group", "Wrote a batch"


class Backlog(NamedTuple):
    topics: str  # their prefix
    seconds: float
    poller_mb: float


def from_pages(site: Site, loads: Sequence[Load]) -> Timings:
    """Times a poller and a consumer that run together, from the first ERP call to the last commit."""
    consumer = site.start("consumer")
    wait_until(lambda: times([consumer], JOINED), "the consumer to join")
    published = 0
    for load in loads:
        pages = _publish(site, load)
        published += load.orders
        wait_for_messages(consumer, published)
        yield max(times([consumer], WROTE)) - pages.calls[0]


def drain(site: Site, loads: Sequence[Load], *, consumers: int = 1, history: bool = False) -> Timings:
    """Times consumers alone, from when the first one has its partitions to the last commit."""
    versions = 0
    for load in loads:
        settings = {
            "WDTSYNC_HISTORY_ENABLED": str(history),
            "WDTSYNC_KAFKA_TOPIC_PREFIX": backlog(site.servers, load).topics,
        }
        group = [site.start("consumer", "--drain", **settings) for _ in range(consumers)]
        for consumer in group:
            finish(consumer)
        versions += load.orders if history else 0
        if (kept := site.rows(f"SELECT COUNT(*) AS n FROM {HEADERS}_history")[0]["n"]) != versions:
            raise Failure(f"History holds {kept} versions and not {versions}.")
        yield max(times(group, WROTE)) - min(times(group, JOINED))


def replay(site: Site, loads: Sequence[Load]) -> Timings:
    """Lands each load with history on, and then times `wdtsync replay`'s second pass over rows that are right."""
    landings = drain(site, loads, history=True)
    for load in loads:
        topics = {"WDTSYNC_KAFKA_TOPIC_PREFIX": backlog(site.servers, load).topics}
        with site.uncounted():
            next(landings)
            site.run("wdtsync", "replay", "--from-start", "--yes", **topics)
        consumer = site.run("consumer", "--drain", **topics)
        if (again := sum(batch["messages"] for batch in logged([consumer], WROTE))) < load.orders:
            raise Failure(f"The replay read only {again} messages.")
        yield max(times([consumer], WROTE)) - min(times([consumer], JOINED))


@cache
def backlog(servers: Servers, load: Load) -> Backlog:
    """Publishes the load once, for any number of groups to read."""
    return publish_backlog(servers, load)


def publish_backlog(servers: Servers, load: Load) -> Backlog:
    with servers.site("backlog") as site:
        calls = _publish(site, load).calls
        return Backlog(site.name, calls[-1] - calls[0], site.peak_mb["poller"])


def _publish(site: Site, load: Load) -> ReadyPages:
    with serving(load) as pages:
        erp = client_settings("qimen", HOST, pages.port) | {"WDTSYNC_ERP_CALLS_PER_MINUTE": "100000"}
        site.run("poller", "--stream", "trades", "--window", load.window, **erp)
    return pages


def wait_for_messages(consumer: Program, count: int) -> None:
    def written() -> int:
        return sum(batch["messages"] for batch in logged([consumer], WROTE))

    wait_until(lambda: written() >= count or consumer.poll() is not None, "the consumer to catch up")


def times(programs: Sequence[Program], event: str) -> list[float]:
    return [datetime.fromisoformat(line["timestamp"]).timestamp() for line in logged(programs, event)]


def logged(programs: Sequence[Program], event: str) -> list[dict[str, Any]]:
    return [json.loads(line) for program in programs for line in program.output.split("\n")[:-1] if event in line]
