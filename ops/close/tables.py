"""Lays out the sheets that follow the first: each one's columns and rows."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from decimal import Decimal
from itertools import repeat

from core.finance.breakdowns import ShopDay, Sku
from core.finance.changes import Change
from core.finance.closes import Close
from core.finance.exceptions import Finding
from core.finance.figures import Figures
from core.state.snapshots import StockAtDayEnd
from ops.close.labels import CHANGES, EXCEPTIONS, FIGURES, UNKNOWN, VANISHED
from ops.close.language import Phrase
from ops.close.reasons import Reason, stream_name
from ops.close.sheets import NOT_SYNCED, Column, Table, plus

MONEY = [Column(name, "money", 17, summed=True) for name, _ in FIGURES.values()]
_DAY = Column(Phrase("Day", "日期"), "day", 13)
_SHOP_NO = Column(Phrase("Shop no.", "店铺编号"), width=13)
_SHOP = [_SHOP_NO, Column(Phrase("Shop", "店铺名称"), width=28)]
_DOCUMENT = [Column(Phrase("Document", "单据类型"), width=17), Column(Phrase("Number", "单据编号"), width=22)]
_IN_YUAN = Phrase("In yuan. The first sheet defines each figure.", "单位：元。各项金额的口径见第一个工作表。")
_NO_SKU = Phrase("(no SKU)", "（未分到 SKU）")


def caption(period: Phrase, *, complete: bool) -> Phrase:
    warning = Phrase("", "") if complete else Phrase(" (NOT COMPLETE)", "（数据不完整）")
    return Phrase(", {name}{warning}", " · {name}{warning}").fill(name=period, warning=warning)


def cells(figures: Figures) -> list[object]:
    return [_synced(getattr(figures, name)) for name in FIGURES]


def _synced(value: Decimal | None) -> object:
    return NOT_SYNCED if value is None else value


def by_shop_and_day(found: Iterable[ShopDay]) -> Table:
    rows = ([one.day, one.shop_no, one.shop_name, *cells(one.figures)] for one in found)
    return Table(Phrase("By shop and day", "店铺日报"), _IN_YUAN, [_DAY, *_SHOP, *MONEY], rows, 3)


def by_shop(found: Iterable[ShopDay]) -> Table:
    names, sums = {}, dict[str, list[object]]()
    for one in found:
        number = one.shop_no or ""
        names[number] = one.shop_name
        sums[number] = [*map(plus, sums.get(number, repeat(0)), cells(one.figures))]
    rows = ([number, names[number], *sums[number]] for number in sorted(sums))
    return Table(Phrase("By shop", "按店铺"), _IN_YUAN, [*_SHOP, *MONEY], rows, 2)


def sum_days(found: Iterable[ShopDay], totals: Figures, first: date, last: date) -> dict[date, list[object]]:
    """Adds up the shops of each day. A day with no document has zeros."""
    nothing: list[object] = [cell if cell is NOT_SYNCED else 0 for cell in cells(totals)]
    days = {first + timedelta(later): nothing for later in range((last - first).days + 1)}
    for one in found:
        days[one.day] = [*map(plus, days.get(one.day, nothing), cells(one.figures))]
    return days


def by_day(days: Mapping[date, Sequence[object]]) -> Table:
    return Table(Phrase("By day", "按日期"), _IN_YUAN, [_DAY, *MONEY], ([day, *sums] for day, sums in days.items()))


def by_sku(skus: Iterable[Sku]) -> Table:
    names = [
        Column(Phrase("SKU", "商家编码"), width=18),
        Column(Phrase("Goods", "货品名称"), width=30),
        Column(Phrase("Variant", "规格"), width=16),
    ]
    units = [
        Phrase("Units sold", "销售数量"),
        Phrase("Units shipped", "发货数量"),
        Phrase("Units returned", "退货数量"),
    ]
    explanation = Phrase(
        "In yuan. What a document has beyond the sum of its lines stands in a row of its own, with no SKU.",
        "单位：元。单据金额与其明细之和的差额单独列为“未分到 SKU”。",
    )
    rows = (
        [
            one.spec_no or _NO_SKU,
            one.goods_name,
            one.spec_name,
            *map(_synced, (one.sold_units, one.shipped_units, one.returned_units)),
            *cells(one.figures),
        ]
        for one in skus
    )
    columns = [*names, *(Column(name, "quantity", 14, summed=True) for name in units), *MONEY]
    return Table(Phrase("By SKU", "按SKU"), explanation, columns, rows)


def stock(at_end: StockAtDayEnd | None, note: Reason | None) -> Table:
    columns = [
        Column(Phrase("Warehouse no.", "仓库编号"), width=17),
        Column(Phrase("Warehouse", "仓库名称"), width=28),
        Column(Phrase("SKUs", "SKU 数"), "count", 12),
        Column(Phrase("Quantity", "库存数量"), "quantity", 16, summed=True),
        Column(Phrase("Value at cost", "库存金额"), "money", 18, summed=True),
        Column(Phrase("SKUs not known", "未知的 SKU 数"), "count", 18, summed=True),
    ]
    explanation = Phrase(
        "Stock at the end of {day}, at cost price in yuan. A SKU is not known if it changed after midnight, before it "
        "was read.",
        "{day} 日终库存，按成本价计，单位：元。午夜之后、读取之前发生过变动的 SKU 记为未知。",
    )
    rows = (
        [
            one.warehouse_no,
            one.warehouse_name,
            one.skus,
            *(UNKNOWN if value is None else value for value in (one.stock_num, one.stock_value)),
            one.uncertain_rows,
        ]
        for one in (at_end.warehouses if at_end else ())
    )
    explanation = explanation.fill(day=at_end.day) if at_end else NOT_SYNCED
    return Table(
        Phrase("Closing stock", "期末库存"),
        explanation,
        columns,
        rows,
        if_empty=note.text if note else Phrase("There was no stock.", "没有库存。"),
    )


def exceptions(found: Iterable[tuple[str, Finding]], unchecked: Iterable[str]) -> Table:
    columns = [
        Column(Phrase("Exception", "异常类型"), width=29),
        *_DOCUMENT,
        _SHOP_NO,
        Column(Phrase("Time", "业务时间"), "time", 22),
        Column(Phrase("Amount", "金额"), "money", 14),
        Column(Phrase("Was paid", "已付金额"), "money", 14),
        Column(Phrase("Related number or SKU", "关联单号或 SKU"), width=26),
        Column(Phrase("State", "状态"), width=15),
    ]
    explanation = Phrase("Documents that a person should look at in the ERP.", "以下单据需要在 ERP 中人工核实。")
    if names := [EXCEPTIONS[kind] for kind in unchecked]:
        explanation = Phrase(
            f"{explanation.en} Not checked, as a stream is off: {'; '.join(one.en for one in names)}.",
            f"{explanation.zh}因数据流未启用而未检查：{'、'.join(one.zh for one in names)}。",
        )
    rows = (
        [
            EXCEPTIONS[kind],
            stream_name(one.stream),
            *(one.number, one.shop_no, one.time, one.amount, one.expected, one.reference),
            VANISHED[one.state] if one.state else None,
        ]
        for kind, one in found
    )
    return Table(
        Phrase("Exceptions", "异常单据"), explanation, columns, rows, if_empty=Phrase("None found.", "未发现异常。")
    )


def changes(since: Close, difference: Figures, changed: Iterable[Change]) -> Table:
    columns = [
        *_DOCUMENT,
        Column(Phrase("Change", "变动类型"), width=20),
        _SHOP_NO,
        Column(Phrase("Booked then", "原业务日期"), "day", 14),
        Column(Phrase("Booked now", "现业务日期"), "day", 14),
        *MONEY,
    ]
    explanation = Phrase(
        "Each document that has changed since close {number} of {at}, and by how many yuan.",
        "第 {number} 次结账（{at}）之后发生变动的每张单据及其影响的金额，单位：元。",
    ).fill(number=since.number, at=f"{since.closed_at:%Y-%m-%d %H:%M:%S}")
    rows = (
        [
            stream_name(one.stream),
            one.number or str(one.document_id),
            *(CHANGES[one.kind], one.shop_no, one.time_before, one.time_now),
            *cells(one.difference),
        ]
        for one in changed
    )
    label = Phrase("Difference", "两次结账差额")
    return Table(
        Phrase("Changes", "结账后变动"),
        explanation,
        columns,
        rows,
        2,
        if_empty=Phrase("Nothing has changed.", "没有变动。"),
        below_total=[[label, *[None] * (len(columns) - len(MONEY) - 1), *cells(difference)]],
    )
