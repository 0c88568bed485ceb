"""Decides which documents a query selects, by its number or its window and filters, and which of their lines."""

from collections.abc import Callable
from decimal import Decimal

from sandbox.erp.books import Books, Entry
from sandbox.erp.contract import (
    PRODUCT,
    PURCHASE,
    RECEIPT,
    REFUND,
    RETURN,
    STOCK,
    STOCKOUT,
    TRADE,
    TRANSFER,
    Kind,
    Record,
    stamp,
    unstamp,
)
from sandbox.erp.gate import ErpError

Parameters = dict[str, str]

_MOST_SHOP_NOS = 20
_SHIPPED = 95
_LISTED_STATUSES = {"5", "55", "95", "105", "110", "113"}  # those that the description of the stock-outs' filter names
_REFUND_TIMES = {"1": "finish_time", "2": "created"}
_WAREHOUSE_DOCUMENTS = (STOCKOUT.name, RETURN.name, RECEIPT.name)


class Selection:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._quirks = books.quirks
        self._windows: dict[str, Callable[[Kind, Parameters], list[Entry]]] = {
            TRANSFER.name: self._transfers,
            REFUND.name: self._refunds,
            STOCKOUT.name: self._stockouts,
            RECEIPT.name: self._receipts,
            STOCK.name: self._stock,
        }

    def matching(self, kind: Kind, parameters: Parameters) -> list[Entry]:
        entries = self._looked_up(kind, parameters)
        if entries is None:
            entries = _filtered(kind, parameters, self._windows.get(kind.name, self._modified)(kind, parameters))
        elif self._quirks.look_ups_find_nothing:
            return []
        if kind is PRODUCT and parameters.get("deleted") != "1":
            return [entry for entry in entries if not _is_deleted(entry.record)]
        return self._without_deleted_stock(parameters, entries) if kind is STOCK else entries

    def lines(self, kind: Kind, record: Record, parameters: Parameters) -> Record:
        """Returns the record with the lines that this query gets."""
        if not isinstance(lines := record.get(kind.lines_key), list):
            return record
        if kind is PRODUCT:
            return record | {kind.lines_key: self._skus(lines, parameters)}
        if kind.name == STOCKOUT.name and self._quirks.lines_per_bin and parameters.get("is_no_position") != "1":
            return record | {kind.lines_key: [part for line in lines for part in _by_bin(line)]}
        return record

    def _looked_up(self, kind: Kind, parameters: Parameters) -> list[Entry] | None:
        """Returns what a number in the query finds, whatever its window, or None if it has no number."""
        is_from_warehouse = kind.name in _WAREHOUSE_DOCUMENTS
        if is_from_warehouse and not self._quirks.warehouse_look_ups:
            return None
        if kind is PRODUCT and (code := parameters.get("spec_no")):
            return [entry for entry in self._books.entries(kind) if code in _sku_codes(entry.record)]
        fields = {kind.number_key: kind.number_key} | kind.look_ups
        name = next((name for name in fields if parameters.get(name)), None)
        if name is None:
            return None
        entries = self._books.numbered(kind, parameters[name], fields[name])
        if is_from_warehouse and self._quirks.look_ups_keep_default_status:
            if kind.name == STOCKOUT.name:
                entries = self._with_stockout_status(entries, self._statuses(parameters))
            return _filtered(kind, parameters, entries)
        return _filtered(kind, parameters, entries) if kind is STOCK else entries

    def _modified(self, kind: Kind, parameters: Parameters) -> list[Entry]:
        return self._books.modified_between(kind, *self._window(kind, parameters))

    def _transfers(self, kind: Kind, parameters: Parameters) -> list[Entry]:
        entries = self._modified(kind, parameters)
        names_a_warehouse = parameters.get("from_warehouse_no") or parameters.get("to_warehouse_no")
        if self._quirks.unfiltered_transfers_refused and not names_a_warehouse:
            raise ErpError(2900, "缺少必填参数")
        return entries

    def _refunds(self, kind: Kind, parameters: Parameters) -> list[Entry]:
        if (time_type := parameters.get("time_type") or "0") == "0":
            entries = self._modified(kind, parameters)
        elif time_type in _REFUND_TIMES:
            entries = self._books.dated_between(kind, _REFUND_TIMES[time_type], *self._window(kind, parameters))
        else:
            raise ErpError(2830, "时间类型不正确")
        if self._quirks.cancelled_refunds_hidden and not parameters.get("process_status"):
            return [entry for entry in entries if entry.record.get("process_status") != "10"]
        return entries

    def _stockouts(self, kind: Kind, parameters: Parameters) -> list[Entry]:
        quirks, statuses = self._quirks, self._statuses(parameters)
        by_modified = parameters.get("is_by_modified") == "1" and quirks.is_by_modified == "honoured"
        if statuses:
            by_modified |= int(statuses[0]) < _SHIPPED
        elif by_modified and quirks.is_by_modified_alone == "every_status":
            return self._modified(kind, parameters)
        elif quirks.is_by_modified_alone == "ignored":
            by_modified = False
        if by_modified:
            return self._with_stockout_status(self._modified(kind, parameters), statuses)
        shipped = self._books.dated_between(kind, "consign_time", *self._window(kind, parameters))
        return self._with_stockout_status(shipped, statuses)

    def _statuses(self, parameters: Parameters) -> list[str]:
        statuses = parameters["status"].split(",") if parameters.get("status") else []
        if (
            not all(map(str.isdecimal, statuses))
            or (len(statuses) > 1 and self._quirks.status_lists == "refused")
            or (set(statuses) - _LISTED_STATUSES and self._quirks.unlisted_statuses == "refused")
        ):
            raise ErpError(2830, "出库单状态不正确")
        return statuses if self._quirks.status_lists == "honoured" else statuses[:1]

    def _with_stockout_status(self, entries: list[Entry], statuses: list[str]) -> list[Entry]:
        if statuses:
            wanted = set(statuses) & _LISTED_STATUSES if self._quirks.unlisted_statuses == "empty" else set(statuses)
        elif self._quirks.shipped_statuses == "from_95":
            wanted = {str(status) for status in range(_SHIPPED, 128)}
        else:
            wanted = {"95", "110"}
        return [entry for entry in entries if str(entry.record.get("status")) in wanted]

    def _receipts(self, kind: Kind, parameters: Parameters) -> list[Entry]:
        if self._quirks.receipt_window == "receipt":
            return self._modified(kind, parameters)
        purchases = (entry.record["purchase_no"] for entry in self._modified(PURCHASE, parameters))
        return [entry for number in purchases for entry in self._books.numbered(kind, number, "purchase_no")]

    def _stock(self, kind: Kind, parameters: Parameters) -> list[Entry]:
        if parameters.get("warehouse_no") and not any(map(parameters.get, kind.window_parameters)):
            now = int(self._books.now())
            return self._books.modified_between(kind, now - 3600, now)
        return self._modified(kind, parameters)

    def _without_deleted_stock(self, parameters: Parameters, entries: list[Entry]) -> list[Entry]:
        # The first parameter takes rows away when it is 1, and the second adds some.
        if parameters.get("is_deleted", "1" if self._quirks.deleted_stock_rows == "hidden" else "0") == "1":
            entries = [entry for entry in entries if entry.record.get("is_deleted") != "1"]
        if parameters.get("spec_is_deleted") == "1":
            return entries
        deleted = {
            sku.get("spec_no")
            for product in self._books.entries(PRODUCT)
            for sku in product.record.get(PRODUCT.lines_key, [])
            if _is_deleted(product.record) or _is_deleted(sku)
        }
        return [entry for entry in entries if entry.record.get("spec_no") not in deleted]

    def _skus(self, skus: list[Record], parameters: Parameters) -> list[Record]:
        if parameters.get("deleted") != "1":
            skus = [sku for sku in skus if not _is_deleted(sku)]
        if self._quirks.spec_list == "whole" or parameters.get("goods_no"):
            return skus
        if code := parameters.get("spec_no"):
            return [sku for sku in skus if sku.get("spec_no") == code]
        first, last = map(stamp, self._window(PRODUCT, parameters))
        return [sku for sku in skus if first <= sku.get("spec_modified", "") <= last]

    def _window(self, kind: Kind, parameters: Parameters) -> tuple[int, int]:
        try:
            start, end = (unstamp(parameters[name]) for name in kind.window_parameters)
        except (KeyError, ValueError):
            raise ErpError(2160, "起止时间缺失或格式不正确") from None
        if start > end or (start == end and self._quirks.equal_bounds_refused):
            raise ErpError(2105, "开始时间必须早于结束时间")
        if end - start >= (self._quirks.trade_window_seconds if kind.name == TRADE.name else 30 * 86400):
            raise ErpError(2180, "查询时间跨度过大")
        if self._quirks.future_end_refused and end > self._books.now():
            raise ErpError(2150, "结束时间不能大于当前时间")
        return start, end - (self._quirks.end_time == "exclusive")


def _filtered(kind: Kind, parameters: Parameters, entries: list[Entry]) -> list[Entry]:
    filters = kind.default_filters | {name: parameters[name] for name in kind.filters if parameters.get(name)}
    for name, value in filters.items():
        codes = value.split(",") if name == "shop_nos" else [value]
        if len(codes) > _MOST_SHOP_NOS:
            raise ErpError(2830, "店铺编号过多")
        field = kind.filtered_fields.get(name, name)
        entries = [entry for entry in entries if entry.record.get(field) in codes]
    return entries


def _is_deleted(record: Record) -> bool:
    return str(record.get("deleted", 0)) != "0"


def _sku_codes(product: Record) -> list[str]:
    return [sku.get("spec_no") for sku in product.get(PRODUCT.lines_key, [])]


def _by_bin(line: Record) -> list[Record]:
    """Returns a line of several units as two rows, which repeat its id and its amounts."""
    count = Decimal(line.get("goods_count", 0))
    if count < 2:
        return [line]
    return [line | {"position_id": bin_id, "goods_count": f"{n:.4f}"} for bin_id, n in (("1", 1), ("2", count - 1))]
