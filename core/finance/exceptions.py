"""Finds the documents of a period that an accountant should look at before trusting its figures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from core.finance.scope import Scope
from schemas.generator.structure import prefixed
from schemas.views.figures import Rules, Source
from schemas.views.orders import ORDER_LINES, ORDERS, REFUND_HEADERS, REFUND_LINES, SHIPPED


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
    needs: tuple[str, ...]  # streams. The first one has the documents that it lists.
    query: Callable[[Scope], str]

    def run(self, scope: Scope) -> Iterator[Finding]:
        return (Finding(self.needs[0], *row) for row in scope.rows(f"{self.query(scope)} ORDER BY 3, 1, 5"))


def _select(source: Source, amount: str, reference: str, *, time: str = "", state: str = "NULL") -> str:
    return (
        f"SELECT d.{source.stream.number}, d.shop_no, d.{time or source.time}, {amount}, {reference}, NULL, "
        f"{state} AS state"
    )


def _is_booked(source: Source) -> str:
    """Is true of a document that counts in some period."""
    return f"d.{source.time} IS NOT NULL AND {source.counts}"


def _took_effect(rules: Rules) -> str:
    """Is true of a refund that was settled, even if its order is cancelled."""
    return f"d.deleted_at IS NULL AND {rules.terms.is_settled}"


def _order_of_refund(rules: Rules) -> str:
    return f"COALESCE(d.{rules.terms.order_number}, d.{rules.terms.platform_number})"


def _shipped_without_stockout(scope: Scope) -> str:
    """Lists orders whose cost is missing. One with no payment time, such as a replacement, goes by its order time."""
    sales, shipments = scope.rules.sales, scope.rules.shipments
    shipped = f"SELECT TRUE FROM {shipments.headers} WHERE d.trade_id = t.trade_id AND {_is_booked(shipments)} LIMIT 1"
    return " UNION ALL ".join(
        f"SELECT t.trade_no, t.shop_no, t.{time}, t.receivable, t.src_tids, NULL, NULL FROM ("
        f"SELECT d.* FROM {sales.headers} WHERE {scope.covers(time)} AND {which} AND d.trade_status >= {SHIPPED} "
        f"AND d.deleted_at IS NULL) t WHERE ({shipped}) IS NULL"
        for time, which in {"pay_time": "TRUE", "trade_time": "d.pay_time IS NULL"}.items()
    )


def _zero_cost(scope: Scope) -> str:
    """Lists each line that has no cost, and each stock-out that has no line."""
    shipments = scope.rules.shipments
    return (
        f"{_select(shipments, shipments.of_line['shipped_sales'], 'l.spec_no')} FROM {shipments.headers} "
        f"LEFT JOIN {prefixed(shipments.stream.line_table)} l ON l.stockout_id = d.stockout_id "
        f"WHERE {scope.counts(shipments)} AND COALESCE(l.cost_price * l.goods_count, 0) = 0 AND NOT l.goods_count <=> 0"
    )


def _refund_without_order(scope: Scope) -> str:
    rules, refunds = scope.rules, scope.rules.settlements
    return (
        f"{_select(refunds, refunds.of_document('refunds'), _order_of_refund(rules))} "
        f"FROM {refunds.headers} WHERE {scope.covers(refunds.time)} AND {rules.terms.is_paid_back} "
        f"AND IF({rules.orders.of_refunded_order('d', 'o.trade_id')} IS NULL, {refunds.counts}, FALSE)"
    )


def _refund_above_paid(scope: Scope) -> str:
    """Lists each refund after which its order has been refunded more than was paid, counting earlier periods too."""
    rules, refunds, orders, paid_for = scope.rules, scope.rules.settlements, scope.rules.orders, scope.rules.terms.paid
    amounts = ", ".join(f"{refunds.of_document(name)} AS {name}" for name in refunds.figures)
    settled = (
        f"SELECT d.refund_id, d.refund_no, d.shop_no, d.{refunds.time} AS settled_at, {amounts}, "
        f"{orders.of_refunded_order('d', 'o.trade_id')} AS trade_id"
    )
    of_the_same_orders = (
        f"SELECT r.refund_id FROM ours STRAIGHT_JOIN {REFUND_HEADERS} r ON r.{rules.terms.order_id} = ours.trade_id "
        f"UNION SELECT back.refund_id FROM ours STRAIGHT_JOIN {ORDER_LINES} sold ON sold.trade_id = ours.trade_id "
        f"STRAIGHT_JOIN {REFUND_LINES} back ON back.tid = sold.src_tid"
    )
    ours = f"{settled} FROM {refunds.headers} WHERE {scope.covers(refunds.time)} AND {_took_effect(rules)}"
    earlier = (
        f"{settled} FROM ({of_the_same_orders}) related STRAIGHT_JOIN {refunds.headers} "
        f"ON d.refund_id = related.refund_id WHERE d.{refunds.time} < %(start)s AND {_took_effect(rules)}"
    )
    running = (
        "SELECT e.*, SUM(refunds) OVER (PARTITION BY trade_id ORDER BY settled_at, refund_id) AS refunded, "
        "SUM(extra_payments) OVER (PARTITION BY trade_id) AS paid_later "
        "FROM (SELECT * FROM ours UNION ALL SELECT * FROM earlier) e"
    )
    # One refund may cover several parts of a split order.
    paid_for_other_parts = (
        f"SELECT COALESCE(SUM({paid_for.format('part')}), 0) FROM {ORDERS} part JOIN (SELECT DISTINCT o.trade_id "
        f"FROM {orders.holders} WHERE asked.refund_id = r.refund_id AND o.trade_id <> r.trade_id "
        f"AND NOT {orders.is_replacement('o')} AND NOT {orders.has_ended('o')}) parts USING (trade_id)"
    )
    paid = f"COALESCE({paid_for.format('t')}, 0) + r.paid_later"
    return (
        f"WITH ours AS ({ours}), earlier AS ({earlier}) "
        f"SELECT r.refund_no, r.shop_no, r.settled_at, r.refunded, t.trade_no, {paid} + ({paid_for_other_parts}) "
        f"AS expected, NULL FROM ({running}) r STRAIGHT_JOIN {ORDERS} t ON t.trade_id = r.trade_id "
        f"WHERE r.settled_at >= %(start)s AND r.refunds > 0 AND r.refunded > {paid} "
        # The ERP may clear the amounts of an order that it cancels.
        f"AND ({paid_for.format('t')} > 0 OR NOT {orders.has_ended('t')}) HAVING refunded > expected"
    )


def _return_not_received(scope: Scope) -> str:
    rules, refunds, returns = scope.rules, scope.rules.settlements, scope.rules.returned_goods
    settled = (
        f"SELECT d.refund_no, d.shop_no, d.{refunds.time}, {refunds.of_document('refunds')} AS amount, "
        f"{_order_of_refund(rules)} AS reference FROM {refunds.headers} "
        f"WHERE {scope.covers(refunds.time)} AND {_took_effect(rules)} AND d.type IN {rules.terms.return_types}"
    )
    stockins = f"SELECT COUNT(*) FROM {returns.headers} WHERE d.refund_no = r.refund_no AND {_is_booked(returns)}"
    return f"SELECT r.*, NULL, NULL FROM ({settled}) r WHERE ({stockins}) = 0"


def _vanished_order(scope: Scope) -> str:
    sales = scope.rules.sales
    suspects = f"SELECT order_id FROM {prefixed('sync_vanished')} WHERE stream = '{sales.name}' AND state = 'open'"
    state = (
        "CASE WHEN d.deleted_at IS NOT NULL THEN 'deleted' "
        f"WHEN d.trade_id IN ({suspects}) THEN IF({scope.rules.orders.is_merged_away('d')}, 'merged', 'suspected') "
        f"WHEN {sales.why_left_out} = 'merged' THEN 'merged' END"
    )
    return (
        f"{_select(sales, 'd.receivable', 'd.src_tids', state=state)} FROM {sales.headers} "
        f"WHERE {scope.covers(sales.time)} AND {state} IS NOT NULL"
    )


CHECKS = {
    "shipped_without_stockout": Check(("trades", "stockouts"), _shipped_without_stockout),
    "zero_cost": Check(("stockouts",), _zero_cost),
    "refund_without_order": Check(("refunds", "trades"), _refund_without_order),
    "refund_above_paid": Check(("refunds", "trades"), _refund_above_paid),
    "return_not_received": Check(("refunds", "trades", "returns"), _return_not_received),
    "vanished_order": Check(("trades",), _vanished_order),
}
