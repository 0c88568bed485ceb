"""Writes the first sheet: the verdict, the totals, a chart and the evidence."""

import itertools
import math
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from core.times import to_text
from ops.close import period as periods
from ops.close.labels import EXCEPTIONS, FIGURES, NOT_CHECKED, UNKNOWN
from ops.close.language import Phrase
from ops.close.outcome import Changes, Outcome
from ops.close.reasons import Reason, stream_name
from ops.close.sheets import GREY, HEADING_ROW, NAVY, NOT_SYNCED, RULE, Book, Kind, Written
from ops.close.tables import cells
from ops.close.verdict import Evidence, Verdict

_WIDTHS = (24, 19, 17, 17, 17, 24)
_ROW_POINTS = 20
_CHART_ROWS = 11
_SUBTOTALS = ("net_sales", "gross_margin")
_NOT_COUNTED = Phrase("not counted", "未核对")
_COUNTED_BY = {
    "consign_time": Phrase("by shipping time", "按发货时间"),
    "finish_time": Phrase("by settlement time", "按结算时间"),
    "modified": Phrase("by last change", "按最后修改时间"),
}
_UNSEEN = {
    "gateway": Phrase("The direct gateway leaves it out", "直连接口不返回"),
    "unknown_gateway": Phrase("Left out if the gateway is the direct one", "如使用直连接口则不返回"),
    "pinduoduo": Phrase("The gateway may leave it out", "接口可能不返回"),
    "other_platforms": Phrase("Qimen may leave it out", "奇门接口可能不返回"),
    "filter": Phrase("A filter leaves it out", "被筛选条件排除"),
}


class _Cell(NamedTuple):
    value: object
    kind: Kind = "text"
    span: int = 1
    look: str = ""


class Summary:
    """Is made before the other sheets, so that it comes first, and written after them, as it tells of them."""

    def __init__(self, book: Book) -> None:
        self._book = book
        self._sheet = book.sheet(book.text(Phrase("Summary", "结账摘要")), _WIDTHS)
        self._row = 0

    def write(self, outcome: Outcome, by_day: Written, days: Mapping[date, Sequence[object]]) -> None:
        verdict = outcome.verdict
        self._banner(outcome)
        self._reasons(Phrase("Why it is not complete", "不完整的原因"), verdict.obstacles, "bad")
        self._totals(outcome)
        self._chart(by_day, days)
        self._counts(outcome)
        self._reasons(Phrase("Notes", "说明"), verdict.notes, "caution")
        self._unseen_shops(verdict)
        self._exceptions(outcome)
        self._splits(outcome.tables)
        if outcome.changes:
            self._sheet.set_h_pagebreaks([self._row])
            self._changes(outcome, outcome.changes)

    def _banner(self, outcome: Outcome) -> None:
        verdict, period = outcome.verdict, outcome.verdict.period
        self._across(
            Phrase("Close of {name}", "{name} 结账报表").fill(name=periods.title(period)), "title", 36, font_size=18
        )
        about = Phrase(
            "{since} to {until}, Beijing time  |  {which}, made {at}  |  amounts in yuan",
            "{since} 至 {until}（北京时间）  |  {which}，生成于 {at}  |  单位：元",
        )
        ends = {"since": to_text(period.start), "until": to_text(period.end)}
        which = Phrase("close {number} of this period", "本期第 {number} 次结账").fill(number=outcome.number)
        which = which if outcome.number else Phrase("a preview, not a recorded close", "预览，不是正式结账")
        self._across(about.fill(**ends, which=which, at=to_text(verdict.at)[:16]), "remark", 24, font_size=9)
        look = "bad" if not verdict.complete else "caution" if verdict.is_limited else "good"
        self._across(verdict.headline, look, 32, font_size=14)
        if verdict.complete:
            detail = Phrase(
                "From the start of the period through {at}, every window was read whole and written, and none is in "
                "doubt. Notes below: {notes}.",
                "从期初到 {at}，每个时间段都已读全并写入数据库，没有存疑的时间段。下方有 {notes} 条说明。",
            )
            through = min(one.complete_through or 0 for one in verdict.evidence)
            detail = detail.fill(at=to_text(through)[:16], notes=len(verdict.notes))
            self._across(detail, look, self._book.height(detail, sum(_WIDTHS)) + 2, bold=False, valign="top")

    def _reasons(self, title: Phrase, reasons: Sequence[Reason], look: str) -> None:
        if reasons:
            what, remedy = Phrase("What", "情况"), Phrase("What to do", "处理办法")
            self._section(title, _Cell(Phrase("Concerns", "涉及")), _Cell(what, span=3), _Cell(remedy, span=2))
        for one in reasons:
            subject = one.subject if one.streams else Phrase("The period", "本期")
            self._line(_Cell(subject, look=look), _Cell(one.text, span=3), _Cell(one.remedy, span=2))

    def _totals(self, outcome: Outcome) -> None:
        headings = _Cell(Phrase("Figure", "项目")), _Cell(Phrase("Amount", "金额"), "money")
        self._section(Phrase("Totals", "本期合计"), *headings, _Cell(Phrase("Definition", "口径"), span=4))
        for (figure, (name, definition)), value in zip(FIGURES.items(), cells(outcome.totals), strict=True):
            look = "total" if figure in _SUBTOTALS else ""
            self._line(_Cell(name, look=look), _Cell(value, "money", look=look), _Cell(definition, span=4, look=look))
            margin, net = outcome.totals.gross_margin, outcome.totals.net_sales
            if figure == "gross_margin" and margin is not None and net and net > 0:
                definition = Phrase("Gross margin over net sales.", "毛利 ÷ 净销售额")
                self._line(
                    _Cell(Phrase("Margin rate", "毛利率")), _Cell(margin / net, "percent"), _Cell(definition, span=4)
                )
        value = NOT_SYNCED if not outcome.stock else UNKNOWN if outcome.stock_value is None else outcome.stock_value
        definition = Phrase("Quantity times cost price, at the last day's end.", "期末日终的库存数量 × 成本价")
        self._line(_Cell(Phrase("Closing stock", "期末库存金额")), _Cell(value, "money"), _Cell(definition, span=4))

    def _chart(self, by_day: Written, days: Mapping[date, Sequence[object]]) -> None:
        book, (sheet, count) = self._book, next(iter(by_day.sheets.items()))
        shown = list(days.items())[:count]
        first, last = HEADING_ROW + 1, HEADING_ROW + count

        def series(figure: str) -> dict[str, Any] | None:
            place = list(FIGURES).index(figure)
            values = [float(one) for _, row in shown if isinstance(one := row[place], Decimal | int)]
            return (
                {
                    "name": book.text(FIGURES[figure][0]),
                    "categories": [sheet, first, 0, last, 0],
                    "values": [sheet, first, place + 1, last, place + 1],
                    # For previews, which do not read the cells.
                    "categories_data": [(day - date(1899, 12, 30)).days for day, _ in shown],
                    "values_data": values,
                }
                if values
                else None
            )

        if count < 2 or not (columns := series("net_sales") or series("sales")):
            return
        self._section(Phrase("Day by day", "每日走势"))
        chart = book.workbook.add_chart({"type": "column"})
        chart.add_series(columns | {"fill": {"color": "#5B84B8"}, "gap": 50})
        if cost := series("cost"):
            line = book.workbook.add_chart({"type": "line"})
            line.add_series(cost | {"line": {"color": "#E08A1E", "width": 2}})
            chart.combine(line)
        font = {"size": 9, "color": GREY}
        is_one_month = count <= 31
        days_axis = {
            "text_axis": True,
            "interval_unit": math.ceil(count / (31 if is_one_month else 16)),
            "label_position": "low",
        }
        chart.set_x_axis(
            days_axis
            | {
                "num_format": "d" if is_one_month else "m/d",
                "num_font": font | {"rotation": 0},
                "line": {"color": RULE},
            }
        )
        lines = {"line": {"none": True}, "major_gridlines": {"visible": True, "line": {"color": RULE}}}
        chart.set_y_axis(lines | {"num_format": "#,##0", "num_font": font})
        chart.set_title({"none": True})
        chart.set_legend({"position": "top", "font": font | {"color": NAVY}})
        chart.set_chartarea({"border": {"none": True}})
        chart.set_size({"width": 7 * sum(_WIDTHS) + 20, "height": _CHART_ROWS * _ROW_POINTS * 4 // 3})
        top = self._row
        for _ in range(_CHART_ROWS):
            self._line(_Cell(None, look="plain"))
        self._sheet.insert_chart(top, 0, chart)

    def _counts(self, outcome: Outcome) -> None:
        self._section(
            Phrase("Counts, compared with the ERP", "与 ERP 核对单据数"),
            _Cell(Phrase("Documents", "单据")),
            _Cell(Phrase("What was counted", "核对范围")),
            _Cell(Phrase("In the ERP", "ERP 单据数"), "count"),
            _Cell(Phrase("Ours", "本库单据数"), "count"),
            _Cell(Phrase("Result", "结果")),
            _Cell(Phrase("Last whole audit", "后台核查时间")),
        )
        for one in outcome.verdict.evidence:
            audited = (
                datetime.fromisoformat(to_text(one.audited_at)) if one.audited_at else Phrase("not yet", "尚未完成")
            )
            self._line(
                _Cell(stream_name(one.stream.name)), *_count_cells(one), _Cell(audited if one.synced else None, "time")
            )

    def _unseen_shops(self, verdict: Verdict) -> None:
        title = Phrase("Shops that cannot be seen", "接口看不到的店铺")
        if shops := verdict.unseen_shops:
            headings = _Cell(Phrase("Shop no.", "店铺编号")), _Cell(Phrase("Shop", "店铺名称"), span=3)
            self._section(title, *headings, _Cell(Phrase("Why", "原因"), span=2))
        else:
            self._section(title)
        for shop, cause in shops.items():
            self._line(_Cell(shop.shop_no), _Cell(shop.shop_name or "", span=3), _Cell(_UNSEEN[cause], span=2))
        if not verdict.knows_shops:
            text = Phrase("The list of shops has not been read, so none can be named.", "尚未同步店铺列表，无法列出。")
            self._line(_Cell(text, span=6))
        elif not shops:
            self._line(_Cell(Phrase("None of the shops that the ERP lists.", "ERP 列出的店铺均在同步范围内。"), span=6))

    def _changes(self, outcome: Outcome, changes: Changes) -> None:
        title = Phrase(
            "Since close {number}; documents changed: {count:,}", "与第 {number} 次结账比较：{count:,} 张单据有变动"
        )
        headings = [
            Phrase("Then", "当时"),
            Phrase("Now", "本次"),
            Phrase("Difference", "差额"),
            Phrase("Sum of changes", "单据变动合计"),
        ]
        self._section(
            title.fill(number=changes.since.number, count=changes.documents),
            _Cell(Phrase("Figure", "项目")),
            *(_Cell(one, "money") for one in headings),
            _Cell(Phrase("Result", "结果")),
        )
        columns = cells(changes.since.totals), cells(outcome.totals), cells(changes.difference)
        for (figure, (name, _)), *values in zip(FIGURES.items(), *columns, strict=True):
            total = changes.sums[figure]
            result = _Cell(None) if total is None else _agreement(total == values[-1])
            amounts = (_Cell(one, "money") for one in (*values, NOT_SYNCED if total is None else total))
            self._line(_Cell(name), *amounts, result)

    def _exceptions(self, outcome: Outcome) -> None:
        self._section(Phrase("Exceptions", "异常单据"))
        found = [
            [_Cell(EXCEPTIONS[kind], span=2), _Cell(NOT_CHECKED if count is None else count, "count")]
            for kind, count in outcome.exceptions.items()
        ]
        for place in range(0, len(found), 2):
            self._line(*itertools.chain(*found[place : place + 2]))

    def _splits(self, tables: Sequence[Written]) -> None:
        text = Phrase(
            "It has {rows:,} rows, and a sheet holds at most {most:,}. It is split into: {sheets}.",
            "共 {rows:,} 行，而一个工作表最多容纳 {most:,} 行，已拆分为：{sheets}。",
        )
        if split := [one for one in tables if len(one.sheets) > 1]:
            self._section(Phrase("Tables that are split", "已拆分的工作表"))
        for one in split:
            said = text.fill(rows=one.rows, most=self._book.most_rows, sheets=", ".join(one.sheets))
            self._line(_Cell(one.name, look="caution"), _Cell(said, span=5))

    def _section(self, title: Phrase, *headings: _Cell) -> None:
        self._across(title, "section", 30)
        if headings:
            self._line(*(one._replace(look="heading") for one in headings))

    def _across(self, text: Phrase, look: str, height: float, **more: object) -> None:
        self._sheet.set_row(self._row, height)
        self._book.put_across(self._sheet, self._row, 0, len(_WIDTHS) - 1, text, look, **more)
        self._row += 1

    def _line(self, *line: _Cell) -> None:
        book, place, height = self._book, 0, float(_ROW_POINTS)
        for value, kind, span, look in line:
            if kind == "text" and value is not None:
                height = max(height, book.height(value, sum(_WIDTHS[place : place + span])))
                book.put_across(self._sheet, self._row, place, place + span - 1, value, look or "row", text_wrap=True)
            else:
                book.put(self._sheet, self._row, place, value, kind, look or "row")
            place += span
        self._sheet.set_row(self._row, height)
        self._row += 1


def _count_cells(evidence: Evidence) -> list[_Cell]:
    count = evidence.count
    if not count or count.why_not:
        return [_Cell(None)] * 3 + [_Cell(_NOT_COUNTED if evidence.synced else NOT_SYNCED, look="caution")]
    scope = _COUNTED_BY.get(count.by, Phrase(count.by, count.by))
    result = _agreement(bool(count.agrees))
    if len(count.tallies) < count.windows:
        result = result._replace(value=Phrase("Sample is equal", "抽查一致")) if count.agrees else result
        sample = Phrase("{by}, in {some:,} of {all:,} windows", "{by}，{all:,} 个时段抽查 {some:,} 个")
        scope = sample.fill(by=scope, some=len(count.tallies), all=count.windows)
    return [_Cell(scope), _Cell(count.erp, "count"), _Cell(count.ours, "count"), result]


def _agreement(agrees: bool) -> _Cell:
    return _Cell(Phrase("Equal", "一致"), look="good") if agrees else _Cell(Phrase("Different", "不一致"), look="bad")
