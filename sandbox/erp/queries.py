"""Answers a query: its window, filters and page, and each record as the gateway shows it."""

import base64
import random
from operator import attrgetter
from typing import Any

from sandbox.erp.books import Books, Entry
from sandbox.erp.contract import ARCHIVED_TRADE, SHOP, TRADE, TRANSFER, Directory, Endpoint, Kind, Record, unstamp
from sandbox.erp.gate import ErpError
from sandbox.erp.oddities import refuse_if_odd, spoiled_if_odd

_PLATFORMS_ONLY_ON_QIMEN = ("1", "2")
_WITHHELD_BY_QIMEN = (
    "buyer_nick",
    "pay_account",
    "receiver_name",
    "receiver_address",
    "receiver_mobile",
    "receiver_telno",
    "id_card",
)
_PAYMENT_FIELDS = ("pay_id", "pay_status", "pay_time")
_MOST_SHOP_NOS = 20


class Queries:
    def __init__(self, books: Books, seed: int) -> None:
        self._books = books
        self._quirks = books.quirks
        self._rng = random.Random(seed)

    def answer(self, gateway: str, kind: Endpoint, parameters: dict[str, str]) -> dict[str, Any]:
        quirks = self._quirks
        if quirks.bare_replies:
            quirks.bare_replies -= 1
            return {}
        if self._is_refused(kind):
            raise ErpError(9003, "没有该接口的权限")  # an invented code
        number, size = self._page(kind, parameters)
        page = slice(number * size, (number + 1) * size)
        if isinstance(kind, Directory):
            records = self._listed(kind, parameters)
            shown = [_typed(record, kind.fields, self._sends_numbers(gateway)) for record in records[page]]
        else:
            entries = [entry for entry in self._matching(kind, parameters) if _served(gateway, entry)]
            if quirks.hidden_shops:
                entries = [entry for entry in entries if entry.record.get("shop_no") not in quirks.hidden_shops]
            records = [entry.record for entry in self._sorted(entries)]
            refuse_if_odd(quirks, kind, records)
            sent = [record for record in records[page] if record.get(kind.number_key) not in quirks.never_sent]
            shown = [self.shown(gateway, kind, record, parameters.get("src") == "1") for record in sent]
            shown = [spoiled_if_odd(quirks, kind, record) for record in shown]

        result: dict[str, Any] = {}
        counted = (kind is not SHOP or quirks.shops_counted) and (records or quirks.empty_counted)
        if counted and (number == 0 or quirks.total_count != "first_page"):
            total = 0 if page.stop >= len(records) and quirks.total_count == "zero_on_last_page" else len(records)
            total = min(total, quirks.count_cap or total)
            result["total_count"] = str(total) if quirks.count_as_text else total
        if shown or quirks.empty_list != "absent":
            result[kind.list_key] = shown if shown or quirks.empty_list == "empty" else None
        return {quirks.result_under: result} if quirks.result_under else result

    def everything(self, gateway: str, kind: Kind) -> list[Record]:
        """Returns what a perfect reader of this gateway would end up with."""
        with self._books.lock:
            entries = self._books.entries(kind) + (self._books.entries(ARCHIVED_TRADE) if kind is TRADE else [])
        return [self.shown(gateway, kind, entry.record) for entry in entries if _served(gateway, entry)]

    def _is_refused(self, kind: Endpoint) -> bool:
        if isinstance(kind, Directory):
            return self._quirks.directories_refused
        return {TRANSFER: self._quirks.transfers_refused, ARCHIVED_TRADE: self._quirks.archive_refused}.get(kind, False)

    def _listed(self, directory: Directory, parameters: dict[str, str]) -> list[Record]:
        records = self._books.directories.records[directory].values()
        return [record for record in records if record["is_disabled"] == parameters.get("is_disabled", "0")]

    def _sends_numbers(self, gateway: str) -> bool:
        return gateway == "qimen" and self._quirks.qimen_integers_as_numbers

    def _matching(self, kind: Kind, parameters: dict[str, str]) -> list[Entry]:
        if number := parameters.get(kind.number_key):  # overrides the window and every filter
            return [] if self._quirks.look_ups_find_nothing else self._books.numbered(kind, number)
        start, end = self._window(kind, parameters)
        filters = kind.default_filters | {name: parameters[name] for name in kind.filters if parameters.get(name)}
        if kind is TRANSFER and not filters.keys() - {"status"} and self._quirks.unfiltered_transfers_refused:
            raise ErpError(2900, "缺少必填参数")
        entries = self._books.modified_between(kind, start, end)
        for name, value in filters.items():
            codes = value.split(",") if name == "shop_nos" else [value]
            if len(codes) > _MOST_SHOP_NOS:
                raise ErpError(2830, "店铺编号过多")
            field = kind.filtered_fields.get(name, name)
            entries = [entry for entry in entries if entry.record.get(field) in codes]
        return entries

    def _window(self, kind: Kind, parameters: dict[str, str]) -> tuple[int, int]:
        try:
            start, end = (unstamp(parameters[name]) for name in kind.window_parameters)
        except (KeyError, ValueError):
            raise ErpError(2160, "起止时间缺失或格式不正确") from None
        if start > end or (start == end and self._quirks.equal_bounds_refused):
            raise ErpError(2105, "开始时间必须早于结束时间")
        if end - start >= (self._quirks.trade_window_seconds if kind in (TRADE, ARCHIVED_TRADE) else 30 * 86400):
            raise ErpError(2180, "查询时间跨度过大")
        if self._quirks.future_end_refused and end > self._books.now():
            raise ErpError(2150, "结束时间不能大于当前时间")
        return start, end - (self._quirks.end_time == "exclusive")

    def _page(self, kind: Endpoint, parameters: dict[str, str]) -> tuple[int, int]:
        cap = self._quirks.transfer_page_cap if kind is TRANSFER else self._quirks.trade_page_cap
        cap = self._quirks.directory_page_cap if isinstance(kind, Directory) else cap
        number, size = parameters.get("page_no", "0"), parameters.get("page_size", str(min(cap, 40)))
        if not number.isdecimal():
            raise ErpError(2830, "页号不正确")
        largest = cap if self._quirks.oversized_page == "refused" else 100
        if not size.isdecimal() or not 1 <= int(size) <= largest:
            raise ErpError(2220, "分页大小不正确")
        return int(number), min(int(size), cap)

    def _sorted(self, entries: list[Entry]) -> list[Entry]:
        sort = self._quirks.sort
        self._rng.shuffle(entries)
        return sorted(entries, key=attrgetter(sort.removesuffix("_descending")), reverse=sort.endswith("_descending"))

    def shown(self, gateway: str, kind: Kind, record: Record, payments: bool = True) -> Record:
        numbers = self._sends_numbers(gateway)
        hidden: tuple[str, ...] = () if payments else _PAYMENT_FIELDS
        if kind is TRANSFER:
            hidden = () if self._quirks.transfer_line_ids else ("rec_id", "transfer_id")
        shown = _typed(record, kind.header_fields, numbers)
        if isinstance(lines := record.get(kind.lines_key), list):
            shown[kind.lines_key] = [
                _typed(line, kind.line_fields, numbers, hidden) if isinstance(line, dict) else line for line in lines
            ]
        if gateway == "qimen" and record.get("platform_id") in _PLATFORMS_ONLY_ON_QIMEN:
            self._withhold(shown)
        return shown

    def _withhold(self, shown: Record) -> None:
        style = self._quirks.qimen_private_fields
        for name in _WITHHELD_BY_QIMEN:
            value = shown.pop(name, "")
            if style == "starred":
                shown[name] = value[:1] + "*" * len(value[1:])
            elif style == "ciphertext":
                shown[name] = base64.b64encode(value.encode() * 40).decode()
            elif style == "empty":
                shown[name] = ""


def _served(gateway: str, entry: Entry) -> bool:
    return gateway == "qimen" or entry.record.get("platform_id") not in _PLATFORMS_ONLY_ON_QIMEN


def _typed(record: Record, fields: dict[str, str], numbers: bool, hidden: tuple[str, ...] = ()) -> Record:
    return {
        name: int(value) if numbers and fields.get(name) == "integer" and str(value).isdecimal() else value
        for name, value in record.items()
        if name not in hidden
    }
