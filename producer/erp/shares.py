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
# Above its floor, each class leaves this share of the calls free, so that more urgent callers need not wait. Live
# reading and the sweep leave little, since at a peak they need every call.
_HEADROOM = {
    Priority.LIVE: 0.015,
    Priority.SWEEP: 0.03,
    Priority.BACKFILL: 0.10,
    Priority.RETRY: 0.15,
    Priority.AUDIT: 0.20,
}


class Caller(NamedTuple):
    priority: Priority
    stream: str


def may_call(
    caller: Caller,
    calls_per_minute: int,
    used: Mapping[Caller, int],
    waiting: Collection[Caller],
    slow: Collection[str] = (),
    served: Collection[Caller] = (),
) -> bool:
    """Says whether a call is free for this caller. `used` holds each caller's calls of the last minute.

    The `slow` streams are polled seldom, so their live reading gives way to that of the others. Those of the `waiting`
    that were `served` since keep their floors, since they may be back at once, but do not keep the audit out.
    """
    active = {caller, *used, *waiting}
    urgent = {one for one in active if one.priority is Priority.LIVE and one.stream not in slow}

    def owed(one: Caller) -> int:
        streams = len(urgent) if one in urgent else sum(other.priority is one.priority for other in active)
        return max(math.ceil(FLOORS[one.priority] * calls_per_minute / streams) - used.get(one, 0), 0)

    if not FLOORS[caller.priority] and any(one.priority < caller.priority for one in waiting if one not in served):
        return False
    if owed(caller):
        left_free = 0 if caller in urgent else 1
    else:
        only_live = [other for other in active if other.priority is Priority.LIVE] == [caller]
        headroom = 0 if only_live else math.ceil(_HEADROOM[caller.priority] * calls_per_minute)
        left_free = headroom + sum(owed(other) for other in waiting)
    return sum(used.values()) < max(calls_per_minute - left_free, 1)
