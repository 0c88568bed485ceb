"""Names the figures, the exceptions and the kinds of change for the workbook's readers."""

from ops.close.language import Phrase

# Each with its definition in short.
FIGURES = {
    "sales": (
        Phrase("Paid sales", "付款销售额"),
        Phrase(
            "What paid orders are worth, by payment time. No cancelled, deleted or replacement orders.",
            "已付款订单的应收金额，按付款时间；不含已取消、已删除和换货补发订单",
        ),
    ),
    "refunds": (
        Phrase("Refunds", "退款额"),
        Phrase(
            "Settled refunds, by settlement time. None of cancelled orders, and no exchanges.",
            "已结算的实际退款，按结算时间；不含换货和已取消订单的退款",
        ),
    ),
    "net_sales": (Phrase("Net sales", "净销售额"), Phrase("Paid sales less refunds.", "付款销售额 − 退款额")),
    "cost": (
        Phrase("Cost of goods shipped", "发货成本"),
        Phrase(
            "Cost price times quantity, by shipping time. Replacements included.",
            "出库成本价 × 数量，按发货时间；含换货补发",
        ),
    ),
    "returned_cost": (
        Phrase("Returned cost", "退货成本"),
        Phrase("Cost of returned goods, by the time of the stock-in.", "退货入库的成本，按入库审核时间"),
    ),
    "gross_margin": (
        Phrase("Gross margin", "毛利"),
        Phrase("Net sales, less cost of goods shipped, plus returned cost.", "净销售额 − 发货成本 + 退货成本"),
    ),
    "shipped_sales": (
        Phrase("Shipped sales", "发货销售额"),
        Phrase(
            "Sales by shipping time. For comparison; not in net sales.",
            "按发货时间统计的销售额，供对照，不计入净销售额",
        ),
    ),
    "extra_payments": (
        Phrase("Extra payments", "买家补款"),
        Phrase("What buyers paid in addition. Not in net sales.", "买家额外支付的款项，单独列示，不计入净销售额"),
    ),
}

EXCEPTIONS = {
    "shipped_without_stockout": Phrase("Shipped, but no stock-out", "已发货但无出库单"),
    "zero_cost": Phrase("Shipped at zero cost", "出库成本为零"),
    "refund_without_order": Phrase("Refund with no order", "退款找不到订单"),
    "refund_above_paid": Phrase("Refund above what was paid", "退款超过已付金额"),
    "return_not_received": Phrase("Return never received", "退货未入库"),
    "vanished_order": Phrase("Order vanished from the ERP", "订单从 ERP 消失"),
}

VANISHED = {
    "deleted": Phrase("Deleted", "已删除"),
    "merged": Phrase("Merged", "已合并"),
    "suspected": Phrase("Being checked", "待核实"),
}

CHANGES = {
    "new": Phrase("New", "新增"),
    "changed": Phrase("Changed", "已修改"),
    "moved": Phrase("Moved to another period", "移到其他期间"),
    "cancelled": Phrase("Cancelled", "已取消"),
    "deleted": Phrase("Deleted", "已删除"),
    "merged": Phrase("Merged", "已合并"),
    "order_cancelled": Phrase("Its order was cancelled", "原订单已取消"),
    "not_counted": Phrase("No longer counts", "不再计入"),
    "stream_on": Phrase("Stream turned on", "数据流已启用"),
    "stream_off": Phrase("Stream turned off", "数据流已停用"),
    "filtered": Phrase("Shop filtered out", "店铺已被筛除"),
}

NOT_CHECKED = Phrase("not checked", "未检查")
UNKNOWN = Phrase("not known", "未知")
