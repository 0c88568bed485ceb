"""Measures what a bulk approval costs: the delay of the documents that come after it, and the calls to read it."""

import math
import time
from dataclasses import dataclass

from benchmarks.ready_pages import PAGE_SIZE
from benchmarks.virtual.stage import Case, Outcome, Stage, duration
from core.errors import Failure
from sandbox.erp.contract import ARCHIVED_TRADE, TRADE, stamp

_APPROVED = "55"
_LOOK_SECONDS = 0.5
_STATUS_SECONDS = 5
_LANDED = {
    "orders": "SELECT trade_id FROM @sales_trade WHERE trade_id IN %s",
    "transfers": "SELECT transfer_id FROM @stock_transfer WHERE transfer_id IN %s",
}
_PROVEN = (
    "SELECT landed_through >= %s AND NOT EXISTS (SELECT 1 FROM @sync_unproven u WHERE u.stream = s.stream "
    "AND %s BETWEEN window_start AND window_end) AS proven, complete_through >= %s AS swept "
    "FROM @sync_status s WHERE stream = 'trades'"
)


class _Arrivals:
    """New orders and transfers, each with the time from its making until another connection saw its row."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._waiting: dict[str, dict[int, float]] = {name: {} for name in _LANDED}  # when each was made, by id
        self._landed: list[tuple[float, float]] = []  # when it was made, and its delay
        workload = stage.workload
        workload.repeat(lambda at: self._waiting["orders"].update({workload.order(at).id: at}), a_second=1)
        workload.repeat(lambda at: self._waiting["transfers"].update({workload.transfer(at).id: at}), a_second=0.2)

    def look(self) -> None:
        for name, waiting in self._waiting.items():
            for landed in self._stage.ids(_LANDED[name], list(waiting)) if waiting else ():
                made = waiting.pop(landed)
                self._landed.append((made, time.time() - made))

    def delays(self, start: float, end: float) -> list[float]:
        """Returns the sorted delays of those made in this time. The delay of one that has not landed is infinite."""
        missing = [(made, math.inf) for waiting in self._waiting.values() for made in list(waiting.values())]
        return sorted(delay for made, delay in self._landed + missing if start <= made <= end)


@dataclass(frozen=True)
class Crowd(Case):
    orders: int
    minutes: float = 120

    @property
    def name(self) -> str:
        return "crowd"

    def measure(self, stage: Stage) -> Outcome:
        stage.workload.open(shops=20, warehouses=5)
        arrivals = _Arrivals(stage)
        stage.start_pipeline()
        for _ in stage.every(_LOOK_SECONDS, minutes=1):
            arrivals.look()
        with stage.erp.books.lock:
            second = int(time.time())
            crowd = {stage.workload.order(second, status=_APPROVED).id for _ in range(self.orders)}

        proven_after = swept_after = None
        for look, now in enumerate(stage.every(_LOOK_SECONDS, minutes=self.minutes)):
            arrivals.look()
            if look % (_STATUS_SECONDS / _LOOK_SECONDS) == 0:
                [(proven, swept)] = stage.rows(_PROVEN, *[stamp(second)] * 3)
                proven_after = proven_after or (now - second if proven else None)
                if swept:
                    swept_after = now - second
                    break
        calls = sum(second in question.window(TRADE, ARCHIVED_TRADE) for question in stage.questions)
        missing = len(crowd - stage.ids("SELECT trade_id FROM @sales_trade"))
        if missing and proven_after:
            raise Failure(f"The crowded second counts as proven, but {missing} of its orders have not landed.")

        until = second + proven_after if proven_after else time.time()
        stage.workload.stop()
        for _ in stage.every(_LOOK_SECONDS, minutes=2):
            arrivals.look()
            if (delays := arrivals.delays(second + 1, until))[-1] < math.inf:
                break
        p99, fewest = delays[len(delays) * 99 // 100], math.ceil(self.orders / PAGE_SIZE)
        stuck = f"{delays.count(math.inf):,} of {len(delays):,} never landed"
        figures = {
            f"Later orders and transfers while {self.orders:,} orders of one second are read, p99": (
                duration(p99) if p99 < math.inf else stuck
            ),
            "That second is proven after": duration(proven_after, self.minutes),
            "`complete_through` passes it after": duration(swept_after, self.minutes),
            f"Calls for it until then, against the fewest ({fewest})": f"{calls / fewest:.2f}x ({calls:,})",
            "Orders of that second that are missing": f"{missing:,}",
        }
        times = {"p99": p99 if p99 < math.inf else None, "proven_after": proven_after, "swept_after": swept_after}
        return Outcome(figures, times | {"later": len(delays), "calls": calls, "fewest": fewest, "missing": missing})
