"""Describes the ERP's record types, with their fields from `contract/*.tsv`."""

import csv
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from importlib.resources import files
from typing import Any

Record = dict[str, Any]

CHINA = timezone(timedelta(hours=8))
NO_DATE = "0000-00-00 00:00:00"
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
KINDS = (TRADE, TRANSFER)
BOOKS = (*KINDS, ARCHIVED_TRADE)
DIRECTORIES = (SHOP, WAREHOUSE)
ENDPOINTS: tuple[Endpoint, ...] = (*BOOKS, *DIRECTORIES)
