"""Declares Flagship's list of shops. Fields that can hold contacts are left out on purpose."""

from schemas.declaration import Directory, Field
from schemas.flagship.common import EDITION, on_both

_FIELDS = [
    Field("shop_id", "bigint", "店铺主键"),
    Field("shop_name", "varchar(255)", "店铺名称"),
    Field("shop_no", "varchar(128)", "店铺编号"),
    Field("platform_id", "bigint", "平台主键（代码）", codes="platform_id"),
    Field("sub_platform_id", "bigint", "子平台主键"),
    Field("province", "varchar(255)", "省份"),
    Field("city", "varchar(255)", "城市"),
    Field("district", "varchar(255)", "区县"),
    Field("zip", "varchar(255)", "邮编"),
    Field("remark", "mediumtext", "备注"),
    Field("website", "mediumtext", "网址"),
    Field("group_id", "varchar(255)", "分组名称"),
    Field("is_disabled", "int", "是否停用（代码）", codes="is_disabled"),
    Field("auth_state", "int", "授权状态（代码）", codes="shop.auth_state"),
    Field("auth_time", "datetime", "授权时间"),
    Field("re_expire_time", "datetime", "refresh_token过期时间"),
    Field("modified", "datetime", "修改时间"),
    Field("expire_time", "datetime", "session过期时间"),
    Field("created", "datetime", "创建时间"),
    Field("province_id", "bigint", "省份主键"),
    Field("city_id", "bigint", "城市主键"),
    Field("district_id", "bigint", "区县主键"),
    Field("is_push", "bigint", "是否推送"),
    Field("is_undownload_trade", "int", "是否禁止自动抓取订单"),
    Field("delay_logistics_sync_hours", "bigint", "物流同步延迟小时数"),
    Field("pay_auth_state", "bigint", "支付授权状态"),
]

SHOPS = Directory(
    name="shops",
    edition=EDITION,
    noun="shop",
    title="店铺",
    record="Shop",
    table="shop",
    evidence="Good. The vendor's page gives the method and the fields.",
    enabled=True,
    endpoints=on_both("setting.Shop.queryShop"),
    reply_list="details",
    disabled_filter="",
    page_size=100,
    fields=_FIELDS,
    key="shop_no",
    label="shop_name",
)
