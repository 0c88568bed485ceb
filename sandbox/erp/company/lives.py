"""Says what happens to each document of the company, how often, and after how many hours."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TypeVar

from sandbox.erp.company import assortment, purchases, refunds, stockins
from sandbox.erp.company.agenda import Agenda, Life
from sandbox.erp.company.office import Office
from sandbox.erp.company.orders import RESHIPMENT, Orders
from sandbox.erp.company.purchases import Purchases
from sandbox.erp.company.refunds import Refunds
from sandbox.erp.company.stock import Stock
from sandbox.erp.company.stockins import Stockins
from sandbox.erp.contract import PURCHASE, RECEIPT, REFUND, RETURN, TRADE, TRANSFER, Kind
from sandbox.erp.sales import APPROVED, IN_REVIEW, SHIPPED, UNPAID
from sandbox.erp.transfers import Transfers

_Option = TypeVar("_Option")

_DELIVERED, _PARTLY_PAID_OUT, _SHIPPED_WITH_EXCEPTION = "100", "105", "113"
# For each status of an order: the least and the most hours that it stays there, and what comes next, with weights.
_ORDER_STAGES: dict[str, tuple[float, float, dict[str, float]]] = {
    UNPAID: (0.01, 0.5, {"pay": 94, "cancel": 6}),
    IN_REVIEW: (
        0.2,
        6,
        {"approve": 83, "split": 4, "buy again": 4, "remark": 4, "refund line": 2, "refund all": 3, "ship": 0.2},
    ),
    APPROVED: (1, 20, {"ship": 95, "send back": 3, "refund all": 2}),
    SHIPPED: (24, 120, {"complete": 82, "after sale": 9, "linger": 6, "revise cost": 2, "reship": 0.5, "unship": 0.5}),
    **dict.fromkeys((_DELIVERED, _PARTLY_PAID_OUT, _SHIPPED_WITH_EXCEPTION), (24, 120, {"complete": 1})),
}
_REPLACEMENT_STAGES = {IN_REVIEW: "approve", APPROVED: "ship", SHIPPED: "complete"}
_AFTER_SALES = {"return": 45, "exchange": 15, "compensate": 25, "extra payment": 12, "overpay": 2}
_CHORES = {
    "none": 92,
    "purchase": 3.5,
    "transfer": 1.5,
    "reprice": 2.4,
    "new SKU": 0.3,
    "disable": 0.1,
    "old refund": 0.2,
}


@dataclass
class Lives:
    office: Office
    agenda: Agenda
    orders: Orders
    refunds: Refunds
    purchases: Purchases
    stockins: Stockins
    stock: Stock
    transfers: Transfers
    now: float = 0  # the ERP's time for whatever the next turn does
    _untried: dict[str, list[int]] = field(default_factory=dict)

    def begin_order(self) -> None:
        """Places an order, and now and then begins some other work."""
        with_sample = self._choose("sample", {False: 99.7, True: 0.3})
        goods = [self.office.rng.choice(assortment.FOR_SALE), assortment.SAMPLE] if with_sample else []
        self._follow_order(self.orders.place(self.now, goods=goods))
        match self._choose("chore", _CHORES):
            case "purchase":
                purchase_id = self.purchases.place(self.now)
                self.agenda.start(self._purchase(purchase_id), (PURCHASE, purchase_id))
            case "transfer":
                transfer_id = self.transfers.place(self.now)
                self.agenda.start(self._transfer(transfer_id), (TRANSFER, transfer_id))
            case "reprice":
                self.stock.reprice(self.now)
            case "new SKU":
                self.stock.add_sku(self.now)
            case "disable":
                self.stock.disable_seasonal_goods(self.now)
            case "old refund":
                refund_id = self.refunds.open_without_order(self.now)
                self.agenda.start(self._payment(refund_id), (REFUND, refund_id))

    def _follow_order(self, trade_id: int) -> None:
        self.agenda.start(self._order(trade_id), (TRADE, trade_id))

    def _order(self, trade_id: int) -> Life:
        while (status := self.orders.status(trade_id)) in _ORDER_STAGES:
            least, most, events = _ORDER_STAGES[status]
            yield self._hours(least, most)
            if self.orders.status(trade_id) == status:  # it may have been merged away
                is_sale = self.office.read(TRADE, trade_id)["trade_type"] == "1"
                self._happen(self._choose(status, events) if is_sale else _REPLACEMENT_STAGES[status], trade_id)

    def _happen(self, event: str, trade_id: int) -> None:
        orders, at = self.orders, self.now
        order, unrefunded = self.office.read(TRADE, trade_id), orders.unrefunded(trade_id)
        match event:
            case "pay" | "approve" | "ship" | "complete" | "cancel" | "remark" | "revise cost" | "send back":
                getattr(orders, event.replace(" ", "_"))(trade_id, at)
            case "split":
                if part := orders.split(trade_id, at):
                    self._follow_order(part)
            case "buy again":
                second = orders.place_again(trade_id, at)
                self.agenda.start(self._second_order(trade_id, second), (TRADE, trade_id), (TRADE, second))
            case "refund line" if len(unrefunded) > 1:
                self._follow_payment(trade_id, self.refunds.open(trade_id, at, refunds.BEFORE_SHIPPING))
            case "refund all":
                self._follow_payment(trade_id, self.refunds.open(trade_id, at, refunds.BEFORE_SHIPPING, whole=True))
                orders.cancel(trade_id, at)
            case "linger":
                usual = _DELIVERED if self.office.books.quirks.unlisted_statuses_occur else _PARTLY_PAID_OUT
                orders.complete(trade_id, at, int(self._choose(event, {usual: 4, _SHIPPED_WITH_EXCEPTION: 1})))
            case "unship" if order["stockout_no"] and len(unrefunded) == len(order["goods_list"]):
                orders.send_back(trade_id, at)
            case "reship" if unrefunded:
                self._follow_order(orders.replace(trade_id, [unrefunded[0]["spec_no"]], at, RESHIPMENT))
            case "after sale" if unrefunded:
                self._after_sale(trade_id, Decimal(unrefunded[0]["paid"]), Decimal(order["paid"]))

    def _second_order(self, first: int, second: int) -> Life:
        yield 0.05
        self.orders.pay(second, self.now)
        yield 0.1
        if self.orders.status(first) == self.orders.status(second) == IN_REVIEW:
            kept, merged_away = self.office.rng.sample([first, second], 2)
            self.orders.merge(kept, merged_away, self.now)
        self._follow_order(second)

    def _after_sale(self, trade_id: int, line_paid: Decimal, order_paid: Decimal) -> None:
        match event := self._choose("after sale", _AFTER_SALES):
            case "return" | "exchange":
                refund_type = refunds.WITH_RETURN if event == "return" else refunds.EXCHANGE
                refund_id = self.refunds.open(trade_id, self.now, refund_type, whole=self.office.rng.random() < 0.4)
                life = self._return(refund_id) if event == "return" else self._exchange(refund_id)
                self.agenda.start(life, (TRADE, trade_id), (REFUND, refund_id))
            case "extra payment":
                self._follow_payment(trade_id, self.refunds.open(trade_id, self.now, refunds.EXTRA_PAYMENT))
            case _:
                amount = order_paid + 50 if event == "overpay" else round(line_paid / 5, 2)
                refund_id = self.refunds.open(trade_id, self.now, refunds.WITHOUT_RETURN, amount=amount)
                self._follow_payment(trade_id, refund_id)

    def _follow_payment(self, trade_id: int, refund_id: int) -> None:
        self.agenda.start(self._payment(refund_id), (TRADE, trade_id), (REFUND, refund_id))

    def _payment(self, refund_id: int) -> Life:
        yield self._hours(0.5, 8)
        self.refunds.accept(refund_id, self.now)
        yield self._hours(0.5, 24)
        self.refunds.settle(refund_id, self.now)

    def _return(self, refund_id: int) -> Life:
        yield self._hours(0.5, 12)
        course = self._choose("return", {"goods first": 60, "money first": 22, "never sent": 4, "ended": 14})
        if course == "ended":
            self.refunds.close(refund_id, self.now, self.office.rng.choice([refunds.CANCELLED, refunds.REFUSED]))
            return
        self.refunds.accept(refund_id, self.now)
        if course == "goods first":
            yield from self._deliveries(RETURN, self.refunds, refund_id)
        yield self._hours(0.5, 12)
        self.refunds.settle(refund_id, self.now)
        if course == "money first":
            yield from self._deliveries(RETURN, self.refunds, refund_id)

    def _exchange(self, refund_id: int) -> Life:
        yield self._hours(0.5, 12)
        self.refunds.accept(refund_id, self.now)
        yield from self._deliveries(RETURN, self.refunds, refund_id)
        yield self._hours(0.5, 12)
        self._follow_order(self.refunds.send_replacement(refund_id, self.now))
        self.refunds.settle(refund_id, self.now)

    def _purchase(self, purchase_id: int) -> Life:
        decision = self._choose("purchase", {purchases.APPROVED: 19, purchases.CANCELLED: 1})
        for status in (purchases.AWAITING_APPROVAL, decision):
            yield self._hours(1, 12)
            self.purchases.set_status(purchase_id, status, self.now)
        if decision == purchases.APPROVED:
            yield from self._deliveries(RECEIPT, self.purchases, purchase_id)
            yield self._hours(24, 96)
            self.purchases.set_status(purchase_id, purchases.COMPLETED, self.now)

    def _deliveries(self, kind: Kind, desk: Refunds | Purchases, parent_id: int) -> Life:
        """Receives a return or a purchase, with as many stock-ins as that takes."""
        while desk.awaits_goods(parent_id):
            yield self._hours(24, 72)
            course = self._choose(kind.name, {"at once": 55, "settled later": 25, "in part": 12, "mistake": 8})
            part = 1 if kind is RETURN else 10
            stockin_id = desk.draft_stockin(parent_id, self.now, part if course == "in part" else None)
            for status in (stockins.AWAITING_PRICE, stockins.AWAITING_APPROVAL)[kind is RETURN :]:
                yield self._hours(0.1, 3)
                self.stockins.set_status(kind, stockin_id, status, self.now)
            yield self._hours(0.1, 3)
            if course == "mistake":
                self.stockins.set_status(kind, stockin_id, stockins.CANCELLED, self.now)
            elif course == "settled later":
                desk.receive(parent_id, self.now, stockin_id, stockins.AWAITING_SETTLEMENT)
                yield self._hours(12, 72)
                self.stockins.set_status(kind, stockin_id, stockins.COMPLETED, self.now)
            else:
                desk.receive(parent_id, self.now, stockin_id)

    def _transfer(self, transfer_id: int) -> Life:
        while transfer_id in self.transfers.open:
            yield self._hours(2, 24)
            before = {line["rec_id"]: line for line in self.office.read(TRANSFER, transfer_id)["details_list"]}
            self.transfers.move_on(transfer_id, self.now)
            transfer = self.office.read(TRANSFER, transfer_id)
            for line in transfer["details_list"]:
                old = before.get(line["rec_id"], line)
                source, target = ((transfer[f"{end}_warehouse_no"], line["spec_no"]) for end in ("from", "to"))
                if sent := Decimal(line["out_num"]) - Decimal(old["out_num"]):
                    self.stock.move(source, -sent, self.now)
                if came := Decimal(line["in_num"]) - Decimal(old["in_num"]):
                    self.stock.move(target, came, self.now, self.stock.cost(source))

    def _hours(self, least: float, most: float) -> float:
        return self.office.rng.uniform(least, most)

    def _choose(self, question: str, weights: Mapping[_Option, float]) -> _Option:
        """Chooses by weight. At first, every other choice is one not yet made, so a short history has the rare ones."""
        options, rng = list(weights), self.office.rng
        if question not in self._untried:
            self._untried[question] = rng.sample(range(len(options)), len(options))
        if self._untried[question] and rng.random() < 0.5:
            return options[self._untried[question].pop()]
        return rng.choices(options, list(weights.values()))[0]
