"""Measures how long an order that vanished in a merge stays in the tables without a mark."""

import time
from dataclasses import dataclass
from statistics import median

from benchmarks.virtual.stage import Case, Outcome, Stage, duration
from core.errors import Failure
from sandbox.erp.books import Entry
from sandbox.erp.contract import ARCHIVED_TRADE, TRADE, Kind

_MERGING_MINUTES = 18
_STEPS_A_SECOND = 1.0
_EARLIER_SECONDS = 1800


def marked_orders(stage: Stage) -> set[int]:
    return stage.ids("SELECT trade_id FROM @sales_trade WHERE deleted_at IS NOT NULL")


def check_marks(stage: Stage) -> None:
    existing = {entry.id for kind in (TRADE, ARCHIVED_TRADE) for entry in stage.erp.books.entries(kind)}
    if wrong := marked_orders(stage) & existing:
        raise Failure(f"{len(wrong)} orders are marked as deleted, although the ERP has them.")


@dataclass(frozen=True)
class Merges(Case):
    """The orders are whole, and live the simulator's usual lives. Trading goes on to the end of the run."""

    minutes: float = 80

    @property
    def name(self) -> str:
        return "merges"

    def measure(self, stage: Stage) -> Outcome:
        erp, started = stage.erp, time.time()
        erp.quirks.merged_away_order = "vanishes"
        erp.business.write_history(int(_EARLIER_SECONDS * _STEPS_A_SECOND), started - _EARLIER_SECONDS, started)
        merging_ends = started + 60 * _MERGING_MINUTES
        vanished: dict[int, int] = {}  # when, by id

        def note(kind: Kind, entry: Entry) -> None:
            if kind is TRADE and not entry.record["goods_list"] and entry.modified < merging_ends:
                vanished[entry.id] = entry.modified

        erp.books.on_version = note
        stage.workload.repeat(erp.business.step, a_second=_STEPS_A_SECOND)
        stage.start_pipeline(started - _EARLIER_SECONDS)

        delays: dict[int, float] = {}
        ghosts: set[int] = set()
        for now in stage.every(5, minutes=self.minutes):
            # An order that vanished before any poll saw it has no row to mark.
            ghosts = stage.ids("SELECT trade_id FROM @sales_trade WHERE trade_id IN %s", [0, *vanished])
            for trade_id in marked_orders(stage) & ghosts:
                delays.setdefault(trade_id, now - vanished[trade_id])
            if now > merging_ends + 60 and ghosts == delays.keys():
                break
        check_marks(stage)
        if not ghosts:
            raise Failure("No order that had landed was merged away.")
        worst = max(delays.values()) if ghosts == delays.keys() else None
        middle = median(delays.values()) if delays else None
        counts = f"{len(delays)} of {len(ghosts)} marked" + (f", median {duration(middle)}" if delays else "")
        figures = {"A merged-away order is marked within": f"{duration(worst, self.minutes)}; {counts}"}
        return Outcome(figures, {"worst": worst, "median": middle, "vanished": len(ghosts), "marked": len(delays)})
