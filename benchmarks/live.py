"""Measures a running poller and consumer against simulated ERPs, each with its rate limit, while orders change."""

import random
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from benchmarks.loads import wide_catalogue
from benchmarks.sites import Servers, Site, wait_until
from core.errors import Failure
from sandbox.comparison import PREFIX, compare
from sandbox.erp.books import Entry
from sandbox.erp.contract import TRADE, Kind, stamp
from sandbox.erp.flagship import gateways
from sandbox.erp.flagship.methods import DOCUMENTS
from sandbox.erp.quirks import Quirks
from sandbox.erp.sales import Sales
from sandbox.erp.server import SimulatedErp, client_settings
from sandbox.ports import HOST
from sandbox.programs import of_account

FRESH_SECONDS = 60
_OPEN_ORDERS = 10_000
_NEW_SHARE = 0.5
_LOOK_SECONDS = 0.1


@dataclass(frozen=True)
class Latency:
    """Of several accounts, `median`, `p99` and `calls_a_minute` are the highest that any of them had."""

    changes: int
    median: float
    p99: float
    calls_a_minute: float
    peak_mb: dict[str, float]  # by command


class _Account:
    """An account whose orders change. Half of the changes are new orders, and half edit any open order."""

    def __init__(self, site: Site, erp: SimulatedErp, number: int, edition: str) -> None:
        self._site, self._erp, self._is_flagship = site, erp, edition == "flagship"
        own = (gateways.client_settings if self._is_flagship else client_settings)("qimen", HOST, erp.port)
        own["WDTSYNC_ERP_SID"] = erp.gate.sid = erp.flagship.sid = f"company{number}"
        self.settings = of_account(f"a{number}", own) if number else own
        self._prefix = f"{PREFIX}a{number}_" if number else PREFIX
        self._changes: list[tuple[int, int, float]] = []  # id, version_id, and when
        self._seen: dict[int, dict[int, float]] = defaultdict(dict)  # by id, then version_id
        self._rng = random.Random(1 + number)
        self._sales = Sales(erp.books, self._rng, wide_catalogue(self._rng))
        for _ in range(_OPEN_ORDERS):
            self._sales.place(time.time() - 3600)
        erp.books.on_version = self._note

    def freshness(self) -> float:
        age = "TIMESTAMPDIFF(SECOND, landed_through, UTC_TIMESTAMP() + INTERVAL 8 HOUR)"
        ages = self._site.rows(f"SELECT {age} AS age FROM {self._prefix}sync_status WHERE stream = 'trades'")
        return next((row["age"] for row in ages if row["age"] is not None), float("inf"))

    def calls(self) -> int:
        return len(self._erp.calls)

    @contextmanager
    def changing(self, rate: float) -> Iterator[None]:
        """Changes orders during the block at random moments, `rate` times a second on average."""
        closed = threading.Event()

        def change() -> None:
            due = time.time()
            while not closed.wait(due - time.time()):
                before = len(self._changes)
                with self._erp.books.lock:
                    if self._rng.random() < _NEW_SHARE:
                        self._sales.place(time.time())
                    else:
                        self._sales.move_on(self._rng.choice(self._sales.open), time.time())
                due += self._rng.expovariate(rate) * (len(self._changes) - before)  # a split is two

        (thread := threading.Thread(target=change)).start()
        try:
            yield
        finally:
            closed.set()
            thread.join()

    def look(self) -> None:
        recent = "synced_at > NOW() - INTERVAL 10 SECOND"
        for row in self._site.rows(f"SELECT trade_id, version_id FROM {self._prefix}sales_trade WHERE {recent}"):
            self._seen[row["trade_id"]].setdefault(int(row["version_id"]), time.time())

    def delays(self) -> list[float]:
        """Returns the time from each change until `look` saw that version of the order, or a later one."""
        return sorted(
            min((at for landed, at in self._seen[trade_id].items() if landed >= version), default=float("inf")) - made
            for trade_id, version, made in self._changes
        )

    def check_tables(self, closed: float) -> None:
        wait_until(lambda: self.freshness() < time.time() - closed - 1, "the last changes")
        erp, method, changed = self._erp, DOCUMENTS[TRADE.name], {trade_id for trade_id, *_ in self._changes}
        if self._is_flagship:
            kind, records = method.stored, erp.flagship.queries.everything("qimen", method)
        else:
            kind, records = TRADE, [erp.queries.shown("qimen", TRADE, erp.books.get(TRADE, one)) for one in changed]
        with self._site.cursor() as sql:
            tables = compare(
                sql, kind, [one for one in records if int(one["trade_id"]) in changed], prefix=self._prefix
            )
        if differences := [difference for table in tables for difference in table.differences]:
            raise Failure(f"The tables {self._prefix}… differ from the ERP: {differences[:3]}")

    def _note(self, _: Kind, entry: Entry) -> None:
        self._changes.append((entry.id, int(entry.record["version_id"]), time.time()))


def latency(
    servers: Servers, rate: float, seconds: float, settings: dict[str, str], editions: Sequence[str]
) -> Latency:
    """Runs one poller and one consumer for an account of each of `editions`. Each gets `rate` changes a second."""
    with ExitStack() as running:
        erps = [running.enter_context(SimulatedErp(Quirks(), seed=1 + number)) for number in range(len(editions))]
        site = running.enter_context(servers.site("live"))
        accounts = [_Account(site, erp, number, editions[number]) for number, erp in enumerate(erps)]
        settings = settings | {name: value for one in accounts for name, value in one.settings.items()}
        site.run("wdtsync", "init", **settings)
        site.start("consumer", **settings)
        site.start("poller", "--since", stamp(time.time() - 10), **settings)
        wait_until(lambda: all(one.freshness() < FRESH_SECONDS for one in accounts), "the first poll")
        return _measure(site, accounts, rate, seconds)


def _measure(site: Site, accounts: Sequence[_Account], rate: float, seconds: float) -> Latency:
    def look() -> None:
        for one in accounts:
            one.look()
        time.sleep(_LOOK_SECONDS)

    def all_landed() -> bool:
        look()
        return all(one.delays()[-1] < float("inf") for one in accounts)

    site.rows("SET time_zone = '+08:00'")
    started, calls_before = time.time(), {one: one.calls() for one in accounts}
    with ExitStack() as changing:
        for one in accounts:
            changing.enter_context(one.changing(rate))
        while time.time() < started + seconds:
            look()
    closed, calls = time.time(), max(one.calls() - calls_before[one] for one in accounts)
    wait_until(all_landed, "every change to land")
    for one in accounts:
        one.check_tables(closed)
    delays = [one.delays() for one in accounts]
    median, p99 = (max(own[len(own) * percent // 100] for own in delays) for percent in (50, 99))
    return Latency(sum(map(len, delays)), median, p99, 60 * calls / (closed - started), dict(site.peak_mb))
