"""Makes the orders that every contender loads: first as new orders, and then each of them updated."""

import json
import random
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from benchmarks.checksum import Checksum
from benchmarks.variety import varied
from sandbox.erp import catalogue
from sandbox.erp.books import Books
from sandbox.erp.contract import TRADE, Record, stamp, unstamp
from sandbox.erp.queries import Queries
from sandbox.erp.quirks import Quirks
from sandbox.erp.sales import Sales

_START = unstamp("2025-11-11 00:00:00")
_ORDERS_AN_HOUR = 5000
_SKUS = 2000
_SPLIT_SHARE = 0.05

Timings = Generator[float, None, None]  # the seconds for each load, once it is committed


@dataclass(frozen=True, eq=False)
class Load:
    """A file with one order a line, as Qimen sends it, sorted by `modified`."""

    set_of_orders: str  # a load replaces an earlier one of the same set
    path: Path
    seconds: list[int]  # each order's `modified`
    offsets: list[int]  # where each line starts, and the last one ends
    checksum: Checksum

    @property
    def orders(self) -> int:
        return len(self.seconds)

    @property
    def window(self) -> str:
        return f"{stamp(self.seconds[0])}/{stamp(self.seconds[-1])}"

    def records(self) -> Iterator[Record]:
        with self.path.open("rb") as lines:
            yield from map(json.loads, lines)


def _write(path: Path, set_of_orders: str, records: Iterable[Record]) -> Load:
    seconds, offsets, checksum = [], [0], Checksum()
    with path.open("wb") as file:
        for record in records:
            line = json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
            offsets.append(offsets[-1] + file.write(line))
            seconds.append(unstamp(record["modified"]))
            checksum.add(record)
    return Load(set_of_orders, path, seconds, offsets, checksum)


def new_and_updated(folder: Path, orders: int) -> list[Load]:
    """Returns a load of new orders, and one with the next event in each order's life, in a different sequence."""
    rng, books = random.Random(1), Books(Quirks())
    sales, queries = Sales(books, rng, wide_catalogue(rng)), Queries(books, 1)
    times = (_START + number * 3600 // _ORDERS_AN_HOUR for number in range(2 * orders))

    def update(trade_id: int) -> int:
        sales.move_on(trade_id, at := next(times))
        order = books.get(TRADE, trade_id)
        if len(order["goods_list"]) > 1 and rng.random() < _SPLIT_SHARE:
            books.save(TRADE, order | {"goods_list": order["goods_list"][:-1]}, at)
        return trade_id

    def shown(trade_id: int) -> Record:
        return varied(queries.shown("qimen", TRADE, books.get(TRADE, trade_id)))

    ids = [sales.place(next(times)) for _ in range(orders)]
    new = _write(folder / "new", "usual", map(shown, ids))
    return [new, _write(folder / "updated", "usual", (shown(update(one)) for one in rng.sample(ids, orders)))]


def multiplied(folder: Path, load: Load, times: int) -> Load:
    """Returns `times` copies of the load, each with its own ids, numbers and hours, later than the other loads."""
    duration = load.seconds[-1] - load.seconds[0] + 1

    def copy(record: Record, number: int, second: int) -> Record:
        trade_id, source = record["trade_id"] + number * 10**7, f"{record['src_tids'][:-2]}{number:02}"
        own = {"trade_id": trade_id, "trade_no": f"JY{trade_id:014}", "src_tids": source}
        lines = [line | {"trade_id": trade_id, "src_tid": source} for line in record["goods_list"]]
        hours = dict.fromkeys(["modified", "created", "trade_time"], stamp(second + (number + 2) * duration))
        return record | own | hours | {"goods_list": lines}

    copies = (
        copy(record, number, second)
        for number in range(1, times + 1)
        for record, second in zip(load.records(), load.seconds, strict=True)
    )
    return _write(folder / "copies", "copies", copies)


def wide_catalogue(rng: random.Random) -> list[catalogue.Goods]:
    """Returns many goods, because the simulator's few would favour a contender that caches values."""
    return [
        catalogue.Goods(
            number,
            f"{like.goods_no}{number // 4}",
            f"{like.goods_name} {number // 4}号",
            f"{like.spec_name} {number}",
            Decimal(rng.randrange(500, 50_000)) / 100,
        )
        for number, like in enumerate(rng.choices(catalogue.GOODS, k=_SKUS), start=1)
    ]
