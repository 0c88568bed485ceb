"""Times `wdtsync close` on a large month, and again after some of its orders have changed."""

import json
import time
from dataclasses import dataclass
from decimal import Decimal

from benchmarks import month
from benchmarks.sites import Site
from core.errors import Failure
from sandbox.install import console

EDITED = 500
_PATIENCE = 1800


@dataclass(frozen=True)
class Closing:
    orders: int
    first_seconds: float
    second_seconds: float
    peak_mb: float
    table_bytes: int
    recorded_bytes: list[int]  # by each close


def run(site: Site, orders: int) -> Closing:
    table_bytes, totals = site.table_bytes(), month.totals(orders)
    first = _close(site, totals)
    site.rows(
        "UPDATE jry_wdt_sales_trade SET receivable = receivable + 1 WHERE trade_status <> 5 "
        f"ORDER BY CRC32(trade_id) LIMIT {EDITED}"
    )
    second = _close(site, totals | {"sales": totals["sales"] + EDITED})
    recorded = site.rows(
        "SELECT SUM(LENGTH(documents)) AS size FROM jry_wdt_sync_close_block GROUP BY number ORDER BY number"
    )
    sizes = [int(row["size"]) for row in recorded]
    return Closing(orders, first, second, site.peak_mb["wdtsync"], table_bytes, sizes)


def _close(site: Site, expected: dict[str, Decimal]) -> float:
    started = time.monotonic()
    command = ["wdtsync", "close", "--month", month.MONTH, "--out", str(site.folder / "close.xlsx"), "--json"]
    program = site.start(*command, WDTSYNC_LOG_LEVEL="error", **month.SETTINGS)
    program.wait(_PATIENCE)  # it exits with 1, because no poller has proven the month complete
    seconds = time.monotonic() - started
    try:
        totals = json.loads(program.output)["totals"]
    except ValueError:
        raise Failure(f"{program.args!r} exited with {program.returncode}: {program.output[-2000:]}") from None
    if any(Decimal(totals[name]) != amount for name, amount in expected.items()):
        raise Failure(f"The close reported {totals}, but the month holds {expected}.")
    console.print(f"wdtsync close, {seconds:.0f} s")
    return seconds
