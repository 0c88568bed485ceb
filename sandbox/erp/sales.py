"""Simulates sales orders, which are placed, paid, split or merged, approved, shipped, refunded or cancelled."""

import itertools
import random
from collections import Counter
from collections.abc import Callable
from decimal import Decimal

from sandbox.erp import catalogue
from sandbox.erp.books import Books
from sandbox.erp.contract import TRADE, Record, blank, stamp, unstamp

CANCELLED, UNPAID, IN_REVIEW, APPROVED, SHIPPED, COMPLETED = "5", "10", "30", "55", "95", "110"

Event = Callable[[Record, float], None]


class Sales:
    def __init__(self, books: Books, rng: random.Random, goods: list[catalogue.Goods] = catalogue.GOODS) -> None:
        self.events: Counter[str] = Counter()
        self.open: list[int] = []
        self._books = books
        self._rng = rng
        self._goods = goods
        self._trade_ids = itertools.count(500_001)
        self._line_ids = itertools.count(9_000_001)
        self._next: dict[str, dict[Event, int]] = {
            UNPAID: {self._pay: 9, self._cancel: 1},
            IN_REVIEW: {
                self._approve: 10,
                self._split: 2,
                self._merge: 2,
                self._remark: 2,
                self._edit_line: 2,
                self._cancel: 1,
            },
            APPROVED: {self._ship: 9, self._remark: 1},
            SHIPPED: {self._complete: 4, self._refund: 1},
        }

    def place(self, at: float) -> int:
        rng = self._rng
        shop = rng.choice(catalogue.SHOPS)
        warehouse_no, warehouse_id = rng.choice(list(catalogue.WAREHOUSES.items()))
        order = blank(TRADE.header_fields) | shop._asdict() | catalogue.buyer(rng)
        order |= {
            "src_tids": str(rng.randrange(10**18, 5 * 10**18)),
            "trade_status": UNPAID,
            "trade_type": "1",
            "trade_from": "1",
            "delivery_term": "1",
            "trade_time": stamp(at - rng.randrange(60)),
            "warehouse_id": warehouse_id,
            "warehouse_no": warehouse_no,
            "warehouse_type": "1",
            "buyer_message": rng.choice(catalogue.MESSAGES),
            "post_amount": rng.choice(["0.0000", "6.0000", "12.0000"]),
        }
        order["goods_list"] = [self._line(order, goods, at) for goods in rng.sample(self._goods, rng.randint(1, 5))]
        self.events["place"] += 1
        return self._create(order, at)

    def move_on(self, trade_id: int, at: float) -> None:
        """Applies the next event in the life of an open order."""
        order = self._books.get(TRADE, trade_id)
        choices = self._next[order["trade_status"]]
        [event] = self._rng.choices(list(choices), list(choices.values()))
        self.events[event.__name__.lstrip("_")] += 1
        event(order, at)

    def merge(self, order: Record, other: Record, at: float) -> None:
        """Moves the lines of `other` into `order`. Both must be open."""
        self._books.note_merge(other, order, at)
        order["goods_list"] += self._moved(other["goods_list"])
        self._save(order, at, src_tids=f"{order['src_tids']},{other['src_tids']}")
        self._cancel(other | {"goods_list": []}, at)
        if self._books.quirks.merged_away_order == "vanishes":
            self._books.remove(TRADE, int(other["trade_id"]))

    def _line(self, order: Record, goods: catalogue.Goods, at: float) -> Record:
        count = self._rng.choice([1, 1, 1, 2, 3])
        line_id = next(self._line_ids)
        line = blank(TRADE.line_fields) | {
            "rec_id": str(line_id),
            "platform_id": order["platform_id"],
            "src_tid": order["src_tids"],
            "src_oid": f"{order['src_tids']}-{line_id % 100}",
            "spec_id": str(goods.spec_id),
            "spec_no": goods.spec_no,
            "spec_name": goods.spec_name,
            "goods_no": goods.goods_no,
            "goods_name": goods.goods_name,
            "api_goods_name": f"【包邮】{goods.goods_name}",
            "goods_type": "1",
            "unit_name": "件",
            "price": f"{goods.price:.4f}",
            "share_price": f"{goods.price * Decimal(self._rng.choice(['1', '1', '0.85'])):.4f}",
            "num": f"{count:.4f}",
            "created": stamp(at),
        }
        return _with_quantity(line, count, at)

    def _create(self, order: Record, at: float) -> int:
        trade_id = next(self._trade_ids)
        number = f"JY{stamp(at)[:10].replace('-', '')}{trade_id}"
        self.open.append(trade_id)
        self._save(order | {"trade_id": str(trade_id), "trade_no": number, "created": stamp(at)}, at)
        return trade_id

    def _save(self, order: Record, at: float, **changes: str) -> None:
        order = order | changes
        unpaid = order["pay_time"].startswith("0000")
        lines = order["goods_list"] = [
            line | {"trade_id": order["trade_id"], "paid": "0.0000" if unpaid else line["share_amount"]}
            for line in order["goods_list"]
        ]
        amount, discount, count, paid = (
            sum(Decimal(line[field]) for line in lines) for field in ("share_amount", "discount", "actual_num", "paid")
        )
        order |= {
            "goods_type_count": str(len(lines)),
            "goods_count": f"{count:.4f}",
            "goods_amount": f"{amount + discount:.4f}",
            "discount": f"{discount:.4f}",
            "receivable": f"{amount + Decimal(order['post_amount']):.4f}",
            "paid": f"{paid:.4f}",
            "version_id": str(int(order["version_id"]) + 1),
        }
        self._books.save(TRADE, order, at)
        if order["trade_status"] not in self._next:
            self.open.remove(int(order["trade_id"]))

    def _pay(self, order: Record, at: float) -> None:
        for line in order["goods_list"]:
            line |= {"pay_id": f"P{line['src_tid']}", "pay_status": "2", "pay_time": stamp(at)}
        self._save(order, at, trade_status=IN_REVIEW, pay_time=stamp(at))

    def _approve(self, order: Record, at: float) -> None:
        self._save(order, at, trade_status=APPROVED, checker_id="7", stockout_no=f"CK{order['trade_id']}")

    def _ship(self, order: Record, at: float) -> None:
        carrier_id, code, name = self._rng.choice(catalogue.CARRIERS)
        order |= {"logistics_id": carrier_id, "logistics_code": code, "logistics_name": name}
        self._save(order, at, trade_status=SHIPPED, consign_status="15", logistics_no=f"{code}{order['trade_id']}")

    def _complete(self, order: Record, at: float) -> None:
        self._save(order, at, trade_status=COMPLETED)

    def _cancel(self, order: Record, at: float) -> None:
        if not order["pay_time"].startswith("0000") and order["goods_list"]:
            order["goods_list"] = [line | {"refund_status": "5"} for line in order["goods_list"]]
            order["refund_status"] = "3"
        self._save(order, at, trade_status=CANCELLED, cancel_reason="2")

    def _refund(self, order: Record, at: float) -> None:
        lines = order["goods_list"]
        self._rng.choice(lines).update(refund_status="5", modified=stamp(at))
        self._save(order, at, refund_status="3" if all(line["refund_status"] == "5" for line in lines) else "2")

    def _remark(self, order: Record, at: float) -> None:
        self._save(order, at, cs_remark=self._rng.choice(catalogue.REMARKS), remark_flag="1")

    def _edit_line(self, order: Record, at: float) -> None:
        lines = order["goods_list"]
        lines[-1] = _with_quantity(lines[-1], self._rng.choice([0, 4]), at)  # a deleted line stays, with 0
        self._save(order, at if self._books.quirks.line_edit_moves_modified else unstamp(order["modified"]))

    def _split(self, order: Record, at: float) -> None:
        *kept, moved = order["goods_list"]
        if not kept:
            return self._approve(order, at)
        self._save(order | {"goods_list": kept}, at)
        origin = int(order["trade_id"]) * (-1) ** int(order["trade_id"])  # negative for an automatic split
        part = {"goods_list": self._moved([moved]), "split_from_trade_id": str(origin), "post_amount": "0.0000"}
        self._create(order | part, at)
        return None

    def _merge(self, order: Record, at: float) -> None:
        others = (self._books.get(TRADE, i) for i in self.open[-50:] if str(i) != order["trade_id"])
        other = next((o for o in others if (o["trade_status"], o["shop_no"]) == (IN_REVIEW, order["shop_no"])), None)
        if other is None:
            return self._approve(order, at)
        return self.merge(order, other, at)

    def _moved(self, lines: list[Record]) -> list[Record]:
        if self._books.quirks.split_lines_keep_rec_id:
            return lines
        return [line | {"rec_id": str(next(self._line_ids))} for line in lines]


def _with_quantity(line: Record, count: int, at: float) -> Record:
    amount = Decimal(line["share_price"]) * count
    return line | {
        "actual_num": f"{count:.4f}",
        "share_amount": f"{amount:.4f}",
        "discount": f"{Decimal(line['price']) * count - amount:.4f}",
        "modified": stamp(at),
    }
