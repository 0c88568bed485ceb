"""Lists the invented merchant's shops, warehouses, goods and buyers."""

import random
from decimal import Decimal
from typing import NamedTuple


class Shop(NamedTuple):
    shop_id: str
    shop_no: str
    shop_name: str
    platform_id: str


class Goods(NamedTuple):
    spec_id: int
    goods_no: str
    goods_name: str
    spec_name: str
    price: Decimal

    @property
    def spec_no(self) -> str:
        return f"{self.goods_no}-{self.spec_id}"


SHOPS = [
    Shop("1", "TM01", "山岚天猫旗舰店", "1"),
    Shop("2", "JD01", "山岚京东专营店", "3"),
    Shop("3", "DY01", "山岚抖音小店", "69"),
    Shop("4", "自营商城", "山岚自营商城", "127"),
]
WAREHOUSES = {"WH01": "1", "WH02": "2", "华东一号仓": "3"}
WAREHOUSE_NAMES = {"WH01": "杭州总仓", "WH02": "广州分仓"}
GOODS = [
    Goods(71, "CUP", "手工陶瓷杯", "月白 350ml", Decimal("39.90")),
    Goods(72, "CUP", "手工陶瓷杯", "天青 350ml", Decimal("42.90")),
    Goods(73, "TRAY", "胡桃木托盘", '12" 圆形', Decimal("68.00")),
    Goods(74, "TEA", "明前龙井🍵", "100g 罐装", Decimal("158.00")),
    Goods(75, "TEA", "武夷大红袍", "250g 礼盒", Decimal("268.00")),
    Goods(76, "POT", "紫砂西施壶", "200ml", Decimal("499.00")),
    Goods(77, "MAT", "100%亚麻茶席", "30\\180cm", Decimal("25.50")),
    Goods(78, "INC", "𠮷祥线香", "檀香 40 支", Decimal("19.99")),
]
AREAS = [
    ("330000", "330100", "330106", "浙江省 杭州市 西湖区"),
    ("440000", "440300", "440305", "广东省 深圳市 南山区"),
    ("510000", "510100", "510107", "四川省 成都市 武侯区"),
    ("110000", "110100", "110105", "北京 北京市 朝阳区"),
]
SURNAMES = "王李张刘陈杨黄赵𠮷"
MESSAGES = ["", "", "", "请尽快发货🙏", "放门卫处，\n不要打电话", "发票抬头写'个人'", "送人用，别放价签"]
REMARKS = ["已电话确认", "老客户，赠茶样", "改发顺丰", "优惠 10%s 已登记", 'VIP "加急"']
CARRIERS = [("1", "SF", "顺丰速运"), ("2", "ZTO", "中通快递"), ("3", "YTO", "圆通速递")]


def buyer(rng: random.Random) -> dict[str, str]:
    """Returns the fields by which an order names a random buyer."""
    province, city, district, area = rng.choice(AREAS)
    number = rng.randrange(10_000)
    return {
        "customer_id": str(number),
        "customer_no": f"KH{number:06}",
        "buyer_nick": f"茶友{number}",
        "receiver_name": SURNAMES[number % len(SURNAMES)] + "示例",
        "receiver_mobile": f"1300000{number:04}",
        "receiver_address": f"示例路{number % 300 + 1}号",
        "receiver_province": province,
        "receiver_city": city,
        "receiver_district": district,
        "receiver_area": area,
    }
