"""Does what can happen to one of the company's sales orders, and keeps its stock-out and the books in step."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sandbox.erp import catalogue
from sandbox.erp.catalogue import Goods, Shop
from sandbox.erp.company import assortment
from sandbox.erp.company.journal import Posting
from sandbox.erp.company.office import Office, picked, total
from sandbox.erp.company.stockouts import Stockouts
from sandbox.erp.contract import TRADE, Record, unstamp
from sandbox.erp.sales import APPROVED, CANCELLED, COMPLETED, IN_REVIEW, SHIPPED, UNPAID

EXCHANGE, RESHIPMENT = 3, 7
_SHOP_SHARES = (42, 26, 22, 10)
_BUYER_FIELDS = (
    *("shop_id", "shop_no", "shop_name", "platform_id", "warehouse_id", "warehouse_no", "warehouse_type"),
    *("customer_id", "customer_no", "buyer_nick", "receiver_name", "receiver_mobile", "receiver_address"),
    *("receiver_province", "receiver_city", "receiver_district", "receiver_area"),
)


class Orders:
    def __init__(self, office: Office, stockouts: Stockouts) -> None:
        self._office = office
        self._rng = office.rng
        self._stockouts = stockouts

    def status(self, trade_id: int) -> str | None:
        return self._read(trade_id)["trade_status"] if self._office.books.has(TRADE, trade_id) else None

    def place(self, at: float, shop: Shop | None = None, goods: Sequence[Goods] = ()) -> int:
        """Places an unpaid order for a new buyer. The shop and the goods are random unless they are given."""
        return self._place(self._buyer(shop or self._rng.choices(catalogue.SHOPS, _SHOP_SHARES)[0]), goods, at)

    def place_again(self, trade_id: int, at: float) -> int:
        """Places another order for this order's buyer."""
        return self._place(picked(self._read(trade_id), *_BUYER_FIELDS), (), at)

    def replace(self, trade_id: int, spec_nos: list[str], at: float, trade_type: int = EXCHANGE) -> int:
        """Makes a replacement order. It has amounts and a time of payment like any other, but nobody pays."""
        header = picked(self._read(trade_id), *_BUYER_FIELDS)
        header |= {"trade_type": trade_type, "trade_from": 2, "trade_status": IN_REVIEW, "pay_time": at}
        return self._place(header, [assortment.BY_CODE[code] for code in spec_nos], at)

    def pay(self, trade_id: int, at: float) -> None:
        order, lines = self._read(trade_id), []
        for line in order["goods_list"]:
            paid = total([line], "share_amount", "share_post")
            self._office.journal.post(
                Posting(at, "sales", order["shop_no"], line["spec_no"], paid), oid=line["src_oid"]
            )
            lines.append(line | {"paid": paid, "pay_id": f"P{line['src_tid']}", "pay_status": 2, "pay_time": at})
        self._change(trade_id, at, lines, trade_status=IN_REVIEW, pay_time=at)

    def approve(self, trade_id: int, at: float) -> None:
        number = self._stockouts.approve(self._read(trade_id), at)
        self._change(trade_id, at, trade_status=APPROVED, checker_id=7, stockout_no=number)

    def send_back(self, trade_id: int, at: float) -> None:
        """Sends an approved order back for review, even if it was booked as shipped."""
        self._stockouts.cancel(trade_id, at)
        self._change(trade_id, at, trade_status=IN_REVIEW, consign_status=0, stockout_no="", logistics_no="")

    def ship(self, trade_id: int, at: float) -> None:
        """Ships an order. One that was not approved goes without a stock-out, as if its supplier had sent it."""
        carrier_id, code, name = self._rng.choice(catalogue.CARRIERS)
        parcel: Record = {"logistics_id": carrier_id, "logistics_code": code, "logistics_name": name}
        parcel |= {"logistics_no": f"{code}{trade_id}", "consign_status": "15", "trade_status": SHIPPED}
        if self.status(trade_id) == APPROVED:
            self._stockouts.ship(trade_id, at, parcel)
        else:
            self._office.journal.exceptions["shipped_without_stockout"].add(self._read(trade_id)["trade_no"])
        self._change(trade_id, at, **parcel)

    def complete(self, trade_id: int, at: float, status: int = int(COMPLETED)) -> None:
        """Completes a shipped order, or gives it another status that follows shipping."""
        self._stockouts.follow(trade_id, status, at)
        self._change(trade_id, at, trade_status=status)

    def revise_cost(self, trade_id: int, at: float) -> None:
        self._stockouts.revise_cost(trade_id, at)

    def remark(self, trade_id: int, at: float) -> None:
        self._change(trade_id, at, cs_remark=self._rng.choice(catalogue.REMARKS), remark_flag=1)

    def cancel(self, trade_id: int, at: float) -> None:
        self._stockouts.cancel(trade_id, at)
        self._office.journal.void_sale(line["src_oid"] for line in self._read(trade_id)["goods_list"])
        self._change(trade_id, at, trade_status=CANCELLED, cancel_reason=2)

    def split(self, trade_id: int, at: float) -> int | None:
        """Moves a line of an order in review to a new order, and returns that. Needs two lines with no refund."""
        order, unrefunded = self._read(trade_id), self.unrefunded(trade_id)
        if len(unrefunded) < 2:
            return None
        self._change(trade_id, at, [line for line in order["goods_list"] if line is not unrefunded[-1]])
        header = picked(order, *_BUYER_FIELDS, "trade_status", "trade_type", "trade_from", "trade_time", "pay_time")
        header |= {"split_from_trade_id": trade_id * (-1) ** trade_id}  # negative for an automatic split
        return self._create(header, self._moved(unrefunded[-1:]), at)

    def merge(self, trade_id: int, other_id: int, at: float) -> None:
        """Moves the lines of the other order into this one. Both must be in review, and from one shop."""
        order, other, journal = self._read(trade_id), self._read(other_id), self._office.journal
        if (order["trade_status"], order["shop_no"]) != (IN_REVIEW, other["shop_no"]) or self.status(
            other_id
        ) != IN_REVIEW:
            raise ValueError(f"Orders {trade_id} and {other_id} are not both in review and from one shop.")
        self._office.books.note_merge(other, order, at)
        journal.redate_sale((line["src_oid"] for line in other["goods_list"]), unstamp(order["pay_time"]))
        self._change(trade_id, at, order["goods_list"] + self._moved(other["goods_list"]))
        if self._office.books.quirks.merged_away_order == "vanishes":
            self._office.books.remove(TRADE, other_id)
            journal.exceptions["vanished_order"].add(other["trade_no"])
        else:
            self._change(other_id, at, [], trade_status=CANCELLED, src_tids=other["src_tids"])

    def unrefunded(self, trade_id: int) -> list[Record]:
        return [line for line in self._read(trade_id)["goods_list"] if line["refund_status"] == "0"]

    def mark_refund(self, trade_id: int, oids: set[str], at: float, **fields: Any) -> None:
        """Changes these lines of an order, if it is still there and still has them."""
        lines = self._read(trade_id)["goods_list"] if self.status(trade_id) else []
        if any(line["src_oid"] in oids for line in lines):
            lines = [line | fields | {"modified": at} if line["src_oid"] in oids else line for line in lines]
            states = {str(line["refund_status"]) for line in lines}
            status = 3 if states == {"5"} else 2 if "5" in states else int("2" in states)
            self._change(trade_id, at, lines, refund_status=status)

    def _read(self, trade_id: int) -> Record:
        return self._office.read(TRADE, trade_id)

    def _buyer(self, shop: Shop) -> Record:
        warehouse_no, warehouse_id = self._rng.choice(list(catalogue.WAREHOUSES.items()))
        warehouse = {"warehouse_id": warehouse_id, "warehouse_no": warehouse_no, "warehouse_type": "1"}
        return shop._asdict() | warehouse | catalogue.buyer(self._rng)

    def _place(self, header: Record, goods: Sequence[Goods], at: float) -> int:
        rng, tid = self._rng, str(self._rng.randrange(10**18, 5 * 10**18))
        goods = goods or rng.sample(assortment.FOR_SALE, rng.choice([1, 1, 1, 2, 2, 3, 4]))
        postage, lines = Decimal(rng.choice([0, 0, 6, 10])), []
        share = round(postage / len(goods), 4)
        for position, one in enumerate(goods, start=1):
            count = rng.choice([1, 1, 1, 2, 3])
            price = round(one.price * Decimal(rng.choice(["1", "1", "0.95", "0.85"])), 2)
            line = assortment.described(one.spec_no) | {
                "platform_id": header["platform_id"],
                "src_tid": tid,
                "src_oid": f"{tid}-{position}",
                "goods_type": 1,
                "unit_name": "件",
                "num": count,
                "actual_num": count,
                "price": one.price,
                "share_price": price,
                "share_amount": price * count,
                "discount": (one.price - price) * count,
                "share_post": share if position > 1 else postage - share * (len(goods) - 1),
                "paid": 0,
            }
            lines.append(line)
        usual = {"trade_status": UNPAID, "trade_type": 1, "trade_from": 1, "trade_time": at}
        return self._create(usual | {"buyer_message": rng.choice(catalogue.MESSAGES)} | header, lines, at)

    def _create(self, header: Record, lines: list[Record], at: float) -> int:
        header = header | _sums(lines) | {"delivery_term": 1, "version_id": 1}
        return int(self._office.create(TRADE, at, header, lines)["trade_id"])

    def _change(self, trade_id: int, at: float, lines: list[Record] | None = None, **fields: Any) -> None:
        if lines is not None:
            fields = _sums(lines) | {"goods_list": lines} | fields
        version = int(self._read(trade_id)["version_id"]) + 1
        self._office.documents.change(TRADE, trade_id, at, version_id=version, **fields)

    def _moved(self, lines: list[Record]) -> list[Record]:
        keep_ids = self._office.books.quirks.split_lines_keep_rec_id
        return lines if keep_ids else [line | {"rec_id": None} for line in lines]


def _sums(lines: list[Record]) -> Record:
    return {
        "src_tids": ",".join(dict.fromkeys(line["src_tid"] for line in lines)),
        "goods_type_count": len(lines),
        "goods_count": total(lines, "actual_num"),
        "goods_amount": total(lines, "share_amount", "discount"),
        "discount": total(lines, "discount"),
        "post_amount": total(lines, "share_post"),
        "receivable": total(lines, "share_amount", "share_post"),
        "paid": total(lines, "paid"),
    }
