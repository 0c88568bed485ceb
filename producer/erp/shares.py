"""Decides who may make the account's next call to the ERP, from the calls of the last minute.

Each class of work has a floor, a share of the calls that it gets whenever it wants them. The streams of a class share
its floor equally. What one caller leaves, the others may use, the more urgent first.
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from core.state.calls import Priority

FLOORS = {
    Priority.LIVE: 0.45,
    Priority.SWEEP: 0.25,
    Priority.BACKFILL: 0.20,
    Priority.RETRY: 0.10,
    Priority.AUDIT: 0,
}
# Above its floor, each class leaves this share of the calls free for the class before it, which so need not wait.
_HEADROOM = 0.05


class Caller(NamedTuple):
    priority: Priority
    stream: str


def may_call(caller: Caller, calls_per_minute: int, used: Mapping[Caller, int], waiting: Collection[Caller]) -> bool:
    """Says whether a call is free for this caller. `used` holds each caller's calls of the last minute."""
    active = {caller, *used, *waiting}
    step = math.ceil(_HEADROOM * calls_per_minute)

    def owed(one: Caller) -> int:
        streams = sum(other.priority is one.priority for other in active)
        return max(math.ceil(FLOORS[one.priority] * calls_per_minute / streams) - used.get(one, 0), 0)

    if not FLOORS[caller.priority] and any(other.priority < caller.priority for other in waiting):
        return False
    if owed(caller):
        left_free = 0 if caller.priority is Priority.LIVE else 1
    else:
        # A live stream that reads a backlog must leave room for the polls of the others.
        beside_live = any(other.priority is Priority.LIVE for other in active - {caller})
        headroom = caller.priority * step or beside_live * (step - 1)
        left_free = headroom + sum(owed(other) for other in waiting)
    return sum(used.values()) < max(calls_per_minute - left_free, 1)
