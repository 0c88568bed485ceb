"""Measures a running poller and consumer against the simulated ERP, with its rate limit, while orders change."""

import random
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.checksum import HEADERS, Checksum
from benchmarks.loads import wide_catalogue
from benchmarks.sites import Servers, Site, wait_until
from core.errors import Failure
from sandbox.erp.books import Entry
from sandbox.erp.contract import TRADE, Kind, stamp
from sandbox.erp.quirks import Quirks
from sandbox.erp.sales import Sales
from sandbox.erp.server import SimulatedErp, client_settings
from sandbox.ports import HOST

FRESH_SECONDS = 60
_OPEN_ORDERS = 10_000
_NEW_SHARE = 0.5
_LOOK_SECONDS = 0.1


@dataclass(frozen=True)
class Latency:
    changes: int
    median: float
    p99: float
    calls_a_minute: float


class _Trading:
    """A running pipeline whose orders change. Half of the changes are new orders, and half edit any open order."""

    def __init__(self, site: Site, erp: SimulatedErp, settings: dict[str, str]) -> None:
        self.site, self.erp = site, erp
        self.changes: list[tuple[int, int, float]] = []  # id, version_id, and when
        self._rng = random.Random(1)
        self._sales = Sales(erp.books, self._rng, wide_catalogue(self._rng))
        for _ in range(_OPEN_ORDERS):
            self._sales.place(time.time() - 3600)
        erp.books.on_version = self._note
        site.start("consumer", **settings)
        since = stamp(time.time() - 10)
        site.start("poller", "--since", since, **client_settings("qimen", HOST, erp.port) | settings)
        wait_until(lambda: self.freshness() < FRESH_SECONDS, "the first poll")
        self.started, self._calls_before = time.time(), len(erp.calls)

    def freshness(self) -> float:
        age = "TIMESTAMPDIFF(SECOND, landed_through, UTC_TIMESTAMP() + INTERVAL 8 HOUR)"
        ages = self.site.rows(f"SELECT {age} AS age FROM jry_wdt_sync_status WHERE stream = 'trades'")
        return next((row["age"] for row in ages if row["age"] is not None), float("inf"))

    def calls_a_minute(self) -> float:
        return 60 * (len(self.erp.calls) - self._calls_before) / (time.time() - self.started)

    @contextmanager
    def changing(self, rate: float) -> Iterator[None]:
        """Changes orders during the block at random moments, `rate` times a second on average."""
        closed = threading.Event()

        def change() -> None:
            due = time.time()
            while not closed.wait(due - time.time()):
                before = len(self.changes)
                with self.erp.books.lock:
                    if self._rng.random() < _NEW_SHARE:
                        self._sales.place(time.time())
                    else:
                        self._sales.move_on(self._rng.choice(self._sales.open), time.time())
                due += self._rng.expovariate(rate) * (len(self.changes) - before)  # a split is two

        (thread := threading.Thread(target=change)).start()
        try:
            yield
        finally:
            closed.set()
            thread.join()

    def check_tables(self) -> None:
        closed = time.time()
        wait_until(lambda: self.freshness() < time.time() - closed - 1, "the last changes")
        expected = Checksum()
        for trade_id in {trade_id for trade_id, *_ in self.changes}:
            expected.add(self.erp.queries.shown("qimen", TRADE, self.erp.books.get(TRADE, trade_id)))
        if self.site.check(expected):
            raise Failure("wdtsync left stale lines.")

    def _note(self, _: Kind, entry: Entry) -> None:
        self.changes.append((entry.id, int(entry.record["version_id"]), time.time()))


@contextmanager
def _trading(servers: Servers, quirks: Quirks, settings: dict[str, str]) -> Iterator[_Trading]:
    with SimulatedErp(quirks, seed=1) as erp, servers.site("live") as site:
        yield _Trading(site, erp, settings)


def latency(servers: Servers, rate: float, seconds: float, settings: dict[str, str]) -> Latency:
    """Measures the time from each change until another connection sees that version of the order, or a later one."""
    seen: dict[int, dict[int, float]] = defaultdict(dict)  # by id, then version_id
    with _trading(servers, Quirks(), settings) as trading:

        def look() -> None:
            recent = "synced_at > NOW() - INTERVAL 10 SECOND"
            for row in trading.site.rows(f"SELECT trade_id, version_id FROM {HEADERS} WHERE {recent}"):
                seen[row["trade_id"]].setdefault(int(row["version_id"]), time.time())
            time.sleep(_LOOK_SECONDS)

        def delays() -> list[float]:
            return sorted(
                min((at for landed, at in seen[trade_id].items() if landed >= version), default=float("inf")) - made
                for trade_id, version, made in trading.changes
            )

        def all_landed() -> bool:
            look()
            return delays()[-1] < float("inf")

        trading.site.rows("SET time_zone = '+08:00'")
        with trading.changing(rate):
            while time.time() < trading.started + seconds:
                look()
        calls = trading.calls_a_minute()
        wait_until(all_landed, "every change to land")
        trading.check_tables()
        found = delays()
        return Latency(len(found), found[len(found) // 2], found[len(found) * 99 // 100], calls)
