"""Answers a query with one page of what it selects, and the count."""

import random
from operator import attrgetter
from typing import Any

from sandbox.erp.books import Books, Entry
from sandbox.erp.contract import ARCHIVES, SHOP, TRANSFER, Directory, Endpoint, Kind, Record
from sandbox.erp.gate import ErpError
from sandbox.erp.oddities import refuse_if_odd, spoiled_if_odd
from sandbox.erp.rendering import Rendering
from sandbox.erp.selection import Selection


class Queries:
    def __init__(self, books: Books, seed: int) -> None:
        self._books = books
        self._quirks = books.quirks
        self._rng = random.Random(seed)
        self._selection = Selection(books)
        self._rendering = Rendering(books.quirks)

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
            shown = [self._rendering.listing(gateway, kind, record) for record in records[page]]
        else:
            entries = [entry for entry in self._selection.matching(kind, parameters) if _served(gateway, kind, entry)]
            if quirks.hidden_shops:
                entries = [entry for entry in entries if entry.record.get("shop_no") not in quirks.hidden_shops]
            records = [entry.record for entry in self._sorted(entries)]
            refuse_if_odd(quirks, kind, records)
            sent = [record for record in records[page] if record.get(kind.number_key) not in quirks.never_sent]
            sent = [self._selection.lines(kind, record, parameters) for record in sent]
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
            entries = self._books.entries(kind) + (self._books.entries(ARCHIVES[kind]) if kind in ARCHIVES else [])
        return [self.shown(gateway, kind, entry.record) for entry in entries if _served(gateway, kind, entry)]

    def _is_refused(self, kind: Endpoint) -> bool:
        quirks = self._quirks
        return (
            kind.name in quirks.refused_streams
            or (quirks.directories_refused and isinstance(kind, Directory))
            or (quirks.transfers_refused and kind is TRANSFER)
            or (quirks.archive_refused and kind in ARCHIVES.values())
        )

    def _listed(self, directory: Directory, parameters: dict[str, str]) -> list[Record]:
        records = self._books.directories.records[directory].values()
        return [record for record in records if record["is_disabled"] == parameters.get("is_disabled", "0")]

    def _page(self, kind: Endpoint, parameters: dict[str, str]) -> tuple[int, int]:
        cap = self._page_cap(kind)
        number, size = parameters.get("page_no", "0"), parameters.get("page_size", str(min(cap, 40)))
        if not number.isdecimal():
            raise ErpError(2830, "页号不正确")
        largest = cap if self._quirks.oversized_page == "refused" else 100
        if not size.isdecimal() or not 1 <= int(size) <= largest:
            raise ErpError(2220, "分页大小不正确")
        return int(number), min(int(size), cap)

    def _page_cap(self, kind: Endpoint) -> int:
        quirks = self._quirks
        return {
            "transfers": quirks.transfer_page_cap,
            "refunds": quirks.refund_page_cap,
            "stockouts": quirks.stockout_page_cap,
            "returns": quirks.stockin_page_cap,
            "purchases": quirks.purchase_page_cap,
            "receipts": quirks.stockin_page_cap,
            "products": quirks.product_page_cap,
            "stock": quirks.stock_page_cap,
        }.get(kind.name, quirks.directory_page_cap if isinstance(kind, Directory) else quirks.trade_page_cap)

    def _sorted(self, entries: list[Entry]) -> list[Entry]:
        sort = self._quirks.sort
        self._rng.shuffle(entries)
        return sorted(entries, key=attrgetter(sort.removesuffix("_descending")), reverse=sort.endswith("_descending"))

    def shown(self, gateway: str, kind: Kind, record: Record, payments: bool = True) -> Record:
        return self._rendering.document(gateway, kind, record, payments=payments)


def _served(gateway: str, kind: Kind, entry: Entry) -> bool:
    return gateway == "qimen" or entry.record.get("platform_id") not in kind.only_on_qimen
