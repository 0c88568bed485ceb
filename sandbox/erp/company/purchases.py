"""Does what can happen to a purchase order, which refills the stock that has run lowest."""

from decimal import Decimal

from sandbox.erp import catalogue
from sandbox.erp.company import assortment, stockins
from sandbox.erp.company.office import Office, picked, total
from sandbox.erp.company.stock import Stock
from sandbox.erp.company.stockins import Stockins
from sandbox.erp.contract import PURCHASE, RECEIPT, Record

CANCELLED, DRAFT, AWAITING_APPROVAL, APPROVED, PARTLY_ARRIVED, ARRIVED, COMPLETED = 10, 20, 30, 40, 50, 60, 90


class Purchases:
    def __init__(self, office: Office, stock: Stock, stock_ins: Stockins) -> None:
        self._office = office
        self._stock = stock
        self._stockins = stock_ins

    def place(self, at: float) -> int:
        rng, stock = self._office.rng, self._stock
        warehouse_no = rng.choice(list(catalogue.WAREHOUSES))

        def sold(goods: catalogue.Goods) -> int:
            place = warehouse_no, goods.spec_no
            return int(stock.opening[place].quantity - stock.balances[place].quantity)

        lines = []
        for goods in sorted(assortment.FOR_SALE, key=sold)[-rng.randint(2, 5) :]:
            count = max(sold(goods) // 20 * 10, 20)
            price = round(assortment.usual_cost(goods) * rng.randrange(94, 108) / 100, 2)
            line = assortment.described(goods.spec_no) | {"num": count, "lack_num": count, "tax": Decimal("0.13")}
            lines.append(
                line | {"price": price, "tax_price": price, "amount": price * count, "tax_amount": price * count}
            )
        header = dict(
            zip(("provider_id", "provider_no", "provider_name"), rng.choice(assortment.SUPPLIERS), strict=True)
        )
        header |= stock.warehouse(warehouse_no) | {"status": DRAFT, "contact": "示例联系人", "telno": "13100000000"}
        header |= {"goods_count": total(lines, "num"), "goods_type_count": len(lines)}
        header |= dict.fromkeys(("goods_amount", "goods_fee", "tax_fee"), total(lines, "amount"))
        return int(self._office.create(PURCHASE, at, header, lines)["purchase_id"])

    def set_status(self, purchase_id: int, status: int, at: float) -> None:
        approval = {"check_time": at} if status == APPROVED else {}
        self._office.documents.change(PURCHASE, purchase_id, at, status=status, **approval)

    def draft_stockin(self, purchase_id: int, at: float, most: int | None = None) -> int:
        """Drafts a stock-in for the goods that are still awaited, or for at `most` so many of each."""
        purchase = self._office.read(PURCHASE, purchase_id)
        lines = [
            {"spec_no": line["spec_no"], "src_order_detail_id": line["rec_id"], "cost_price": Decimal(line["price"])}
            | {"goods_count": min(count, Decimal(most or count))}
            for line in purchase["details_list"]
            if (count := Decimal(line["lack_num"]))
        ]
        header = picked(purchase, "warehouse_no", "provider_no", "provider_name", "purchase_no")
        header |= {"src_order_id": purchase_id, "src_order_no": purchase["purchase_no"], "order_type_name": "采购入库"}
        return self._stockins.draft(RECEIPT, header, lines, at)

    def receive(
        self, purchase_id: int, at: float, stockin_id: int | None = None, status: int = stockins.COMPLETED
    ) -> int:
        """Approves a drafted stock-in, or a new one for all that is awaited. Returns its id."""
        stockin_id = stockin_id or self.draft_stockin(purchase_id, at)
        self._stockins.set_status(RECEIPT, stockin_id, status, at)
        came = {one["src_order_detail_id"]: one for one in self._office.read(RECEIPT, stockin_id)["details_list"]}
        lines = [
            _received(line, Decimal(came[line["rec_id"]]["goods_count"])) if line["rec_id"] in came else line
            for line in self._office.read(PURCHASE, purchase_id)["details_list"]
        ]
        changes = {"status": PARTLY_ARRIVED if total(lines, "lack_num") else ARRIVED, "details_list": lines}
        self._office.documents.change(
            PURCHASE, purchase_id, at, goods_arrive_count=total(lines, "stockin_num"), **changes
        )
        return stockin_id

    def awaits_goods(self, purchase_id: int) -> bool:
        return bool(total(self._office.read(PURCHASE, purchase_id)["details_list"], "lack_num"))


def _received(line: Record, count: Decimal) -> Record:
    so_far = Decimal(line["stockin_num"]) + count
    amount = so_far * Decimal(line["price"])
    return line | {"stockin_num": so_far, "lack_num": Decimal(line["num"]) - so_far, "stockin_amount": amount}
