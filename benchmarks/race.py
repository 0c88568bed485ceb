"""Runs the contenders in turn on the same loads, each on fresh tables that are checked afterwards."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

from benchmarks.checksum import Checksum
from benchmarks.contenders import debezium, dlt_merge, limit, recipe, wdtsync
from benchmarks.loads import Load, Timings
from benchmarks.sites import Servers, Site, Stalled
from core.errors import Failure
from sandbox.install import console


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    run: Callable[[Site, Sequence[Load]], Timings]
    install: Callable[[], Any] = lambda: None
    leaves_stale_lines: bool = False
    without: tuple[str, ...] = ()  # options of MySQL
    stalls_allowed: int = 0


@dataclass(frozen=True)
class Turn:
    seconds: list[float]  # by load
    stale_lines: int
    peak_mb: dict[str, float]
    table_bytes: int
    cpu_seconds: dict[str, float]  # for all the loads, by server or command


RECIPE = Contender("The recipe", recipe.run, leaves_stale_lines=True)
DLT = Contender("dlt", dlt_merge.run, dlt_merge.install)
DLT_TUNED = Contender("dlt, tuned", partial(dlt_merge.run, tuned=True), dlt_merge.install)
PIPELINE = Contender("wdtsync", wdtsync.from_pages)
LIMIT = Contender("The limit", limit.run, limit.install)
# Now and then its committed offsets never reach the end of the topics.
DEBEZIUM = Contender("Debezium's JDBC sink", debezium.run, debezium.install, stalls_allowed=3)
DRAIN = Contender("wdtsync, history off", wdtsync.drain)
TWO = Contender("wdtsync, 2 with history off", partial(wdtsync.drain, consumers=2))
PIPELINE_WITHOUT_LOADS = Contender("wdtsync, no LOAD DATA", wdtsync.from_pages, without=("local_infile",))
DRAIN_WITHOUT_LOADS = Contender("wdtsync, no history or LOAD DATA", wdtsync.drain, without=("local_infile",))
HISTORY = Contender("wdtsync, default settings", partial(wdtsync.drain, history=True))
REPLAY = Contender("wdtsync, a replay", wdtsync.replay)

# Each of ours runs between those that it is compared with, as a shared machine's speed drifts.
FROM_PAGES = [DLT, DLT_TUNED, PIPELINE, PIPELINE_WITHOUT_LOADS, RECIPE]
FROM_BACKLOG = [DEBEZIUM, DRAIN_WITHOUT_LOADS, LIMIT, DRAIN, HISTORY, REPLAY, TWO]


@dataclass(frozen=True)
class Race:
    orders: int
    turns: dict[str, list[Turn]]  # by contender, then round
    absent: dict[str, str]  # with the reason

    def rates(self, contender: Contender) -> list[float]:
        """Returns the contender's orders a second over all the loads, for each round."""
        return [self.orders * len(turn.seconds) / sum(turn.seconds) for turn in self.turns[contender.name]]

    def rate_of_load(self, contender: Contender, load: int) -> float:
        return median(self.orders / turn.seconds[load] for turn in self.turns[contender.name])

    def cpu_microseconds(self, contender: Contender, process: str) -> float:
        """Returns the CPU time that a server or one of our commands took for each order."""
        turns = self.turns[contender.name]
        return median(1e6 * turn.cpu_seconds.get(process, 0) / self.orders / len(turn.seconds) for turn in turns)

    def ratios(self, ours: Contender, other: Contender) -> list[float]:
        return [a / b for a, b in zip(self.rates(ours), self.rates(other), strict=True)]


def run(servers: Servers, loads: Sequence[Load], rounds: int) -> Iterator[Race]:
    """Yields the standing after each round."""
    race = Race(loads[0].orders, {}, {})
    for contender in FROM_PAGES + FROM_BACKLOG:
        try:
            contender.install()
            race.turns[contender.name] = []
        except Failure as failure:
            race.absent[contender.name] = str(failure)
    for load in loads:
        wdtsync.backlog(servers, load)
    for number in range(1, rounds + 1):
        for contender in (one for one in FROM_PAGES + FROM_BACKLOG if one.name in race.turns):
            race.turns[contender.name].append(_turn_without_a_stall(servers, contender, loads))
            console.print(f"Round {number}: {contender.name}, {race.rates(contender)[-1]:,.0f} orders a second")
        yield deepcopy(race)


def _turn_without_a_stall(servers: Servers, contender: Contender, loads: Sequence[Load]) -> Turn:
    for _ in range(contender.stalls_allowed):
        try:
            return take_turn(servers, contender, loads)
        except Stalled as stall:
            console.print(f"{stall} It starts its turn again.")
    return take_turn(servers, contender, loads)


def take_turn(servers: Servers, contender: Contender, loads: Sequence[Load]) -> Turn:
    seconds, stale_lines = [], 0
    held: dict[str, Checksum] = {}
    options = servers.without(*contender.without) if contender.without else nullcontext()
    with options, servers.site(contender.name) as site, closing(contender.run(site, loads)) as timings:
        before = servers.cpu_seconds()
        for load, taken in zip(loads, timings, strict=True):
            seconds.append(taken)
            for name, used in servers.cpu_seconds().items():
                site.cpu_seconds[name] += used - before[name]
            held[load.set_of_orders] = load.checksum
            stale_lines = site.check(sum(held.values(), Checksum()))
            if stale_lines and not contender.leaves_stale_lines:
                raise Failure(f"{contender.name} left {stale_lines} stale lines.")
            before = servers.cpu_seconds()  # the check does not count
        return Turn(seconds, stale_lines, site.peak_mb, site.table_bytes(), dict(site.cpu_seconds))
