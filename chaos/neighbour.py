"""Runs a second account, of the Flagship edition, in the same programs. Its orders have the first account's ids."""

import threading
from contextlib import ExitStack
from dataclasses import replace
from random import Random

from pymysql.cursors import DictCursor

from chaos.checker import Checker
from chaos.history import GATEWAY, History
from chaos.plan import Plan
from chaos.topics import Topics
from chaos.workloads.orders import OrderWorkload
from sandbox.comparison import compare
from sandbox.erp.contract import Kind, Record, stamp
from sandbox.erp.flagship import gateways, methods
from sandbox.erp.flagship.translation import translated
from sandbox.erp.quirks import Quirks
from sandbox.erp.server import SimulatedErp
from sandbox.ports import HOST
from sandbox.programs import of_account

NAME = "east"
_PREFIX = f"jry_wdt_{NAME}_"
_METHODS = (methods.TRADES, methods.TRANSFERS)
_SHARE_OF_THE_PACE = 0.2
_FAULT_SECONDS = 4


class Neighbour:
    """Every fault of a program or a server strikes it too. Its own ERP fails in Flagship's ways."""

    def __init__(self, plan: Plan, stack: ExitStack, polled_past_claim: int) -> None:
        quirks = Quirks(calls_per_minute=10**6, sort="id", flagship_refuses_parallel_calls=True)
        self.erp = stack.enter_context(SimulatedErp(quirks, seed=plan.seed + 1000))
        self.faults = 0
        self._plan = plan
        self._kinds = {method: method.stored for method in _METHODS}
        self._history = History(self.erp, [*self._kinds.values()], self._shown)
        self.checker = Checker(self._history, polled_past_claim, self.erp.books.now, prefix=_PREFIX)
        self._workload = OrderWorkload(
            self.erp, replace(plan, steps_per_second=round(plan.steps_per_second * _SHARE_OF_THE_PACE))
        )

    def settings(self) -> dict[str, str]:
        own = gateways.client_settings(GATEWAY, HOST, self.erp.port) | {"WDTSYNC_AUDIT_CALLS_PER_DAY": "0"}
        own["WDTSYNC_ERP_RETRY_WAIT"] = "0.1"
        return of_account(NAME, own)

    def trade(self, closing_time: threading.Event) -> None:
        self._workload.trade(closing_time)

    def keep_failing(self, closing_time: threading.Event) -> None:
        rng, quirks = Random(f"{self._plan.seed} {NAME}"), self.erp.quirks
        while not closing_time.wait(rng.uniform(0, 2 * _FAULT_SECONDS)):
            with self.erp.books.lock:
                if not (quirks.flagship_back_end_failures or quirks.flagship_empty_pages):  # the last one has struck
                    setattr(
                        quirks, rng.choice(["flagship_back_end_failures", "flagship_empty_pages"]), rng.randint(1, 7)
                    )
                    quirks.flagship_times = rng.choice(["as_documented", "datetime", "milliseconds"])
                    self.faults += 1

    def work_left(self, sql: DictCursor) -> str | None:
        """Returns what the pipeline itself says that it still has to do, or None."""
        position, last_edit = (
            "complete_through" if self._plan.sweep else "landed_through",
            stamp(self._workload.furthest),
        )
        if sql.execute(f"SELECT 1 FROM {_PREFIX}sync_status WHERE {position} >= %s", [last_edit]) < len(_METHODS):
            return f"the account {NAME} does not have its {position} at {last_edit}"
        return None

    def conclude(self, sql: DictCursor) -> tuple[dict[str, int], list[str]]:
        """Returns the figures and the problems. The checker has the findings."""
        self.checker.look(sql)
        self.checker.conclude()
        everything = self.erp.flagship.queries.everything
        tables = [
            table
            for method, kind in self._kinds.items()
            for table in compare(sql, kind, everything(GATEWAY, method), prefix=_PREFIX)
        ]
        shared = sql.execute(
            "SELECT trade_id FROM jry_wdt_all_sales_trade GROUP BY trade_id HAVING COUNT(DISTINCT account) = 2"
        )
        problems = [
            f"The account {NAME} differs from its ERP: {one}" for table in tables for one in table.differences[:1]
        ]
        problems += [] if shared else ["No order id is in both accounts"]
        if letters := sql.execute(f"SELECT 1 FROM {_PREFIX}sync_dead_letter"):
            problems.append(f"{letters} sound orders of the account {NAME} were set aside as dead letters")
        figures = {
            "Flagship account: versions made": self.erp.books.versions,
            "Flagship account: order states checked": self.checker.states_checked,
            "Flagship account: faults of its own ERP": self.faults,
            "Order ids that both accounts have": shared,
        }
        return figures, problems

    def versions_in_kafka(self, topics: Topics) -> int:
        return len({version for _, version in topics.versions([kind.name for kind in self._kinds.values()], NAME)})

    def _shown(self, kind: Kind, record: Record) -> Record:
        return translated(methods.DOCUMENTS[kind.name], record)
