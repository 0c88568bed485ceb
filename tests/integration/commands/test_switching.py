"""docs/how-to/switch.md, followed on tables that have the old job's faults."""

import re
import time

import pytest

from ops.switching import importing
from sandbox.erp.contract import TRADE, TRANSFER, stamp
from tests.support.guides import GUIDES, guide_sql
from tests.support.old_job import OldJob
from tests.support.pipeline import events, wait_for_log, wait_until
from tests.support.records import TEN, order, place, place_trades, trade, transfer

REPORT = """SELECT DATE(t.trade_time) AS day, t.shop_no, COUNT(DISTINCT t.trade_id) AS orders,
  CAST(SUM(g.share_amount) AS DECIMAL(19,4)) AS sales
FROM jry_wdt_sales_trade t JOIN jry_wdt_sales_trade_goods_list g ON g.trade_id = t.trade_id
WHERE t.trade_status <> 5 GROUP BY 1, 2 ORDER BY 1, 2"""


def found(report):
    return sorted((one["kind"], one["id"]) for stream in report["streams"].values() for one in stream["differences"])


def fill(old, erp):
    """The old job asks only for approved transfers."""
    for kind in (TRADE, TRANSFER):
        for record in erp.queries.everything("qimen", kind):
            if kind is TRADE or int(record["status"]) >= 40:
                old.write(kind, record)


def plant_faults(old, erp, start, end, first_id):
    """Each in an order of its own. Returns what `compare` should say, and writes these orders to both sides."""
    a, b, c, d, e, f = range(first_id, first_id + 6)
    for kind, before, after in [
        (TRADE, None, trade(a)),
        (TRADE, trade(b, lines=(1, 2)), trade(b, lines=(1,))),
        (TRADE, trade(c, trade_status="30"), trade(c, trade_status="95")),
        (TRADE, trade(d, receivable="10.0000"), trade(d, receivable="12.0000")),
        (TRANSFER, transfer(e, 40), transfer(e, 10)),
        (TRANSFER, transfer(f, 40), transfer(f, 20)),
    ]:
        place(erp, after, end)
        if before:
            old.write(kind, before | {"modified": stamp(end if before.get("trade_id") in (str(b), str(d)) else start)})
    kinds = ["missing_in_old", "stale_line", "outdated_in_old", "different", "cancelled_transfer", "withdrawn_transfer"]
    return list(zip(kinds, (a, b, c, d, e, f), strict=True))


@pytest.mark.parametrize("style", ["typed", "text"])
def test_the_guide_from_the_double_run_to_the_cut_over(pipeline, erp, style):
    now = int(time.time())
    history, double_run = now - 4 * 3600, now - 2 * 3600
    erp.business.write_history(250, history, now - 3600)
    fill(old := OldJob(pipeline, style), erp)
    unasked = [e.id for e in erp.books.entries(TRANSFER) if e.record["status"] == "10" and e.modified >= double_run]
    sound_report, erps_orders = old.run(REPORT), {entry.id for entry in erp.books.entries(TRADE)}
    planted = plant_faults(old, erp, double_run + 10, double_run + 20, 9_000_001)
    in_history = plant_faults(old, erp, history + 10, history + 20, 9_000_101)
    checksums = old.run("CHECKSUM TABLE jry_wdt_sales_trade, jry_wdt_sales_trade_goods_list")

    pipeline.catch_up(double_run)
    report = pipeline.report("compare", status=1)
    assert found(report) == sorted([*planted, *(("cancelled_transfer", one) for one in unasked)])
    trades = report["streams"]["trades"]
    assert sum(day["ours"]["orders"] - day["old"]["orders"] for day in trades["days"]) == 1
    assert sum(day["differing"] for day in trades["days"]) == 4
    assert ("sales_trade", "buyer_message") in {(one["table"], one["column"]) for one in trades["empty_for_null"]}
    assert trades["only_old_columns"]["jry_wdt_sales_trade"] == ["id", "pushed_at"]
    words = pipeline.run("wdtsync", "compare", status=1).output
    assert "JY9000002 (trade_id 9000002): line 2 left the order" in words
    assert "receivable is 10.0000 in the old tables and 12.0000 in ours" in words

    calls, versions = len(erp.calls), pipeline.column("SELECT COUNT(*) FROM @sales_trade_history")
    pipeline.run("wdtsync", "import")
    pipeline.run("consumer", "--drain")
    assert (len(erp.calls), pipeline.column("SELECT COUNT(*) FROM @sales_trade_history")) == (calls, versions)
    assert erps_orders | {one for _, one in in_history[1:4]} <= pipeline.trade_ids()
    assert 9_000_101 not in pipeline.trade_ids()
    pipeline.catch_up(double_run)
    pipeline.run("wdtsync", "verify", "--since", stamp(history), status=1)
    assert pipeline.completeness()["complete_from"] == double_run

    pipeline.run("wdtsync", "verify", "--since", stamp(history), "--repair", status=1)
    assert pipeline.completeness()["complete_from"] == double_run  # until the repairs have landed
    pipeline.run("consumer", "--drain")
    assert pipeline.differences() == []
    assert [pipeline.completeness(name)["complete_from"] for name in ("trades", "transfers")] == [history] * 2
    assert set(pipeline.column("SELECT trade_id FROM @sales_trade_history")) == pipeline.trade_ids()
    assert old.run("CHECKSUM TABLE jry_wdt_sales_trade, jry_wdt_sales_trade_goods_list") == checksums

    report_on_ours = [row for row in pipeline.rows(REPORT) if row["day"]]  # the planted orders have no time
    assert report_on_ours == sound_report != []
    cut_over, way_back = guide_sql(GUIDES[0], old.name, pipeline.name)
    faulty = old.run(REPORT)
    for statements, expected in ((cut_over, pipeline.rows(REPORT)), (way_back, faulty)):
        for statement in statements:
            old.run(statement)
        assert old.run(REPORT) == expected

    for statement in cut_over:
        old.run(statement)
    for stream in pipeline.streams.values():
        kept, *gone = pipeline.column(f"SELECT DISTINCT {stream.key} FROM @{stream.line_table}")
        pipeline.rows(f"UPDATE @{stream.table} SET deleted_at = NOW() WHERE {stream.key} <> %s", kept)
        assert gone
        for table in (stream.table, stream.line_table):
            assert old.run(f"SELECT DISTINCT {stream.key} AS id FROM jry_wdt_{table}") == [{"id": kept}]


@pytest.fixture
def old(pipeline, erp, since):
    """Our poller has begun, so the tables belong to an account."""
    pipeline.catch_up(since)
    return OldJob(pipeline, "text")


def write_trades(old, *records):
    for record in records:
        old.write(TRADE, {"modified": stamp(TEN)} | record)


def imported(pipeline, *flags, status=0, **settings):
    program = pipeline.run("wdtsync", "import", *flags, status=status, **settings)
    pipeline.run("consumer", "--drain")
    return program


def test_an_import_never_beats_the_erps_version_whichever_comes_first_or_claims_to_be_newer(pipeline, old):
    pipeline.publish(order(trade(1, receivable="1"), at=TEN - 60))
    write_trades(old, *(trade(n, receivable="2") for n in (1, 2, 3)))
    imported(pipeline)
    pipeline.publish(order(trade(2, receivable="1"), at=TEN - 60))
    write_trades(old, trade(3, receivable="3", modified=stamp(TEN + 1)))
    imported(pipeline, "--restart")
    pipeline.rewind()
    pipeline.run("consumer", "--drain")
    assert pipeline.column("SELECT receivable FROM @sales_trade ORDER BY trade_id") == [1, 1, 3]


def test_imported_rows_get_the_cleaning_the_privacy_and_the_status_guard(pipeline, old, since):
    hidden = {"PRIVACY_MODE": "hash", "PRIVACY_KEY": "k" * 16}
    fields = {"receiver_mobile": "13800001111", "pay_time": "0000-00-00 00:00:00", "paid": "1.5", "weight": "heavy"}
    write_trades(old, trade(1, buyer_message="", **fields), trade(7, modified=stamp(since + 1)))
    for number, status in enumerate([10, 20, 40], start=1):
        old.write(TRANSFER, transfer(number, status, modified=stamp(TEN)))
    program = imported(pipeline, **hidden)
    [row] = pipeline.rows("SELECT receiver_mobile, pay_time, buyer_message, paid, extra FROM @sales_trade")
    assert re.fullmatch("[0-9a-f]{32}", row.pop("receiver_mobile"))
    assert (row["pay_time"], row["buyer_message"], row["paid"], "weight" in row["extra"]) == (None, None, 1.5, True)
    assert pipeline.column("SELECT status FROM @stock_transfer ORDER BY 1") == [10, 40]
    assert "13800001111" not in program.output + str([message.value() for message in pipeline.messages("trades")])
    assert "WDTSYNC_PRIVACY_MODE" in pipeline.run("wdtsync", "import", status=2).output


def test_tables_with_floats_capitals_a_parents_id_and_unusable_rows(pipeline, old):
    for statement in [
        "DROP TABLE jry_wdt_sales_trade, jry_wdt_sales_trade_goods_list, jry_wdt_stock_transfer",
        "CREATE TABLE 旧_sales_trade (ID INT PRIMARY KEY, Trade_Id VARCHAR(20), Modified CHAR(30), Paid FLOAT)",
        "CREATE TABLE 旧_sales_trade_goods_list (order_id INT, spec_no BLOB, num DOUBLE)",
        "INSERT INTO 旧_sales_trade VALUES (1, '007', '2025-03-01 10:00:00', 1),"
        "(2, '7', '2025-03-01 11:00:00', 12345.67), (3, NULL, '2025-03-01 10:00:00', 0), (4, '8', 'yesterday', 0)",
        "INSERT INTO 旧_sales_trade_goods_list VALUES (1, 'stale', 1), (2, '茶', 0.1), (2, '杯', 2)",
        "ALTER TABLE 旧_sales_trade_goods_list ADD trade_id INT, ADD rec_id INT NOT NULL",  # and never filled
    ]:
        old.run(statement)
    program = imported(pipeline, status=1, OLD_TABLE_PREFIX="旧_")
    assert "no usable trade_id" in program.output
    assert "Leaving out a stream" in program.output
    rows = pipeline.rows(
        "SELECT trade_id, t.paid, spec_no, num FROM @sales_trade t JOIN @sales_trade_goods_list USING (trade_id)"
    )
    assert sorted(tuple(map(str, row.values())) for row in rows) == [
        ("7", "12345.6700", "杯", "2.0000"),
        ("7", "12345.6700", "茶", "0.1000"),
    ]
    assert events(program, "Leaving out an order")[0]["id"] == 8


def test_an_import_waits_for_the_consumers_and_resumes_after_a_kill(pipeline, old):
    count = importing.MOST_WAITING + 3000
    old.run("SET cte_max_recursion_depth = 100000")
    old.run("DROP TABLE jry_wdt_sales_trade")
    old.run(
        f"CREATE TABLE jry_wdt_sales_trade (KEY (trade_id)) WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 "
        f"FROM up WHERE n < {count}) SELECT n AS trade_id, '{stamp(TEN)}' AS modified FROM up"
    )
    first = pipeline.start("wdtsync", "import", "--stream", "trades")
    wait_for_log(first, "Waiting for the consumers")
    first.kill()
    first.wait()
    pipeline.start("consumer")
    second = pipeline.run("wdtsync", "import", "--stream", "trades")
    assert events(second, "Progress")[-1]["orders"] == 1000
    wait_until(lambda: pipeline.column("SELECT COUNT(*) FROM @sales_trade") == [count], seconds=120)
    assert "Nothing is left" in pipeline.run("wdtsync", "import", "--stream", "trades").output


@pytest.mark.parametrize("command", ["import", "compare"])
def test_a_signal_stops_the_listing_of_a_large_old_table(pipeline, old, command):
    pipeline.forking = False  # a fork skips the shutdown, where leftovers are collected
    old.run("SET cte_max_recursion_depth = 100000")
    old.run("DROP TABLE jry_wdt_sales_trade")
    old.run(
        "CREATE TABLE ids WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 20000) "
        "SELECT n FROM up"
    )
    # Its rows trickle in for longer than a program is waited for.
    old.run(
        "CREATE VIEW jry_wdt_sales_trade AS SELECT CONCAT(n, SPACE(20000 + SLEEP(0.01))) AS trade_id, "
        "NOW() AS modified FROM ids"
    )
    old.run(f"GRANT SHOW VIEW ON {old.name}.* TO wdtsync_test")
    flags = ["--until", stamp(time.time())]
    program = pipeline.start("wdtsync", command, "--stream", "trades", *flags)
    reading = "SELECT id FROM information_schema.processlist WHERE db = %s AND state = 'User sleep'"
    wait_until(lambda: old.run(reading, old.name))
    program.terminate()
    assert "Stopped" in pipeline.finish(program, status=1).output


def test_compare_excuses_later_edits_hides_text_and_names_what_ours_lack(pipeline, erp, since):
    old, until = OldJob(pipeline, "text"), since + 100
    place_trades(erp, [since, until + 1, since])
    place(erp, trade(4, lines=(1, 2), receiver_name="李四"), since)
    pipeline.catch_up(since)
    records = [
        trade(1),
        trade(1),
        trade(2),
        trade(4, receiver_name="张三"),
        trade(5),
        trade(3, modified=stamp(since + 1)),
    ]
    write_trades(old, *({"modified": stamp(since)} | record for record in records))
    report = pipeline.report("compare", "--until", stamp(until), status=1)
    expected = [("different", 4), ("missing_in_ours", 5), ("missing_line", 4), ("outdated_in_ours", 3)]
    assert found(report) == [*expected, ("repeated_rows", 1)]
    assert report["streams"]["trades"]["edited_since"] == 1
    assert "receiver_name differs" in str(report)
    assert not re.search("张三|李四", str(report))
    assert "No differences" in pipeline.run("wdtsync", "compare", "--stream", "transfers", "--until", "now").output
    assert "Nothing to compare yet" in pipeline.run("wdtsync", "compare", status=1).output


def test_compare_finds_a_transfer_sent_back_long_after_and_is_not_failed_by_junk_or_zeros(pipeline, erp, since):
    old = OldJob(pipeline, "typed")
    place(erp, transfer(1, 20), since)
    place(erp, trade(2, weight=""), since)
    pipeline.catch_up(since)
    old.write(TRANSFER, transfer(1, 40, modified=stamp(TEN)))
    write_trades(old, trade(2, weight="", modified=stamp(since)), trade(3, modified=""))
    report = pipeline.report("compare", "--until", "now", status=1)
    trades = report["streams"]["trades"]
    assert (found(report), trades["unplaced_old_rows"]) == ([("withdrawn_transfer", 1)], 1)
    assert trades["empty_for_null"] == [{"table": "sales_trade", "column": "weight", "rows": 1}]


def test_backfilled_time_is_not_imported_and_a_repair_without_the_archive_claims_nothing(pipeline, erp, old, since):
    start = since - 7200
    pipeline.run("wdtsync", "backfill", "--since", stamp(start), "--until", stamp(start + 9))
    write_trades(old, trade(1, modified=stamp(start)), *(trade(n, modified=stamp(since - n)) for n in range(2, 1004)))
    for number in range(2, 1004):
        place(erp, trade(number, paid="1"), since - number)
    imported(pipeline)
    assert (len(pipeline.trade_ids()), 1 in pipeline.trade_ids()) == (1002, False)
    pipeline.catch_up(since)
    flags = ["--since", stamp(start), "--repair", "--stream", "trades"]
    trades = pipeline.report("verify", *flags, "--no-archive", status=1)["streams"]["trades"]
    assert (len(trades["differences"]), trades["unlisted_differences"]) == (1000, 2)
    pipeline.run("consumer", "--drain")
    assert (pipeline.differences(), pipeline.completeness()["complete_from"]) == ([], since)


def test_what_cannot_be_the_old_tables_is_named(pipeline, since):
    assert "poller --window" in pipeline.run("wdtsync", "import", status=1).output
    pipeline.catch_up(since)
    assert "are wdtsync's own" in pipeline.run("wdtsync", "import", status=2).output
    assert "no table old_sales_trade" in pipeline.run("wdtsync", "compare", status=2, OLD_TABLE_PREFIX="old_").output
    for table in ("old_sales_trade", "old_sales_trade_goods_list"):
        pipeline.rows(f"CREATE TABLE {table} (trade_id INT)")
    assert "has no modified" in pipeline.run("wdtsync", "import", status=2, OLD_TABLE_PREFIX="old_").output
