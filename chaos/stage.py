"""Sets up everything that a fault can act on: the servers, the ERP and the programs."""

import random
import shutil
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path

from chaos import copied_tables
from chaos.alarms import Alarms
from chaos.brokers import Brokers
from chaos.copied_tables import CopiedTables
from chaos.front import Front
from chaos.history import GATEWAY, History
from chaos.neighbour import Neighbour
from chaos.plan import Plan
from chaos.relay import Relay
from chaos.slot import Slot
from chaos.topics import Topics
from chaos.workloads.company import CompanyWorkload
from chaos.workloads.orders import OrderWorkload
from chaos.workloads.workload import MOST_LATENESS
from sandbox import master_data
from sandbox.erp.contract import CHINA, OPTIONAL_KINDS, stamp
from sandbox.erp.quirks import Quirks
from sandbox.erp.server import SimulatedErp, client_settings
from sandbox.ports import HOST
from sandbox.servers import Command, MysqlServer, Server, start

DATABASE = "wdtsync"
ERP_TIMEOUT = 3
_CALLS_PER_MINUTE = 3000
SWEEP_DELAY = MOST_LATENESS + 8
# How far the ERP's clock is ahead of the host's. No claim passes the host's time, so more would only make a run wait.
SKEWS = (-5, 20)
_NEVER = 86_400
_SETTLE = 1
POLLED_PAST_CLAIM = SWEEP_DELAY - _SETTLE
# For each second of the campaign: enough history that the backfill is at work through much of it.
_HISTORY_HOURS = 3
_HISTORY_STEPS = 50
_GOODS = 600
# The greater one is about two counts a second. If counts took all its time, the audit would read no window.
_AUDIT_CALLS_PER_DAY = {"off": 0, "on": 50_000, "awaited": 200_000}
_SETTINGS = {
    "WDTSYNC_ERP_CALLS_PER_MINUTE": str(_CALLS_PER_MINUTE),
    "WDTSYNC_ERP_TIMEOUT": str(ERP_TIMEOUT),
    "WDTSYNC_ERP_RETRY_WAIT": "0.1",
    "WDTSYNC_POLL_INTERVAL": "1",
    "WDTSYNC_POLL_SETTLE": str(_SETTLE),
    "WDTSYNC_BATCH_SIZE": "200",
}
_ALL_STREAMS = {"WDTSYNC_STOCK_FIRST_LOAD_FROM": "100d", "WDTSYNC_PRODUCTS_FIRST_LOAD_FROM": "100d"} | {
    f"WDTSYNC_{kind.name.upper()}_{name}": value
    for kind in OPTIONAL_KINDS
    for name, value in (("ENABLED", "true"), ("INTERVAL", "4"))
}


class _PlainMysql(MysqlServer):
    """A MySQL server without TLS, so that a relay can recognise a COMMIT."""

    def _prepare(self) -> Command:
        return [*super()._prepare(), "--tls-version="]


class Abandoned(Exception):
    """The run is ending early."""


class Stage:
    def __init__(self, plan: Plan, folder: Path, stack: ExitStack) -> None:
        self.plan = plan
        self.folder = folder
        self.faults: Counter[str] = Counter()
        self.versions_landed = 0
        self.abandoned = threading.Event()
        self._stack = stack
        self._journal_lock = threading.Lock()

        self.brokers, self.mysql = Brokers(folder, stack, replicated=plan.replicated), _PlainMysql(folder)
        servers = [*self.brokers.nodes, self.mysql]
        for server in servers:
            stack.callback(_remove, server)
            server.launch()
        self.topics = Topics(self.brokers.address, [kind.name for kind in plan.kinds])
        self.alarms = Alarms()

        skew = random.Random(f"{plan.seed} skew").uniform(*SKEWS)
        quirks = Quirks(calls_per_minute=2 * _CALLS_PER_MINUTE, seconds_ahead=skew, sort="id")
        self.erp = stack.enter_context(SimulatedErp(quirks, seed=plan.seed))
        self.front = Front(self.erp)
        self.history = History(self.erp, plan.versioned)
        self.live_from = since = int(self.erp.books.now()) - 120
        self.oldest = oldest = since - int(plan.seconds * _HISTORY_HOURS * 3600)
        self.workload = CompanyWorkload(self.erp, plan, oldest) if plan.all_streams else OrderWorkload(self.erp, plan)
        self.workload.write_history(int(plan.seconds * _HISTORY_STEPS), oldest, since - 1)
        self.neighbours = [Neighbour(plan, stack, POLLED_PAST_CLAIM)] if plan.two_accounts else []
        start(servers)
        self.tables = CopiedTables(self.mysql, plan.seed, int(plan.seconds * _GOODS))

        self.init = self.slot("init", "wdtsync", "init")
        self.pollers = [self.slot(f"poller-{n}", "poller", "--since", stamp(since)) for n in "ab"]
        self.consumers = [self.slot(f"consumer-{n}", "consumer") for n in "abc"]
        history = ["--since", stamp(oldest), "--until", stamp(since - 1)]
        self.backfill = self.slot("backfill", "wdtsync", "backfill", *history)
        self.recover = self.slot("recover", "wdtsync", "recover")
        self.one_shots = [self.backfill, self.recover]  # the campaign starts one again if it gives up
        self.status = self.slot("status", "wdtsync", "status", "--watch")  # nothing else asks who is in the group
        self.replay = [
            self.slot("replay", "wdtsync", "replay", "--from-start", "--yes"),
            self.slot("drain", "consumer", "--drain"),
        ]

    def backfill_an_earlier_hour(self, orders: int) -> Slot:
        """Gives the ERP orders from before all others, and starts their backfill. No sweep reads them again."""
        since, until = self.oldest - 3600, self.oldest - 1
        self.workload.write_old_orders(orders, since, until)
        command = ["wdtsync", "backfill", "--since", stamp(since), "--until", stamp(until)]
        slot = self.slot(f"backfill-{len(self.one_shots)}", *command)
        slot.start()
        self.one_shots.append(slot)
        self.oldest = since
        return slot

    def note(self, text: str) -> None:
        """Writes a line to the campaign's log, in the same time format as the programs' logs."""
        with self._journal_lock, (self.folder / "journal.log").open("a") as journal:
            now = datetime.now(CHINA).isoformat(timespec="milliseconds")
            journal.write(f"{now} (ERP {self.erp.quirks.seconds_ahead:+.1f} s) {text}\n")

    def injected(self, kind: str, detail: str = "") -> None:
        """Counts a fault. Call it only for one that is known to have struck."""
        with self._journal_lock:
            self.faults[kind] += 1
        self.note(f"{kind}: {detail}")

    @property
    def struck(self) -> int:
        with self._journal_lock:
            return self.faults.total()

    def sleep(self, seconds: float) -> None:
        if self.abandoned.wait(seconds):
            raise Abandoned

    def slot(self, name: str, *command: str) -> Slot:
        """Prepares a program, with a relay of its own in front of MySQL."""
        relay = self._stack.enter_context(closing(Relay(self.mysql.port)))
        settings = client_settings(GATEWAY, HOST, self.erp.port) | self.brokers.settings() | _SETTINGS
        settings |= copied_tables.settings(self._url(master_data.SOURCE, relay)) | {
            "WDTSYNC_MYSQL_URL": self._url(DATABASE, relay),
            "WDTSYNC_POLL_SWEEP_DELAY": str(SWEEP_DELAY if self.plan.sweep else _NEVER),
            "WDTSYNC_AUDIT_CALLS_PER_DAY": str(_AUDIT_CALLS_PER_DAY[self.plan.audit]),
            "WDTSYNC_KAFKA_CLIENT_ID": name,
            "PYTHONPATH": str(self.plan.source),
        }
        if self.plan.all_streams:
            settings |= _ALL_STREAMS
        for neighbour in self.neighbours:
            settings |= neighbour.settings()
        slot = Slot(name, command, self.folder, settings, relay)
        self._stack.callback(slot.kill)
        return slot

    def _url(self, database: str, relay: Relay) -> str:
        return self.mysql.url(database).replace(f":{self.mysql.port}/", f":{relay.port}/")


@contextmanager
def staged(plan: Plan, folder: Path) -> Iterator[Stage]:
    """Yields a running stage. Afterwards only logs are left in the folder, and no process is left running."""
    with ExitStack() as stack:
        yield Stage(plan, folder, stack)


def _remove(server: Server) -> None:
    server.stop(kill=True)
    if server.log.exists():
        server.log.rename(server.folder.with_suffix(".log"))
    shutil.rmtree(server.folder, ignore_errors=True)
