"""Lists what the company sells, and who supplies it."""

from decimal import Decimal

from sandbox.erp import catalogue
from sandbox.erp.catalogue import Goods
from sandbox.erp.contract import Record

FOR_SALE = [
    *catalogue.GOODS,
    Goods(81, "BLC", "洞庭碧螺春", "50g 袋装", Decimal("59.00")),
    Goods(82, "BLC", "洞庭碧螺春", "200g 礼盒", Decimal("238.00")),
    Goods(83, "TGY", "安溪铁观音", "清香型 250g", Decimal("98.00")),
    Goods(84, "TGY", "安溪铁观音", "浓香型 250g", Decimal("118.00")),
    Goods(85, "PUE", "云南普洱茶饼", "生茶 357g", Decimal("168.00")),
    Goods(86, "PUE", "云南普洱茶饼", "熟茶 357g", Decimal("139.00")),
    Goods(87, "WHT", "福鼎白牡丹", "2019 年 300g", Decimal("199.00")),
    Goods(88, "JAS", "横州茉莉花茶", "125g 罐装", Decimal("45.80")),
    Goods(89, "RED", "祁门红茶", "150g 罐装", Decimal("88.00")),
    Goods(90, "BAG", "桂花乌龙袋泡茶", "20 包", Decimal("29.90")),
    Goods(91, "BAG", "桂花乌龙袋泡茶", "60 包", Decimal("75.00")),
    Goods(92, "GAI", "青花盖碗", "150ml", Decimal("79.00")),
    Goods(93, "JUG", "玻璃公道杯", "300ml", Decimal("35.00")),
    Goods(94, "SET", "旅行茶具套装", "一壶两杯", Decimal("129.00")),
    Goods(95, "SET", "旅行茶具套装", "一壶四杯", Decimal("169.00")),
    Goods(96, "KET", "恒温烧水壶", "1L 黑色", Decimal("329.00")),
]
SAMPLE = Goods(97, "TRY", "新茶试饮装", "5g×3", Decimal("9.90"))  # nobody has entered its cost
SEASONAL = Goods(98, "MOON", "中秋茶礼盒", "两罐装", Decimal("288.00"))  # it lies in stock, and is no longer sold
EVERYTHING = [*FOR_SALE, SAMPLE, SEASONAL]
BY_CODE = {goods.spec_no: goods for goods in EVERYTHING}
PRODUCT_CODES = list(dict.fromkeys(goods.goods_no for goods in EVERYTHING))
SUPPLIERS = [(1, "GYS01", "杭州云栖茶业"), (2, "GYS02", "景德镇青岚陶瓷"), (3, "GYS03", "福建岩韵茶厂")]


def described(spec_no: str) -> Record:
    """Returns the fields by which lines name a SKU."""
    goods = BY_CODE[spec_no]
    return {
        "spec_id": str(goods.spec_id),
        "spec_no": spec_no,
        "spec_name": goods.spec_name,
        "goods_id": str(PRODUCT_CODES.index(goods.goods_no) + 1),
        "goods_no": goods.goods_no,
        "goods_name": goods.goods_name,
        "brand_name": "山岚",
        "barcode": f"69000000000{goods.spec_id}",
    }


def usual_cost(goods: Goods) -> Decimal:
    return Decimal(0) if goods is SAMPLE else goods.price * (42 + goods.spec_id * 7 % 20) / 100
