"""Runs the company: through a past period at once, or live, one step at a time."""

import random
from contextlib import AbstractContextManager
from datetime import datetime

from sandbox.erp.books import Books
from sandbox.erp.business import repeating
from sandbox.erp.company import assortment
from sandbox.erp.company.agenda import Agenda
from sandbox.erp.company.journal import Journal
from sandbox.erp.company.lives import Lives
from sandbox.erp.company.office import Office
from sandbox.erp.company.orders import Orders
from sandbox.erp.company.purchases import Purchases
from sandbox.erp.company.refunds import Refunds
from sandbox.erp.company.stock import Stock
from sandbox.erp.company.stockins import Stockins
from sandbox.erp.company.stockouts import Stockouts
from sandbox.erp.contract import CHINA, PRODUCT, PURCHASE, RECEIPT, REFUND, RETURN, STOCK, STOCKOUT, TRADE, Kind
from sandbox.erp.documents import Documents
from sandbox.erp.transfers import Transfers

_MONTH_HOURS = 30 * 24
_DEMAND_BY_HOUR = (4, 2, 1, 1, 1, 1, 2, 3, 5, 7, 9, 8, 7, 7, 7, 7, 7, 6, 6, 8, 10, 10, 9, 6)
_SALE_DAY, _SALE_DEMAND, _WEEKEND_DEMAND = 11, 2.5, 1.25
# The document whose life changes each of these, and the field that names it.
_PARENTS = {STOCKOUT: (TRADE, "trade_id"), RETURN: (REFUND, "src_order_id"), RECEIPT: (PURCHASE, "src_order_id")}


class Company:
    """Its desks, such as `orders`, can also be called directly. What is made in that way gets no life of its own."""

    def __init__(self, books: Books, documents: Documents, seed: int, at: float) -> None:
        """Enters the goods and the opening stock, as of `at`."""
        self.journal = Journal()
        self.orders_a_day = 12.0  # in `step`. About six days' orders are open at a time.
        self._books = books
        self._rng = random.Random(f"{seed} company")
        self._agenda = Agenda()
        self._last_order_hour = 0.0
        office = Office(books, documents, self.journal, self._rng)
        self.stock = Stock(office, at)
        self.stockins = Stockins(office, self.stock)
        self.orders = Orders(office, Stockouts(office, self.stock))
        self.refunds = Refunds(office, self.orders, self.stock, self.stockins)
        self.purchases = Purchases(office, self.stock, self.stockins)
        transfers = Transfers(books, self._rng, assortment.FOR_SALE, range(10, 50, 10), first_id=10_000_001)
        desks = self.orders, self.refunds, self.purchases, self.stockins, self.stock, transfers
        self._lives = Lives(office, self._agenda, *desks)

    def step(self, at: float | None = None) -> None:
        """Lets the next thing happen, at once: a new order, or the next event in the life of a document."""
        with self._books.lock:
            self._lives.now = self._books.now() if at is None else at
            next_order_hour = self._last_order_hour + 24 / self.orders_a_day
            if self._agenda.next_hour() < next_order_hour:
                self._agenda.take_turn()
            else:
                self._begin_order(max(next_order_hour, self._agenda.hour))

    def trading(self, steps_per_second: float) -> AbstractContextManager[None]:
        return repeating(self.step, steps_per_second)

    def write_history(self, orders: int, start: float, end: float) -> None:
        """Places so many orders, and lets all happen that is due before the end. A shorter range acts as a month."""
        first_hour, hours = self._agenda.hour, max((end - start) / 3600, _MONTH_HOURS)
        seconds_an_hour = (end - start) / hours

        def run_until(moment: float) -> float:
            hour = first_hour + (moment - start) / seconds_an_hour
            while (due := self._agenda.next_hour()) < hour:
                self._lives.now = start + (due - first_hour) * seconds_an_hour
                self._agenda.take_turn()
            return hour

        with self._books.lock:
            for moment in self._arrivals(orders, start, end):
                hour, self._lives.now = run_until(moment), moment
                self._begin_order(hour)
            self._agenda.hour = self._last_order_hour = run_until(end)

    def in_use(self, kind: Kind) -> set[int]:
        """Returns the documents that may still change. Any other can be archived or deleted."""
        with self._books.lock:
            if kind in (PRODUCT, STOCK):
                return {entry.id for entry in self._books.entries(kind)}
            if kind not in _PARENTS:
                return self._agenda.in_use(kind)
            parent, field = _PARENTS[kind]
            parents = self._agenda.in_use(parent)
            return {entry.id for entry in self._books.entries(kind) if int(entry.record[field]) in parents}

    def delete(self, kind: Kind, document_id: int) -> None:
        """Deletes a document that is no longer in use, and takes its amounts out of the books. Stock stays as it is."""
        with self._books.lock:
            if document_id in self.in_use(kind):
                raise ValueError(f"{kind.id_key} {document_id} is still in use.")
            record = self._books.get(kind, document_id)
            if kind is TRADE:
                self.journal.void_sale(line["src_oid"] for line in record["goods_list"])
                self.journal.exceptions["vanished_order"].add(record["trade_no"])
            self.journal.strike(kind, document_id)
            self._books.remove(kind, document_id)

    def _begin_order(self, hour: float) -> None:
        self._agenda.hour = self._last_order_hour = hour
        self._lives.begin_order()

    def _arrivals(self, count: int, start: float, end: float) -> list[float]:
        candidates = [self._rng.uniform(start, end) for _ in range(10 * count)]
        return sorted(self._rng.choices(candidates, list(map(_demand, candidates)), k=count)) if count else []


def _demand(moment: float) -> float:
    local = datetime.fromtimestamp(moment, CHINA)
    day = _SALE_DEMAND if local.day == _SALE_DAY else _WEEKEND_DEMAND if local.weekday() > 4 else 1
    return day * _DEMAND_BY_HOUR[local.hour]
