"""Times the console's pages on a large month, alone and while that month's preview is being worked out."""

import random
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import requests

from benchmarks import month
from benchmarks.sites import Site, wait_until
from core.errors import Failure
from sandbox.ports import HOST, free_port

RECENT_SHARE = 10  # one in so many orders was changed in the last day
_STARTS = 5
_ROUNDS = 20
_PAUSE_SECONDS = 2.1  # longer than the console takes a reading for fresh
_AT_ONCE = 50


@dataclass(frozen=True)
class Pages:
    orders: int
    seconds: dict[str, list[float]]  # of each request, by what was asked
    preview_seconds: float


def run(site: Site, orders: int) -> Pages:
    site.rows(
        "UPDATE jry_wdt_sales_trade SET modified = CONVERT_TZ(UTC_TIMESTAMP(), '+00:00', '+08:00') "
        f"- INTERVAL trade_id MOD 80000 SECOND WHERE trade_id > {orders - orders // RECENT_SHARE}"
    )
    visitor = _Visitor(orders)
    for _ in range(_STARTS):
        with _console(site) as visitor.address:
            visitor.timed("the overview, first visit", "/", "Documents by hour")
    with _console(site) as visitor.address:
        return _browse(visitor, orders)


@contextmanager
def _console(site: Site) -> Iterator[str]:
    """Runs a new console during the block, and yields its address."""
    port = free_port()
    program = site.start("wdtsync", "console", "--port", str(port), **month.SETTINGS)
    wait_until(lambda: "is ready" in program.output or program.poll(), "the console")
    yield f"http://{HOST}:{port}"
    program.terminate()
    program.wait()


def _browse(visitor: "_Visitor", orders: int) -> Pages:
    for _ in range(_ROUNDS):
        visitor.look_around("")
        visitor.search(f"{_AT_ONCE} numbers at once", _AT_ONCE)
    started = time.monotonic()
    while (reply := visitor.get("/close", month=month.MONTH)).status_code == 202:
        visitor.look_around(", during a preview")
    if f"{month.totals(orders)['cost']:,.2f}" not in reply.text:
        raise Failure(f"The console's preview lacks the month's cost: {reply.text[-2000:]}")
    return Pages(orders, dict(visitor.seconds), time.monotonic() - started)


class _Visitor:
    def __init__(self, orders: int) -> None:
        self.address = ""
        self.seconds = defaultdict[str, list[float]](list)
        self._orders, self._rng = orders, random.Random(1)
        self._session = requests.Session()
        self._session.trust_env = False  # no proxy

    def get(self, path: str, **query: str) -> requests.Response:
        return self._session.get(self.address + path, params=query | {"lang": "en"}, timeout=60)

    def look_around(self, when: str) -> None:
        time.sleep(_PAUSE_SECONDS)
        self.timed(f"the overview{when}", "/", "Documents by hour")
        self.search(f"a search{when}", 1)

    def search(self, what: str, count: int) -> None:
        """Searches for random orders, each by a random one of its numbers."""
        orders = [month.numbers_of(self._rng.randrange(self._orders)) for _ in range(count)]
        self.timed(what, "/orders", orders[-1][0], q=" ".join(self._rng.choice(one).lower() for one in orders))

    def timed(self, what: str, path: str, expected: str, **query: str) -> None:
        started = time.monotonic()
        reply = self.get(path, **query)
        self.seconds[what].append(time.monotonic() - started)
        if reply.status_code != 200 or expected not in reply.text:
            raise Failure(f"{reply.url} does not show {expected}: {reply.text[-2000:]}")
