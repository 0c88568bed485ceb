"""Says in SQL whether a sales order still stands, and which order a refund belongs to."""

from dataclasses import dataclass

from schemas.generator.structure import prefixed
from schemas.streams.refunds import REFUNDS
from schemas.streams.trades import TRADES
from schemas.views.terms import Terms

SHIPPED = 95  # this status and all above it, of an order or a stock-out

# Both editions have these names.
ORDERS, ORDER_LINES = prefixed(TRADES.table), prefixed(TRADES.line_table)
REFUND_HEADERS, REFUND_LINES = prefixed(REFUNDS.table), prefixed(REFUNDS.line_table)


@dataclass(frozen=True)
class OrderRules:
    """Each method takes the alias of a row and returns an expression. No condition is NULL, so each can be negated."""

    terms: Terms

    @property
    def holders(self) -> str:
        """Returns the join of a refund (`asked`) to each order (`o`) that holds one of its platform lines."""
        return f"{self._sold} STRAIGHT_JOIN {ORDERS} o ON o.trade_id = sold.trade_id"

    def is_replacement(self, document: str) -> str:
        return self.terms.is_replacement.format(document)

    def ways_to_end(self, order: str) -> dict[str, str]:
        """Returns the condition for each way in which an order stops being a sale."""
        return {
            "deleted": f"{order}.deleted_at IS NOT NULL",
            "cancelled": self.terms.is_cancelled.format(order),
            "merged": self.is_merged_away(order),
        }

    def has_ended(self, order: str) -> str:
        return f"({' OR '.join(self.ways_to_end(order).values())})"

    def is_merged_away(self, order: str) -> str:
        """Is true of an order that a merge has absorbed, though its row is not yet cancelled or marked as deleted.

        The audit's look-up decides, once there is one. Until then, the sign is that one of its lines is held by a
        newer order that has more platform numbers, or that was split from an unrelated order. The parts of one split
        may share a line too, so for them we wait for the look-up.
        """
        terms = self.terms
        by_look_up = (
            "SELECT IF(state = 'open', IF(merged_into IS NOT NULL AND missed_at IS NOT NULL, TRUE, NULL), FALSE) "
            f"FROM {prefixed('sync_vanished')} WHERE stream = '{TRADES.name}' AND order_id = {order}.trade_id"
        )
        # With two originals that were not split from anything, the orders cannot be distant parts of one split.
        of_another_original = (
            f"{terms.has_no_parent.format(order)} AND NOT {terms.is_cancelled.format('other')} AND (SELECT "
            f"{terms.has_no_parent.format('root')} FROM {ORDERS} root "
            f"WHERE root.trade_id = {terms.parent.format('other')})"
        )
        absorbed_it = (
            f"other.modified >= {order}.modified AND LENGTH(other.src_tids) > LENGTH({order}.src_tids) "
            f"OR other.modified > {order}.modified AND {of_another_original}"
        )
        by_lines = (
            f"SELECT STRAIGHT_JOIN MAX({absorbed_it}) AND NOT MAX({terms.may_be_split.format(order, 'other')}) "
            f"FROM {ORDER_LINES} ours "
            f"JOIN {ORDER_LINES} theirs ON theirs.src_tid = ours.src_tid AND theirs.src_oid = ours.src_oid "
            f"AND theirs.trade_id <> ours.trade_id JOIN {ORDERS} other ON other.trade_id = theirs.trade_id "
            f"WHERE ours.trade_id = {order}.trade_id AND NOT {self.is_replacement('other')}"
        )
        # A shipped order cannot be merged, which spares most rows the search.
        return f"IF({order}.trade_status < {SHIPPED}, COALESCE(({by_look_up}), ({by_lines}), FALSE), FALSE)"

    def of_refunded_order(self, refund: str, value: str) -> str:
        """Returns a value of the refund's order, or NULL if we have no such order. In `value`, that order is `o`.

        The refund may name an order from before a split or a merge. So its order is the one that now holds its
        platform line, and only if there is none, the one that it names.
        """
        terms, has_ended = self.terms, self.has_ended("o")
        is_named = "(o.trade_id <=> named.trade_id OR o.trade_id <=> numbered.trade_id)"
        # If one part of a split was cancelled, the other parts do not inherit its refund.
        is_other_part = f"({terms.are_split.format('o', 'named')} OR {terms.are_split.format('o', 'numbered')})"
        took_over = f"NOT {has_ended} AND ({is_named} OR NOT {is_other_part})"
        by_line = (
            f"SELECT {value} FROM {self.holders} "
            f"LEFT JOIN {ORDERS} numbered ON numbered.trade_no = asked.{terms.order_number} "
            f"WHERE asked.refund_id = {refund}.refund_id AND NOT {self.is_replacement('o')} "
            f"ORDER BY {took_over} DESC, {is_named} DESC, {has_ended}, o.trade_id LIMIT 1"
        )
        by_id = f"SELECT {value} FROM {ORDERS} o WHERE o.trade_id = {refund}.{terms.order_id}"
        by_number = (
            f"SELECT {value} FROM {ORDERS} o WHERE o.trade_no = {refund}.{terms.order_number} "
            "ORDER BY o.trade_id LIMIT 1"
        )
        # Most lines are only in the order that the refund names, and this is much quicker to find out.
        elsewhere = (
            f"SELECT TRUE FROM {self._sold} WHERE asked.refund_id = {refund}.refund_id "
            f"AND NOT sold.trade_id <=> asked.{terms.order_id} LIMIT 1"
        )
        return f"COALESCE(IF(({elsewhere}), ({by_line}), NULL), ({by_id}), ({by_number}))"

    @property
    def _sold(self) -> str:
        """Joins a refund to its platform lines in orders (`sold`), or to its whole platform order if it names none."""
        terms = self.terms
        return (
            f"{REFUND_HEADERS} asked LEFT JOIN {REFUND_LINES} back ON back.refund_id = asked.refund_id "
            f"LEFT JOIN {ORDERS} named ON named.trade_id = asked.{terms.order_id} STRAIGHT_JOIN {ORDER_LINES} sold "
            f"ON sold.src_tid = COALESCE(back.tid, asked.{terms.platform_number}, named.src_tids) "
            "AND (back.oid IS NULL OR sold.src_oid = back.oid)"
        )
