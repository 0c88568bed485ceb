"""Measures whether an order takes longer in a run ten times as long, or in tables with ten times the orders."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from benchmarks.contenders.wdtsync import backlog, publish_backlog
from benchmarks.loads import Load, multiplied
from benchmarks.race import DRAIN, take_turn
from benchmarks.sites import Servers

TIMES = 10


@dataclass(frozen=True)
class Scale:
    orders: int
    # Time for each order, against the usual load's just before and just after.
    poller_in_the_run: float
    consumer_in_the_run: float
    consumer_in_the_tables: float
    poller_mb: float
    consumer_mb: float
    kafka_bytes_an_order: float


def run(servers: Servers, loads: Sequence[Load]) -> Scale:
    new, large = loads[0], multiplied(servers.folder, loads[0], TIMES)
    before, published, after = publish_backlog(servers, new), backlog(servers, large), publish_backlog(servers, new)
    first, turn, last = (take_turn(servers, DRAIN, some) for some in (loads, [large, *loads], loads))
    segments = (servers.kafka.folder / "data").glob(f"{published.topics}.trades-*/*.log")
    return Scale(
        large.orders,
        poller_in_the_run=published.seconds / TIMES / mean([before.seconds, after.seconds]),
        consumer_in_the_run=turn.seconds[0] / TIMES / mean([first.seconds[0], last.seconds[0]]),
        consumer_in_the_tables=sum(turn.seconds[1:]) / mean([sum(first.seconds), sum(last.seconds)]),
        poller_mb=published.poller_mb,
        consumer_mb=turn.peak_mb["consumer"],
        kafka_bytes_an_order=sum(segment.stat().st_size for segment in segments) / large.orders,
    )
