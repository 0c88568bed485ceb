"""Declares the stream of stock transfers between warehouses."""

from schemas.declaration import USUAL_LINE_COUNT, Field, Lines, Stream
from schemas.streams.warehouses import WAREHOUSES

CANCELLED = 10

_HEADER = [
    Field("transfer_id", "bigint", "调拨单主键"),
    Field("transfer_no", "varchar(128)", "调拨单号，默认以 TF 开头"),
    Field("type", "int", "调拨类型（代码）：0 分步，1 快速", codes="transfer.type"),
    Field("mode", "int", "调拨方案（代码）", codes="transfer.mode"),
    Field("status", "int", "调拨状态（代码）：10 已取消，40 已审核，90 调拨完成", codes="transfer.status"),
    Field("from_warehouse_no", "varchar(128)", "调出仓库编号"),
    Field("to_warehouse_no", "varchar(128)", "调入仓库编号"),
    Field("from_warehouse_id", "bigint", "调出仓库主键"),
    Field("to_warehouse_id", "bigint", "调入仓库主键"),
    Field("outer_no", "varchar(255)", "外部单号"),
    Field("goods_count", "decimal(19,4)", "调拨总数量"),
    Field("goods_type_count", "decimal(19,4)", "货品种类数"),
    Field("goods_in_count", "decimal(19,4)", "已入库数量"),
    Field("goods_out_count", "decimal(19,4)", "已出库数量"),
    Field("remark", "mediumtext", "备注", private=True),
    Field("modified", "datetime", "ERP 最后修改时间"),
    Field("created", "datetime", "ERP 建单时间"),
    Field("api_outer_no", "varchar(255)", "接口调用方的单号（企业版未证实）"),
    Field("creator_name", "mediumtext", "制单人（企业版未证实）", private=True, staff=True),
    Field("from_wms_order_no", "varchar(255)", "推送给仓储系统的出库单号（企业版未证实）"),
    Field("to_wms_order_no", "varchar(255)", "推送给仓储系统的入库单号（企业版未证实）"),
    Field("wms_out_no", "varchar(255)", "调出方仓储系统的单号（企业版未证实）"),
    Field("wms_in_no", "varchar(255)", "调入方仓储系统的单号（企业版未证实）"),
]

_LINE = [
    Field("rec_id", "bigint", "明细主键；ERP 未给出或重复时为负的行号"),
    Field("transfer_id", "bigint", "所属调拨单主键"),
    Field("goods_no", "varchar(255)", "货品（SPU）编号"),
    Field("spec_no", "varchar(255)", "商家编码（SKU），同一单内可重复"),
    Field("num", "decimal(19,4)", "调拨数量"),
    Field("out_num", "decimal(19,4)", "已出库数量"),
    Field("in_num", "decimal(19,4)", "已入库数量"),
    Field("from_position", "varchar(255)", "调出货位"),
    Field("to_position", "varchar(255)", "调入货位"),
    Field("batch_no", "varchar(255)", "批次号"),
    Field("remark", "mediumtext", "明细备注", private=True),
    Field("created", "datetime", "明细创建时间"),
    Field("spec_code", "varchar(255)", "规格码（企业版未证实）"),
    Field("spec_name", "varchar(255)", "规格名称（企业版未证实）"),
    Field("barcode", "varchar(255)", "条码（企业版未证实）"),
    Field("unit", "bigint", "单位 ID（企业版未证实）"),
    Field("out_cost_total", "decimal(19,4)", "出库总成本（企业版未证实）"),
    Field("expire_date", "datetime", "批次有效期（企业版未证实）"),
    Field("stock_num", "decimal(19,4)", "建单时的库存，仅供显示（企业版未证实）"),
    Field("goods_in_count", "decimal(19,4)", "网页版对 in_num 的叫法"),
    Field("goods_out_count", "decimal(19,4)", "网页版对 out_num 的叫法"),
]

TRANSFERS = Stream(
    name="transfers",
    noun="stock transfer",
    title="调拨单",
    record="Transfer",
    table="stock_transfer",
    evidence="Fair. The window and most fields are known. The page size, the lines' ids and the fields that are "
    "marked 未证实 are not confirmed.",
    enabled=True,
    endpoints={"direct": "stock_transfer_query.php", "qimen": "wdt.stock.transfer.query"},
    reply_list="transfer_list",
    filters=("from_warehouse_no", "to_warehouse_no"),
    split_by={"from_warehouse_no": "from_warehouse_no", "to_warehouse_no": "to_warehouse_no", "status": "status"},
    unfiltered_hint="Some accounts refuse a transfer query with no warehouse: if so, "
    "list all your warehouse codes in WDTSYNC_TRANSFERS_FROM_WAREHOUSE_NO.",
    longest_window=30 * 86400,
    page_size=30,  # Qimen's cap; the direct gateway may allow 100
    fields=_HEADER,
    key="transfer_id",
    number="transfer_no",
    number_prefix="TF",
    status="status",
    min_status=40,  # approved
    cancelled_status=CANCELLED,
    amount="goods_count",
    references={"from_warehouse_no": WAREHOUSES, "to_warehouse_no": WAREHOUSES},
    indexes=["from_warehouse_no", "to_warehouse_no", "created"],
    lines=[Lines("details_list", title="调拨单明细", fields=_LINE, count=USUAL_LINE_COUNT, indexes=["spec_no"])],
)
