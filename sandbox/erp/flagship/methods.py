"""Describes Flagship's methods and record types, with their fields from `contract/*.tsv`."""

import csv
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import NamedTuple

from sandbox.erp import contract
from sandbox.erp.contract import Directory, Kind, Lines

_HOUR, _MONTH = 3600, 30 * 86400
MERGE_LOG = "sales.TradeQuery.getTradeMergedLog"


class Field(NamedTuple):
    type: str  # integer, boolean, decimal, string, datetime (sent as text) or milliseconds
    only: str  # current, archive or both


Fields = dict[str, Field]


def _fields(name: str) -> Fields:
    lines = (files(__package__) / "contract" / f"{name}.tsv").read_text("utf-8").splitlines()
    return {row["name"]: Field(row["type"], row["only"]) for row in csv.DictReader(lines, delimiter="\t")}


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    books: Kind | Directory  # where the business keeps these records
    list_key: str
    header: Fields
    lines: dict[str, tuple[str, Fields]]  # by the business's name of the list: Flagship's name, and the fields
    parameters: tuple[str, ...] = ()  # beside the window and the number
    number: str = ""  # the parameter
    longest: int = _MONTH
    window: tuple[str, str] = ("start_time", "end_time")
    on_qimen: bool = True
    omits_platforms: bool = False
    is_archive: bool = False

    @property
    def stored(self) -> Kind:
        """Returns its documents as a kind whose fields are Flagship's, for a comparison with MySQL."""
        kind = self.books
        assert isinstance(kind, Kind)
        lists = [
            Lines(name, "spec_id" if kind is contract.PRODUCT else "rec_id", {kind.id_key: "integer"} | _types(fields))
            for name, (_, fields) in self.lines.items()
        ]
        return replace(
            kind,
            header_fields=_types(self.header),
            line_fields=lists[0].fields if lists else {},
            line_key=lists[0].key if lists else "",
            other_lines=tuple(lists[1:]),
        )


def _types(fields: Fields) -> dict[str, str]:
    return {
        name: {"boolean": "integer", "milliseconds": "datetime"}.get(one.type, one.type) for name, one in fields.items()
    }


def _document(name: str, kind: Kind, file: str, lines: str, sent_as: str = "details_list") -> Method:
    return Method(
        name, kind, "order", _fields(file), {kind.lines_key: (sent_as, _fields(lines))}, number=kind.number_key
    )


TRADES = replace(
    _document("sales.TradeQuery.queryWithDetail", contract.TRADE, "trade", "trade_goods", "detail_list"),
    parameters=("time_type", "status", "shop_no", "warehouse_no", "cal_share_post_amount"),
    longest=_HOUR,
    omits_platforms=True,
)
TRANSFERS = replace(
    _document("wms.stocktransfer.Manage.queryWithDetail", contract.TRANSFER, "transfer", "transfer_detail"),
    parameters=("from_warehouse_no", "to_warehouse_no", "status"),
    on_qimen=False,
)
REFUNDS = Method(
    "aftersales.refund.Refund.search",
    contract.REFUND,
    "order",
    _fields("refund"),
    {
        "refund_order_list": ("detail_list", _fields("refund_order")),
        "refund_out_goods_list": ("swap_order_detail_list", _fields("refund_out_goods")),
    },
    parameters=("shop_no",),
    number="refund_no",
    window=("modified_from", "modified_to"),
    omits_platforms=True,
)
STOCKOUTS = replace(
    _document("wms.stockout.Sales.queryWithDetail", contract.STOCKOUT, "sales_stockout", "sales_stockout_detail"),
    parameters=("status_type", "status", "shop_no"),
    longest=_HOUR,
    omits_platforms=True,
)
RETURNS = replace(
    _document("wms.stockin.Refund.queryWithDetail", contract.RETURN, "refund_stockin", "refund_stockin_detail"),
    parameters=("time_type",),
    omits_platforms=True,
)
PURCHASES = replace(
    _document(
        "purchase.PurchaseOrder.queryWithDetail", contract.PURCHASE, "purchase", "purchase_detail", "detail_list"
    ),
    parameters=("status",),
)
RECEIPTS = replace(
    _document("wms.stockin.Purchase.queryWithDetail", contract.RECEIPT, "purchase_stockin", "purchase_stockin_detail"),
    parameters=("status",),
    on_qimen=False,
)
PRODUCTS = replace(
    _document("goods.Goods.queryWithSpec", contract.PRODUCT, "goods", "goods_spec", "spec_list"),
    list_key="goods_list",
    parameters=("hide_deleted",),
)
STOCK = Method("wms.StockSpec.search2", contract.STOCK, "detail_list", _fields("stock"), {}, ("mask",), on_qimen=False)
SHOPS = Method("setting.Shop.queryShop", contract.SHOP, "details", _fields("shop"), {})
WAREHOUSES = Method(
    "setting.Warehouse.queryWarehouse",
    contract.WAREHOUSE,
    "details",
    _fields("warehouse"),
    {},
    ("hide_delete",),
    on_qimen=False,
)

DOCUMENTS = {
    one.books.name: one
    for one in (TRADES, TRANSFERS, REFUNDS, STOCKOUTS, RETURNS, PURCHASES, RECEIPTS, PRODUCTS, STOCK)
}


def _archive(method: Method, name: str, *, on_qimen: bool) -> Method:
    assert isinstance(method.books, Kind)
    parameters = tuple(one for one in method.parameters if one != "cal_share_post_amount")
    window = "start_time", "end_time"
    books = contract.ARCHIVES[method.books]
    return replace(
        method, name=name, books=books, parameters=parameters, window=window, on_qimen=on_qimen, is_archive=True
    )


ARCHIVES = {
    TRADES: _archive(TRADES, "sales.TradeQuery.queryHistoryWithDetail", on_qimen=True),
    REFUNDS: _archive(REFUNDS, "aftersales.refund.Refund.searchHistory", on_qimen=True),
    STOCKOUTS: _archive(STOCKOUTS, "wms.stockout.Sales.queryHistoryWithDetail", on_qimen=False),
    RETURNS: _archive(RETURNS, "wms.stockin.Refund.queryHisWithDetail", on_qimen=False),
}
METHODS = {one.name: one for one in (*DOCUMENTS.values(), *ARCHIVES.values(), SHOPS, WAREHOUSES)}
