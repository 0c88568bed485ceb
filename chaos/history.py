"""Records every version that each order has had in the ERP, as fingerprints of the rows that it should become."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import NamedTuple

from sandbox.comparison import expected_order
from sandbox.erp.books import Entry
from sandbox.erp.contract import Kind, Record, stamp, unstamp
from sandbox.erp.server import SimulatedErp

GATEWAY = "qimen"  # the one that serves every order

Shown = Callable[[Kind, Record], Record]


class OrderKey(NamedTuple):
    kind: Kind
    id: int

    def __str__(self) -> str:
        return f"{self.kind.id_key} {self.id}"


class Fingerprint(NamedTuple):
    header: int | None
    lines: frozenset[int]


ABSENT = Fingerprint(None, frozenset())


class Version(NamedTuple):
    fingerprint: Fingerprint
    modified: str
    saved: str  # by the ERP's clock; later than `modified` for a late row

    @property
    def is_late(self) -> bool:
        # Any save can fall into the second after its `modified`.
        return unstamp(self.saved) - unstamp(self.modified) > 1


def fingerprint(kind: Kind, header: Record | None, lines: Iterable[Record]) -> Fingerprint:
    """Returns a fingerprint of the order that covers every field of the ERP's contract."""
    line_columns = [*kind.line_fields, "extra", "header_modified"]
    return Fingerprint(
        None if header is None else hash(tuple(header[column] for column in [*kind.header_fields, "extra"])),
        frozenset(hash(tuple(line[column] for column in line_columns)) for line in lines),
    )


class History:
    """Every order's versions. Version 0 stands for "not in the tables", and so does a draft transfer's version."""

    def __init__(self, erp: SimulatedErp, kinds: Collection[Kind], shown: Shown | None = None) -> None:
        """`shown` gives a record in the fields of `kinds`, if they are not Enterprise's."""
        self.kinds = kinds
        self._shown = shown or partial(erp.queries.shown, GATEWAY)
        self.versions: dict[OrderKey, list[Version]] = {}
        self.vanished: set[OrderKey] = set()  # deleted or merged away, for good
        self.hidden_shop: str | None = None  # from when a fault first hides it
        self._shops: dict[OrderKey, str | None] = {}
        self._erp = erp
        erp.books.on_version = self._record
        erp.books.on_removal = lambda kind, order_id: self.vanished.add(OrderKey(kind, order_id))

    def was_hidden(self, key: OrderKey) -> bool:
        """Says whether the ERP may have left this order out of a reply with no sign of it."""
        return self.hidden_shop is not None and self._shops.get(key) == self.hidden_shop

    def _record(self, written: Kind, entry: Entry) -> None:
        # An archive has the name of its kind, but another method.
        if not (kind := next((one for one in self.kinds if one.method == written.method), None)):
            return
        order = expected_order(kind, self._shown(kind, entry.record))
        rows = fingerprint(kind, *order) if order else ABSENT
        key = OrderKey(kind, entry.id)
        self._shops[key] = entry.record.get("shop_no")
        versions = self.versions.setdefault(key, [Version(ABSENT, "never", "never")])
        versions.append(Version(rows, entry.record["modified"], stamp(self._erp.books.now())))
