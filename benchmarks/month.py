"""Fills the tables with an invented month, straight in MySQL, and works out in Python what its totals must be.

Everything about an order follows from its number `n`. Its remainder by 100 decides what happens to it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal
from functools import partial

from benchmarks.sites import FLUSHES, Servers, Site
from core.mysql.database import column_list
from schemas.declaration import Field
from schemas.streams.refunds import REFUNDS
from schemas.streams.returns import RETURNS
from schemas.streams.stockouts import STOCKOUTS
from schemas.streams.trades import TRADES

MONTH = "2025-11"
STREAMS = (STOCKOUTS, REFUNDS, RETURNS)
SETTINGS = {f"WDTSYNC_{stream.name.upper()}_ENABLED": "true" for stream in STREAMS}
_SECONDS = 28 * 86400  # so that what follows an order is in the month too
_SHOPS, _SKUS, _MOST_LINES = 20, 2000, 5
_AT_ONCE = 50_000
_POSTAGE = 6
_SCATTER = 982_451_653  # spreads the tracking numbers over their index

_CANCELLED, _WAITING, _REFUNDED, _RETURNED = range(4), range(4, 7), range(7, 11), range(11, 15)
_NO_STOCKOUT, _NO_COST = 516, 517  # remainders by 1,000


def _among(remainders: range) -> str:
    return f"n MOD 100 BETWEEN {remainders[0]} AND {remainders[-1]}"


@contextmanager
def filled(servers: Servers, orders: int) -> Iterator[Site]:
    with servers.site("month") as site:
        site.run("wdtsync", "init", **SETTINGS)
        with servers.without(*FLUSHES):
            _fill(site, orders)
        yield site


def numbers_of(n: int) -> list[str]:
    """Returns the ERP's number of an order, and then the others that lead to it."""
    refund = [f"TK{202511000000000 + n}"] if n % 100 in (*_CANCELLED, *_REFUNDED, *_RETURNED) else []
    return [f"JY{202511000000000 + n}", str(4100000000000000000 + n), f"SF{n * _SCATTER % 10**13:013}", *refund]


def _fill(site: Site, orders: int) -> None:
    site.rows("CREATE TABLE numbers (n INT PRIMARY KEY)")
    site.rows("INSERT INTO numbers VALUES (0)")
    for size in (2**power for power in range((orders - 1).bit_length())):
        site.rows(f"INSERT INTO numbers SELECT n + {size} FROM numbers WHERE n + {size} < {orders}")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(partial(_run, site, orders), _inserts(orders)))
    site.rows("DROP TABLE numbers")


def totals(orders: int) -> dict[str, Decimal]:
    found = Counter[str]()
    for n in range(orders):
        fate, lines = n % 100, _lines(n)
        if fate not in _CANCELLED:
            found["sales"] += lines * _price(n) + _POSTAGE
        if fate not in _CANCELLED and fate not in _WAITING and n % 1000 != _NO_STOCKOUT:
            found["shipped_sales"] += lines * _price(n) + _POSTAGE
            found["cost"] += 0 if n % 1000 == _NO_COST else lines * (_price(n) - 15)
        if fate in _REFUNDED or fate in _RETURNED:
            found["refunds"] += _price(n)
        if fate in _RETURNED:
            found["returned_cost"] += _price(n) - 15
    return {name: Decimal(amount) for name, amount in found.items()}


def _lines(n: int) -> int:
    return 1 + n // 7 % _MOST_LINES


def _price(n: int) -> int:
    return 20 + n % 181


def _inserts(orders: int) -> list[str]:
    def at(hours: int) -> str:
        return f"TIMESTAMP '{MONTH}-01 00:00:00' + INTERVAL n * {_SECONDS} DIV {orders} + {hours * 3600} SECOND"

    lines, price = f"(1 + n DIV 7 MOD {_MOST_LINES})", "(20 + n MOD 181)"
    total, tid = f"{lines} * {price} + {_POSTAGE}", "CONCAT(4100000000000000000 + n)"
    sku = f"(n * 31 + k * 97) MOD {_SKUS}"
    shop = {"shop_no": f"CONCAT('S', n MOD {_SHOPS})", "shop_name": f"CONCAT('旗舰店', n MOD {_SHOPS})"}
    goods = {
        "spec_no": f"CONCAT('SKU-', {sku})",
        "goods_name": f"CONCAT('纯棉圆领短袖上衣', {sku})",
        "spec_name": "'白色 L'",
    }
    sold = goods | {"rec_id": f"n * {_MOST_LINES} + k + 1", "src_tid": tid, "src_oid": f"CONCAT({tid}, '-', k)"}
    sold |= {"share_amount": price, "share_post": f"IF(k = 0, {_POSTAGE}, 0)"}
    of_order = shop | {"trade_id": "n + 1", "trade_no": "CONCAT('JY', 202511000000000 + n)", "trade_type": "1"}
    of_order["logistics_no"] = f"CONCAT('SF', LPAD(n * {_SCATTER} MOD {10**13}, 13, '0'))"
    refund = {"refund_id": "n + 1", "refund_no": "CONCAT('TK', 202511000000000 + n)"}
    each_line, first_line = f"k < {lines}", "k = 0"
    is_shipped = f"n MOD 100 > {_WAITING[-1]} AND n MOD 1000 <> {_NO_STOCKOUT}"
    is_refunded = f"({_among(_CANCELLED)} OR {_among(_REFUNDED)} OR {_among(_RETURNED)})"

    order = of_order | {"src_tids": tid, "receivable": total, "paid": total, "pay_time": at(0), "trade_time": at(0)}
    order["trade_status"] = f"CASE WHEN {_among(_CANCELLED)} THEN 5 WHEN {_among(_WAITING)} THEN 55 ELSE 110 END"
    stockout = of_order | {"stockout_id": "n + 1", "stockout_no": "CONCAT('CK', 202511000000000 + n)", "status": "110"}
    shipped = sold | {"stockout_id": "n + 1", "goods_count": "1"}
    shipped["cost_price"] = f"IF(n MOD 1000 = {_NO_COST}, 0, {price} - 15)"
    settled = shop | refund | {"process_status": "90", "finish_time": at(30), "actual_refund_amount": price}
    settled |= {"type": f"CASE WHEN {_among(_CANCELLED)} THEN 1 WHEN {_among(_RETURNED)} THEN 2 ELSE 4 END"}
    settled |= {"tid": tid, "sales_trade_id": "n + 1", "sales_tid": of_order["trade_no"]}
    asked = goods | refund | {"order_id": "n + 1", "tid": tid, "oid": sold["src_oid"], "refund_order_amount": price}
    stockin = shop | refund | {"stockin_id": "n + 1", "stockin_no": "CONCAT('RK', n)", "status": "80"}
    back = goods | {"stockin_id": "n + 1", "rec_id": "n + 1", "goods_count": "1", "cost_price": f"{price} - 15"}

    inserts = []
    for stream, header, line, which, which_lines in [
        (TRADES, order, sold | {"trade_id": "n + 1", "actual_num": "1"}, "TRUE", each_line),
        (STOCKOUTS, stockout | {"consign_time": at(20)}, shipped, is_shipped, each_line),
        (REFUNDS, settled, asked, is_refunded, first_line),
        (RETURNS, stockin | {"check_time": at(28)}, back, _among(_RETURNED), first_line),
    ]:
        line_fields = [*stream.lines[0].fields, Field("header_modified", "datetime", "")]
        inserts.append(_insert(stream.table, stream.fields, header, at(30), f"{which} AND {first_line}"))
        inserts.append(_insert(stream.line_table, line_fields, line, at(30), f"{which} AND {which_lines}"))
    return inserts


def _insert(table: str, fields: Sequence[Field], given: Mapping[str, str], time: str, condition: str) -> str:
    """Fills the other columns too, since the width of a row decides how much MySQL must read."""
    values = {one.name: given.get(one.name) or _filler(one, place, time) for place, one in enumerate(fields)}
    places = " UNION ALL ".join(f"SELECT {k} AS k" for k in range(_MOST_LINES))
    return (
        f"INSERT INTO jry_wdt_{table} ({column_list(values)}) SELECT {', '.join(values.values())} "
        f"FROM (SELECT n, k FROM numbers, ({places}) places WHERE n BETWEEN %s AND %s AND {condition} "
        f"ORDER BY n, k LIMIT {_AT_ONCE * _MOST_LINES}) in_order"
    )


def _filler(field: Field, place: int, time: str) -> str:
    if field.type == "datetime":
        return time
    if field.is_integer or field.type.startswith("decimal"):
        return "0"
    return "'浙江省杭州市西湖区'" if place % 3 == 0 and field.type != "json" else "NULL"


def _run(site: Site, orders: int, insert: str) -> None:
    with site.mysql.connect(site.name) as connection, connection.cursor() as sql:
        sql.execute("SET sql_log_bin = 0")
        for first in range(0, orders, _AT_ONCE):
            sql.execute(insert, [first, first + _AT_ONCE - 1])
