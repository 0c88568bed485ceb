"""`wdtsync close`: its figures, its verdict and its workbook."""

import time
from decimal import Decimal

import openpyxl
import pytest

from core.errors import Failure
from core.runtime.lifecycle import Lifecycle
from core.settings.loader import load_settings
from core.times import Window
from ops.close.run import Request, close_period
from ops.close.settings import CloseSettings
from ops.close.sheets import Book
from sandbox.erp.contract import REFUND, STOCKOUT, TRADE, stamp
from sandbox.erp.server import Reply
from tests.support.pipeline import WITH_DIRECTORIES, wait_until
from tests.support.workbooks import read, row_of, text_of

HOUR, DAY = 3600, 86400
ONLY_THE_FIGURES = {f"{name}_ENABLED": False for name in ("TRANSFERS", "PURCHASES", "RECEIPTS", "PRODUCTS", "STOCK")}


@pytest.fixture
def period():
    start = int(time.time()) - 4 * HOUR
    return Window(start, start + 2 * HOUR - 1)


@pytest.fixture
def close(pipeline, period, tmp_path):
    """Returns the JSON of a close. Its exit status must be 0 if, and only if, it is to be complete."""

    def run(*flags, complete=True, **settings):
        ends = "--since", stamp(period.start), "--until", stamp(period.end), "--out", tmp_path / "close.xlsx"
        report = pipeline.report("close", *ends, *flags, status=int(not complete), **ONLY_THE_FIGURES | settings)
        assert report["complete"] == complete
        return report

    return run


def pass_a_second(erp):
    second = int(erp.books.now())
    wait_until(lambda: erp.books.now() >= second + 1)


def call_audited(pipeline, period):
    for stream in ("trades", "stockouts", "refunds", "returns"):
        pipeline.rows(
            "INSERT INTO @sync_audit (stream, window_start, window_end, checked_at, erp_count, tries, surplus) "
            "VALUES (%s, %s, %s, %s, 0, 0, 0)",
            stream,
            *map(stamp, (period.start, period.end, time.time())),
        )


def kinds(reasons):
    return {(one["kind"], *one["streams"]) for one in reasons}


@pytest.mark.streams
def test_a_close_equals_the_books_and_explains_what_changes_later(pipeline, erp, period, close, tmp_path):
    company = erp.open_company(period.start)
    company.write_history(120, period.start, period.end - 60)
    late = company.orders.place(period.end)
    company.orders.pay(late, period.end)
    pipeline.catch_up(period.start, **ONLY_THE_FIGURES | WITH_DIRECTORIES)

    def books():
        return company.journal.totals(period.start, period.end + 1)

    calls, first, before = len(erp.calls), close(), books()
    assert 0 < len(erp.calls) - calls <= 40
    assert {name: Decimal(amount) for name, amount in first["totals"].items()} == {
        name: getattr(before, name) for name in first["totals"]
    }
    assert min(before.sales, before.refunds, before.cost, before.returned_cost) > 0
    assert all(one["count"]["erp"] == one["count"]["mysql"] > 0 for one in first["streams"].values())
    assert (first["number"], first["changes"], first["reasons"]) == (1, None, [])

    sheets = read(first["file"])
    assert list(sheets) == ["结账摘要", "按店铺", "按日期", "店铺日报", "按SKU", "期末库存", "异常单据"]
    assert sheets["结账摘要"][2] == ["除下列说明所述之外，数据完整"]  # as a deleted order may still count
    assert row_of(sheets["结账摘要"], "毛利")[0] == float(before.gross_margin)
    for name in ("按店铺", "按日期", "店铺日报", "按SKU"):
        assert row_of(sheets[name], "合计")[-8:-5] == [*map(float, (before.sales, before.refunds, before.net_sales))]
    assert len(sheets["异常单据"]) - 3 == sum(first["exceptions"].values()) > 0
    buyers = pipeline.rows("SELECT receiver_name, receiver_mobile, receiver_address, buyer_nick FROM @sales_trade")
    details, everything = {one for row in buyers for one in row.values() if one}, "".join(map(text_of, sheets.values()))
    assert details
    assert not [one for one in details if one in everything]

    company.orders.cancel(late, erp.books.now())
    pass_a_second(erp)
    pipeline.catch_up(period.start, **ONLY_THE_FIGURES)
    changes, number = close("--lang", "EN")["changes"], erp.books.get(TRADE, late)["trade_no"]
    lost = books().sales - before.sales
    assert [(one["number"], one["kind"]) for one in changes["first"]] == [(number, "cancelled")]
    assert (changes["sum"], Decimal(changes["sum"]["sales"])) == (changes["difference"], lost)
    sheets = read(first["file"])
    assert row_of(sheets["Changes"], "Total")[0] == row_of(sheets["Changes"], "Difference")[0] == float(lost) < 0
    call_audited(pipeline, period)
    assert close()["changes"]["documents"] == 0
    assert read(first["file"])["结账摘要"][2] == ["数据完整"]
    assert close("--against", 1)["changes"]["documents"] == 1
    refused = pipeline.run("wdtsync", "close", "--month", "2024-01", "--against", 1, status=2)
    assert "has no close 1" in refused.output
    assert [path.name for path in tmp_path.glob("*close*")] == ["close.xlsx"]


@pytest.mark.streams
def test_each_doubt_that_could_touch_the_period_is_a_reason(pipeline, erp, period, close):
    inside, after = period.start + 60, period.end + 600
    order, later_order = erp.documents.add(TRADE, inside), erp.documents.add(TRADE, after)

    def reasons():
        return kinds(close("--calls", 0, complete=False)["reasons"])

    def backfill(*flags):
        pipeline.run("wdtsync", "backfill", "--since", stamp(period.start), *flags, **ONLY_THE_FIGURES)
        pipeline.run("consumer", "--drain")

    everyone = ("trades", "stockouts", "refunds", "returns")
    assert reasons() == {("never_read", name) for name in everyone}
    pipeline.catch_up(period.end + HOUR, **ONLY_THE_FIGURES)
    # An order of the period may have been edited just after it, so the period alone is not enough.
    backfill("--until", stamp(period.end))
    assert reasons() == {("starts_late", name) for name in everyone}
    backfill("--no-archive")
    assert reasons() == {("archive_not_read", name) for name in everyone[:3]}  # Qimen has no archive of returns
    assert "archive" in {one["kind"] for one in close("--no-archive")["notes"]}
    backfill()
    close()

    def suspect(order_id):
        return (
            "sync_vanished (stream, order_id, number, modified, noticed_at) "
            f"SELECT 'trades', trade_id, trade_no, modified, NOW() FROM @sales_trade WHERE trade_id = {order_id}"
        )

    def ranges(at):
        when = f"'{stamp(at)}'"
        return {
            "unproven": "sync_unproven (stream, name, attempts, window_start, window_end) "
            f"SELECT 'trades', 'live', 0, {when}, {when}",
            "lost_range": f"sync_gap (id, stream, window_start, window_end) SELECT 'a', 'trades', {when}, {when}",
            "dead_letter": "sync_dead_letter (id, stream, source, origin, reason, modified) "
            f"SELECT 'a', 'trades', 'poller', '', '', {when}",
        }

    # A recent doubt lies far beyond the period, but an order of the period may have been edited into it.
    doubts = ranges(after) | {"dead_letter": ranges(time.time() - 60)["dead_letter"]}
    for kind, row in [*doubts.items(), ("suspected_deletion", suspect(order))]:
        pipeline.rows(f"INSERT INTO @{row}")
        report = close("--calls", 0, complete=False)
        assert kinds(report["reasons"]) == {(kind, "trades")}
        assert "wdtsync " in report["reasons"][0]["remedy"]
        assert [one["complete"] for one in report["streams"].values()] == [False, True, True, True]
        pipeline.rows(f"DELETE FROM @{row.split()[0]}")
    for row in [
        *ranges(period.start - HOUR).values(),
        suspect(later_order),
        suspect(order),
        ranges(after)["dead_letter"].replace("'a'", "'b'"),
    ]:
        pipeline.rows(f"INSERT INTO @{row}")
    pipeline.rows("UPDATE @sync_vanished SET state = 'kept' WHERE order_id = %s", order)
    pipeline.rows("UPDATE @sync_dead_letter SET state = 'dismissed' WHERE id = 'b'")
    pipeline.rows(
        "INSERT INTO @sync_accepted (stream, window_start, window_end, accepted_by, reason, doubt) "
        "VALUES ('trades', %s, %s, '李会计', '={why}', '')",
        *[stamp(after)] * 2,
    )
    report = close("--calls", 0)
    assert kinds(report["notes"]) >= {("kept", "trades"), ("dismissed", "trades"), ("accepted", "trades")}
    summary = read(report["file"])["结账摘要"]
    assert summary[2] == ["除下列说明所述之外，数据完整"]
    assert "接受人 李会计，理由：={why}" in text_of(summary)

    assert ("not_audited", *everyone) in kinds(report["notes"])

    pipeline.rows(
        "INSERT INTO @sync_audit (stream, window_start, window_end, checked_at, erp_count, tries, surplus) "
        "VALUES ('trades', %s, %s, %s, 0, 0, 0)",
        *map(stamp, (period.start - 3 * DAY, time.time() + HOUR, after)),
    )
    longer = "--since", stamp(period.start - 2 * DAY), "--until", stamp(time.time() + HOUR), "--calls", 0
    report = close(*longer, complete=False)
    assert ("not_ended",) in kinds(report["reasons"])
    assert [one["audited_at"] for one in report["streams"].values()] == [stamp(after), None, None, None]
    assert openpyxl.load_workbook(report["file"]).worksheets[0]._charts
    pipeline.rows("DELETE FROM @sync_vanished")
    stopped_at = stamp(period.end + HOUR + 60)
    pipeline.rows("UPDATE @sync_cursor SET vouched_through = %s WHERE stream = 'refunds'", stopped_at)
    assert reasons() == {("stale", "refunds")}
    past_it = close("--until", stamp(time.time() - 600), "--calls", 0, complete=False, HEALTH_MAX_AGE=2 * HOUR)
    assert kinds(past_it["reasons"]) == {("behind", "refunds")}


@pytest.mark.streams
def test_counts_are_compared_within_the_calls_and_never_assumed(pipeline, erp, period, close):
    erp.documents.add(TRADE, period.start + HOUR - 1)  # in the last second of a window
    archived, stockout = erp.documents.add(TRADE, period.start), erp.documents.add(STOCKOUT, period.start)
    pipeline.catch_up(period.start, **ONLY_THE_FIGURES)

    call_audited(pipeline, period)

    def count(report, stream="trades"):
        return (found := report["streams"][stream]["count"]) and (found["erp"], found["mysql"])

    erp.books.archive(archived)
    assert count(close()) == (2, 2)
    erp.quirks.end_time = "exclusive"
    assert count(close()) == (1, 1)
    erp.quirks.end_time, erp.quirks.archive_refused = "inclusive", True
    report = close()
    summary = read(report["file"])["结账摘要"]
    assert (count(report), summary[2]) == (None, ["除下列说明所述之外，数据完整"])
    assert "ERP 有 0 张，本库有 1 张" in text_of(summary)
    erp.quirks.archive_refused = False

    calls, report = len(erp.calls), close("--calls", 11)
    assert len(erp.calls) - calls <= 11
    assert "2 个时段抽查 1 个" in text_of(read(report["file"])["结账摘要"])

    erp.books.remove(STOCKOUT, stockout)
    erp.documents.add(REFUND, period.start)  # it shows up after the sweep
    report = close(complete=False)
    assert kinds(report["reasons"]) == {("counts_differ", "stockouts"), ("counts_differ", "refunds")}
    assert (count(report, "stockouts"), count(report, "refunds")) == ((0, 1), (1, 0))

    erp.intercept, calls = lambda _: Reply(b"", 503), len(erp.calls)
    for report in (close(), close(ERP_APP_SECRET="")):
        assert [one["count"] for one in report["streams"].values()] == [None] * 4
        assert "未核对" in row_of(read(report["file"])["结账摘要"], "销售订单")
    assert len(erp.calls) - calls == 5


def test_what_is_not_read_is_never_zero_and_the_file_appears_whole(pipeline, erp, period, close, tmp_path, monkeypatch):
    pipeline.gateway = "direct"
    for number in range(7):
        line = {"spec_no": f"288612345678901234{number}", "goods_name": "=1+1\x07", "share_amount": 10}
        erp.documents.add(TRADE, period.start, [line], receivable=10, shop_no="JD01", platform_id=3)
    pipeline.catch_up(period.start, **WITH_DIRECTORIES)
    calls, report = len(erp.calls), close(complete=False, TRADES_SHOP_NO="JD01,TM01,TB00,自营商城")
    assert all("trade_query" in call.path for call in list(erp.calls)[calls:])
    assert {name: amount for name, amount in report["totals"].items() if amount is not None} == {"sales": "70.0000"}
    assert kinds(report["reasons"]) == {("not_synced", name) for name in ("refunds", "stockouts", "returns")}
    assert kinds(report["notes"]) == {
        ("gateway", "trades"),
        ("filter", "trades"),
        ("some_shops",),
        ("not_audited", "trades"),
        ("stock_not_synced", "stock"),
    }
    assert (report["stock"], report["exceptions"]["zero_cost"]) == (None, None)
    sheets = read(report["file"])
    assert row_of(sheets["结账摘要"], "TM01") == ["山岚天猫旗舰店", "直连接口不返回"]
    assert row_of(sheets["结账摘要"], "DY01")[1] == "被筛选条件排除"
    assert row_of(sheets["按店铺"], "合计") == [70] + ["未同步"] * 7
    assert row_of(sheets["按SKU"], "2886123456789012340")[0] == r"=1+1\u0007"
    ends = "--since", stamp(period.start), "--until", stamp(period.end)
    printed = pipeline.run("wdtsync", "close", *ends, status=1).output
    assert all(words in printed for words in ("not synced", "70.00", "WDTSYNC_REFUNDS_ENABLED=true", "NOT COMPLETE"))

    monkeypatch.setenv("WDTSYNC_MYSQL_URL", pipeline.runner_url)
    request = Request(period, tmp_path / "close.xlsx", "en", None, 0, True, most_rows=10)
    close_period(load_settings(CloseSettings), Lifecycle(), request)
    sheets, whole = read(request.path), request.path.read_bytes()
    assert "It is split into: By SKU, By SKU (2)." in row_of(sheets["Summary"], "By SKU")[0]
    assert row_of(sheets["By SKU (2)"], "All sheets")[3] == 70

    def fill_the_disk(book, finish=Book.close):
        finish(book)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Book, "close", fill_the_disk)
    with pytest.raises(Failure, match="No space left"):
        close_period(load_settings(CloseSettings), Lifecycle(), request)
    assert (request.path.read_bytes(), list(tmp_path.glob(".wdtsync-close*"))) == (whole, [])
    assert pipeline.column("SELECT COUNT(*) FROM @sync_close") == [3]
