"""The streams. Each one's fields are declared once, in its Avro schema."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from core.avro import Schema, newest_schema

LINE_KEY = "rec_id"


@dataclass(frozen=True, eq=False)
class Stream:
    name: str
    endpoints: Mapping[str, str]  # by gateway
    archive_endpoints: Mapping[str, str]
    reply_list: str
    fixed_parameters: Mapping[str, str]
    filters: tuple[str, ...]
    longest_window: int
    page_size: int
    key: str
    number: str
    status: str
    amount: str  # what `verify` adds up
    line_list: str
    table: str

    @property
    def line_table(self) -> str:
        return f"{self.table}_{self.line_list}"

    @property
    def schema(self) -> Schema:
        return newest_schema(self.name)

    @cached_property
    def header_columns(self) -> dict[str, str]:
        """Column name to SQL type."""
        return _columns(self.schema.source)

    @cached_property
    def line_columns(self) -> dict[str, str]:
        lines = next(field for field in self.schema.source["fields"] if field["name"] == self.line_list)
        return _columns(lines["type"]["items"])


def _columns(record: dict[str, Any]) -> dict[str, str]:
    return {field["name"]: field["sql"] for field in record["fields"] if "sql" in field}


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
)

STREAMS = {stream.name: stream for stream in (TRADES, TRANSFERS)}
