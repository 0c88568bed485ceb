"""Counts the ERP calls that it takes to read a range in which nothing is edited meanwhile."""

import random
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.ready_pages import LONGEST_WINDOW, PAGE_SIZE
from benchmarks.sites import Servers
from core.errors import Failure
from sandbox.erp.contract import TRADE, stamp, unstamp
from sandbox.erp.quirks import Quirks
from sandbox.erp.server import SimulatedErp, client_settings
from sandbox.ports import HOST

_MIDNIGHT = unstamp("2025-11-11 00:00:00")
_DAY = 86400
# An invented day: a still night, and peaks in the late morning and the evening.
_BY_HOUR = [4, 2, 1, 1, 1, 1, 2, 4, 6, 9, 12, 11, 9, 9, 9, 10, 9, 8, 8, 10, 14, 15, 12, 8]
_UNLIMITED = 100_000


@dataclass(frozen=True)
class Calls:
    orders: int
    made: int
    fewest: int


def read_a_day(servers: Servers, orders: int, quirks: Quirks) -> Calls:
    rng = random.Random(1)
    seconds = sorted(
        _MIDNIGHT + 3600 * hour + rng.randrange(3600) for hour in rng.choices(range(24), _BY_HOUR, k=orders)
    )
    quirks = quirks.model_copy(update={"calls_per_minute": _UNLIMITED})
    with SimulatedErp(quirks, seed=1) as erp, servers.site("quiet") as site:
        for trade_id, second in enumerate(seconds, start=1):
            erp.books.save(TRADE, {"trade_id": str(trade_id), "goods_list": []}, second)
        settings = client_settings("qimen", HOST, erp.port) | {"WDTSYNC_ERP_CALLS_PER_MINUTE": str(_UNLIMITED)}
        day = f"{stamp(_MIDNIGHT)}/{stamp(_MIDNIGHT + _DAY - 1)}"
        site.run("poller", "--stream", "trades", "--window", day, **settings)
        site.run("consumer", "--drain", WDTSYNC_HISTORY_ENABLED="false")
        if (landed := site.rows("SELECT COUNT(*) AS n FROM jry_wdt_sales_trade")[0]["n"]) != orders:
            raise Failure(f"Of a day's {orders} orders, {landed} landed.")
        return Calls(orders, len(erp.calls), fewest_calls(seconds, _MIDNIGHT, _MIDNIGHT + _DAY))


def fewest_calls(seconds: Sequence[int], start: int, stop: int) -> int:
    """Returns the calls of an ideal reader, which knows every order's time and ends each window on a full page."""

    def reach(start: int, pages: int) -> int:
        first_left_out = bisect_left(seconds, start) + pages * PAGE_SIZE
        return min([start + LONGEST_WINDOW, *seconds[first_left_out : first_left_out + 1]])

    reached = [start]  # by the number of calls
    while reached[-1] < stop:
        reached.append(max(reach(so_far, len(reached) - calls) for calls, so_far in enumerate(reached)))
    return len(reached) - 1
