"""Runs the simulated company during a campaign, so that every stream has documents and the books have their totals."""

from collections.abc import Callable

from chaos.plan import Plan
from chaos.workloads.workload import Workload
from sandbox.erp.contract import Kind
from sandbox.erp.server import SimulatedErp

_STEPS_AN_ORDER = 6
# About six days' orders are open at a time. So many of them leave seconds between two changes of one document.
_ORDERS_A_DAY_FOR_A_STEP_A_SECOND = 1.5


class CompanyWorkload(Workload):
    """Changes documents only through the company's desks, which post each amount to its books."""

    def __init__(self, erp: SimulatedErp, plan: Plan, opened_at: int) -> None:
        super().__init__(erp, plan)
        erp.quirks.merged_away_order = "vanishes"
        self.company = erp.open_company(opened_at)
        self.company.orders_a_day = plan.steps_per_second * _ORDERS_A_DAY_FOR_A_STEP_A_SECOND

    def write_history(self, steps: int, start: int, end: int) -> None:
        self.company.write_history(steps // _STEPS_AN_ORDER, start, end)

    def write_late_rows(self, count: int, seconds: float) -> None:
        with self._books.lock:
            self._sell(count, self._late(seconds))

    def write_old_orders(self, count: int, start: int, end: int) -> None:
        for _ in range(count):
            self._sell(1, self._rng.uniform(start, end))

    def bulk_edit(self, count: int) -> int:
        with self._books.lock:
            self._sell(count, self._now())
        return count

    def in_use(self, kind: Kind) -> set[int]:
        return self.company.in_use(kind)

    def merge_away(self, is_suitable: Callable[[int], bool]) -> bool:
        return False  # the company merges orders by itself

    def delete(self, kind: Kind, document_id: int) -> None:
        self.company.delete(kind, document_id)

    def _live_step(self) -> None:
        if (now := self._now()) < self.furthest:
            self._sell(1, now)  # the clock was set back, and an edit could make a `modified` go backwards
        else:
            self.company.step(now)

    def _sell(self, count: int, at: float) -> None:
        """Places and pays for orders that nothing will change again."""
        with self._books.lock:
            for _ in range(count):
                self.company.orders.pay(self.company.orders.place(at), at)
