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

    @property
    def calls_asked_for(self) -> float:
        """Returns the calls a minute that the polls would take at the intervals in the settings, with no orders."""
        return sum(60 * load.queries / load.wanted for load in self._loads.values())

    def note(self, stream: str, orders: int, seconds: int) -> None:
        """Learns how fast a stream changes, from a window that was read."""
        if load := self._loads.get(stream):
            kept = math.exp(-seconds / _MEMORY_SECONDS)
            load.orders, load.seconds = kept * load.orders + orders, kept * load.seconds + seconds

    def of_sweep(self, stream: str = "") -> float:
        """Returns the seconds between a stream's sweeps, or else the shortest for any stream."""
        loads = self._loads.values()
        pages = sum(60 * load.rate / load.page_size for load in loads)
        shortest = max(self._usual, _SWEEP_SECONDS_AT_A_PEAK if pages > _PEAK_SHARE * self._calls_per_minute else 0)
        share = _SWEEP_SHARE * self._calls_per_minute
        while (calls := sum(60 * load.queries / self._sweep(load, shortest) for load in loads)) > share * 1.001:
            shortest *= calls / share
        return self._sweep(self._loads[stream], shortest) if stream in self._loads else shortest

    def _sweep(self, load: _Load, shortest: float) -> float:
        """Sweeps a stream that has a longer interval of its own at every second poll, to leave calls for the others."""
        return max(shortest, min(2 * load.wanted, self._sweep_delay / 2) if load.wanted > self._usual else 0)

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
