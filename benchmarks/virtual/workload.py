"""Makes the merchant's changes, with slim documents: these runs measure calls, and a document's size costs none."""

import heapq
import itertools
import random
import time
from collections.abc import Callable

from sandbox.erp.books import Books, Entry
from sandbox.erp.contract import SHOP, TRADE, TRANSFER, WAREHOUSE, Kind, Record, stamp

Change = Callable[[float], object]  # is given the time at which it happens


class Workload:
    """Only a call can see the books, so the changes that are due are made just before each answer."""

    def __init__(self, books: Books) -> None:
        self.rng = random.Random(1)
        self.shops: list[str] = []
        self.warehouses: list[str] = []
        self._books = books
        self._ids = itertools.count(1)
        self._due: list[tuple[float, int, float, Change]] = []

    def open(self, *, shops: int = 20, warehouses: int = 5) -> None:
        self.shops = [f"S{number:02}" for number in range(shops)]
        self.warehouses = [f"W{number:02}" for number in range(warehouses)]
        for number, code in enumerate(self.shops, start=100):
            self._books.directories.save(SHOP, shop_id=str(number), shop_no=code, shop_name=code)
        for number, code in enumerate(self.warehouses, start=100):
            self._books.directories.save(WAREHOUSE, warehouse_id=str(number), warehouse_no=code, name=code)

    def repeat(self, change: Change, *, a_second: float) -> None:
        """Makes the change from now on, at random moments."""
        with self._books.lock:
            heapq.heappush(self._due, (time.time() + self.rng.expovariate(a_second), len(self._due), a_second, change))

    def stop(self) -> None:
        with self._books.lock:
            self.catch_up(time.time())
            self._due.clear()

    def catch_up(self, now: float) -> None:
        with self._books.lock:
            while self._due and self._due[0][0] <= now:
                at, place, rate, change = self._due[0]
                heapq.heapreplace(self._due, (at + self.rng.expovariate(rate), place, rate, change))
                change(at)

    def order(self, at: float, *, status: str = "30", kind: Kind = TRADE) -> Entry:
        number = str(next(self._ids))
        header = {
            "trade_id": number,
            "trade_no": f"JY{number}",
            "trade_status": status,
            "shop_no": self.rng.choice(self.shops),
            "warehouse_no": self.rng.choice(self.warehouses),
            "src_tids": number,
            "version_id": "1",
        }
        line = {"rec_id": number, "src_tid": number, "src_oid": number, "num": "1.0000"}
        return self._save(kind, header | {"goods_list": [line]}, at)

    def edit(self, order: Entry, at: float) -> Entry:
        return self._save(TRADE, order.record | {"version_id": str(int(order.record["version_id"]) + 1)}, at)

    def transfer(self, at: float) -> Entry:
        number = str(next(self._ids))
        source, target = self.rng.sample(self.warehouses, 2)
        header = {"transfer_id": number, "transfer_no": f"TF{number}", "status": "40"}
        places = {"from_warehouse_no": source, "to_warehouse_no": target}
        return self._save(TRANSFER, header | places | {"details_list": [{"rec_id": number, "num": "1.0000"}]}, at)

    def document(self, kind: Kind, at: float) -> Entry:
        """Makes a document that has only an id and a number."""
        number = str(next(self._ids))
        return self._save(kind, {kind.id_key: number, kind.number_key: f"D{number}"}, at)

    def _save(self, kind: Kind, record: Record, at: float) -> Entry:
        self._books.plant(
            kind, entry := Entry(int(record[kind.id_key]), int(at), record | {"modified": stamp(int(at))})
        )
        return entry
