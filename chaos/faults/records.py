"""The ERP's data and clock make paging by time hard."""

from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

from chaos.stage import Stage
from chaos.workload import MOST_LATENESS

# Qimen refuses a timestamp that is 600 s off, and a program that has just started knows only its own clock.
_MOST_SKEW = 400


def late_rows(stage: Stage, rng: Random) -> bool:
    seconds = rng.uniform(4, MOST_LATENESS)
    stage.workload.write_late_rows(rng.randint(5, 40), seconds)
    stage.injected("ERP: late rows", f"up to {seconds:.0f} s")
    return True


def bulk_edit(stage: Stage, rng: Random) -> bool:
    with _shuffled_ties(stage, rng):
        edited = stage.workload.bulk_edit(rng.randint(250, 450))
        if struck := edited > 2 * stage.erp.quirks.trade_page_cap:
            stage.injected("ERP: bulk edit in one second", f"{edited} orders")
            stage.sleep(rng.uniform(3, 5))
    return struck


def clock_jumps_ahead(stage: Stage, rng: Random) -> bool:
    seconds = rng.uniform(3, 30)
    if struck := stage.erp.quirks.seconds_ahead + seconds < _MOST_SKEW and stage.workload.move_clock(seconds):
        stage.injected("ERP: clock jumps ahead", f"{seconds:.0f} s")
    return struck


def clock_jumps_back(stage: Stage, rng: Random) -> bool:
    """New rows then fall behind the live cursor, where only the sweep finds them."""
    seconds = rng.uniform(3, 8)
    if struck := stage.workload.move_clock(-seconds):
        stage.injected("ERP: clock jumps back", f"{seconds:.0f} s")
    return struck


@contextmanager
def _shuffled_ties(stage: Stage, rng: Random) -> Iterator[None]:
    """Orders of one second come in a new order on each call.

    Only for a while: at the campaign's rate every second has several pages, and proving each would take all the CPU.
    """
    stage.erp.quirks.sort = "modified" if rng.random() < 0.5 else "modified_descending"
    try:
        yield
    finally:
        stage.erp.quirks.sort = "id" if rng.random() < 0.5 else "id_descending"
