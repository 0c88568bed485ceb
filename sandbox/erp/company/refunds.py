"""Does what can happen to a refund, a return, an exchange or a buyer's extra payment."""

from decimal import Decimal
from typing import Any

from sandbox.erp import catalogue
from sandbox.erp.company import assortment, stockins
from sandbox.erp.company.journal import Posting
from sandbox.erp.company.office import Office, picked, total
from sandbox.erp.company.orders import Orders
from sandbox.erp.company.stock import Stock
from sandbox.erp.company.stockins import Stockins
from sandbox.erp.contract import NO_DATE, REFUND, RETURN, TRADE, Record

BEFORE_SHIPPING, WITH_RETURN, EXCHANGE, WITHOUT_RETURN, EXTRA_PAYMENT = 1, 2, 3, 4, 5
CANCELLED, REFUSED = 10, 40

_AWAITING_APPROVAL = 20
# The status of an accepted refund, by how much of its goods is in and whether it is settled.
_PROGRESS = {"none": (60, 69), "some": (70, 71), "all": (80, 90)}
_REASONS = {1: "拍错了/不想要了", 2: "七天无理由退货", 3: "规格不合适", 4: "包装破损", 5: "补运费差价"}
_FROM_THE_ORDER = (
    *("platform_id", "shop_id", "shop_no", "shop_name", "warehouse_id", "warehouse_no", "warehouse_type"),
    *("customer_id", "customer_no", "buyer_nick", "receiver_name", "receiver_address"),
)


class Refunds:
    def __init__(self, office: Office, orders: Orders, stock: Stock, stock_ins: Stockins) -> None:
        self._office = office
        self._orders = orders
        self._stock = stock
        self._stockins = stock_ins

    def open(self, trade_id: int, at: float, type: int, *, whole: bool = False, amount: Decimal | None = None) -> int:
        """Opens a refund of the order's first line that has none, or of all such lines.

        It is for what those lines cost the buyer, unless an `amount` is given for the one line.
        """
        order = self._office.read(TRADE, trade_id)
        sold = [] if type == EXTRA_PAYMENT else self._orders.unrefunded(trade_id)[: None if whole else 1]
        of_order = {"sales_trade_id": trade_id, "sales_tid": order["trade_no"]}
        lines = [
            assortment.described(line["spec_no"])
            | picked(line, "platform_id", "price", "discount", "paid")
            | of_order
            | {"tid": line["src_tid"], "oid": line["src_oid"], "sales_order_id": line["rec_id"]}
            | {"order_num": line["num"], "refund_num": line["num"], "total_amount": line["share_amount"]}
            | {"refund_order_amount": amount or total([line], "share_amount", "share_post")}
            for line in sold
        ]
        withheld = {"actual_num": 0} if type == BEFORE_SHIPPING else {}
        self._orders.mark_refund(trade_id, {line["src_oid"] for line in sold}, at, refund_status=2, **withheld)
        header = picked(order, *_FROM_THE_ORDER) | of_order | {"tid": (sold or order["goods_list"])[0]["src_tid"]}
        asked = total(lines, "refund_order_amount") if lines else amount or Decimal(8)
        return self._create(header, lines, type, asked, at)

    def open_without_order(self, at: float) -> int:
        """Opens a refund of a sale that was made before the company had this ERP."""
        rng = self._office.rng
        goods, tid = rng.choice(assortment.FOR_SALE), str(rng.randrange(10**17, 10**18))
        header = rng.choice(catalogue.SHOPS)._asdict() | self._stock.warehouse("WH01") | {"tid": tid}
        line = assortment.described(goods.spec_no) | {"tid": tid, "oid": f"{tid}-1", "refund_num": 1}
        return self._create(header, [line | {"refund_order_amount": goods.price}], WITHOUT_RETURN, goods.price, at)

    def accept(self, refund_id: int, at: float) -> None:
        self._progress(refund_id, at)

    def close(self, refund_id: int, at: float, status: int = CANCELLED) -> None:
        """Ends a refund that is not settled, with no money paid."""
        self._office.documents.change(REFUND, refund_id, at, process_status=status, status=1)
        self._mark_order(refund_id, at, 1)

    def settle(self, refund_id: int, at: float) -> None:
        refund, journal = self._read(refund_id), self._office.journal
        document, shop_no = (REFUND, refund_id), refund["shop_no"]
        if int(refund["type"]) == EXTRA_PAYMENT:
            paid = Decimal(refund["actual_refund_amount"])
            journal.post(Posting(at, "extra_payments", shop_no, None, paid), document=document)
        elif int(refund["type"]) != EXCHANGE:
            for line in refund["refund_order_list"]:
                posting = Posting(at, "refunds", shop_no, line["spec_no"], Decimal(line["refund_order_amount"]))
                journal.post(posting, document=document, oid=line["oid"])
            self._mark_order(refund_id, at, 5)
            if not refund["sales_tid"]:
                journal.exceptions["refund_without_order"].add(refund["refund_no"])
            elif Decimal(refund["actual_refund_amount"]) > total(refund["refund_order_list"], "paid"):
                journal.exceptions["refund_above_paid"].add(refund["refund_no"])
        self._progress(refund_id, at, finish_time=at, status=5, paid=refund["actual_refund_amount"])

    def draft_stockin(self, refund_id: int, at: float, most: int | None = None) -> int:
        """Drafts a stock-in for the goods that are still awaited, or for at `most` so many of each."""
        refund = self._read(refund_id)
        lines = [
            picked(line, "spec_no", "tid", "oid")
            | {"src_order_detail_id": line["order_id"], "goods_count": min(count, Decimal(most or count))}
            | {"cost_price": self._stock.cost((refund["warehouse_no"], line["spec_no"]))}
            for line in refund["refund_order_list"]
            if (count := _awaited(line))
        ]
        header = picked(
            refund, "platform_id", "shop_no", "shop_name", "warehouse_no", "customer_no", "refund_no", "tid"
        )
        header |= picked(refund, "process_status", "actual_refund_amount")
        header |= {"src_order_id": refund_id, "src_order_no": refund["refund_no"], "trade_no": refund["sales_tid"]}
        header |= {"nick_name": refund["buyer_nick"], "trade_type": 1, "order_type_name": "退货入库"}
        return self._stockins.draft(RETURN, header, lines, at)

    def receive(
        self, refund_id: int, at: float, stockin_id: int | None = None, status: int = stockins.COMPLETED
    ) -> int:
        """Approves a drafted stock-in, or a new one for all that is awaited. Returns its id."""
        stockin_id = stockin_id or self.draft_stockin(refund_id, at)
        self._stockins.set_status(RETURN, stockin_id, status, at)
        came = {one["src_order_detail_id"]: one for one in self._office.read(RETURN, stockin_id)["details_list"]}
        lines = [
            line | {"stockin_num": Decimal(line["stockin_num"]) + Decimal(came[line["order_id"]]["goods_count"])}
            if line["order_id"] in came
            else line
            for line in self._read(refund_id)["refund_order_list"]
        ]
        self._progress(refund_id, at, refund_order_list=lines)
        return stockin_id

    def awaits_goods(self, refund_id: int) -> bool:
        return _goods_in(self._read(refund_id)) != "all"

    def send_replacement(self, refund_id: int, at: float) -> int:
        """Makes the order that sends an exchange's new goods, and returns its id."""
        refund = self._read(refund_id)
        codes = [line["merchant_no"] for line in refund["refund_out_goods_list"]]
        return self._orders.replace(int(refund["sales_trade_id"]), codes, at)

    def _read(self, refund_id: int) -> Record:
        return self._office.read(REFUND, refund_id)

    def _create(self, header: Record, lines: list[Record], refund_type: int, amount: Decimal, at: float) -> int:
        sent = [
            picked(line, "goods_name", "spec_name", "oid")
            | {
                "target_type": 1,
                "target_id": line["spec_id"],
                "merchant_no": line["spec_no"],
                "num": line["refund_num"],
            }
            for line in (lines if refund_type == EXCHANGE else [])
        ]
        header = header | {
            "type": refund_type,
            "process_status": _AWAITING_APPROVAL,
            "status": 2,
            "from_type": 1,
            "src_no": str(self._office.rng.randrange(10**17, 10**18)),
            "refund_reason": _REASONS[refund_type],
            "refund_amount": amount,
            "actual_refund_amount": amount,  # also on an exchange, where no money moves
            "return_goods_count": total(lines, "refund_num"),
            "refund_time": at,
            "refund_out_goods_list": sent,
        }
        return int(self._office.create(REFUND, at, header, lines)["refund_id"])

    def _progress(self, refund_id: int, at: float, **changes: Any) -> None:
        refund = self._read(refund_id) | changes
        goods, is_settled = _goods_in(refund), refund["finish_time"] != NO_DATE
        self._office.documents.change(REFUND, refund_id, at, process_status=_PROGRESS[goods][is_settled], **changes)
        missing = self._office.journal.exceptions["return_not_received"]
        (missing.add if is_settled and goods == "none" else missing.discard)(refund["refund_no"])

    def _mark_order(self, refund_id: int, at: float, status: int) -> None:
        refund = self._read(refund_id)
        oids = {line["oid"] for line in refund["refund_order_list"]}
        self._orders.mark_refund(int(refund["sales_trade_id"]), oids, at, refund_status=status)


def _awaited(line: Record) -> Decimal:
    return Decimal(line["refund_num"]) - Decimal(line["stockin_num"])


def _goods_in(refund: Record) -> str:
    lines = refund["refund_order_list"]
    if int(refund["type"]) not in (WITH_RETURN, EXCHANGE) or not any(map(_awaited, lines)):
        return "all"
    return "some" if total(lines, "stockin_num") else "none"
