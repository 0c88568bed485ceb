"""Holds what a close has found, for the first sheet, the terminal and JSON."""

from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from core.finance.breakdowns import ShopDay
from core.finance.changes import Change
from core.finance.closes import Close
from core.finance.figures import Figures
from core.state.snapshots import StockAtDayEnd
from ops.close.sheets import Written
from ops.close.verdict import Verdict


class Changes(NamedTuple):
    since: Close
    difference: Figures  # between the two closes' totals
    documents: int
    sums: dict[str, Decimal | None]  # of the documents' changes, by figure
    first: list[Change]


@dataclass(frozen=True)
class Outcome:
    path: Path
    number: int | None  # among the closes of this period; None for a preview
    verdict: Verdict
    totals: Figures
    shop_days: list[ShopDay]
    documents: dict[str, int]  # that the figures count, by stream
    stock: StockAtDayEnd | None  # None if it is not synced
    exceptions: dict[str, int | None]  # None if a kind is not checked
    earlier: list[Close]
    changes: Changes | None  # None for a first close
    tables: list[Written]

    @property
    def stock_value(self) -> Decimal | None:
        if not self.stock or self.stock.state != "taken":
            return None
        values = [one.stock_value for one in self.stock.warehouses if one.stock_value is not None]
        return sum(values, Decimal(0)) if len(values) == len(self.stock.warehouses) else None
