"""The streams. Each one's fields are declared once, in its Avro schema."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from core.model.avro import Schema, newest_schema

LINE_KEY = "rec_id"
LINE_COUNT = "goods_type_count"  # on the header

Field = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Declaration:
    """What every stream has: an endpoint, a topic and a table."""

    name: str
    endpoints: Mapping[str, str]  # by gateway
    reply_list: str
    page_size: int
    key: str
    table: str

    @property
    def schema(self) -> Schema:
        return newest_schema(self.name)

    @cached_property
    def header_fields(self) -> list[Field]:
        return _fields(self.schema.source)

    @cached_property
    def header_columns(self) -> dict[str, str]:
        """Column name to SQL type."""
        return {field["name"]: field["sql"] for field in self.header_fields}


@dataclass(frozen=True, eq=False)
class Directory(Declaration):
    """A stream that is read whole, and that orders refer to by its key."""


@dataclass(frozen=True, eq=False)
class Stream(Declaration):
    """A stream of orders, read by time windows."""

    archive_endpoints: Mapping[str, str]
    fixed_parameters: Mapping[str, str]
    filters: tuple[str, ...]
    longest_window: int
    number: str
    status: str
    amount: str  # what `verify` adds up
    line_list: str
    references: Mapping[str, Directory]  # by header column

    @property
    def line_table(self) -> str:
        return f"{self.table}_{self.line_list}"

    @cached_property
    def line_fields(self) -> list[Field]:
        lines = next(field for field in self.schema.source["fields"] if field["name"] == self.line_list)
        return _fields(lines["type"]["items"])

    @cached_property
    def line_columns(self) -> dict[str, str]:
        return {field["name"]: field["sql"] for field in self.line_fields}


def _fields(record: dict[str, Any]) -> list[Field]:
    return [field for field in record["fields"] if "sql" in field]


SHOPS = Directory(
    name="shops",
    endpoints={"direct": "shop.php", "qimen": "wdt.shop.query"},
    reply_list="shoplist",
    page_size=30,  # the lowest cap of any release
    key="shop_no",
    table="shop",
)

WAREHOUSES = Directory(
    name="warehouses",
    endpoints={"direct": "warehouse_query.php", "qimen": "wdt.warehouse.query"},
    reply_list="warehouses",
    page_size=30,
    key="warehouse_no",
    table="warehouse",
)

TRADES = Stream(
    name="trades",
    endpoints={"direct": "trade_query.php", "qimen": "wdt.trade.query"},
    archive_endpoints={"direct": "his_trade_query.php", "qimen": "wdt.his.trade.query"},
    reply_list="trades",
    fixed_parameters={"src": "1"},  # adds the payment fields to lines
    filters=("shop_no",),
    longest_window=3600,
    page_size=100,
    key="trade_id",
    number="trade_no",
    status="trade_status",
    amount="receivable",
    line_list="goods_list",
    table="sales_trade",
    references={"shop_no": SHOPS, "warehouse_no": WAREHOUSES},
)

TRANSFERS = Stream(
    name="transfers",
    endpoints={"direct": "stock_transfer_query.php", "qimen": "wdt.stock.transfer.query"},
    archive_endpoints={},
    reply_list="transfer_list",
    fixed_parameters={},
    filters=("from_warehouse_no", "to_warehouse_no"),
    longest_window=30 * 86400,
    page_size=30,  # Qimen's cap; the direct gateway may allow 100
    key="transfer_id",
    number="transfer_no",
    status="status",
    amount="goods_count",
    line_list="details_list",
    table="stock_transfer",
    references={"from_warehouse_no": WAREHOUSES, "to_warehouse_no": WAREHOUSES},
)

STREAMS = {stream.name: stream for stream in (TRADES, TRANSFERS)}
DIRECTORIES = {directory.name: directory for directory in (SHOPS, WAREHOUSES)}
SOURCES: dict[str, Declaration] = {**STREAMS, **DIRECTORIES}
