"""Keeps stock-ins, which bring returned or purchased goods into stock once they are approved."""

from decimal import Decimal

from sandbox.erp.company import assortment
from sandbox.erp.company.journal import Posting
from sandbox.erp.company.office import Office, total
from sandbox.erp.company.stock import Stock
from sandbox.erp.contract import RETURN, Kind, Record

CANCELLED, DRAFT, AWAITING_PRICE, AWAITING_APPROVAL, AWAITING_SETTLEMENT, COMPLETED = 10, 20, 25, 30, 60, 80


class Stockins:
    def __init__(self, office: Office, stock: Stock) -> None:
        self._office = office
        self._stock = stock

    def draft(self, kind: Kind, header: Record, lines: list[Record], at: float) -> int:
        """Drafts a stock-in. Each line has its `spec_no`, `goods_count` and `cost_price`."""
        lines = [
            assortment.described(line["spec_no"])
            | line
            | dict.fromkeys(("num", "expect_num", "right_num"), line["goods_count"])
            | dict.fromkeys(("right_price", "src_price", "tax_price"), line["cost_price"])
            | dict.fromkeys(("total_cost", "right_cost", "tax_amount"), line["goods_count"] * line["cost_price"])
            for line in lines
        ]
        header = header | self._stock.warehouse(header["warehouse_no"])
        header |= {"status": DRAFT, "goods_type_count": len(lines)}
        header |= dict.fromkeys(("goods_count", "right_nums"), total(lines, "goods_count"))
        header |= dict.fromkeys(("goods_amount", "total_price", "right_price"), total(lines, "total_cost"))
        return int(self._office.create(kind, at, header, lines)["stockin_id"])

    def set_status(self, kind: Kind, stockin_id: int, status: int, at: float) -> None:
        """Changes the status. The goods enter stock, and the books, when it first reaches 60 or more."""
        stockin = self._office.read(kind, stockin_id)
        changes: Record = {"status": status}
        if int(stockin["status"]) < AWAITING_SETTLEMENT <= status:
            changes["check_time"] = at
            for line in stockin["details_list"]:
                count, cost = Decimal(line["goods_count"]), Decimal(line["cost_price"])
                self._stock.move((stockin["warehouse_no"], line["spec_no"]), count, at, cost)
                if kind is RETURN:
                    posting = Posting(at, "returned_cost", stockin["shop_no"], line["spec_no"], count * cost)
                    self._office.journal.post(posting, document=(kind, stockin_id))
        self._office.documents.change(kind, stockin_id, at, **changes)
