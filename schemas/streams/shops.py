"""Declares the list of shops. Fields that can hold credentials or contacts are left out on purpose."""

from schemas.declaration import Directory, Field

_FIELDS = [
    Field("shop_no", "varchar(128)", "店铺编号，商家可修改"),
    Field("shop_id", "bigint", "店铺主键"),
    Field("shop_name", "varchar(255)", "店铺名称"),
    Field("platform_id", "bigint", "平台（代码）", codes="platform_id"),
    Field("sub_platform_id", "bigint", "子平台，含义因平台而异"),
    Field("group_id", "varchar(255)", "店铺分组（据字段名推断）"),
    Field("province_name", "varchar(255)", "省份"),
    Field("city_name", "varchar(255)", "城市"),
    Field("district_name", "varchar(255)", "区县"),
    Field("auth_state", "int", "平台授权状态（代码）", codes="shop.auth_state"),
    Field("expire_time", "datetime", "授权到期时间（据字段名推断）"),
    Field("is_disabled", "int", "是否停用（代码）", codes="is_disabled"),
    Field("remark", "mediumtext", "备注"),
    Field("prop1", "varchar(255)", "自定义属性 1"),
    Field("prop2", "varchar(255)", "自定义属性 2"),
    Field("modified", "datetime", "ERP 最后修改时间"),
    Field("created", "datetime", "ERP 创建时间"),
]

SHOPS = Directory(
    name="shops",
    noun="shop",
    title="店铺",
    record="Shop",
    table="shop",
    evidence="Good for the codes and names. The page size differs between the ERP's releases.",
    enabled=True,
    endpoints={"direct": "shop.php", "qimen": "wdt.shop.query"},
    reply_list="shoplist",
    page_size=30,  # the lowest cap of any release
    fields=_FIELDS,
    key="shop_no",
    label="shop_name",
)
