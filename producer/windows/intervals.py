"""Stretches the time between polls until they fit the call budget. The streams that change least stretch first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from core.settings.sections import PollerSettings
from producer.windows.reader import queries_for
from schemas.declaration import Stream

# Shares of the budget. Polls may use the first. When full pages alone need more, the second is left for starting polls.
LIVE_SHARE = 0.5
_LEAST_SHARE = 0.15
_SWEEP_SHARE = 0.15  # for starting its windows; the full pages are the same at any interval
_MOST_TIMES_SLOWER = 10  # than the stream that is polled most often
_PEAK_SHARE = 0.25  # when full pages take this much, no call can be spared for a half-empty one
_SWEEP_SECONDS_AT_A_PEAK = 60
_EARLY_POLL_SECONDS = 3  # by which the cursor may put a poll before its turn
_MEMORY_SECONDS = 300
_NEXT_TO_NOTHING = 1e-6  # orders a second


@dataclass
class _Load:
    wanted: float  # seconds between polls, by the settings
    queries: int
    page_size: int
    orders: float = 0
    seconds: float = 0

    @property
    def rate(self) -> float:
        return max(self.orders / (self.seconds or 1), _NEXT_TO_NOTHING)


class Intervals:
    """Knows the streams of one poller. Each stream's thread may call it."""

    def __init__(self, settings: PollerSettings, streams: Sequence[Stream]) -> None:
        self._calls_per_minute = settings.erp.calls_per_minute
        self._usual = max(settings.poll.interval, 1)
        self._sweep_delay = settings.poll.sweep_delay
        self._loads = {
            stream.name: _Load(
                max(own.interval or self._usual, 1),
                len(queries_for(stream, settings, archive=False)),
                own.page_size or stream.page_size,
            )
            for stream in streams
            if not (own := settings.of_stream(stream.name)).cron
        }
        self._slow = [name for name in settings.slow_streams() if name in self._loads]

    @property
    def calls_asked_for(self) -> float:
        """Returns the calls a minute that the polls would take at the intervals in the settings, with no orders."""
        return sum(60 * load.queries / load.wanted for load in self._loads.values())

    def note(self, stream: str, orders: int, seconds: int) -> None:
        """Learns how fast a stream changes, from a window that was read."""
        if load := self._loads.get(stream):
            kept = math.exp(-seconds / _MEMORY_SECONDS)
            load.orders, load.seconds = kept * load.orders + orders, kept * load.seconds + seconds

    def next_poll(self, stream: str, last_poll: float, interval: float) -> float:
        """Returns when a stream's interval is over. Slow streams take turns, or their calls would come in one burst."""
        if stream not in self._slow or len(self._slow) == 1:
            return last_poll + interval
        queries = [self._loads[name].queries for name in self._slow]
        turn = interval * sum(queries[: self._slow.index(stream)]) / sum(queries)
        earliest = last_poll + min(_EARLY_POLL_SECONDS, interval / 2)
        return earliest + (turn - earliest) % interval

    def of_sweep(self, stream: str = "") -> float:
        """Returns the seconds between a stream's sweeps, or else the shortest for any stream."""
        pages = sum(60 * load.rate / load.page_size for load in self._loads.values())
        shortest = max(self._usual, _SWEEP_SECONDS_AT_A_PEAK if pages > _PEAK_SHARE * self._calls_per_minute else 0)
        share = _SWEEP_SHARE * self._calls_per_minute
        while (calls := self._sweep_calls(shortest)) > share * 1.001:
            shortest *= calls / share
        return self._sweep(stream, shortest)

    def _sweep(self, stream: str, shortest: float) -> float:
        """Sweeps a slow stream only at every second poll, to leave calls for the others."""
        own = min(2 * self._loads[stream].wanted, self._sweep_delay / 2) if stream in self._slow else 0
        return max(shortest, own)

    def _sweep_calls(self, shortest: float) -> float:
        return sum(60 * load.queries / self._sweep(name, shortest) for name, load in self._loads.items())

    def of_live(self) -> dict[str, float]:
        """Returns the seconds between the polls of each stream that is not on a cron schedule."""
        # For a given number of calls, orders wait least when intervals go with this square root.
        costs = {name: math.sqrt(load.queries / load.rate) for name, load in self._loads.items()}
        weights = {name: min(cost / min(costs.values()), _MOST_TIMES_SLOWER) for name, cost in costs.items()}
        shortest = 0.1
        while True:
            intervals = {name: max(load.wanted, shortest * weights[name]) for name, load in self._loads.items()}
            if self._fit(intervals):
                return intervals
            shortest *= 1.05

    def _fit(self, intervals: dict[str, float]) -> bool:
        first_pages = later_pages = 0.0
        for name, load in self._loads.items():
            polls = 60 / intervals[name]
            first_pages += polls * load.queries
            later_pages += polls * max(load.rate * intervals[name] / load.page_size - 0.5, 0)
        budget = self._calls_per_minute
        return first_pages <= max(LIVE_SHARE * budget - later_pages, _LEAST_SHARE * budget)
