"""Measures how soon orders and all other documents land when every stream is on."""

import math
import time
from dataclasses import dataclass

from benchmarks.virtual.stage import SWEEP_DELAY, Case, Outcome, Stage, duration
from core.errors import Failure
from sandbox.erp.contract import (
    ALL_KINDS,
    PRODUCT,
    PURCHASE,
    RECEIPT,
    REFUND,
    RETURN,
    STOCK,
    STOCKOUT,
    TRADE,
    TRANSFER,
    Kind,
    stamp,
)
from schemas.streams import STREAMS

_CALLS_PER_MINUTE = 55
_LOOK_SECONDS = 0.5
# New documents a second. Orders change as often as in the part `live`, and a fifth of those changes ship one.
_RATES = {TRADE: 5, TRANSFER: 0.01, STOCKOUT: 1, STOCK: 1, REFUND: 0.2, RETURN: 0.1}
_RATES |= dict.fromkeys((PURCHASE, RECEIPT, PRODUCT), 0.01)
_STATUSES = {STOCKOUT: (55, 95, 110), RETURN: (20, 60, 80), RECEIPT: (20, 60, 80)}


class _Arrivals:
    """One stream's new documents, each with the time from its making until another connection saw its row."""

    def __init__(self, stage: Stage, kind: Kind) -> None:
        self.delays: list[float] = []
        self.waiting: dict[str, float] = {}  # when each was made, by number
        self._stage, self._kind, self._made = stage, kind, 0

    def make(self, at: float) -> None:
        kind, workload = self._kind, self._stage.workload
        if kind in (TRADE, TRANSFER):
            number = (workload.order if kind is TRADE else workload.transfer)(at).record[kind.number_key]
        else:
            self._made += 1
            number = f"D{self._made}"
            status = {"status": workload.rng.choice(_STATUSES[kind])} if kind in _STATUSES else {}
            self._stage.erp.documents.add(kind, at, None, **{kind.number_key: number}, **status)
        self.waiting[number] = at

    def look(self) -> None:
        column, table = self._kind.number_key, STREAMS[self._kind.name].table
        recent = f"SELECT {column} FROM @{table} WHERE synced_at > %s"
        for (number,) in self._stage.rows(recent, stamp(time.time() - 10)) if self.waiting else ():
            if made := self.waiting.pop(number, None):
                self.delays.append(time.time() - made)


@dataclass(frozen=True)
class Documents(Case):
    """The first loads run at the start. The sweep and the audit follow after the sweep delay, for half an hour."""

    minutes: float = SWEEP_DELAY / 60 + 30

    @property
    def name(self) -> str:
        return "all streams"

    def measure(self, stage: Stage) -> Outcome:
        stage.workload.open()
        arrivals = {kind: _Arrivals(stage, kind) for kind in ALL_KINDS}
        stage.start_pipeline()
        for _ in stage.every(1, minutes=0.5):  # the programs start up
            pass
        for kind, one in arrivals.items():
            stage.workload.repeat(one.make, a_second=_RATES[kind])
        self._watch(stage, arrivals, self.minutes)
        calls = stage.calls_a_minute(min(stage.since + SWEEP_DELAY, time.time() - 60))
        complete = stage.behind().complete
        stage.workload.stop()
        self._watch(stage, arrivals, 6)
        if late := {kind.name: len(one.waiting) for kind, one in arrivals.items() if one.waiting}:
            raise Failure(f"Some documents had not landed 6 minutes after the last was made: {late}.")

        orders = sorted(arrivals[TRADE].delays)
        p99 = orders[math.ceil(len(orders) * 0.99) - 1]
        slowest = {kind.name: max(one.delays, default=0) for kind, one in arrivals.items()}
        setting = f"with all {len(ALL_KINDS)} streams at {_CALLS_PER_MINUTE} calls a minute"
        figures = {
            f"Orders, p99, {setting}": duration(p99),
            "The slowest document of any stream": duration(max(slowest.values())),
            "Calls a minute then, with the sweep and the audit": f"{calls:.0f}",
            "`complete_through` behind at the end, in the slowest stream": duration(complete),
        }
        documents = {kind.name: len(one.delays) for kind, one in arrivals.items()}
        values = {"p99": p99, "slowest": slowest, "documents": documents}
        return Outcome(figures, values | {"calls_a_minute": calls, "complete": complete})

    @property
    def settings(self) -> dict[str, str]:
        switches = {f"WDTSYNC_{kind.name.upper()}_ENABLED": "true" for kind in ALL_KINDS}
        return switches | {"WDTSYNC_ERP_CALLS_PER_MINUTE": str(_CALLS_PER_MINUTE)}

    def _watch(self, stage: Stage, arrivals: dict[Kind, _Arrivals], minutes: float) -> None:
        for look, _ in enumerate(stage.every(_LOOK_SECONDS, minutes=minutes)):
            for kind, one in arrivals.items():
                if kind is TRADE or look % 4 == 0:
                    one.look()
