"""Varies the fields that vary in real orders. The simulator leaves many blank, which would favour caches and shortcuts.

The shares are invented, since no real account has been seen. A rare value is still in nearly every batch.
"""

from collections.abc import Iterable
from decimal import Decimal
from random import Random
from zlib import crc32

from sandbox.erp.contract import Record, stamp, unstamp

_CHARACTERS = "王李张刘陈杨黄赵周吴徐孙马朱胡郭何林高罗伟芳娜敏静丽强磊军洋勇艳杰涛明超秀兰霞平刚桂英东南新江山花园"
_DISTRICTS = 2800
_BUYERS = 10**7


def varied(order: Record) -> Record:
    """Returns the order with more detail. Each version of an order gets the same buyer and the same oddities."""
    rng = Random(order["trade_id"])
    buyer, odd = _buyer(rng), _oddities(rng)
    lines = [line | _of_line(line) for line in order["goods_list"]]
    return order | buyer | odd | _sums(order, lines) | _handling(order, rng) | {"goods_list": lines}


def _words(rng: Random, least: int, most: int) -> str:
    return "".join(rng.choices(_CHARACTERS, k=rng.randint(least, most)))


def _money(amount: Decimal | float) -> str:
    return f"{amount:.2f}00"


def _buyer(rng: Random) -> Record:
    number, district, name = rng.randrange(_BUYERS), rng.randrange(_DISTRICTS), _words(rng, 2, 3)
    place = Random(district)
    province, city = 110_000 + district % 31 * 10_000, district % 11 * 100
    area = f"{_words(place, 2, 2)}省 {_words(place, 2, 2)}市 {_words(place, 2, 3)}区"
    return {
        "customer_id": str(number),
        "customer_no": f"KH{number:012}",
        "customer_name": name,
        "customer_type": int(rng.random() < 0.02),
        "buyer_nick": f"tb{rng.getrandbits(40):x}",
        "pay_account": f"{rng.getrandbits(32):x}@example.com" if rng.random() < 0.5 else "",
        "receiver_name": name,
        "receiver_mobile": f"130{rng.randrange(10**8):08}",
        "receiver_telno": f"0571-{rng.randrange(10**8):08}" if rng.random() < 0.05 else "",
        "receiver_address": f"{_words(rng, 2, 4)}路{rng.randrange(1, 999)}号{_words(rng, 3, 8)}{rng.randrange(3000)}室",
        "receiver_province": province,
        "receiver_city": province + city,
        "receiver_district": province + city + district % 30,
        "receiver_area": area,
        "receiver_zip": f"{district * 311 % 10**6:06}",
        "receiver_dtb": area[4:],
    }


def _oddities(rng: Random) -> Record:
    """Returns the fields that only some orders have."""
    by_share: list[tuple[float, Record]] = [
        (0.1, {"buyer_message": _words(rng, 4, 30), "buyer_message_count": 1}),
        (0.15, {"cs_remark": _words(rng, 4, 40), "cs_remark_count": 1, "remark_flag": rng.randint(1, 5)}),
        (0.05, {"print_remark": _words(rng, 4, 12), "note_count": 1, "cs_remark_change_count": 1}),
        (0.04, {"invoice_type": 1, "invoice_title": _words(rng, 6, 12) + "有限公司", "invoice_content": "明细"}),
        (0.04, {"tax": _money(rng.uniform(1, 200)), "tax_rate": "0.1300"}),
        (0.05, {"fenxiao_type": 1, "fenxiao_nick": _words(rng, 3, 6), "fenxiao_tid": str(rng.getrandbits(60))}),
        (0.1, {"flag_id": (flag := rng.randrange(1000, 1012)), "flag_name": f"标记{flag}", "tags": f"{flag},7"}),
        (0.1, {"salesman_id": (staff := rng.randrange(1, 30)), "fullname": f"业务员{staff}"}),
        (0.03, {"trade_type": rng.choice([2, 3, 4]), "trade_from": 2, "other_amount": _money(rng.uniform(1, 20))}),
        (0.02, {"delivery_term": 2, "cod_amount": _money(rng.uniform(50, 900))}),
        (0.02, {"bad_reason": 1 << rng.randrange(8), "freeze_reason": 3, "freeze_reason_info": "等待确认"}),
        (0.2, {"gift_mask": 1, "trade_mask": 1 << rng.randrange(8)}),
        (0.05, {"to_deliver_time": "工作日", "discount_change": _money(rng.uniform(1, 30))}),
    ]
    return {name: value for share, fields in by_share if rng.random() < share for name, value in fields.items()}


def _of_line(line: Record) -> Record:
    sku, rng, amount = Random(line["spec_id"]), Random(line["rec_id"]), Decimal(line["share_amount"])
    coupon = Decimal(rng.randrange(0, 500)) / 100
    of_suite = {"suite_id": (suite := rng.randrange(1, 200)), "suite_no": f"ZH{suite}", "suite_name": f"礼盒{suite}"}
    of_suite |= {"suite_num": "1.0000", "suite_amount": _money(amount)}
    return {
        "goods_id": int(line["spec_id"]) // 4 + 1,
        "platform_goods_id": str(sku.getrandbits(39) + crc32(str(line["platform_id"]).encode())),
        "platform_spec_id": str(sku.getrandbits(42)),
        "barcode": f"69{sku.randrange(10**11):011}",
        "spec_code": f"{sku.randrange(1000):03}",
        "class_name": f"分类{sku.randrange(40)}",
        "cid": 50_000_000 + sku.randrange(40),
        "api_goods_name": _words(sku, 20, 30),
        "api_spec_name": f"规格:{line['spec_name']}",
        "weight": f"{sku.uniform(0.05, 3):.4f}",
        "base_unit_id": (unit := sku.randrange(4)) + 1,
        "unit_name": "件盒袋罐"[unit],
        "order_price": _money(Decimal(line["price"]) - coupon),
        "share_amount2": _money(amount - coupon),
        "share_post": _money(rng.uniform(0, 6) if rng.random() < 0.3 else 0),
        "commission": _money(amount * Decimal("0.05") if rng.random() < 0.4 else 0),
        "gift_type": int(rng.random() < 0.08),
        "guarantee_mode": 1 if rng.random() < 0.97 else 2,
        "from_mask": 1 << rng.randrange(3),
        "is_master": int(rng.random() < 0.9),
        "adjust": _money(-rng.uniform(1, 9) if rng.random() < 0.02 else 0),
        "remark": _words(rng, 3, 12) if rng.random() < 0.03 else "",
        "stock_reserved": 3 if line["pay_id"] else 2,
    } | (of_suite if rng.random() < 0.1 else {})


def _sums(order: Record, lines: list[Record]) -> Record:
    def total(values: Iterable[str]) -> Decimal:
        return sum(map(Decimal, values), Decimal())

    cost, weight = Decimal(order["goods_amount"]) * Decimal("0.43"), total(line["weight"] for line in lines)
    return {
        "goods_cost": f"{cost:.4f}",
        "post_cost": _money(4 + weight),
        "profit": f"{Decimal(order['receivable']) - cost:.4f}",
        "weight": f"{weight:.4f}",
        "volume": f"{weight * 1700:.4f}",
        "commission": f"{total(line['commission'] for line in lines):.4f}",
        "dap_amount": order["paid"],
        "raw_goods_count": order["goods_count"],
        "raw_goods_type_count": len(lines),
        "single_spec_no": lines[0]["spec_no"] if len(lines) == 1 else "多种货品",
    }


def _handling(order: Record, rng: Random) -> Record:
    """Returns what the ERP fills in once an order is paid."""
    if order["pay_time"].startswith("0000"):
        return {}
    carrier, checker = rng.randrange(1, 12), rng.randrange(1, 20)
    return {
        "promise_last_delivery_time": stamp(unstamp(order["pay_time"]) + 48 * 3600),
        "logistics_id": carrier,
        "logistics_type": carrier,
        "logistics_code": f"WL{carrier}",
        "logistics_name": f"快递{carrier}",
        "logistics_no": str(rng.randrange(10**14, 10**15)),
        "stockout_no": f"CK{order['trade_no'][2:]}",
        "checker_id": checker,
        "checker_name": f"审单员{checker}",
    }
