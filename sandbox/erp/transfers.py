"""Simulates stock transfers, which are drafted, approved, dispatched and received, or sent back or cancelled."""

import itertools
import random
from decimal import Decimal

from sandbox.erp import catalogue
from sandbox.erp.books import Books
from sandbox.erp.contract import TRANSFER, Record, blank, stamp

# Status to the statuses that may follow, with their weights.
_NEXT = {20: {30: 9, 10: 1}, 30: {40: 8, 20: 1, 10: 1}, 40: {60: 6, 20: 2, 10: 2}, 60: {70: 1, 90: 2}, 70: {90: 1}}
_SHARE_RECEIVED = {70: Decimal("0.5"), 90: Decimal(1)}


class Transfers:
    def __init__(
        self,
        books: Books,
        rng: random.Random,
        goods: list[catalogue.Goods] = catalogue.GOODS,
        quantities: range = range(10, 500, 10),
        first_id: int = 901,
    ) -> None:
        self.open: list[int] = []
        self._books = books
        self._rng = rng
        self._goods = goods
        self._quantities = quantities
        self._transfer_ids = itertools.count(first_id)
        self._line_ids = itertools.count(first_id + 2400)

    def place(self, at: float) -> int:
        transfer_id = next(self._transfer_ids)
        (source, source_id), (target, target_id) = self._rng.sample(list(catalogue.WAREHOUSES.items()), 2)
        transfer = blank(TRANSFER.header_fields) | {
            "transfer_id": str(transfer_id),
            "transfer_no": f"TF{stamp(at)[:10].replace('-', '')}{transfer_id:04}",
            "from_warehouse_no": source,
            "from_warehouse_id": source_id,
            "to_warehouse_no": target,
            "to_warehouse_id": target_id,
            "remark": self._rng.choice(["", "补货", "大促备货📦"]),
            "created": stamp(at),
        }
        self.open.append(transfer_id)
        self._save(transfer, 20, at)
        return transfer_id

    def move_on(self, transfer_id: int, at: float) -> None:
        transfer = self._books.get(TRANSFER, transfer_id)
        choices = _NEXT[int(transfer["status"])]
        [status] = self._rng.choices(list(choices), list(choices.values()))
        self._save(transfer, status, at)
        if status not in _NEXT:
            self.open.remove(transfer_id)

    def _save(self, transfer: Record, status: int, at: float) -> None:
        if status == 20:  # a draft gets its lines afresh; one SKU may be on several
            goods = self._rng.choices(self._goods, k=self._rng.randint(1, 4))
            transfer["details_list"] = [self._line(transfer, one, at) for one in goods]
        lines = transfer["details_list"]
        for line in lines:
            line["out_num"] = line["num"] if status >= 60 else "0.0000"
            line["in_num"] = f"{Decimal(line['num']) * _SHARE_RECEIVED.get(status, 0):.4f}"
        for total, field in (("goods_count", "num"), ("goods_out_count", "out_num"), ("goods_in_count", "in_num")):
            transfer[total] = f"{sum(Decimal(line[field]) for line in lines):.4f}"
        self._books.save(TRANSFER, transfer | {"status": str(status), "goods_type_count": f"{len(lines):.4f}"}, at)

    def _line(self, transfer: Record, goods: catalogue.Goods, at: float) -> Record:
        return blank(TRANSFER.line_fields) | {
            "rec_id": str(next(self._line_ids)),
            "transfer_id": transfer["transfer_id"],
            "goods_no": goods.goods_no,
            "spec_no": goods.spec_no,
            "spec_name": goods.spec_name,
            "num": f"{self._rng.choice(self._quantities):.4f}",
            "created": stamp(at),
        }
