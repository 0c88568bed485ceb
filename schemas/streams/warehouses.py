"""Declares the list of warehouses. Fields that can hold credentials or contacts are left out on purpose."""

from schemas.declaration import Directory, Field

_FIELDS = [
    Field("warehouse_no", "varchar(128)", "仓库编号，商家可修改"),
    Field("warehouse_id", "bigint", "仓库主键"),
    Field("name", "varchar(255)", "仓库名称"),
    Field("warehouse_type", "int", "仓库类型（代码）", codes="warehouse_type"),
    Field("type", "int", "部分版本对 warehouse_type 的叫法"),
    Field("sub_type", "int", "子类型（代码）", codes="warehouse.sub_type"),
    Field("ext_warehouse_no", "varchar(255)", "外部仓储系统中的编号"),
    Field("province", "varchar(255)", "省份"),
    Field("city", "varchar(255)", "城市"),
    Field("district", "varchar(255)", "区县"),
    Field("shop_id", "bigint", "作为门店时所属的店铺主键"),
    Field("is_defect", "int", "1 为残次品仓"),
    Field("is_outer_stock", "int", "1 为库存数来自外部"),
    Field("is_outer_goods", "int", "1 为代销货品仓"),
    Field("is_disabled", "int", "是否停用（代码）", codes="is_disabled"),
    Field("remark", "mediumtext", "备注"),
    Field("prop1", "varchar(255)", "自定义属性 1"),
    Field("prop2", "varchar(255)", "自定义属性 2"),
    Field("modified", "datetime", "ERP 最后修改时间"),
    Field("created", "datetime", "ERP 创建时间"),
]

WAREHOUSES = Directory(
    name="warehouses",
    noun="warehouse",
    title="仓库",
    record="Warehouse",
    table="warehouse",
    evidence="Good for the codes and names. The page size differs between the ERP's releases.",
    enabled=True,
    endpoints={"direct": "warehouse_query.php", "qimen": "wdt.warehouse.query"},
    reply_list="warehouses",
    page_size=30,
    fields=_FIELDS,
    key="warehouse_no",
    label="name",
)
