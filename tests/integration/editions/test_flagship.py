"""An account of the Flagship edition, from its ERP to its tables."""

import time
from decimal import Decimal

import pytest

from sandbox.erp.contract import REFUND, TRADE, stamp
from sandbox.erp.server import Reply, client_settings
from sandbox.ports import HOST
from tests.support.pipeline import WITH_DIRECTORIES, wait_until

pytestmark = [pytest.mark.flagship, pytest.mark.streams("refunds")]


def test_an_archived_row_blanks_nothing_and_is_no_difference(pipeline, erp, since):
    held, in_one_batch, never_seen = (
        erp.documents.add(TRADE, since + 5, [{"share_post": "0.333333333333"}], paid=7, receivable=7) for _ in range(3)
    )
    erp.quirks.flagship_decimal_places = 12
    exchange = {"refund_out_goods_list": [{"rec_id": 901, "num": "1"}]}
    refund = erp.documents.add(REFUND, since + 5, [{"spec_id": 71}], sales_trade_id=held, **exchange)
    erp.books.archive(never_seen)
    pipeline.catch_up(since)
    erp.documents.change(TRADE, in_one_batch, since + 6, paid=8)
    pipeline.run("wdtsync", "resync", erp.books.get(TRADE, in_one_batch)["trade_no"])

    erp.documents.change(TRADE, held, since + 7, trade_status=110)
    for order in (held, in_one_batch):
        erp.books.archive(order)
    erp.books.archive(refund, REFUND)
    pipeline.run("wdtsync", "backfill", "--since", stamp(since))
    pipeline.run("consumer", "--drain")

    current = pipeline.rows(
        "SELECT trade_status, t.paid, is_archived, share_post_price "
        "FROM @sales_trade t JOIN @sales_trade_goods_list USING (trade_id) ORDER BY trade_id"
    )
    third = Decimal("0.333333333333")
    assert [tuple(row.values()) for row in current] == [(110, 7, 1, third), (95, 8, 1, third), (95, None, 1, None)]
    assert pipeline.column("SELECT paid FROM @sales_trade_history WHERE valid_to IS NULL ORDER BY trade_id") == [
        7,
        8,
        None,
    ]
    assert pipeline.rows(
        "SELECT r.trade_id, spec_id, sys_spec_id FROM @refund r JOIN @refund_order_list USING (refund_id)"
    ) == [{"trade_id": held, "spec_id": "platform-71", "sys_spec_id": 71}]
    assert pipeline.rows("SELECT position, rec_id FROM @refund_out_goods_list") == [{"position": -1, "rec_id": 901}]
    assert (
        "No differences"
        in pipeline.run("wdtsync", "verify", "--since", stamp(since), "--until", stamp(since + 60)).output
    )


def test_the_log_of_merges_names_an_order_that_no_count_or_line_gives_away(pipeline, erp):
    start = int(time.time()) - 60
    kept, merged, witness = (erp.documents.add(TRADE, start + 9 - age, trade_status=30) for age in range(3))
    settings = {
        "POLL_SWEEP_DELAY": 1,
        "AUDIT_CALLS_PER_DAY": 10**5,
        "REFUNDS_ENABLED": False,
        "TRANSFERS_ENABLED": False,
    }
    pipeline.start("consumer")
    pipeline.start("poller", "--since", stamp(start), **settings)
    wait_until(lambda: pipeline.trade_ids() == {kept, merged, witness})
    pipeline.rows("UPDATE @sync_audit SET checked_at = NOW() + INTERVAL 1 DAY")
    with erp.books.lock:
        erp.books.note_merge(erp.books.get(TRADE, merged), erp.books.get(TRADE, kept), erp.books.now())
        erp.books.remove(TRADE, merged)
    wait_until(lambda: pipeline.column("SELECT merged_into FROM @sync_vanished") == [kept])
    assert wait_until(lambda: pipeline.column("SELECT trade_id FROM @sales_trade WHERE deleted_at")) == [merged]


def test_with_no_count_and_a_failing_log_of_merges_the_audit_still_finds_a_vanished_order(pipeline, erp):
    start = int(time.time()) - 60
    _, gone, *_ = (erp.documents.add(TRADE, start + age, trade_status=30) for age in range(4))
    erp.quirks.flagship_qimen_counts = False
    erp.intercept = lambda call: Reply.of({"status": 99, "message": "?"}) if "MergedLog" in str(call) else None
    settings = {"POLL_SWEEP_DELAY": 1, "REFUNDS_ENABLED": False, "TRANSFERS_ENABLED": False}
    pipeline.catch_up(start, AUDIT_CALLS_PER_DAY=0, **settings)
    erp.books.remove(TRADE, gone)
    pipeline.start("consumer")
    poller = pipeline.start("poller", AUDIT_CALLS_PER_DAY=10**6, **settings)
    wait_until(lambda: pipeline.column("SELECT order_id FROM @sync_vanished") == [gone])
    assert "Cannot read the log of merges" in poller.output


def test_other_platforms_are_a_blind_spot_until_qimen_has_sent_one_of_their_orders(pipeline, erp, since):
    def causes():
        return {spot["cause"] for spot in pipeline.report("status")["blind_spots"]}

    pipeline.catch_up(since, **WITH_DIRECTORIES)
    assert "other_platforms" in causes()
    [shop] = pipeline.column("SELECT shop_no FROM @shop WHERE platform_id = 3 LIMIT 1")
    pipeline.rows("INSERT INTO @sales_trade (trade_id, shop_no, modified) VALUES (1, %s, NOW())", shop)
    assert "other_platforms" not in causes()


def test_disabled_warehouses_are_listed_and_the_doctor_checks_what_qimen_serves(pipeline, erp, since):
    erp.documents.add(TRADE, since + 5, trade_status=100)
    pipeline.catch_up(since, **WITH_DIRECTORIES)
    assert pipeline.column("SELECT warehouse_no FROM @warehouse WHERE is_disabled") == ["WH00"]
    labels = pipeline.rows("SELECT trade_status, trade_status_zh, warehouse_name FROM @v_sales_trade")
    assert labels == [{"trade_status": 96, "trade_status_zh": "成本确认", "warehouse_name": "杭州总仓"}]
    assert "0 failed" in pipeline.run("wdtsync", "doctor", **WITH_DIRECTORIES).output
    erp.quirks.flagship_qimen_has_all_platforms = False
    assert "which the direct gateway has" in pipeline.run("wdtsync", "doctor", status=1).output


def test_its_tables_refuse_the_other_edition(pipeline, erp):
    enterprise = {n.removeprefix("WDTSYNC_"): v for n, v in client_settings("qimen", HOST, erp.port).items()}
    tables = pipeline.column("SHOW TABLES")
    for command in (["wdtsync", "init"], ["wdtsync", "init", "--print-sql"], ["poller"], ["consumer", "--drain"]):
        refusal = pipeline.run(*command, status=2, ERP_EDITION="enterprise", **enterprise).output
        assert "set WDTSYNC_ERP_EDITION=flagship" in refusal
    assert (pipeline.column("SHOW TABLES"), len(erp.calls)) == (tables, 0)
