"""Collects one order's story from MySQL: what happened to it, and whether it and its documents count in the figures."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from core.model.orders import Row
from ops.close.language import Phrase
from ops.console.reading import Reader
from ops.console.relatives import Relative, platform_lines, relatives
from ops.trace.related import followers
from schemas.declaration import Stream
from schemas.views.figures import NOT_COUNTED, Source
from schemas.views.orders import ORDER_LINES, ORDERS, REFUND_HEADERS, REFUND_LINES

MOST_LINES = 100
_MOST_EVENTS = 100  # of each kind
_HEADER = (
    "trade_id trade_no warehouse_no src_tids logistics_name logistics_no "
    "receivable paid post_amount trade_time pay_time modified deleted_at"
)


class Booking(NamedTuple):
    """What a document adds to the figures, by the same SQL as the views and `close`."""

    left_out: str | None  # why it adds nothing
    at: datetime | None
    amounts: dict[str, Decimal]  # by figure

    @property
    def has_happened(self) -> bool:
        """Says whether it really was shipped, settled or received at that time."""
        return self.left_out in (None, "filtered", "order_cancelled") and self.at is not None


@dataclass(frozen=True)
class Document:
    stream: Stream
    id: int
    number: str | None
    shop: str | None
    status: Phrase | None
    type: Phrase | None
    tracking: list[str]
    modified: datetime
    booking: Booking

    @property
    def at(self) -> datetime:
        return self.booking.at if self.booking.at and self.booking.has_happened else self.modified


@dataclass(frozen=True)
class Event:
    at: datetime
    kind: str
    values: dict[str, object] = field(default_factory=dict)
    document: Document | None = None


@dataclass(frozen=True)
class Story:
    header: Row
    order: Document
    warehouse: str | None
    lines: list[Row]
    relatives: list[Relative]
    events: list[Event]
    vanished: str | None  # `open` while the audit asks whether the ERP still has it, or `kept` by a person
    not_synced: list[str]  # the streams whose documents would be part of it

    @property
    def why_left_out(self) -> str | None:
        """Names a merge as the reason, even once the ERP has cancelled or deleted the order for it."""
        is_merged = any(one.relation == "merged_into" for one in self.relatives)
        return "merged" if is_merged else self.order.booking.left_out


def sources_on(reader: Reader) -> dict[Stream, Source]:
    """Returns the kinds of document that a story can have. Orders are told of even if they are no longer read."""
    return {
        one.stream: one for one in reader.rules.sources if one is reader.rules.sales or one.name in reader.turned_on
    }


def not_synced(reader: Reader) -> list[str]:
    return [one.name for one in reader.rules.sources if one.name not in reader.turned_on]


def story(reader: Reader, order_id: int, shops: Collection[str] | None) -> Story | None:
    """Returns None if MySQL has no such order. `shops` are those that a close covers, and None is all."""
    sales = reader.rules.sales
    if not (headers := reader.public(sales.stream, _HEADER, "d.trade_id = %(id)s", id=order_id)):
        return None
    header, sources, sold = headers[0], sources_on(reader), platform_lines(reader, order_id)
    later = [document(reader, sources[stream], key, shops) for stream, key in _later_documents(reader, header, sold)]
    events = [
        *([Event(header["trade_time"], "placed")] if header["trade_time"] else []),
        # A replacement has a time of payment too, though nobody paid.
        *([Event(header["pay_time"], "paid")] if header["pay_time"] and header["paid"] != 0 else []),
        *_status_changes(reader, order_id),
        *(Event(one.at, "document", document=one) for one in later),
        *([Event(header["deleted_at"], "deleted")] if header["deleted_at"] else []),
    ]
    lines = reader.rows(
        f"SELECT spec_no, goods_name, spec_name, {reader.rules.terms.sold_units} AS actual_num, share_amount "
        f"FROM {ORDER_LINES} l "
        f"WHERE trade_id = %(id)s ORDER BY rec_id LIMIT {MOST_LINES + 1}",
        id=order_id,
    )
    named = reader.rows("SELECT name FROM `${prefix}warehouse` WHERE warehouse_no = %(no)s", no=header["warehouse_no"])
    vanished = reader.rows(
        "SELECT state FROM `${prefix}sync_vanished` WHERE stream = %(stream)s AND order_id = %(id)s "
        "AND state <> 'found' AND modified = %(modified)s",
        stream=sales.name,
        id=order_id,
        modified=header["modified"],
    )
    return Story(
        header,
        document(reader, sales, order_id, shops),
        (named[0]["name"] if named else None) or header["warehouse_no"],
        lines,
        relatives(reader, order_id, sold),
        sorted(events, key=lambda one: one.at),
        vanished[0]["state"] if vanished else None,
        not_synced(reader),
    )


def document(reader: Reader, source: Source, key: int, shops: Collection[str] | None) -> Document:
    stream = source.stream
    tracking = [column for column, kind in stream.found_by.items() if kind == "tracking"]
    optional = [column for column in ("type", "shop_name") if column in stream.header_columns]
    where = f"d.{stream.key} = %(id)s"
    columns = " ".join([stream.number, stream.status, stream.time, source.time, "shop_no", *optional, *tracking])
    [row] = reader.public(stream, columns, where, id=key)
    amounts = ", ".join(f"{source.of_document(name)} AS {name}" for name in source.figures)
    has_shop = "TRUE" if shops is None else "d.shop_no IN %(shops)s"
    moves_money = reader.rules.moves_money if source is reader.rules.settlements else "TRUE"
    [booked] = reader.rows(
        f"SELECT {source.why_left_out} AS why, {has_shop} AS has_shop, {moves_money} AS moves_money, {amounts} "
        f"FROM {source.headers} WHERE {where}",
        id=key,
        shops=[*(shops or ())] or [None],
    )
    why, is_covered, at = booked.pop("why"), booked.pop("has_shop"), row[source.time]
    if not booked.pop("moves_money") and why == NOT_COUNTED:
        why = "refunds.no_money"
    why = why or (None if at else "no_time") or (None if is_covered else "filtered")
    return Document(
        stream,
        key,
        row[stream.number],
        row.get("shop_name") or row["shop_no"],
        reader.label(stream, stream.status, row[stream.status]),
        reader.label(stream, "type", row["type"]) if "type" in row else None,
        [*dict.fromkeys(row[column] for column in tracking if row[column])],
        row[stream.time],
        Booking(f"{stream.name}.{why}" if why in (NOT_COUNTED, "no_time") else why, at, booked),
    )


def order_of(reader: Reader, stream: Stream, key: int) -> int | None:
    """Returns the id of the order that a document belongs to, or None if MySQL has none."""
    rules = reader.rules
    if stream is rules.sales.stream:
        return key
    table = f"{reader.database.table(stream.table)} d"
    if stream is rules.settlements.stream:  # it may name an order from before a split or a merge
        [row] = reader.rows(
            f"SELECT {rules.orders.of_refunded_order('d', 'o.trade_id')} AS id FROM {table} WHERE d.refund_id = %(id)s",
            id=key,
        )
        return None if row["id"] is None else int(row["id"])
    if _names_order_by_id(reader, stream):
        joined = f"{table} JOIN {ORDERS} USING (trade_id) WHERE d.{stream.key} = %(id)s"
        for row in reader.rows(f"SELECT trade_id FROM {joined}", id=key):
            return int(row["trade_id"])
    for column, earlier in ((column, one) for column, one in stream.follows.items() if one in sources_on(reader)):
        for row in reader.rows(
            f"SELECT e.{earlier.key} AS id FROM {table} JOIN {reader.database.table(earlier.table)} e "
            f"ON e.{earlier.number} = d.{column} WHERE d.{stream.key} = %(id)s LIMIT 1",
            id=key,
        ):
            if order_id := order_of(reader, earlier, row["id"]):
                return order_id
    return None


def _names_order_by_id(reader: Reader, stream: Stream) -> bool:
    """Says whether the id that it names can be taken as it is. A refund's may be from before a split or a merge."""
    return reader.rules.sales.stream.key in stream.indexes and stream is not reader.rules.settlements.stream


def _later_documents(reader: Reader, header: Row, sold: set[tuple[str, str | None]]) -> list[tuple[Stream, int]]:
    """Returns the documents that name the order, and the refunds that name another but are for its lines."""
    rules, refunds = reader.rules, reader.rules.settlements.stream
    streams, starts, found = [*sources_on(reader)], [(rules.sales.stream, header["trade_no"])], []
    for stream in (one for one in streams if _names_order_by_id(reader, one)):
        naming = reader.public(stream, stream.key, "d.trade_id = %(id)s", id=header["trade_id"])
        found += [(stream, row[stream.key]) for row in naming]
    if refunds in streams:
        for row in reader.rows(
            f"SELECT refund_id, refund_no FROM {REFUND_HEADERS} JOIN ("
            f"SELECT refund_id FROM {REFUND_LINES} WHERE tid IN %(numbers)s UNION SELECT refund_id FROM "
            f"{REFUND_HEADERS} WHERE {rules.terms.order_id} = %(id)s) ids USING (refund_id) "
            f"LIMIT {_MOST_EVENTS}",
            numbers=[number for number, _ in sold] or [None],
            id=header["trade_id"],
        ):
            if order_of(reader, refunds, row["refund_id"]) == header["trade_id"]:
                found.append((refunds, row["refund_id"]))
                starts.append((refunds, row["refund_no"]))
    for first, number in starts:
        for stream, rows in followers(reader.database, reader.sql, streams, first, number):
            found.append((stream, (rows.header or {})[stream.key]))
    return [*dict.fromkeys(found)][:_MOST_EVENTS]


def _status_changes(reader: Reader, order_id: int) -> Iterator[Event]:
    trades = reader.rules.sales.stream
    rows = reader.rows(
        f"SELECT changed_at, from_status, to_status FROM `${{prefix}}v_{trades.table}_status_change` "
        f"WHERE trade_id = %(id)s ORDER BY changed_at DESC, last_seen_at DESC LIMIT {_MOST_EVENTS}",
        id=order_id,
    )
    for row in reversed(rows):
        old, new = (reader.label(trades, trades.status, row[name]) for name in ("from_status", "to_status"))
        yield Event(row["changed_at"], "status" if old else "first_status", {"old": old, "new": new})
