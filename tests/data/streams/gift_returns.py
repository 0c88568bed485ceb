"""Declares a throwaway stream with most of what a declaration can say. Only the tests add it to the product."""

from schemas.declaration import Field, Lines, Stream
from schemas.streams.shops import SHOPS

_HEADER = [
    Field("return_id", "bigint", "主键"),
    Field("return_no", "varchar(128)", "单号"),
    Field("status", "int", "状态（代码）", codes="transfer.status"),
    Field("shop_no", "varchar(128)", "店铺编号"),
    Field("amount", "decimal(19,4)", "金额"),
    Field("sender", "mediumtext", "寄件人", private=True),
    Field("changed", "datetime", "最后修改时间"),
]
_GIFT = [
    Field("gift_id", "bigint", "明细主键"),
    Field("return_id", "bigint", "所属单据主键"),
    Field("status", "int", "明细状态（代码）", codes="transfer.status"),
    Field("barcode_list", "json", "条码"),
]
_NOTE = [
    Field("rec_id", "bigint", "备注主键"),
    Field("return_id", "bigint", "所属单据主键"),
    Field("words", "varchar(255)", "备注"),
]

GIFT_RETURNS = Stream(
    name="gift_returns",
    noun="returned gift",
    title="赠品退回单",
    record="GiftReturn",
    table="gift_return",
    endpoints={"direct": "gift_return_query.php", "qimen": "wdt.gift.return.query"},
    reply_list="returns",
    page_size=30,
    window=("modified_from", "modified_to"),
    passes=[{"status": "80"}, {"status": "10"}],
    filters=("shop_no",),
    fields=_HEADER,
    key="return_id",
    number="return_no",
    time="changed",
    status="status",
    amount="amount",
    references={"shop_no": SHOPS},
    indexes=["shop_no"],
    lines=[
        Lines("gift_list", title="赠品", fields=_GIFT, key="gift_id"),
        Lines("note_list", title="备注", fields=_NOTE, optional=True, partial=True),
    ],
)
