"""Describes the ERP's record types, with their fields from `contract/*.tsv`."""

import csv
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from importlib.resources import files
from typing import Any, NamedTuple

Record = dict[str, Any]

CHINA = timezone(timedelta(hours=8))
NO_DATE = "0000-00-00 00:00:00"
_TAOBAO, _TAOBAO_DISTRIBUTION, _PINDUODUO = "1", "2", "39"
_BLANKS = {"integer": "0", "decimal": "0.0000", "datetime": NO_DATE, "string": ""}


def stamp(second: float) -> str:
    return f"{datetime.fromtimestamp(second, CHINA):%Y-%m-%d %H:%M:%S}"


def unstamp(text: str) -> int:
    return int(datetime.strptime(text, "%Y-%m-%d %H:%M:%S").replace(tzinfo=CHINA).timestamp())


def _fields(name: str) -> dict[str, str]:
    """Returns each field's type: `integer`, `decimal`, `datetime` or `string`."""
    lines = (files("sandbox.erp") / "contract" / f"{name}.tsv").read_text("utf-8").splitlines()
    kinds = {row["name"]: row["type"].split(";")[0] for row in csv.DictReader(lines, delimiter="\t")}
    return {name: kind for name, kind in kinds.items() if kind != "list"}


def blank(fields: dict[str, str]) -> Record:
    return {name: _BLANKS[kind] for name, kind in fields.items()}


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    file: str
    method: str
    list_key: str
    id_key: str
    number_key: str
    lines_key: str
    filters: tuple[str, ...]
    header_fields: dict[str, str]
    line_fields: dict[str, str]
    time_key: str = "modified"
    window_parameters: tuple[str, str] = ("start_time", "end_time")
    default_filters: dict[str, str] = field(default_factory=dict)  # apply unless the query says otherwise
    filtered_fields: dict[str, str] = field(default_factory=dict)  # for each filter that is not named after its field
    look_ups: dict[str, str] = field(default_factory=dict)  # other parameters that replace the window, and their fields
    time_copies: tuple[str, ...] = ()  # fields that repeat `time_key` under another name
    line_key: str = "rec_id"
    other_lines: tuple["Lines", ...] = ()
    only_on_qimen: tuple[str, ...] = (_TAOBAO, _TAOBAO_DISTRIBUTION)  # platforms

    @property
    def line_lists(self) -> tuple["Lines", ...]:
        return (Lines(self.lines_key, self.line_key, self.line_fields), *self.other_lines) if self.lines_key else ()


class Lines(NamedTuple):
    name: str
    key: str
    fields: dict[str, str]


@dataclass(frozen=True, eq=False)
class Directory:
    name: str
    file: str
    method: str
    list_key: str
    key: str
    fields: dict[str, str]


Endpoint = Kind | Directory

SHOP = Directory("shops", "shop.php", "wdt.shop.query", "shoplist", "shop_no", _fields("shop"))
WAREHOUSE = Directory(
    "warehouses", "warehouse_query.php", "wdt.warehouse.query", "warehouses", "warehouse_no", _fields("warehouse")
)
TRADE = Kind(
    "trades",
    "trade_query.php",
    "wdt.trade.query",
    "trades",
    "trade_id",
    "trade_no",
    "goods_list",
    ("shop_no", "shop_nos", "warehouse_no", "status"),
    _fields("trade"),
    _fields("trade_goods"),
    filtered_fields={"shop_nos": "shop_no", "status": "trade_status"},
)
TRANSFER = Kind(
    "transfers",
    "stock_transfer_query.php",
    "wdt.stock.transfer.query",
    "transfer_list",
    "transfer_id",
    "transfer_no",
    "details_list",
    ("from_warehouse_no", "to_warehouse_no", "status"),
    _fields("transfer"),
    _fields("transfer_detail"),
)
ARCHIVED_TRADE = replace(
    TRADE, file="his_trade_query.php", method="wdt.his.trade.query", filters=("shop_no", "warehouse_no", "status")
)
REFUND = Kind(
    "refunds",
    "refund_query.php",
    "wdt.refund.query",
    "refunds",
    "refund_id",
    "refund_no",
    "refund_order_list",
    ("shop_no", "shop_nos", "process_status", "logistics_no"),
    _fields("refund"),
    _fields("refund_order"),
    filtered_fields={"shop_nos": "shop_no"},
    look_ups={"src_refund_no": "src_no", "trade_no": "sales_tid", "tid": "tid"},
    line_key="order_id",
    other_lines=(Lines("refund_out_goods_list", "rec_id", _fields("refund_out_goods")),),
    only_on_qimen=(_TAOBAO, _TAOBAO_DISTRIBUTION, _PINDUODUO),
)
STOCKOUT = Kind(
    "stockouts",
    "stockout_order_query_trade.php",
    "wdt.stockout.order.query.trade",
    "stockout_list",
    "stockout_id",
    "stockout_no",
    "details_list",
    ("shop_no", "warehouse_no"),  # `status` also decides what the window selects on, so it has rules of its own
    _fields("sales_stockout"),
    _fields("sales_stockout_detail"),
    look_ups={"src_order_no": "src_order_no"},
    only_on_qimen=(_TAOBAO, _PINDUODUO),
)
RETURN = Kind(
    "returns",
    "stockin_order_query_refund.php",
    "wdt.stockin.order.query.refund",
    "stockin_list",
    "stockin_id",
    "stockin_no",
    "details_list",
    ("shop_no", "warehouse_no", "status"),
    _fields("refund_stockin"),
    _fields("refund_stockin_detail"),
    default_filters={"status": "80"},
    look_ups={"src_order_no": "src_order_no"},
    time_copies=("stockin_time",),
    only_on_qimen=REFUND.only_on_qimen,
)
PURCHASE = Kind(
    "purchases",
    "purchase_order_query.php",
    "wdt.purchase.order.query",
    "purchase_list",
    "purchase_id",
    "purchase_no",
    "details_list",
    ("warehouse_no", "status"),
    _fields("purchase"),
    _fields("purchase_detail"),
    look_ups={"outer_no": "outer_no"},
)
RECEIPT = Kind(
    "receipts",
    "stockin_order_query_purchase.php",
    "wdt.stockin.order.query.purchase",
    "stockin_list",
    "stockin_id",
    "stockin_no",
    "details_list",
    ("warehouse_no", "status"),
    _fields("purchase_stockin"),
    _fields("purchase_stockin_detail"),
    default_filters={"status": "80"},
    look_ups={"src_order_no": "src_order_no"},
    time_copies=("stockin_time",),
)
PRODUCT = Kind(
    "products",
    "goods_query.php",
    "wdt.goods.query",
    "goods_list",
    "goods_id",
    "goods_no",
    "spec_list",
    (),
    _fields("goods"),
    _fields("goods_spec"),
    time_copies=("goods_modified",),
    line_key="spec_id",
)
# The ERP does not show a stock row's id, and a SKU's code finds one row for each warehouse.
STOCK = Kind(
    "stock",
    "stock_query.php",
    "wdt.stock.query",
    "stocks",
    "rec_id",
    "spec_no",
    "",
    ("warehouse_no",),
    _fields("stock"),
    {},
)
ARCHIVED_REFUND = replace(REFUND, file=f"his_{REFUND.file}", method="wdt.his.refund.query")
ARCHIVED_STOCKOUT = replace(STOCKOUT, file=f"his_{STOCKOUT.file}", method="wdt.his.stockout.order.query.trade")
ARCHIVED_RETURN = replace(RETURN, file=f"his_{RETURN.file}", method="")  # Qimen has no such method
ARCHIVES = {TRADE: ARCHIVED_TRADE, REFUND: ARCHIVED_REFUND, STOCKOUT: ARCHIVED_STOCKOUT, RETURN: ARCHIVED_RETURN}

KINDS = (TRADE, TRANSFER)  # these are read unless they are turned off
OPTIONAL_KINDS = (REFUND, STOCKOUT, RETURN, PURCHASE, RECEIPT, PRODUCT, STOCK)
ALL_KINDS = (*KINDS, *OPTIONAL_KINDS)
BOOKS = (*ALL_KINDS, *ARCHIVES.values())
DIRECTORIES = (SHOP, WAREHOUSE)
ENDPOINTS: tuple[Endpoint, ...] = (*BOOKS, *DIRECTORIES)
