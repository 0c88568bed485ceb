"""Changes the ERP's orders in ways that make paging by time hard."""

from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

from chaos.stage import Stage
from chaos.workloads.workload import MOST_LATENESS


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


@contextmanager
def _shuffled_ties(stage: Stage, rng: Random) -> Iterator[None]:
    """Makes the orders of one second come in a new sequence on each call, during the block.

    Only for a while: at the campaign's rate every second has several pages, and proving each would take all the CPU.
    """
    stage.erp.quirks.sort = "modified" if rng.random() < 0.5 else "modified_descending"
    try:
        yield
    finally:
        stage.erp.quirks.sort = "id" if rng.random() < 0.5 else "id_descending"
