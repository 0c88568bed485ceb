"""Measures whether live reading and the sweep both keep up with a rate of changes."""

import time
from dataclasses import dataclass

from benchmarks.virtual.stage import SWEEP_DELAY, Behind, Case, Outcome, Stage, duration
from core.errors import Failure
from sandbox.erp.books import Entry

_FRESH_SECONDS = 60
_MOST_SLIP = 60
_HOPELESS_SLIP = 600
_OPEN_ORDERS = 10_000
_NEW_SHARE = 0.5


@dataclass(frozen=True)
class Endurance(Case):
    """Half of the changes are new orders, and half edit any order. The sweep starts after its delay."""

    rate: float
    minutes: float = SWEEP_DELAY / 60 + 60

    @property
    def name(self) -> str:
        return f"{self.rate:g} changes a second"

    def measure(self, stage: Stage) -> Outcome:
        workload = stage.workload
        workload.open()
        orders = [workload.order(time.time() - 3600) for _ in range(_OPEN_ORDERS)]

        def change(at: float) -> None:
            if workload.rng.random() < _NEW_SHARE:
                orders.append(workload.order(at))
            else:
                place = workload.rng.randrange(len(orders))
                orders[place] = workload.edit(orders[place], at)

        stage.start_pipeline()
        for _ in stage.every(1, minutes=0.5):  # the programs start up
            pass
        workload.repeat(change, a_second=self.rate)
        looks: list[tuple[float, Behind]] = []
        for now in stage.every(2, minutes=self.minutes):
            looks.append((now - stage.since, behind := stage.behind("trades")))
            if behind.landed >= _FRESH_SECONDS or behind.complete > SWEEP_DELAY + _HOPELESS_SLIP:
                break

        seconds, landed = looks[-1][0], max(one.landed for _, one in looks)
        sweep = [one.complete for elapsed, one in looks if elapsed > SWEEP_DELAY]
        quarter = max(len(sweep) // 4, 1)
        slip = max(sweep[-quarter:]) - max(sweep[:quarter]) if sweep else None
        calls = stage.calls_a_minute(stage.since + (SWEEP_DELAY if sweep else 0))
        held = landed < _FRESH_SECONDS and slip is not None and slip <= _MOST_SLIP
        if landed >= _FRESH_SECONDS:
            verdict = f"not held: the tables were a minute behind after {duration(seconds)}"
        else:
            self._check_tables(stage, orders)
            verdict = f"tables at most {duration(landed)} behind"
            if slip is None:
                verdict += "; ended before the sweep began"
            elif held:
                verdict = f"held: {verdict}, sweep {duration(max(sweep))}"
            else:
                verdict = f"not held: the sweep slipped by {duration(slip)} in {duration(seconds - SWEEP_DELAY)}"
        figures = {f"{self.name}, with the sweep running": f"{verdict}; {calls:.0f} calls a minute"}
        values = {"held": held, "seconds": seconds, "landed": landed, "slip": slip, "calls_a_minute": calls}
        return Outcome(figures, values | {"complete": max(sweep, default=None)})

    def _check_tables(self, stage: Stage, orders: list[Entry]) -> None:
        stage.workload.stop()
        stopped = time.time()
        for now in stage.every(2, minutes=5):
            if stage.behind("trades").landed < now - stopped - 1:
                break
        expected = {(one.id, int(one.record["version_id"])) for one in orders if one.modified >= stage.since}
        found = {(key, int(version)) for key, version in stage.rows("SELECT trade_id, version_id FROM @sales_trade")}
        if expected - found:
            raise Failure(f"The tables lack the newest version of {len(expected - found)} orders.")
