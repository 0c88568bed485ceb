"""Finds the orders that an order was split from or into, was merged with, or shares a platform order with."""

from typing import Any, Literal, NamedTuple

from ops.console.reading import Reader
from schemas.streams.trades import TRADES
from schemas.views.orders import ORDER_LINES, ORDERS

MOST = 30

Relation = Literal[
    "split_from", "split_into", "other_part", "merged_into", "merged_from", "replacement", "replaces", "same_purchase"
]


class Relative(NamedTuple):
    relation: Relation
    id: int
    number: str | None  # None if that order is not in MySQL


def platform_lines(reader: Reader, order_id: int) -> set[tuple[str, str | None]]:
    """Returns the platform's order and line number of each line that the order has, or once had."""
    of_order = "WHERE trade_id = %(id)s AND src_tid IS NOT NULL"
    rows = reader.rows(
        f"SELECT src_tid, src_oid FROM {ORDER_LINES} {of_order} UNION "
        f"SELECT src_tid, src_oid FROM `${{prefix}}{TRADES.line_table}_history` {of_order}",
        id=order_id,
    )
    return {(row["src_tid"], row["src_oid"]) for row in rows}


def relatives(reader: Reader, order_id: int, lines: set[tuple[str, str | None]]) -> list[Relative]:
    [own] = _facts(reader, [order_id])
    sharing = reader.rows(
        f"SELECT DISTINCT trade_id FROM {ORDER_LINES} WHERE src_tid IN %(numbers)s LIMIT {MOST}",
        numbers=[number for number, _ in lines] or [None],
    )
    ids = {row["trade_id"] for row in sharing} | {own["parent"], own["absorbed_by"]}
    others = _facts(reader, sorted(ids - {None, order_id}))
    found = [
        Relative(_relation(own, other, bool(lines & platform_lines(reader, other["id"]))), other["id"], other["number"])
        for other in others
    ]
    if own["parent"] not in (None, order_id, *(one.id for one in found)):
        found.insert(0, Relative("split_from", own["parent"], None))
    return found


def _facts(reader: Reader, ids: list[int]) -> list[dict[str, Any]]:
    orders = reader.rules.orders
    return reader.rows(
        "SELECT o.trade_id AS id, COALESCE(o.trade_no, CONCAT('#', o.trade_id)) AS number, o.src_tids, "
        f"{orders.terms.parent.format('o')} AS parent, {orders.has_ended('o')} AS has_ended, "
        f"{orders.is_merged_away('o')} AS is_merged, {orders.is_replacement('o')} AS is_replacement, "
        f"(SELECT merged_into FROM `${{prefix}}sync_vanished` WHERE stream = '{TRADES.name}' AND order_id = o.trade_id "
        f"AND state = 'open' AND missed_at IS NOT NULL) AS absorbed_by FROM {ORDERS} o WHERE o.trade_id IN %(ids)s "
        "ORDER BY o.trade_id",
        ids=ids or [None],
    )


def _relation(own: dict[str, Any], other: dict[str, Any], share_a_line: bool) -> Relation:
    if own["is_replacement"] != other["is_replacement"]:
        return "replacement" if other["is_replacement"] else "replaces"
    if own["parent"] == other["id"]:
        return "split_from"
    if other["parent"] == own["id"]:
        return "split_into"
    if own["parent"] and own["parent"] == other["parent"]:
        return "other_part"
    if share_a_line and _was_absorbed(own, other):
        return "merged_into"
    return "merged_from" if share_a_line and _was_absorbed(other, own) else "same_purchase"


def _was_absorbed(order: dict[str, Any], by: dict[str, Any]) -> bool:
    """Says whether a merge ended the order. One that was only cancelled and entered again has gained no number."""
    numbers, of_other = (set((one["src_tids"] or "").split(",")) for one in (order, by))
    is_known = order["absorbed_by"] == by["id"] or (order["is_merged"] and not by["is_merged"])
    return bool(is_known or (order["has_ended"] and numbers < of_other))
