"""Writes cells and tables to a workbook, one row at a time, so that memory stays the same for any number of rows."""

import itertools
import math
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, NamedTuple

import xlsxwriter

from core.runtime.logs import printable
from ops.close.language import Language, Phrase

EXCEL_ROWS = 1_048_576
HEADING_ROW = 2  # after the title and its explanation
NOT_SYNCED = Phrase("not synced", "未同步")
TOTAL = Phrase("Total", "合计")
NAVY, GREY, PALE, RULE = "#1F3A5F", "#6B7280", "#EEF2F7", "#D9DEE5"

_LONGEST_TEXT = 8000  # characters. A cell holds 32,767 UTF-16 units.
_LINE_POINTS = 14.5
_TALLEST_ROW = 409
_TOTAL_OF_ALL = Phrase("All sheets", "各表总计")
_NO_ROWS = Phrase("There are none.", "无。")
_CONTINUED = Phrase("Continued on the next sheet.", "未完，接下一个工作表。")

Kind = Literal["text", "money", "count", "quantity", "percent", "day", "time"]
Style = dict[str, Any]  # XlsxWriter's format properties
Worksheet = Any

_ON_THE_LEFT = ("text", "day", "time")
_NUMBER_FORMATS: dict[Kind, str] = {
    "text": "@",  # so that it stays text even when someone edits the cell
    "money": "#,##0.00;[Red]-#,##0.00",
    "count": "#,##0",
    "quantity": "#,##0.0###;[Red]-#,##0.0###",
    "percent": "0.0%;[Red]-0.0%",
    "day": "yyyy-mm-dd",
    "time": "yyyy-mm-dd hh:mm:ss",
}
_LOOKS: dict[str, Style] = {
    "plain": {},
    "title": {"bold": True, "font_size": 15, "font_color": NAVY},
    "section": {"bold": True, "font_size": 12, "font_color": NAVY, "valign": "bottom"},
    "remark": {"font_color": GREY, "text_wrap": True},
    "heading": {"bold": True, "font_color": "#FFFFFF", "bg_color": NAVY, "text_wrap": True},
    "row": {"bottom": 1, "bottom_color": RULE},
    "wrapped": {"bottom": 1, "bottom_color": RULE, "text_wrap": True},
    "total": {"bold": True, "bg_color": PALE, "top": 1, "top_color": NAVY},
    "good": {"font_color": "#14632E", "bg_color": "#E3F4E8", "bold": True, "text_wrap": True},
    "caution": {"font_color": "#7A4B00", "bg_color": "#FFF3D6", "bold": True, "text_wrap": True},
    "bad": {"font_color": "#A11B1B", "bg_color": "#FDE4E4", "bold": True, "text_wrap": True},
}


class Column(NamedTuple):
    heading: Phrase
    kind: Kind = "text"
    width: float = 15
    summed: bool = False


class Table(NamedTuple):
    name: Phrase
    explanation: Phrase
    columns: Sequence[Column]
    rows: Iterable[Sequence[object]]  # a value of None leaves its cell empty
    frozen_columns: int = 1
    if_empty: Phrase = _NO_ROWS
    below_total: Sequence[Sequence[object]] = ()


class Written(NamedTuple):
    name: Phrase
    sheets: dict[str, int]  # the rows of each. There are several if they did not fit into one.
    sums: list[Any]  # by column

    @property
    def rows(self) -> int:
        return sum(self.sheets.values())


class Book:
    def __init__(self, path: Path, scratch: Path, language: Language, *, most_rows: int = EXCEL_ROWS) -> None:
        """Rows wait in files under `scratch` until `close`."""
        self.language = language
        self.most_rows = most_rows
        self.caption = Phrase("", "")  # follows each table's title, as a sheet may be printed by itself
        font = {"font_name": "Microsoft YaHei" if language == "zh" else "Calibri", "font_size": 10}
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True, "default_format_properties": font}
        self.workbook = xlsxwriter.Workbook(path, options)
        self._formats: dict[tuple[object, ...], Any] = {}

    def close(self) -> None:
        self.workbook.close()

    def sheet(self, name: str, widths: Sequence[float]) -> Worksheet:
        """Adds a sheet that prints one A4 page wide."""
        sheet = self.workbook.add_worksheet(name)
        for place, width in enumerate(widths):
            sheet.set_column(place, place, width)
        sheet.hide_gridlines(2)
        sheet.set_paper(9)
        if sum(widths) > 150:
            sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.set_margins(left=0.5, right=0.5, top=0.6, bottom=0.7)
        sheet.set_footer("&L&8&F  &A&R&8&P / &N")
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})  # ids are text on purpose
        return sheet

    def format(self, look: str, kind: Kind = "text", **more: object) -> Any:
        key = (look, kind, *more.items())
        if key not in self._formats:
            align = "left" if kind in _ON_THE_LEFT else "right"
            usual = {"num_format": _NUMBER_FORMATS[kind], "valign": "vcenter", "align": align, "indent": 1}
            self._formats[key] = self.workbook.add_format(usual | _LOOKS[look] | more)
        return self._formats[key]

    def text(self, value: object) -> str:
        text = printable(value.to(self.language) if isinstance(value, Phrase) else str(value))
        return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"

    def put(
        self, sheet: Worksheet, row: int, place: int, value: object, kind: Kind = "text", look: str = "row"
    ) -> None:
        """Writes one cell. It never calls `write`, which would take some text for a formula or a link."""
        if value is None:
            sheet.write_blank(row, place, None, self.format(look))
        elif isinstance(value, date):
            sheet.write_datetime(row, place, value, self.format(look, kind))
        elif kind != "text" and isinstance(value, Decimal | int | float):
            is_whole = kind == "quantity" and value == int(value)
            sheet.write_number(row, place, float(value), self.format(look, "count" if is_whole else kind))
        else:
            muted = {"font_color": GREY} if value is NOT_SYNCED else {}
            sheet.write_string(row, place, self.text(value), self.format(look, kind, **muted))

    def put_across(
        self, sheet: Worksheet, row: int, first: int, last: int, value: object, look: str, **more: object
    ) -> None:
        """Writes text into merged cells."""
        # The general format, as Excel shows long text in a cell of the format "text" as ####.
        style = self.format(look, "text", num_format="General", **more)
        if last > first:
            sheet.merge_range(row, first, row, last, "", style)
        sheet.write_string(row, first, self.text(value), style)

    def height(self, value: object, width: float) -> float:
        """Returns the height for a row with this wrapped text. Excel does not work it out for merged cells."""
        length = sum(1.9 if unicodedata.east_asian_width(one) in "WF" else 1.05 for one in self.text(value))
        return min(math.ceil(length / (width - 3)) * _LINE_POINTS + 6, _TALLEST_ROW)

    def add(self, table: Table) -> Written:
        """Writes a table to a sheet, and goes on in further sheets when one is full."""
        columns, rows, last = table.columns, iter(table.rows), len(table.columns) - 1
        written = Written(table.name, {}, [0 if column.summed else None for column in columns])
        room = self.most_rows - HEADING_ROW - 3 - len(table.below_total)  # the total takes two rows
        waiting = list(itertools.islice(rows, 1))
        while True:
            name = self.text(table.name) + (f" ({len(written.sheets) + 1})" if written.sheets else "")
            sheet, row = self._start(name, table), HEADING_ROW
            for values in itertools.islice(itertools.chain(waiting, rows), room):
                row += 1
                self._put_row(sheet, row, columns, values, "row")
                written.sums[:] = map(plus, written.sums, values)
            written.sheets[name] = row - HEADING_ROW
            if waiting:
                sheet.autofilter(HEADING_ROW, 0, row, last)
            if not (waiting := list(itertools.islice(rows, 1))):
                break
            self.put_across(sheet, row + 2, 0, last, _CONTINUED, "caution")
        if not written.rows:
            sheet.set_row(row + 1, self.height(table.if_empty, sum(column.width for column in columns)) + 6)
            self.put_across(sheet, row + 1, 0, last, table.if_empty, "wrapped")
        elif any(column.summed for column in columns):
            sheet.set_row(row + 1, 4)  # an empty row keeps the total out of sorting and filtering
            self.put(sheet, row + 1, 0, None, look="plain")
            total = [_TOTAL_OF_ALL if len(written.sheets) > 1 else TOTAL, *written.sums[1:]]
            for place, values in enumerate([total, *table.below_total], start=row + 2):
                self._put_row(sheet, place, columns, values, "total")
        return written

    def _put_row(
        self, sheet: Worksheet, row: int, columns: Sequence[Column], values: Sequence[object], look: str
    ) -> None:
        for place, (column, value) in enumerate(zip(columns, values, strict=True)):
            self.put(sheet, row, place, value, column.kind, look)

    def _start(self, name: str, table: Table) -> Worksheet:
        widths, last = [column.width for column in table.columns], len(table.columns) - 1
        sheet = self.sheet(name, widths)
        sheet.set_default_row(18)
        sheet.freeze_panes(HEADING_ROW + 1, table.frozen_columns)
        sheet.repeat_rows(HEADING_ROW)
        sheet.set_row(0, 28)
        self.put_across(sheet, 0, 0, last, f"{name}{self.text(self.caption)}", "title")
        sheet.set_row(1, self.height(table.explanation, sum(widths)))
        self.put_across(sheet, 1, 0, last, table.explanation, "remark")
        sheet.set_row(HEADING_ROW, max(self.height(column.heading, column.width - 1) for column in table.columns) + 2)
        for place, column in enumerate(table.columns):
            # The filter's button would cover the end of a heading on the right.
            style = self.format("heading", column.kind, indent=1 if column.kind in _ON_THE_LEFT else 2)
            sheet.write_string(HEADING_ROW, place, self.text(column.heading), style)
        return sheet


def plus(total: Any, value: Any) -> Any:
    """Adds a cell's value to a sum. One value that is not a number, such as "not synced", stands for the whole sum."""
    if total is None or value is None or isinstance(total, Phrase):
        return total
    return value if isinstance(value, Phrase) else total + value
