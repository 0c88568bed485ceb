"""Declares a throwaway stream with no id, number, status, lines or history. Only the tests add it to the product."""

from schemas.declaration import Field, Stream

SHELVES = Stream(
    name="shelves",
    noun="shelf",
    title="货架库存",
    record="Shelf",
    table="shelf",
    endpoints={"direct": "shelf_query.php", "qimen": "wdt.shelf.query"},
    reply_list="shelves",
    page_size=30,
    fields=[
        Field("shelf_id", "bigint", "由仓库编号和商家编码算出的主键"),
        Field("warehouse_no", "varchar(128)", "仓库编号"),
        Field("spec_no", "varchar(128)", "商家编码"),
        Field("num", "decimal(19,4)", "数量"),
        Field("modified", "datetime", "最后修改时间"),
    ],
    key="shelf_id",
    key_from=("warehouse_no", "spec_no"),
    window_is_on_time=False,
    history=False,
)
