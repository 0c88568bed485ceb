"""Declares Flagship's list of warehouses. Fields that can hold contacts are left out on purpose."""

from schemas.declaration import Directory, Field
from schemas.flagship.common import EDITION, on_direct

_FIELDS = [
    Field("warehouse_id", "bigint", "仓库主键"),
    Field("warehouse_no", "varchar(128)", "仓库编号"),
    Field("name", "varchar(255)", "仓库名称"),
    Field("zip", "mediumtext", "邮编"),
    Field("province", "varchar(255)", "省份"),
    Field("city", "varchar(255)", "城市"),
    Field("district", "varchar(255)", "区县"),
    Field("remark", "mediumtext", "备注"),
    Field("type", "int", "类别（代码）", codes="warehouse_type"),
    Field("sub_type", "int", "子类别（代码）", codes="warehouse.sub_type"),
    Field("modified", "datetime", "修改时间"),
    Field("is_disabled", "int", "是否停用（代码）", codes="is_disabled"),
    Field("created", "datetime", "创建时间"),
    Field("ext_warehouse_no", "mediumtext", "外部编号"),
    Field("prop2", "mediumtext", "自定义属性 2"),
    Field("prop1", "mediumtext", "自定义属性 1"),
]

WAREHOUSES = Directory(
    name="warehouses",
    edition=EDITION,
    noun="warehouse",
    title="仓库",
    record="Warehouse",
    table="warehouse",
    evidence="Good. The vendor's page gives the method and the fields.",
    enabled=True,
    endpoints=on_direct("setting.Warehouse.queryWarehouse"),
    reply_list="details",
    fixed_parameters={"hide_delete": "0"},  # adds the disabled ones
    disabled_filter="",
    page_size=100,
    fields=_FIELDS,
    key="warehouse_no",
    label="name",
)
