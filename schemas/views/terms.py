"""Says how each edition's columns and codes express what the finance figures need.

A text that has `{0}` is SQL about the row with that alias. In any other, `d` is a document and `l` one of its lines.
"""

from dataclasses import dataclass

from schemas.declaration import EditionName


@dataclass(frozen=True, kw_only=True)
class Terms:
    # Of orders. Stock-outs repeat the fields that make an order a replacement.
    is_cancelled: str
    is_replacement: str  # an exchange, a warranty case or a reshipment
    parent: str  # the id of the order that it was split from, or NULL if there is none or the ERP does not say
    has_no_parent: str  # is false if the ERP does not say
    are_split: str  # `{0}` and `{1}` are parts of one order
    may_be_split: str  # likewise, and true in doubt
    paid: str
    sold_units: str
    sold_postage: str
    shipped_postage: str

    # Of refunds.
    settled_at: str  # this and the next three are columns
    order_id: str
    order_number: str
    platform_number: str
    is_settled: str
    is_paid_back: str
    is_extra_payment: str
    refunded_line: str
    extra_payment: str
    extra_payment_of_line: str
    return_types: tuple[int, ...]  # for which the buyer must send goods back

    # Of return stock-ins.
    is_received: str
    returned_units: str
    returned_cost: str


def _parent(order: str) -> str:
    return f"NULLIF(ABS({order}.split_from_trade_id), 0)"


_SHARE_A_PARENT = (
    f"COALESCE({_parent('{0}')} = {{1}}.trade_id OR {_parent('{1}')} = {{0}}.trade_id "
    f"OR {_parent('{0}')} = {_parent('{1}')}, FALSE)"
)
_ENTERPRISE = Terms(
    is_cancelled="{0}.trade_status <=> 5",
    is_replacement="COALESCE({0}.trade_type, 0) IN (3, 5, 6, 7, 8)",
    parent=_parent("{0}"),
    has_no_parent="COALESCE({0}.split_from_trade_id, 0) = 0",
    are_split=_SHARE_A_PARENT,
    may_be_split=_SHARE_A_PARENT,
    paid="{0}.paid",
    sold_units="l.actual_num",
    sold_postage="l.share_post",
    shipped_postage="l.share_post",
    settled_at="finish_time",
    order_id="sales_trade_id",
    order_number="sales_tid",
    platform_number="tid",
    is_settled="d.process_status IN (69, 71, 90)",
    is_paid_back="d.type IN (1, 2, 4)",
    is_extra_payment="d.type = 5",
    refunded_line="l.refund_order_amount",
    extra_payment="d.actual_refund_amount",
    extra_payment_of_line="l.refund_order_amount",
    return_types=(2, 3),
    is_received="d.status IN (60, 80)",
    returned_units="l.goods_count",
    returned_cost="l.cost_price * l.goods_count",
)

# Flagship flags an order that has been split, but does not say from which.
_EITHER_IS_SPLIT = "((COALESCE({0}.trade_mask, 0) | COALESCE({1}.trade_mask, 0)) & 2048) > 0"
_BUYER_PAYS = "COALESCE(d.receive_amount, 0) <> 0"
_FLAGSHIP = Terms(
    is_cancelled="COALESCE({0}.trade_status, 0) IN (4, 5)",  # 4 is refunded offline
    # Types 7 and 8 are real sales here. A reshipment is known by how it was made.
    is_replacement="(COALESCE({0}.trade_type, 0) IN (3, 5, 6) OR COALESCE({0}.trade_from, 0) IN (6, 8))",
    parent="NULL",
    has_no_parent="FALSE",
    are_split=f"({_EITHER_IS_SPLIT} AND {{0}}.src_tids <=> {{1}}.src_tids)",
    may_be_split=_EITHER_IS_SPLIT,
    # The archive lacks the first of each pair.
    paid="COALESCE({0}.paid, {0}.receivable)",
    sold_units="COALESCE(l.actual_num, l.num)",
    sold_postage="COALESCE(l.share_post_amount, l.share_post_price)",
    shipped_postage="l.share_post_amount",
    settled_at="settle_time",
    order_id="trade_id",
    order_number="trade_no_list",
    platform_number="tid_list",
    is_settled="d.status IN (80, 81, 85, 86, 87, 90)",
    is_paid_back=f"(d.type IN (1, 2, 4, 6, 7) AND (d.actual_refund_amount <> 0 OR NOT {_BUYER_PAYS}))",
    is_extra_payment=_BUYER_PAYS,
    refunded_line="COALESCE(NULLIF(l.refund_amount, 0), l.total_amount)",
    extra_payment="d.receive_amount",
    extra_payment_of_line="0",
    return_types=(2, 3, 7),
    is_received="d.status = 80",
    returned_units="l.num",
    returned_cost="COALESCE(l.total_cost, l.checked_cost_price * l.num)",
)
TERMS: dict[EditionName, Terms] = {"enterprise": _ENTERPRISE, "flagship": _FLAGSHIP}
