"""Keeps the company's own books. Each event posts its amounts as it happens, and nothing here reads a document."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Literal, NamedTuple, TypeVar

from sandbox.erp.contract import CHINA, Kind

Figure = Literal["sales", "shipped_sales", "cost", "refunds", "extra_payments", "returned_cost"]
Place = tuple[str, str]  # a warehouse's code and a SKU's
_Group = TypeVar("_Group", bound=Hashable)

ZERO = Decimal(0)


@dataclass(frozen=True)
class Figures:
    sales: Decimal = ZERO
    shipped_sales: Decimal = ZERO
    cost: Decimal = ZERO
    refunds: Decimal = ZERO
    extra_payments: Decimal = ZERO
    returned_cost: Decimal = ZERO

    @property
    def net_sales(self) -> Decimal:
        return self.sales - self.refunds

    @property
    def gross_margin(self) -> Decimal:
        return self.net_sales - self.cost + self.returned_cost


class Balance(NamedTuple):
    quantity: Decimal
    cost_price: Decimal


class Holdings(NamedTuple):
    quantity: Decimal
    value: Decimal


@dataclass
class Posting:
    at: float
    figure: Figure
    shop_no: str
    spec_no: str | None
    amount: Decimal


class Journal:
    """Gives a period as it stands today: a sale that was cancelled later is no longer in it.

    A period includes its start and not its end. A purchase by a buyer is known by its platform line, `oid`, which
    stays the same when the ERP splits or merges orders.
    """

    def __init__(self) -> None:
        self.exceptions: dict[str, set[str]] = defaultdict(set)  # the documents' numbers, by what is wrong with them
        self._postings: list[Posting] = []
        self._by_document: dict[tuple[Kind, int], list[Posting]] = defaultdict(list)
        self._by_line: dict[str, list[Posting]] = defaultdict(list)
        self._void_lines: set[str] = set()
        self._movements: list[tuple[float, Place, Decimal, Decimal]] = []

    def post(self, posting: Posting, *, document: tuple[Kind, int] | None = None, oid: str | None = None) -> None:
        """Posts an amount, which stands for as long as its document and the sale of its platform line do."""
        if oid in self._void_lines:
            return
        self._postings.append(posting)
        if document:
            self._by_document[document].append(posting)
        if oid:
            self._by_line[oid].append(posting)

    def strike(self, kind: Kind, document_id: int) -> None:
        for posting in self._by_document.pop((kind, document_id), []):
            posting.amount = ZERO

    def void_sale(self, oids: Iterable[str]) -> None:
        """Takes these platform lines out of the books, with any refund of them, past or future."""
        for oid in oids:
            self._void_lines.add(oid)
            for posting in self._by_line.pop(oid, []):
                posting.amount = ZERO

    def redate_sale(self, oids: Iterable[str], at: float) -> None:
        for oid in oids:
            for posting in self._by_line[oid]:
                if posting.figure == "sales":
                    posting.at = at

    def move_stock(self, at: float, place: Place, quantity: Decimal, cost_price: Decimal) -> None:
        """Notes goods that came or, if negative, went, and the unit cost from then on."""
        self._movements.append((at, place, quantity, cost_price))

    def totals(self, start: float, end: float, shops: Collection[str] | None = None) -> Figures:
        return self._grouped(start, end, shops, lambda _: None).get(None, Figures())

    def by_shop_and_day(
        self, start: float, end: float, shops: Collection[str] | None = None
    ) -> dict[tuple[str, date], Figures]:
        return self._grouped(start, end, shops, lambda one: (one.shop_no, datetime.fromtimestamp(one.at, CHINA).date()))

    def by_sku(self, start: float, end: float, shops: Collection[str] | None = None) -> dict[str | None, Figures]:
        return self._grouped(start, end, shops, lambda one: one.spec_no)

    def stock(self, moment: float) -> dict[Place, Balance]:
        """Returns each balance after all that happened before this moment."""
        balances: dict[Place, Balance] = {}
        for at, place, quantity, cost_price in self._movements:
            if at < moment:
                balances[place] = Balance(quantity + balances.get(place, Balance(ZERO, ZERO)).quantity, cost_price)
        return balances

    def stock_by_warehouse(self, moment: float) -> dict[str, Holdings]:
        holdings: dict[str, Holdings] = {}
        for (warehouse_no, _), (quantity, cost_price) in self.stock(moment).items():
            so_far = holdings.get(warehouse_no, Holdings(ZERO, ZERO))
            holdings[warehouse_no] = Holdings(so_far.quantity + quantity, so_far.value + quantity * cost_price)
        return holdings

    def _grouped(
        self, start: float, end: float, shops: Collection[str] | None, group: Callable[[Posting], _Group]
    ) -> dict[_Group, Figures]:
        """Adds up the postings. A group that has no amount is left out."""
        sums: dict[_Group, dict[str, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
        for posting in self._postings:
            if posting.amount and start <= posting.at < end and (shops is None or posting.shop_no in shops):
                sums[group(posting)][posting.figure] += posting.amount
        return {key: Figures(**figures) for key, figures in sums.items()}
