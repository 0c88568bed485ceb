"""The code dictionary, and the views that put its labels beside the rows."""

from collections import defaultdict

import pytest

from consumer.sinks.writer import Writer
from core.model.listings import Listing
from core.settings.privacy import PrivacySettings
from core.state import codes
from producer.cleaning.cleaner import Cleaner
from sandbox.erp.contract import stamp
from sandbox.erp.gate import SID
from schemas.labels import shipped_labels
from schemas.streams import STREAMS
from schemas.streams.shops import SHOPS
from schemas.streams.warehouses import WAREHOUSES
from tests.support.coded_fields import CODED
from tests.support.dba import as_dba, printed_sql
from tests.support.pages import run_documented
from tests.support.records import TEN, order, trade, transfer


@pytest.fixture
def write(pipeline):
    return lambda *messages: Writer(pipeline.database, 40).write(messages)


def one(pipeline, statement):
    [row] = pipeline.rows(statement)
    return list(row.values())


@pytest.mark.streams
def test_every_coded_column_has_its_own_labels_in_both_languages(pipeline, write):
    last = {row["field"]: row for row in shipped_labels()}
    values = defaultdict(dict)
    for table, column, field in CODED:
        values[table][column] = last[field]["code"]
    for stream in STREAMS.values():
        header = dict.fromkeys([stream.key, stream.number or stream.key, *stream.key_from], "1")
        times = dict.fromkeys([stream.time, *stream.time_from[:1]], stamp(TEN))
        lists = {one.name: [{one.key: "1"} | values[stream.table_of(one)]] for one in stream.lines}
        write(Cleaner(stream, SID, PrivacySettings()).clean(header | times | lists | values[stream.table], 0))
    for table, column, field in CODED:
        labels = one(pipeline, f"SELECT {column}_zh, {column}_en FROM @v_{table}")
        assert labels == [last[field]["label_zh"], last[field]["label_en"]], column


def test_masks_names_and_own_codes_and_no_row_is_multiplied_or_dropped(pipeline, write):
    run_documented(pipeline, "reference/tables", "The code dictionary")
    pipeline.rows("INSERT INTO @code (field, code, label_zh) VALUES ('trade.trade_status', '055', '重复')")
    write(
        Listing(SHOPS, SID, 1, {"shop_no": "TM01", "shop_name": "新名"}),
        Listing(WAREHOUSES, SID, 1, {"warehouse_no": "WH01", "name": "总仓"}),
        order(
            trade(1, [1, 2], shop_no="TM01", shop_name="旧名", warehouse_no="WH01", trade_status=55, consign_status=5)
        ),
        order(trade(2, [3], shop_no="X", shop_name="未读", trade_status=999, consign_status=0)),
        order(trade(3, [])),
        order(transfer(1, 40, [1, 2], from_warehouse_no="WH01", to_warehouse_no="X")),
    )
    for stream in (STREAMS["trades"], STREAMS["transfers"]):
        for table in (stream.table, stream.line_table):
            rows = pipeline.rows(f"SELECT * FROM @{table} ORDER BY 1")
            shown = pipeline.rows(f"SELECT * FROM @v_{table} ORDER BY 1")
            assert [{name: row[name] for name in rows[0]} for row in shown] == rows
    names = "current_shop_name, own_shop_no, warehouse_name, own_warehouse_no, trade_status_zh"
    of_first = ["新名", "1001", "总仓", "CN-HZ-01", "已审核"]
    header = f"SELECT {names}, consign_status_zh, consign_status_en FROM @v_sales_trade WHERE trade_id = "
    assert one(pipeline, header + "1") == [*of_first, "验货、出库", "Inspected, Left warehouse"]
    assert one(pipeline, header + "2") == ["未读", *6 * [None]]
    assert one(pipeline, f"SELECT {names} FROM @v_sales_trade_goods_list WHERE rec_id = 2") == of_first
    route = "from_warehouse_name, own_from_warehouse_no, to_warehouse_name, status_en"
    moved = one(pipeline, f"SELECT DISTINCT {route} FROM @v_stock_transfer_details_list")
    assert moved == ["总仓", "CN-HZ-01", None, "Approved"]


def test_a_filter_on_a_view_uses_the_tables_indexes(pipeline, write):
    write(*(order(trade(n, [{"rec_id": 1, "spec_no": n}]), fetched_at=n) for n in range(1, 200)))
    pipeline.rows("ANALYZE TABLE @sales_trade, @sales_trade_goods_list, @sales_trade_history")
    for view, condition, index in [
        ("sales_trade", "trade_no = 'JY7'", "by_trade_no"),
        ("sales_trade_goods_list", "spec_no = '7'", "by_spec_no"),
        ("sales_trade_status_change", "trade_no = 'JY7'", "by_trade_no"),
    ]:
        plan = pipeline.rows(f"EXPLAIN FORMAT=TRADITIONAL SELECT * FROM @v_{view} WHERE {condition}")
        assert (plan[0]["key"], [step for step in plan if step["select_type"] == "DERIVED"]) == (index, [])


def test_an_upgrade_changes_shipped_labels_and_leaves_the_users_alone(pipeline):
    run_documented(pipeline, "reference/tables", "The code dictionary")
    pipeline.rows("UPDATE @code SET label_en = 'CANCELLED' WHERE field = 'trade.trade_status' AND code = '5'")
    pipeline.initialise()
    newer = [("trade.trade_status", "55"), ("trade.trade_status", "5"), ("trade.trade_type", "109")]
    with pipeline.database.transaction() as sql:
        labels = [{"field": field, "code": code, "label_zh": "新", "label_en": "New"} for field, code in newer]
        codes.fill(pipeline.database, sql, labels)
    assert [
        one(pipeline, f"SELECT label_zh, label_en FROM @code WHERE field = '{field}' AND code = '{code}'")
        for field, code in newer
    ] == [["已审核", "New"], ["新", "CANCELLED"], ["直播带货", "Live stream"]]
    assert pipeline.column("SELECT own_code FROM @code WHERE own_code IS NOT NULL ORDER BY 1") == ["1001", "CN-HZ-01"]


def test_an_unknown_code_lands_and_shows_in_status_until_it_has_a_row(pipeline, write):
    write(order(trade(1, [{"from_mask": 64 + 1}], trade_type=109, trade_from=0, trade_status=95)))
    assert pipeline.column("SELECT trade_type FROM @sales_trade") == [109]
    shown = " ".join(pipeline.run("wdtsync", "status").output.split())
    assert "trade_goods.from_mask:bit 64, trade.trade_type 109" in shown
    run_documented(pipeline, "reference/tables", "The code dictionary")
    assert pipeline.report("status")["unknown_codes"] == [{"field": "trade_goods.from_mask:bit", "code": 64}]


def test_init_puts_the_users_columns_into_the_views_and_takes_dropped_ones_out(pipeline):
    pipeline.publish(order(trade(1, live_fee="1.5")), order(trade(2, live_fee="free")))
    pipeline.run("consumer", "--drain")
    run_documented(pipeline, "how-to/queries", "Lift a field out of extra")
    pipeline.rows("ALTER TABLE @sales_trade_goods_list ADD `折扣 (%)` INT DEFAULT 7, ADD trade_no INT, ADD old INT")
    assert "Have a DBA" in pipeline.run("wdtsync", "init", MYSQL_URL=pipeline.runner_url).output
    as_dba(pipeline, printed_sql(pipeline))
    assert pipeline.column("SELECT my_live_fee FROM @v_sales_trade ORDER BY trade_id") == [1.5, None]

    pipeline.rows("ALTER TABLE @sales_trade_goods_list DROP old")
    pipeline.programs.settings["WDTSYNC_ACCOUNTS_EAST_ERP_SID"] = "east"
    pipeline.run("wdtsync", "init")
    for view in ("v_sales_trade_goods_list", "all_v_sales_trade_goods_list"):
        [line] = pipeline.rows(f"SELECT * FROM @{view} WHERE trade_id = 1")
        assert (line["折扣 (%)"], line["trade_no"], "old" in line) == (7, "JY1", False)
