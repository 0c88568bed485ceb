"""Answers one of Flagship's methods: which records its filter selects, one page of them, and the count."""

import random
from operator import attrgetter
from typing import Any

from sandbox.erp.books import Books, Entry
from sandbox.erp.contract import Directory, Kind, Record, stamp, unstamp
from sandbox.erp.flagship import methods
from sandbox.erp.flagship.methods import Method
from sandbox.erp.flagship.rendering import rendered
from sandbox.erp.flagship.translation import status_of, translated
from sandbox.erp.gate import ErpError

Filter = dict[str, Any]

_ONLY_ON_QIMEN, _NOWHERE = ("1", "2", "125"), ("39",)  # platforms
_LARGEST_PAGE = 1000
_UNLISTED = {"-1", "48", "95"}  # of the stock-outs' statuses
_SHIPPED, _CANCELLED = {"90", "110"}, {"5"}
_LOG_SECONDS = 7 * 86400
_NOT_TEXT = {
    "status_type": int,
    "time_type": int,
    "hide_delete": int,
    "hide_deleted": int,
    "mask": int,
    "cal_share_post_amount": bool,
}


class Queries:
    def __init__(self, books: Books, seed: int) -> None:
        self._books, self._quirks, self._rng = books, books.quirks, random.Random(seed)

    def answer(self, gateway: str, method: Method, asked: Filter, number: int, size: int, *, count: bool) -> Record:
        """Takes pages from 0, whichever gateway was used."""
        quirks = self._quirks
        if method.books.name in quirks.refused_streams or (method.is_archive and quirks.archive_refused):
            raise ErpError(100, "接口权限不足")
        for name, value in asked.items():
            knows_number = (
                method is methods.TRADES
                or method is methods.ARCHIVES[methods.TRADES]
                or quirks.flagship_numbers != "unknown"
            )
            known = (*method.window, *method.parameters, *[method.number] * knows_number)
            if name not in known or type(value) is not _NOT_TEXT.get(name, str):
                raise ErpError(2, name)
        if not 0 < size <= _LARGEST_PAGE:
            raise ErpError(1, "分页大小不正确")
        records = self._selected(gateway, method, asked)
        page = [] if quirks.flagship_empty_pages else records[number * size : (number + 1) * size]
        quirks.flagship_empty_pages = max(quirks.flagship_empty_pages - 1, 0)
        data: Record = {}
        if count and (number == 0 or quirks.total_count != "first_page"):
            data["total_count"] = len(records)
        elif quirks.flagship_no_count == "zero":
            data["total_count"] = 0
        if page or quirks.empty_list != "absent":
            shown = [rendered(quirks, gateway, method, self._as_asked(method, one, asked)) for one in page]
            data[method.list_key] = shown if page or quirks.empty_list == "empty" else None
        return data

    def merges(self, asked: Filter) -> Record:
        if "merges" in self._quirks.refused_streams:
            raise ErpError(100, "接口权限不足")
        start, end = self._window(asked, ("start_time", "end_time"), _LOG_SECONDS)
        start = max(start, int(self._books.now()) - _LOG_SECONDS)
        entries = [
            {
                "rec_id": place,
                "trade_id": one.id,
                "trade_no": one.number,
                "main_trade_no": one.into,
                "created": stamp(one.at),
            }
            for place, one in enumerate(self._books.merges, start=1)
            if start <= int(one.at) <= end
        ]
        return {"log_list": entries}

    def everything(self, gateway: str, method: Method) -> list[Record]:
        """Returns what a perfect reader of this gateway would end up with, if it had seen each before its archiving."""
        with self._books.lock:
            places = [
                one.books for one in (method, methods.ARCHIVES.get(method)) if one and isinstance(one.books, Kind)
            ]
            entries = [entry for kind in places for entry in self._books.entries(kind)]
        return [translated(method, one.record) for one in entries if self._is_served(gateway, method, one.record)]

    def _selected(self, gateway: str, method: Method, asked: Filter) -> list[Record]:
        if isinstance(method.books, Directory):
            records = self._books.directories.records[method.books].values()
            hides = method is methods.WAREHOUSES and asked.get("hide_delete", 1)
            return [record for record in records if not (hides and record["is_disabled"] == "1")]
        entries = self._entries(method, method.books, asked)
        entries = [one for one in entries if self._is_served(gateway, method, one.record)]
        for name in {"shop_no", "warehouse_no", "from_warehouse_no", "to_warehouse_no"} & asked.keys():
            entries = [one for one in entries if one.record.get(name) == asked[name]]
        if method is methods.PRODUCTS and asked.get("hide_deleted", 1):
            entries = [one for one in entries if str(one.record.get("deleted", 0)) == "0"]
        if method.number in asked and not entries and self._quirks.flagship_absent_number == "refused":
            raise ErpError(100, "未找到符合条件的订单")
        self._rng.shuffle(entries)
        sort = self._quirks.sort
        entries.sort(key=attrgetter(sort.removesuffix("_descending")), reverse=sort.endswith("_descending"))
        return [one.record for one in entries]

    def _entries(self, method: Method, kind: Kind, asked: Filter) -> list[Entry]:
        is_order = kind.name == methods.TRADES.books.name
        if (number := asked.get(method.number)) and (is_order or self._quirks.flagship_numbers == "replace_the_window"):
            return [] if self._quirks.look_ups_find_nothing else self._books.numbered(kind, number)
        window = self._window(asked, method.window, method.longest)
        statuses = set(asked["status"].split(",")) if "status" in asked else None
        if kind.name == methods.STOCKOUTS.books.name:
            entries, statuses = self._stockouts(method, kind, window, asked.get("status_type", 0), statuses)
        else:
            entries = self._books.modified_between(kind, *window)
        return [
            one
            for one in entries
            if (statuses is None or status_of(kind.name, one.record) in statuses)
            and number in (None, one.record.get(kind.number_key))
        ]

    def _stockouts(
        self, method: Method, kind: Kind, window: tuple[int, int], status_type: int, statuses: set[str] | None
    ) -> tuple[list[Entry], set[str] | None]:
        if status_type == 3 and method.is_archive:
            raise ErpError(1, "status_type 不正确")
        if statuses and statuses & _UNLISTED and self._quirks.unlisted_statuses == "refused":
            raise ErpError(100, "出库单状态不正确")
        if status_type == 0 or (status_type == 3 and not statuses):
            return self._books.dated_between(kind, "consign_time", *window), _SHIPPED
        entries = self._books.modified_between(kind, *window)
        in_progress = {status_of(kind.name, one.record) for one in entries} - _SHIPPED - _CANCELLED
        return entries, {1: _CANCELLED, 2: in_progress}.get(status_type, statuses)

    def _window(self, asked: Filter, names: tuple[str, str], longest: int) -> tuple[int, int]:
        if not all(name in asked for name in names):
            raise ErpError(100, "参数中必须包含起止时间")
        try:
            start, end = (unstamp(asked[name]) for name in names)
        except ValueError:
            raise ErpError(100, "Unparseable date") from None
        if end - start > min(longest, self._quirks.trade_window_seconds if longest == 3600 else longest):
            raise ErpError(100, "您的查询时间过宽,查询时间不能大于60分钟")
        return start, end - (self._quirks.end_time == "exclusive")

    def _is_served(self, gateway: str, method: Method, record: Record) -> bool:
        platform = record.get("platform_id")
        if record.get("shop_no") in self._quirks.hidden_shops or (method.omits_platforms and platform in _NOWHERE):
            return False
        if gateway == "qimen":
            return (
                not method.omits_platforms
                or platform in _ONLY_ON_QIMEN
                or self._quirks.flagship_qimen_has_all_platforms
            )
        return not (method.omits_platforms and platform in _ONLY_ON_QIMEN)

    def _as_asked(self, method: Method, record: Record, asked: Filter) -> Record:
        document = translated(method, record)
        if method is methods.STOCK and asked.get("mask") not in (2, 3):
            del document["cost_price"]
        if method is methods.TRADES and not asked.get("cal_share_post_amount"):
            document["goods_list"] = [line | {"share_post_price": "0"} for line in document["goods_list"]]
        return document
