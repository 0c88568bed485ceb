"""Plays last month in the simulated ERP for the demo, and checks a close of it against the company's own books."""

from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from core.errors import Failure
from sandbox.erp.contract import CHINA, stamp
from sandbox.erp.server import SimulatedErp

_ORDERS, _LATER_ORDERS = 400, 30
_MINUTE = 60
_HALF_A_CENT = Decimal("0.005")


class Month:
    def __init__(self, erp: SimulatedErp) -> None:
        # As of yesterday, so that it is well over even just after midnight on the first.
        first_after = (datetime.now(CHINA) - timedelta(days=1)).replace(
            day=1, hour=0, minute=0, second=0, microsecond=0
        )
        self.start = (first_after - timedelta(days=1)).replace(day=1).timestamp()
        self.end = first_after.timestamp()
        self.name = stamp(self.start)[:7]
        self.company = erp.open_company(self.start)
        self._erp = erp
        self._unshipped_order = 0

    def play(self, poll_stock: Callable[[], None]) -> None:
        """Writes the history up to now. Stock is only ever current, so the ERP's clock visits the last midnight."""
        company, quirks, now = self.company, self._erp.quirks, self._erp.books.now()
        last_sale = self.end - 10 * _MINUTE
        company.write_history(_ORDERS, self.start, last_sale)
        self._unshipped_order = company.orders.place(last_sale)
        company.orders.pay(self._unshipped_order, last_sale)
        for moment in (self.end - 5 * _MINUTE, self.end + _MINUTE):
            quirks.seconds_ahead += moment - self._erp.books.now()
            poll_stock()
        quirks.seconds_ahead = 0
        company.write_history(_LATER_ORDERS, self.end + 10 * _MINUTE, now)

    def cancel_an_order(self) -> None:
        self.company.orders.cancel(self._unshipped_order, self._erp.books.now())

    def check(self, close: dict[str, Any]) -> None:
        """Takes what `wdtsync close --json` printed for the close after `cancel_an_order`."""
        journal = self.company.journal
        totals, stock = journal.totals(self.start, self.end), journal.stock_by_warehouse(self.end)
        books = {name: getattr(totals, name) for name in close["totals"]}
        books["stock"] = sum(one.value for one in stock.values())
        for name, amount in (close["totals"] | {"stock": close["stock"]["value"]}).items():
            if amount is None or abs(Decimal(amount) - books[name]) >= _HALF_A_CENT:
                raise Failure(f"The close gives {amount} for {name}, but the simulator's books have {books[name]}.")
        if close["changes"]["documents"] != 1 or close["changes"]["sum"] != close["changes"]["difference"]:
            raise Failure(f"The cancelled order should explain the difference, but the close has {close['changes']}.")
        if uncounted := [name for name, stream in close["streams"].items() if not stream["count"]]:
            raise Failure(f"The close did not compare its count of {uncounted[0]} with the ERP's: {close['notes']}")
