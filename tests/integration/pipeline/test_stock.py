"""Goods and stock from end to end: the first load, and the ends of days by the ERP's clock."""

import json
import time
from datetime import date

import pytest

from core.state import gaps
from core.state.snapshots import stock_by_warehouse
from core.times import Window, start_of_day
from sandbox.comparison import compare
from sandbox.erp.contract import PRODUCT, STOCK, stamp, unstamp
from schemas.streams import STREAMS
from tests.support.pipeline import wait_for_log, wait_until

pytestmark = pytest.mark.streams

DAY = 86400
LONG_AGO = unstamp("2011-05-01 12:00:00")


def only(*names):
    return {f"{name.upper()}_ENABLED": name in names for name in STREAMS} | {"POLL_SWEEP_DELAY": 0}


def differences(pipeline, kind):
    with pipeline.connect() as connection, connection.cursor() as sql:
        results = compare(sql, kind, pipeline.erp.queries.everything(pipeline.gateway, kind))
    assert all(result.erp_rows for result in results)
    return [difference for result in results for difference in result.differences]


def status_output(pipeline, *flags):
    program = pipeline.start("wdtsync", "status", *flags, LOG_LEVEL="error")
    program.wait(60)  # it is unhealthy while the ERP's clock is days behind
    return program.output


def stock_status(pipeline):
    return json.loads(status_output(pipeline, "--json"))["streams"]["stock"]


def test_the_first_load_walks_back_past_empty_years_and_goes_on_after_a_kill(pipeline, erp, since):
    for number, at in enumerate([since + 1, since - 1, since - 45 * DAY, LONG_AGO]):
        erp.documents.add(STOCK, at, spec_no=f"S{number}", stock_num=number)
    settings = only("stock")
    consumer = pipeline.start("consumer", **settings)
    slow = pipeline.start("poller", "--since", stamp(since), **settings | {"ERP_CALLS_PER_MINUTE": 60})
    wait_until(lambda: len(pipeline.column("SELECT spec_no FROM @stock")) == 3)
    slow.kill()
    slow.wait(10)
    load = stock_status(pipeline)["first_load"]
    assert (load["done"], load["since"], 0 < load["percent"] < 50) == (False, "2010-01-01 00:00:00", True)
    assert (pipeline.completeness("stock")["complete_from"] or since) > LONG_AGO

    published = len(pipeline.published("stock"))
    pipeline.run("poller", "--window", **settings)
    wait_until(lambda: pipeline.completeness("stock")["complete_from"] == unstamp("2010-01-01 00:00:00"))
    assert (differences(pipeline, STOCK), stock_status(pipeline)["first_load"]["done"]) == ([], True)
    assert len(pipeline.published("stock")) - published <= 2  # the dormant row, and at most the last one again
    calls = erp.call_counts[STOCK]
    pipeline.run("poller", "--window", **settings)
    assert (erp.call_counts[STOCK] - calls < 10, consumer.poll()) == (True, None)


def test_the_first_load_waits_for_late_rows_without_spending_calls_on_the_wait(pipeline, erp):
    start = int(time.time())
    erp.documents.add(STOCK, start - 2, spec_no="EARLY")
    settings = only("stock") | {"STOCK_FIRST_LOAD_FROM": "10d", "POLL_SWEEP_DELAY": 10, "STOCK_INTERVAL": 3600}
    poller = pipeline.start("poller", "--since", stamp(start), **settings)
    wait_until(lambda: pipeline.published("stock"))
    erp.documents.add(STOCK, start - 1, spec_no="LATE")
    wait_for_log(poller, "The first load is read")
    assert {one.header["spec_no"] for one in pipeline.published("stock")} == {"EARLY", "LATE"}
    assert pipeline.column("SELECT SUM(calls) FROM @sync_call_count WHERE priority = 2")[0] <= 3


@pytest.mark.parametrize("old_goods", [True, False])
def test_goods_land_whole_though_the_erp_sends_only_the_skus_that_changed(pipeline, erp, since, old_goods):
    erp.quirks.old_goods, erp.quirks.sku_edit = old_goods, "brings_product"
    shirt = erp.documents.add(PRODUCT, since - 70 * DAY, [{"spec_no": "S"}, {"spec_no": "M"}], goods_no="SHIRT")
    erp.documents.add(PRODUCT, since - 5 * DAY, deleted=0 if old_goods else 20_000_002)
    settings = only("products") | {"PRODUCTS_FIRST_LOAD_FROM": "100d"}
    pipeline.catch_up(since, **settings)
    assert (differences(pipeline, PRODUCT), len(pipeline.column("SELECT goods_id FROM @goods"))) == ([], 2)

    erp.quirks.spec_list = "changed"
    edited = pipeline.cursor("products") + 1
    wait_until(lambda: time.time() >= edited)
    erp.documents.change_sku(shirt, "M", edited, spec_name="Medium")
    wait_until(lambda: time.time() >= edited + 1)
    pipeline.catch_up(since, **settings)
    skus = "SELECT spec_name FROM @v_goods_spec_list WHERE goods_no = 'SHIRT' ORDER BY spec_no"
    assert pipeline.column(skus) == ["Medium", None]
    versions = "SELECT CONCAT(valid_from) FROM @goods_history WHERE goods_no = 'SHIRT' ORDER BY 1"
    assert pipeline.column(versions) == [stamp(since - 70 * DAY), stamp(edited)]
    pipeline.run("wdtsync", "verify", "--stream", "products", "--since", "80d", **settings)
    assert "SHIRT" in pipeline.run("wdtsync", "trace", "SHIRT", **settings).output


def test_a_day_is_taken_at_midnight_and_missed_in_an_outage_or_a_loss(pipeline, erp):
    midnight = start_of_day(time.time()) - 3 * DAY
    first, second = (date.fromisoformat(stamp(midnight + days * DAY)[:10]) for days in (-1, 0))

    def set_clock(to):
        erp.quirks.seconds_ahead = round(to - time.time())

    def figures(day):
        query = "SELECT spec_no, state, stock_num FROM @v_stock_by_sku WHERE day = %s ORDER BY 1"
        return [tuple(row.values()) for row in pipeline.rows(query, day)]

    set_clock(midnight - 600)
    quiet, busy = (erp.documents.add(STOCK, midnight - 40 * DAY, spec_no=code, stock_num=1) for code in "AB")
    settings = only("stock") | {"STOCK_FIRST_LOAD_FROM": stamp(midnight - 50 * DAY)}
    pipeline.start("consumer", **settings)
    pipeline.run("poller", "--window", "--since", stamp(midnight - 700), **settings)

    # The next poll on schedule is an hour away, so only midnight can bring one.
    set_clock(midnight - 4)
    poller = pipeline.start("poller", STOCK_INTERVAL=3600, **settings)
    erp.documents.change(STOCK, busy, stock_num=2)
    wait_for_log(poller, "Read the day's end")
    poller.terminate()
    pipeline.finish(poller)

    set_clock(midnight + DAY + 3600)
    erp.documents.change(STOCK, quiet, midnight + DAY - 1, stock_num=5)
    erp.documents.change(STOCK, busy, midnight + DAY - 60, stock_num=3)  # which nobody will ever see
    erp.documents.change(STOCK, busy, stock_num=4)  # too new for the poll, which stays 30 s behind
    pipeline.run("poller", "--window", POLL_SETTLE=30, **settings)
    pipeline.run("poller", "--window", **settings)
    wait_until(lambda: figures(second))
    assert figures(first) == [("A", "taken", 1), ("B", "taken", 2)]
    assert figures(second) == [("A", "missed", 5), ("B", "missed", None)]
    days = [(day["state"], day["uncertain_rows"]) for day in stock_status(pipeline)["snapshots"]]
    assert days == [("taken", 0), ("missed", 1), ("pending", None)]
    shown = status_output(pipeline)
    assert f"Snapshot of stock missed for {second}: 1 row changed" in shown

    # Kafka may have lost a last version of the first day, and the ERP no longer has it.
    with pipeline.database.transaction() as sql:
        gaps.add(pipeline.database, sql, "stock", [Window(midnight - 9, midnight - 1)])
    pipeline.run("wdtsync", "recover", **settings)
    pipeline.run("poller", "--window", **settings)
    assert wait_until(lambda: figures(first)) == [("A", "missed", None), ("B", "missed", None)]


def test_a_row_that_outruns_every_poll_is_not_taken_for_unchanged(pipeline, erp):
    midnight = start_of_day(time.time()) - DAY
    erp.quirks.seconds_ahead = round(midnight - 600 - time.time())
    hot = erp.documents.add(STOCK, midnight - 650, spec_no="HOT", stock_num=100)
    settings = only("stock") | {"STOCK_FIRST_LOAD_FROM": stamp(midnight - DAY), "POLL_SETTLE": 30}
    pipeline.start("consumer", **settings)
    pipeline.run("poller", "--window", "--since", stamp(midnight - 700), **settings)
    for seconds, left in [(40, 50), (100, 10)]:
        erp.quirks.seconds_ahead = round(midnight + seconds - time.time())
        erp.documents.change(STOCK, hot, stock_num=left)
        pipeline.run("poller", "--window", **settings)
    rows = wait_until(lambda: pipeline.rows("SELECT state, stock_num FROM @v_stock_by_warehouse"))
    assert rows == [{"state": "missed", "stock_num": None}]


def test_a_companys_stock_at_each_days_end_is_what_its_own_books_say(pipeline, erp):
    start = start_of_day(time.time()) - 4 * DAY
    company = erp.open_company(start - 40 * DAY)
    settings = only("stock", "products") | {f"{name}_FIRST_LOAD_FROM": "50d" for name in ("STOCK", "PRODUCTS")}
    for days in range(3):
        end = start + days * DAY
        company.write_history(25, end - DAY, end - 1)
        erp.quirks.seconds_ahead = round(end + 5 - time.time())
        pipeline.catch_up(start - DAY, **settings)
    pipeline.catch_up(start - DAY, **settings)

    assert differences(pipeline, PRODUCT) + differences(pipeline, STOCK) == []
    books = [company.journal.stock_by_warehouse(start + days * DAY) for days in (1, 2)]
    with pipeline.database.snapshot() as sql:
        days = (date.fromisoformat(stamp(start + days * DAY)[:10]) for days in (-1, 0, 1))
        before, *ours = (stock_by_warehouse(pipeline.database, sql, day) for day in days)
    assert [{one.warehouse_no: (one.stock_num, one.stock_value) for one in day.warehouses} for day in ours] == books
    assert (before.state, books[0] != books[1]) == ("unknown", True)
