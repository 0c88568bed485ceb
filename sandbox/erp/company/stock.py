"""Keeps the company's goods, and their stock at its moving average cost."""

from decimal import Decimal

from sandbox.erp import catalogue
from sandbox.erp.company import assortment
from sandbox.erp.company.journal import Balance, Place
from sandbox.erp.company.office import Office
from sandbox.erp.contract import PRODUCT, STOCK, Record


class Stock:
    def __init__(self, office: Office, at: float) -> None:
        """Enters the goods and their opening stock."""
        self.balances: dict[Place, Balance] = {}
        self._office = office
        self._rows: dict[Place, int] = {}
        for code in assortment.PRODUCT_CODES:
            skus = [
                assortment.described(goods.spec_no) | {"retail_price": goods.price, "spec_unit_name": "件"}
                for goods in assortment.EVERYTHING
                if goods.goods_no == code
            ]
            office.create(PRODUCT, at, skus[0] | {"goods_type": 1, "spec_count": len(skus), "unit_name": "件"}, skus)
        for warehouse_no in catalogue.WAREHOUSES:
            for goods in assortment.EVERYTHING:
                place = warehouse_no, goods.spec_no
                row = office.create(STOCK, at, self.warehouse(warehouse_no) | assortment.described(goods.spec_no))
                self._rows[place], self.balances[place] = int(row["rec_id"]), Balance(Decimal(0), Decimal(0))
                self.move(place, Decimal(office.rng.randrange(150, 400, 10)), at, assortment.usual_cost(goods))
        self.opening = dict(self.balances)

    def warehouse(self, warehouse_no: str) -> Record:
        """Returns the fields by which documents name a warehouse."""
        return {
            "warehouse_id": catalogue.WAREHOUSES[warehouse_no],
            "warehouse_no": warehouse_no,
            "warehouse_name": catalogue.WAREHOUSE_NAMES.get(warehouse_no, warehouse_no),
            "warehouse_type": "1",
        }

    def cost(self, place: Place) -> Decimal:
        return self.balances[place].cost_price

    def move(self, place: Place, quantity: Decimal, at: float, unit_cost: Decimal | None = None) -> None:
        """Adds goods, or takes them if the quantity is negative. A `unit_cost` goes into the average."""
        held, cost = self.balances[place]
        if unit_cost is not None and quantity:
            valued = max(held, Decimal(0))
            cost = round((valued * cost + quantity * unit_cost) / (valued + quantity), 4)
        held += quantity
        self.balances[place] = Balance(held, cost)
        self._office.journal.move_stock(at, place, quantity, cost)
        changes = {"stock_num": held, "avaliable_num": held, "cost_price": cost, "last_inout_time": at}
        self._office.documents.change(STOCK, self._rows[place], at, **changes)

    def reprice(self, at: float) -> None:
        goods = self._office.rng.choice(assortment.FOR_SALE)
        price = goods.price * self._office.rng.randrange(105, 140) / 100
        self._office.documents.change_sku(_product_id(goods), goods.spec_no, at, market_price=price)

    def add_sku(self, at: float) -> None:
        goods, serial = self._office.rng.choice(assortment.FOR_SALE), self._office.documents.next_id("new SKUs") % 1000
        fields = {"spec_name": f"限定款 {serial}", "retail_price": goods.price}
        self._office.documents.change_sku(_product_id(goods), f"{goods.goods_no}-X{serial}", at, **fields)

    def disable_seasonal_goods(self, at: float) -> None:
        self._office.documents.change(PRODUCT, _product_id(assortment.SEASONAL), at, deleted=int(at))


def _product_id(goods: catalogue.Goods) -> int:
    return int(assortment.described(goods.spec_no)["goods_id"])
