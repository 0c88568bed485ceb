"""Makes and changes single documents of any kind, with every field of the contract.

Values may be numbers, and a time may be a Unix time. Nothing here moves stock or reaches the company's journal.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from sandbox.erp import catalogue
from sandbox.erp.books import Books, Entry
from sandbox.erp.contract import PRODUCT, STOCK, Kind, Lines, Record, blank, stamp, unstamp

_FIRST_ID = 20_000_001  # far from the ids of `Sales` and `Transfers`
_PREFIXES = {
    "trades": "JY",
    "transfers": "TF",
    "refunds": "TK",
    "stockouts": "CK",
    "returns": "RK",
    "purchases": "CG",
    "receipts": "RK",
    "products": "SP",
    "stock": "SKU",
}
_SERIES = {"returns": "stock-ins", "receipts": "stock-ins"}  # the ERP keeps both in one table
_CREATION_TIMES = ("created", "created_time", "goods_created", "spec_created")
_LINE_TIMES = ("modified", "spec_modified")

# What `add` gives a document unless it is told otherwise. Each kind takes the fields that it has.
_GOODS = catalogue.GOODS[0]
_USUAL = catalogue.SHOPS[1]._asdict() | {"warehouse_no": "WH01", "warehouse_id": 1, "trade_type": 1}
_USUAL_LINE = {"spec_no": _GOODS.spec_no, "goods_no": _GOODS.goods_no, "goods_name": _GOODS.goods_name} | {
    "spec_name": _GOODS.spec_name,
    **dict.fromkeys(("num", "actual_num", "goods_count", "right_num", "refund_num"), 1),
}
_STATES: dict[str, tuple[Record, tuple[str, ...]]] = {  # with the times that such a state has
    "trades": ({"trade_status": 95}, ("trade_time", "pay_time")),
    "transfers": ({"status": 40}, ()),
    "refunds": ({"type": 4, "process_status": 90}, ("refund_time", "finish_time")),
    "stockouts": ({"status": 95}, ("consign_time",)),
    "returns": ({"status": 80}, ("check_time",)),
    "purchases": ({"status": 40}, ("check_time",)),
    "receipts": ({"status": 80}, ("check_time",)),
    "products": ({"goods_type": 1, "goods_name": _GOODS.goods_name}, ()),
    "stock": ({}, ()),
}


class Documents:
    def __init__(self, books: Books) -> None:
        self._books = books
        self._ids: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(_FIRST_ID))
        self._blanks: dict[tuple[Kind, str], Record] = {}

    def add(self, kind: Kind, at: float | None = None, lines: Iterable[Record] | None = None, **fields: Any) -> int:
        """Stores a finished document, by default with one line, and returns its id."""
        with self._books.lock:
            at = self._books.now() if at is None else at
            state, times = _STATES[kind.name]
            usual = known(kind.header_fields, _USUAL) | state | dict.fromkeys(times, at)
            if kind.lines_key:
                usual_line = known(kind.line_fields, _USUAL_LINE) if kind is not PRODUCT else {}
                usual[kind.lines_key] = [usual_line | line for line in ([{}] if lines is None else lines)]
            record = self.new(kind, at, usual | fields)
            self._books.save(kind, record, at)
            return int(record[kind.id_key])

    def change(self, kind: Kind, record_id: int, at: float | None = None, **fields: Any) -> None:
        """Changes fields of a header. A list of lines replaces the one that it has."""
        with self._books.lock:
            at = self._books.now() if at is None else at
            record = self._books.entry(kind, record_id).record | self._written(kind, record_id, at, fields)
            self._books.save(kind, record, at)

    def change_sku(self, goods_id: int, spec_no: str, at: float | None = None, **fields: Any) -> None:
        """Changes or adds one SKU. The switch `sku_edit` says what that does to its product's time."""
        with self._books.lock:
            at = self._books.now() if at is None else at
            product, edit = self._books.get(PRODUCT, goods_id), self._books.quirks.sku_edit
            skus = {sku["spec_no"]: sku for sku in product["spec_list"]}
            values = skus.get(spec_no, {"spec_no": spec_no}) | fields | dict.fromkeys(_LINE_TIMES, at)
            skus[spec_no] = self._line(PRODUCT, PRODUCT.line_lists[0], goods_id, at, values)
            product |= {"spec_list": list(skus.values()), "spec_count": str(len(skus))}
            if edit == "moves_product":
                self._books.save(PRODUCT, product, at)
            else:
                listed_at = self._books.entry(PRODUCT, goods_id).modified if edit == "unseen" else unstamp(stamp(at))
                self._books.plant(PRODUCT, Entry(goods_id, listed_at, product))

    def new(self, kind: Kind, at: float, fields: Record) -> Record:
        """Returns a record with these fields, ids and a number. It is not stored yet."""
        record_id = int(fields.get(kind.id_key) or self.next_id(_SERIES.get(kind.name, kind.name)))
        number = fields.get(kind.number_key) or self.number(kind, record_id, at)
        own = {kind.id_key: record_id, kind.number_key: number, "order_no": number} | dict.fromkeys(_CREATION_TIMES, at)
        own = known(kind.header_fields, own) | {lines.name: [] for lines in kind.line_lists}
        return self._blank(kind, "", kind.header_fields) | self._written(kind, record_id, at, own | fields)

    def next_id(self, series: str) -> int:
        return next(self._ids[series])

    def number(self, kind: Kind, serial: int, at: float) -> str:
        day = "" if kind in (PRODUCT, STOCK) else stamp(at)[:10].replace("-", "")
        return f"{_PREFIXES[kind.name]}{day}{serial % 10**7:06}"

    def _written(self, kind: Kind, record_id: int, at: float, fields: Record) -> Record:
        return written(kind.header_fields, fields) | {
            lines.name: [self._line(kind, lines, record_id, at, line) for line in fields[lines.name]]
            for lines in kind.line_lists
            if lines.name in fields
        }

    def _line(self, kind: Kind, lines: Lines, record_id: int, at: float, fields: Record) -> Record:
        line_id = fields.get(lines.key) or self.next_id(f"{kind.name}.{lines.name}")
        own = {"spec_no": f"SKU{line_id}"} if kind is PRODUCT else {}
        own |= dict.fromkeys(known(lines.fields, dict.fromkeys((*_CREATION_TIMES, *_LINE_TIMES))), stamp(at))
        values = own | fields | {lines.key: line_id, kind.id_key: record_id}
        return self._blank(kind, lines.name, lines.fields) | written(lines.fields, values)

    def _blank(self, kind: Kind, part: str, fields: dict[str, str]) -> Record:
        return self._blanks.get((kind, part)) or self._blanks.setdefault((kind, part), blank(fields))


def known(fields: dict[str, str], values: Record) -> Record:
    """Returns those of the values that are among these fields."""
    return {name: value for name, value in values.items() if name in fields}


def written(fields: dict[str, str], values: Record) -> Record:
    """Returns the values with each number as the text that the ERP keeps."""
    return values | {name: _text(fields.get(name), value) for name, value in values.items() if type(value) is not str}


def _text(field_type: str | None, value: Any) -> Any:
    if not isinstance(value, int | float | Decimal):
        return value
    if field_type == "datetime":
        return stamp(float(value))
    return f"{value:.4f}" if field_type == "decimal" else str(value)
