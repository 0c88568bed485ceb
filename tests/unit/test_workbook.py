"""What `wdtsync close` takes as a period and a path, and how its sheets hold text and many rows."""

from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest
from click.testing import CliRunner

from core.finance.changes import KINDS
from core.finance.exceptions import CHECKS
from core.finance.figures import FIGURES
from core.state.snapshots import StockAtDayEnd, WarehouseStock
from core.times import Window
from ops.close import labels, period
from ops.close.cli import close
from ops.close.language import Phrase
from ops.close.outcome import Outcome
from ops.close.sheets import NOT_SYNCED, Book, Column, Table
from tests.support.workbooks import read

COLUMNS = [Column(Phrase("Text", "文字")), Column(Phrase("Amount", "金额"), "money", summed=True)]


def write(folder, rows, columns=COLUMNS, **options):
    book = Book(folder / "book.xlsx", folder, "en", **options)
    written = book.add(Table(Phrase("Rows", "行"), Phrase("About", "说明"), columns, rows))
    book.close()
    return written, read(folder / "book.xlsx")


@pytest.mark.parametrize(
    "typed", ["2024-02", "2024/2", "202402", "2024.02", "2024年2月", " ２０２４年０２月份 ", "2024 年 2 月"]
)
def test_a_month_is_read_as_people_type_it(typed):
    month = period.parse_month(typed)
    assert str(month) == "2024-02-01 00:00:00/2024-02-29 23:59:59"
    assert (period.title(month), period.file_name(month)) == (("February 2024", "2024年2月"), "close-2024-02.xlsx")


def test_any_other_period_is_named_by_its_ends():
    assert period.file_name(Window.parse("2024-02-01/2024-02-15")) == "close-2024-02-01_2024-02-15.xlsx"
    assert period.file_name(Window.parse("2024-02-01 8:00/2024-02-29")) == "close-2024-02-01T080000_2024-02-29.xlsx"


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ([], "either --month"),
        (["--since", "2024-02-01"], "both --since and --until"),
        (["--month", "2024-02", "--until", "2024-02-10"], "either --month"),
        (["--month", "2024-13"], "no month 13"),
        (["--month", "2024-02-01"], "write it like 2026-11"),
        (["--month", "20242"], "write it like 2026-11"),
        (["--month", "0024-02"], "before 1971"),
        (["--month", "2999-01"], "in the future"),
        (["--since", "2024-02-10", "--until", "2024-02-01"], "--until is before --since"),
        (["--since", "2024-02-10", "--until", "9999-12-31"], "more than a year from now"),
        (["--month", "2024-02", "--out", "no/such/folder.xlsx"], "No such file or directory"),
        (["--month", "2024-02", "--out", f"{'x' * 300}.xlsx"], "too long"),
        (["--month", "2024-02", "--out", "."], "is a directory"),
        (["--month", "2024-02", "--out", "close.csv"], "must end in .xlsx"),
    ],
)
def test_a_bad_period_or_path_is_refused_before_any_setting_is_read(arguments, error, tmp_path):
    result = CliRunner().invoke(close, arguments)
    assert (result.exit_code, error in result.output, list(tmp_path.iterdir())) == (2, True, []), result.output


def test_the_workbook_has_a_name_for_everything_that_it_may_show():
    assert (set(labels.FIGURES), set(labels.EXCEPTIONS), set(labels.CHANGES)) == (set(FIGURES), set(CHECKS), set(KINDS))


def test_the_erps_text_stays_text(tmp_path):
    unchanged = [
        "=1+1",
        "{=SUM(A1:A2)}",
        "+86 131",
        "-2",
        "@SUM(A1)",
        "http://example.invalid/",
        "mailto:someone@example.invalid",
        "external:book.xlsx",
        "<r><t>rich</t></r>",
        "<r>A&B</r>",
        "</t></is></c>&amp;",
        "2886123456789012345",
        "00123",
        "1E5",
        " 龙井🍵 ",
    ]
    odd = ["a\x00b\x1b[2J\r\n", "\ud800", "🍵" * 40_000, "\uffff"]
    _, sheets = write(tmp_path, [[text, 1] for text in [*unchanged, 2**63 - 1, *odd]])
    texts = [row[0] for row in sheets["Rows"][3:-2]]
    assert texts == [*unchanged, "9223372036854775807", r"a\u0000b\u001b[2J\u000d\u000a", r"\ud800", "🍵" * 8000 + "…"]


def test_amounts_and_times_are_numbers_with_formats_under_a_frozen_heading(tmp_path):
    columns = [Column(Phrase("Time", "时间"), "time"), *COLUMNS[1:] * 2]
    moment = datetime.fromisoformat("2024-02-29 23:59:59")
    rows = [[moment, Decimal("12345678901.2345"), NOT_SYNCED], [moment, Decimal("-0.0045"), NOT_SYNCED]]
    _, sheets = write(tmp_path, rows, columns)
    assert sheets["Rows"][3] == [moment, 12345678901.2345, "not synced"]
    assert sheets["Rows"][-1] == ["Total", 12345678901.23, "not synced"]
    sheet = openpyxl.load_workbook(tmp_path / "book.xlsx").active
    assert (sheet.freeze_panes, sheet["B4"].number_format) == ("B4", "#,##0.00;[Red]-#,##0.00")


@pytest.mark.parametrize(("count", "sizes"), [(0, [0]), (1, [1]), (5, [5]), (6, [5, 1]), (15, [5, 5, 5])])
def test_a_table_that_is_too_long_goes_on_in_further_sheets(tmp_path, count, sizes):
    rows = [[f"row {number}", number] for number in range(count)]
    written, sheets = write(tmp_path, iter(rows), most_rows=10)
    assert written.sheets == dict(zip(sheets, sizes, strict=True))
    assert [row for sheet in sheets.values() for row in sheet if row[0].startswith("row")] == rows
    assert max(sheet.max_row for sheet in openpyxl.load_workbook(tmp_path / "book.xlsx")) <= 10
    *full, last = sheets.values()
    assert all(sheet[-1] == ["Continued on the next sheet."] for sheet in full)
    assert last[-1] == (["All sheets" if full else "Total", sum(range(count))] if count else ["There are none."])


@pytest.mark.parametrize(
    ("state", "values", "total"), [("taken", [1, 2], 3), ("taken", [1, None], None), ("missed", [1], None)]
)
def test_the_closing_stock_has_a_value_only_if_every_warehouse_has_one(state, values, total):
    warehouses = [WarehouseStock("WH01", None, 1, 0, 1, value, 1, value) for value in values]
    stock = StockAtDayEnd(date(2024, 2, 29), state, None, 0, warehouses)
    assert Outcome(None, 1, None, None, [], {}, stock, {}, [], None, []).stock_value == total
