"""Keeps the stock-out of each order, which takes its goods from stock and carries their cost."""

from decimal import Decimal

from sandbox.erp.company import assortment
from sandbox.erp.company.journal import Posting
from sandbox.erp.company.office import Office, picked, total
from sandbox.erp.company.stock import Stock
from sandbox.erp.contract import STOCKOUT, Record, unstamp
from sandbox.erp.documents import known

_CANCELLED, _FETCHING_WAYBILL, _APPROVED, _SHIPPED = 5, 54, 55, 95
_FROM_THE_ORDER = (
    *("trade_id", "trade_no", "src_tids", "trade_type", "trade_time", "pay_time", "receivable", "paid", "post_amount"),
    *("platform_id", "shop_no", "shop_name", "customer_id", "customer_no", "buyer_message", "cs_remark"),
    *("receiver_name", "receiver_mobile", "receiver_address", "receiver_area"),
)
_FROM_ITS_LINE = ("platform_id", "src_tid", "src_oid", "price", "discount", "share_amount", "share_post", "paid")


class Stockouts:
    def __init__(self, office: Office, stock: Stock) -> None:
        self.of_order: dict[int, int] = {}  # the latest
        self._office = office
        self._stock = stock

    def approve(self, order: Record, at: float) -> str:
        """Makes the order's stock-out, or revives its cancelled one under a new number. Returns the number."""
        office, trade_id = self._office, int(order["trade_id"])
        kept, earlier = office.books.quirks.reapproval_keeps, self.of_order.get(trade_id)
        old = office.read(STOCKOUT, earlier) if earlier and kept != "nothing" else {}
        line_ids = {line["sale_order_id"]: line["rec_id"] for line in old.get("details_list", [])}
        lines = [
            picked(line, *_FROM_ITS_LINE)
            | assortment.described(line["spec_no"])
            | {"rec_id": line_ids.get(line["rec_id"]) if kept == "stockout_id_and_line_ids" else None}
            | dict.fromkeys(("sale_order_id", "src_order_detail_id"), line["rec_id"])
            | dict.fromkeys(("goods_count", "num"), line["actual_num"])
            | {"sell_price": line["share_price"], "total_amount": line["share_amount"]}
            for line in order["goods_list"]
            if Decimal(line["actual_num"])
        ]
        header = picked(order, *_FROM_THE_ORDER) | self._stock.warehouse(order["warehouse_no"])
        header |= {
            "stockout_id": old.get("stockout_id") or office.documents.next_id(STOCKOUT.name),
            "stockout_no": office.documents.number(STOCKOUT, office.documents.next_id("stock-out numbers"), at),
            "status": _FETCHING_WAYBILL if office.books.quirks.unlisted_statuses_occur else _APPROVED,
            "trade_status": _APPROVED,
            "order_type": 1,
            "order_type_name": "销售订单",
            "src_order_no": order["trade_no"],
            "src_trade_no": order["src_tids"],
            "nick_name": order["buyer_nick"],
            "stock_check_time": at,
            "goods_count": total(lines, "goods_count"),
            "goods_type_count": len(lines),
        }
        self.of_order[trade_id] = int(office.create(STOCKOUT, at, header, lines)["stockout_id"])
        return str(header["stockout_no"])

    def ship(self, trade_id: int, at: float, parcel: Record) -> None:
        stockout = self._read(trade_id)
        places = [(stockout["warehouse_no"], line["spec_no"]) for line in stockout["details_list"]]
        for place, line in zip(places, stockout["details_list"], strict=True):
            self._stock.move(place, -Decimal(line["goods_count"]), at)
        changes = known(STOCKOUT.header_fields, parcel) | {"status": _SHIPPED, "consign_time": at}
        self._book(stockout, [self._stock.cost(place) for place in places], at, at, changes)

    def revise_cost(self, trade_id: int, at: float) -> None:
        """Raises the cost of what was shipped, as when a supplier's invoice comes late."""
        revision = self._office.books.quirks.cost_revision
        if revision == "never" or trade_id not in self.of_order:
            return
        stockout = self._read(trade_id)
        if int(stockout["status"]) >= _SHIPPED:
            costs = [round(Decimal(line["cost_price"]) * Decimal("1.03"), 4) for line in stockout["details_list"]]
            modified = unstamp(stockout["modified"]) if revision == "silent" else at
            self._book(stockout, costs, unstamp(stockout["consign_time"]), modified, {})

    def follow(self, trade_id: int, status: int, at: float) -> None:
        """Gives a shipped stock-out the later status of its order."""
        if trade_id in self.of_order and int(self._read(trade_id)["status"]) >= _SHIPPED:
            self._office.documents.change(STOCKOUT, self.of_order[trade_id], at, status=status, trade_status=status)

    def cancel(self, trade_id: int, at: float) -> None:
        """Cancels the order's stock-out, if it has one. Goods that were booked out come back, and the time stays."""
        if trade_id not in self.of_order or (stockout := self._read(trade_id))["status"] == str(_CANCELLED):
            return
        if int(stockout["status"]) >= _SHIPPED:
            for line in stockout["details_list"]:
                self._stock.move((stockout["warehouse_no"], line["spec_no"]), Decimal(line["goods_count"]), at)
            self._office.journal.strike(STOCKOUT, self.of_order[trade_id])
            self._office.journal.exceptions["zero_cost"].discard(stockout["stockout_no"])
        self._office.documents.change(STOCKOUT, self.of_order[trade_id], at, status=_CANCELLED)

    def _read(self, trade_id: int) -> Record:
        return self._office.read(STOCKOUT, self.of_order[trade_id])

    def _book(self, stockout: Record, costs: list[Decimal], shipped_at: float, at: float, changes: Record) -> None:
        journal, document = self._office.journal, (STOCKOUT, int(stockout["stockout_id"]))
        journal.strike(*document)
        lines, whole = [], Decimal(0)
        for line, unit_cost in zip(stockout["details_list"], costs, strict=True):
            cost, where = unit_cost * Decimal(line["goods_count"]), (stockout["shop_no"], line["spec_no"])
            journal.post(Posting(shipped_at, "cost", *where, cost), document=document)
            if stockout["trade_type"] == "1":  # a replacement earns nothing
                earned = total([line], "share_amount", "share_post")
                journal.post(Posting(shipped_at, "shipped_sales", *where, earned), document=document)
            if not cost:
                journal.exceptions["zero_cost"].add(stockout["stockout_no"])
            lines.append(line | {"cost_price": unit_cost, "modified": at})
            whole += cost
        self._office.documents.change(*document, at, details_list=lines, goods_total_cost=whole, **changes)
