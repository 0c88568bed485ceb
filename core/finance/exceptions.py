"""Finds the documents of a period that an accountant should look at before trusting its figures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from core.finance.scope import Scope
from schemas.generator.structure import prefixed
from schemas.views.figures import (
    IS_PAID_BACK,
    IS_SETTLED,
    RETURN_TYPES,
    RETURNED_GOODS,
    SALES,
    SETTLEMENTS,
    SHIPMENTS,
    Source,
)
from schemas.views.orders import (
    HOLDERS,
    ORDER_LINES,
    ORDERS,
    REFUND_LINES,
    SHIPPED,
    has_ended,
    is_merged_away,
    is_replacement,
    of_refunded_order,
)

_TOOK_EFFECT = f"d.deleted_at IS NULL AND {IS_SETTLED}"  # even if the refund's order is cancelled


class Finding(NamedTuple):
    stream: str
    number: str | None
    shop_no: str | None
    time: datetime | None
    amount: Decimal | None
    reference: str | None  # the SKU, or the number of the related order
    expected: Decimal | None  # what the buyer paid, beside refunds that are above it
    state: str | None  # of a vanished order: deleted, merged or suspected


@dataclass(frozen=True)
class Check:
    sources: tuple[Source, ...]  # the first one has the documents that it lists
    query: Callable[[Scope], str]

    @property
    def needs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for source in self.sources for name in source.needs))

    def run(self, scope: Scope) -> Iterator[Finding]:
        return (Finding(self.sources[0].name, *row) for row in scope.rows(f"{self.query(scope)} ORDER BY 3, 1, 5"))


def _select(source: Source, amount: str, reference: str, *, time: str = "", state: str = "NULL") -> str:
    return (
        f"SELECT d.{source.stream.number}, d.shop_no, d.{time or source.time}, {amount}, {reference}, NULL, "
        f"{state} AS state"
    )


def _is_booked(source: Source) -> str:
    """Is true of a document that counts in some period."""
    return f"d.{source.time} IS NOT NULL AND {source.counts}"


def _shipped_without_stockout(scope: Scope) -> str:
    """Lists orders whose cost is missing. One with no payment time, such as a replacement, goes by its order time."""
    shipped = f"SELECT TRUE FROM {SHIPMENTS.headers} WHERE d.trade_id = t.trade_id AND {_is_booked(SHIPMENTS)} LIMIT 1"
    return " UNION ALL ".join(
        f"SELECT t.trade_no, t.shop_no, t.{time}, t.receivable, t.src_tids, NULL, NULL FROM ("
        f"SELECT d.* FROM {SALES.headers} WHERE {scope.covers(time)} AND {which} AND d.trade_status >= {SHIPPED} "
        f"AND d.deleted_at IS NULL) t WHERE ({shipped}) IS NULL"
        for time, which in {"pay_time": "TRUE", "trade_time": "d.pay_time IS NULL"}.items()
    )


def _zero_cost(scope: Scope) -> str:
    """Lists each line that has no cost, and each stock-out that has no line."""
    return (
        f"{_select(SHIPMENTS, SHIPMENTS.of_line['shipped_sales'], 'l.spec_no')} FROM {SHIPMENTS.headers} "
        f"LEFT JOIN {prefixed(SHIPMENTS.stream.line_table)} l ON l.stockout_id = d.stockout_id "
        f"WHERE {scope.counts(SHIPMENTS)} AND COALESCE(l.cost_price * l.goods_count, 0) = 0 AND NOT l.goods_count <=> 0"
    )


def _refund_without_order(scope: Scope) -> str:
    return (
        f"{_select(SETTLEMENTS, SETTLEMENTS.of_document('refunds'), 'COALESCE(d.sales_tid, d.tid)')} "
        f"FROM {SETTLEMENTS.headers} WHERE {scope.covers(SETTLEMENTS.time)} AND {IS_PAID_BACK} "
        f"AND IF({of_refunded_order('d', 'o.trade_id')} IS NULL, {SETTLEMENTS.counts}, FALSE)"
    )


def _refund_above_paid(scope: Scope) -> str:
    """Lists each refund after which its order has been refunded more than was paid, counting earlier periods too."""
    refunds = prefixed(SETTLEMENTS.stream.table)
    amounts = ", ".join(f"{SETTLEMENTS.of_document(name)} AS {name}" for name in SETTLEMENTS.figures)
    settled = (
        f"SELECT d.refund_id, d.refund_no, d.shop_no, d.finish_time, {amounts}, "
        f"{of_refunded_order('d', 'o.trade_id')} AS trade_id"
    )
    of_the_same_orders = (
        f"SELECT r.refund_id FROM ours STRAIGHT_JOIN {refunds} r ON r.sales_trade_id = ours.trade_id UNION "
        f"SELECT back.refund_id FROM ours STRAIGHT_JOIN {ORDER_LINES} sold ON sold.trade_id = ours.trade_id "
        f"STRAIGHT_JOIN {REFUND_LINES} back ON back.tid = sold.src_tid"
    )
    ours = f"{settled} FROM {SETTLEMENTS.headers} WHERE {scope.covers(SETTLEMENTS.time)} AND {_TOOK_EFFECT}"
    earlier = (
        f"{settled} FROM ({of_the_same_orders}) related STRAIGHT_JOIN {SETTLEMENTS.headers} "
        f"ON d.refund_id = related.refund_id WHERE d.finish_time < %(start)s AND {_TOOK_EFFECT}"
    )
    running = (
        "SELECT e.*, SUM(refunds) OVER (PARTITION BY trade_id ORDER BY finish_time, refund_id) AS refunded, "
        "SUM(extra_payments) OVER (PARTITION BY trade_id) AS paid_later "
        "FROM (SELECT * FROM ours UNION ALL SELECT * FROM earlier) e"
    )
    # One refund may cover several parts of a split order.
    paid_for_other_parts = (
        f"SELECT COALESCE(SUM(paid), 0) FROM {ORDERS} JOIN (SELECT DISTINCT o.trade_id FROM {HOLDERS} "
        "WHERE asked.refund_id = r.refund_id AND o.trade_id <> r.trade_id "
        f"AND NOT {is_replacement('o')} AND NOT {has_ended('o')}) parts USING (trade_id)"
    )
    paid = "COALESCE(t.paid, 0) + r.paid_later"
    return (
        f"WITH ours AS ({ours}), earlier AS ({earlier}) "
        f"SELECT r.refund_no, r.shop_no, r.finish_time, r.refunded, t.trade_no, {paid} + ({paid_for_other_parts}) "
        f"AS expected, NULL FROM ({running}) r STRAIGHT_JOIN {ORDERS} t ON t.trade_id = r.trade_id "
        f"WHERE r.finish_time >= %(start)s AND r.refunds > 0 AND r.refunded > {paid} "
        # The ERP may clear the amounts of an order that it cancels.
        f"AND (t.paid > 0 OR NOT {has_ended('t')}) HAVING refunded > expected"
    )


def _return_not_received(scope: Scope) -> str:
    settled = (
        f"SELECT d.refund_no, d.shop_no, d.finish_time, {SETTLEMENTS.of_document('refunds')} AS amount, "
        f"COALESCE(d.sales_tid, d.tid) AS reference FROM {SETTLEMENTS.headers} "
        f"WHERE {scope.covers(SETTLEMENTS.time)} AND {_TOOK_EFFECT} AND d.type IN {RETURN_TYPES}"
    )
    stockins = (
        f"SELECT COUNT(*) FROM {RETURNED_GOODS.headers} "
        f"WHERE d.refund_no = r.refund_no AND {_is_booked(RETURNED_GOODS)}"
    )
    return f"SELECT r.*, NULL, NULL FROM ({settled}) r WHERE ({stockins}) = 0"


def _vanished_order(scope: Scope) -> str:
    suspects = f"SELECT order_id FROM {prefixed('sync_vanished')} WHERE stream = '{SALES.name}' AND state = 'open'"
    state = (
        "CASE WHEN d.deleted_at IS NOT NULL THEN 'deleted' "
        f"WHEN d.trade_id IN ({suspects}) THEN IF({is_merged_away('d')}, 'merged', 'suspected') "
        f"WHEN {SALES.why_left_out} = 'merged' THEN 'merged' END"
    )
    return (
        f"{_select(SALES, 'd.receivable', 'd.src_tids', state=state)} FROM {SALES.headers} "
        f"WHERE {scope.covers(SALES.time)} AND {state} IS NOT NULL"
    )


CHECKS = {
    "shipped_without_stockout": Check((SALES, SHIPMENTS), _shipped_without_stockout),
    "zero_cost": Check((SHIPMENTS,), _zero_cost),
    "refund_without_order": Check((SETTLEMENTS,), _refund_without_order),
    "refund_above_paid": Check((SETTLEMENTS,), _refund_above_paid),
    "return_not_received": Check((SETTLEMENTS, RETURNED_GOODS), _return_not_received),
    "vanished_order": Check((SALES,), _vanished_order),
}
