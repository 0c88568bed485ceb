"""`wdtsync init`, and that the ERP's fields, the schemas and the tables agree."""

import pytest
from confluent_kafka.admin import ConfigResource

from sandbox.erp.contract import TRADE, TRANSFER
from schemas.streams.trades import TRADES
from schemas.streams.transfers import TRANSFERS
from tests.support.records import order, place, trade

COLUMNS = (
    "SELECT table_name AS tab, column_name AS name, column_type AS type, character_set_name AS charset, "
    "column_comment AS comment FROM information_schema.columns JOIN information_schema.tables "
    "USING (table_schema, table_name) WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'"
)


@pytest.mark.parametrize(("stream", "kind"), [(TRADES, TRADE), (TRANSFERS, TRANSFER)], ids=["trades", "transfers"])
def test_schemas_cover_the_erps_fields_and_match_the_tables(pipeline, stream, kind):
    columns = pipeline.rows(COLUMNS)
    for table, declared, fields, own in [
        (
            stream.table,
            stream.header_columns,
            kind.header_fields,
            {"synced_at": "datetime(6)", "deleted_at": "datetime"},
        ),
        (stream.line_table, stream.line_columns, kind.line_fields, {"header_modified": "datetime"}),
    ]:
        assert declared.keys() >= fields.keys() | {"extra"}
        assert {c["name"]: c["type"] for c in columns if c["tab"] == f"jry_wdt_{table}"} == declared | own
        assert all(declared[name].startswith("decimal") for name, type in fields.items() if type == "decimal")
        assert all(declared[n] == "bigint" for n, type in fields.items() if type == "integer" and n.endswith("_id"))


def test_text_is_utf8mb4_whatever_the_database_says_and_columns_have_comments(bare_pipeline, erp):
    with bare_pipeline.mysql.connect() as connection:
        connection.query(f"CREATE DATABASE {bare_pipeline.name} CHARACTER SET latin1")
    bare_pipeline.run("wdtsync", "init")
    columns = bare_pipeline.rows(COLUMNS)
    assert {column["charset"] for column in columns if column["name"] != "digest"} == {"utf8mb4", None}
    assert all(column["comment"] for column in columns)


def test_what_analysts_filter_on_is_indexed(pipeline):
    def indexed(table):
        return {row["Column_name"] for row in pipeline.rows(f"SHOW INDEX FROM @{table}") if row["Seq_in_index"] == 1}

    times = {"trade_time", "pay_time", "modified", "synced_at"}
    assert {"trade_no", "src_tids", "shop_no"} | times <= indexed("sales_trade")
    assert {"src_tid", "spec_no"} <= indexed("sales_trade_goods_list")
    assert {"transfer_no", "modified", "synced_at"} <= indexed("stock_transfer")
    assert "spec_no" in indexed("stock_transfer_details_list")


def test_topics_keep_messages_by_time_and_dead_letters_for_ever(pipeline):
    def config(name):
        topic = ConfigResource("topic", f"{pipeline.prefix}.{name}")
        entries = pipeline.kafka.admin.describe_configs([topic])[topic].result()
        return entries["cleanup.policy"].value, int(entries["retention.ms"].value)

    assert config("trades") == config("transfers") == ("delete", 30 * 86_400_000)
    assert config("dead-letters") == ("delete", -1)


def test_init_is_safe_to_repeat_also_at_once_and_after_being_cut_short(bare_pipeline):
    for program in [bare_pipeline.start("wdtsync", "init") for _ in range(3)]:
        bare_pipeline.finish(program)
    bare_pipeline.publish(order(trade(1)))
    bare_pipeline.run("consumer", "--drain")
    bare_pipeline.rows("DELETE FROM @sync_migration")
    bare_pipeline.rows("DROP TABLE @stock_transfer")
    bare_pipeline.run("wdtsync", "init")
    assert bare_pipeline.trade_ids() == {1}
    assert bare_pipeline.rows("SELECT 1 FROM @stock_transfer") == []


def test_programs_ask_for_init_when_tables_or_topics_are_missing(pipeline):
    for setting in ("MYSQL_TABLE_PREFIX", "KAFKA_TOPIC_PREFIX"):
        for program in [pipeline.start(command, **{setting: "other_"}) for command in ("poller", "consumer")]:
            assert "wdtsync init" in pipeline.finish(program, status=1).output


def test_another_jobs_table_is_left_alone_and_a_prefix_gets_past_it(bare_pipeline, erp):
    with bare_pipeline.mysql.connect() as connection:
        connection.query(f"CREATE DATABASE {bare_pipeline.name}")
    bare_pipeline.rows("CREATE TABLE @sales_trade (trade_id INT)")
    refusal = bare_pipeline.run("wdtsync", "init", status=1).output
    assert "jry_wdt_sales_trade, which wdtsync did not make" in refusal
    assert "`wdtsync import`" in refusal
    assert bare_pipeline.column("SHOW TABLES") == ["jry_wdt_sales_trade"]

    place(erp, trade(1))
    bare_pipeline.run("wdtsync", "init", MYSQL_TABLE_PREFIX="new_")
    bare_pipeline.sync(MYSQL_TABLE_PREFIX="new_")
    assert (bare_pipeline.column("SELECT trade_id FROM new_sales_trade"), bare_pipeline.trade_ids()) == ([1], set())


def test_a_database_from_a_newer_release_is_refused(pipeline):
    pipeline.rows("INSERT INTO @sync_migration (version) VALUES (9999)")
    assert "newer wdtsync" in pipeline.run("consumer", status=1).output


def test_a_first_init_gives_no_warning_while_new_topics_get_their_leaders(bare_pipeline):
    output = bare_pipeline.run("wdtsync", "init").output
    assert "Topics are ready" in output
    assert "warning" not in output


def test_a_server_that_is_too_old_for_the_finance_views_gets_all_else(bare_pipeline, monkeypatch):
    monkeypatch.setattr("core.mysql.migrations._HAS_LATERAL", 99999)  # no such old server is at hand
    bare_pipeline.initialise()
    names = bare_pipeline.column("SHOW TABLES")
    assert ("jry_wdt_v_sales_trade" in names, "jry_wdt_v_finance_by_shop" in names) == (True, False)
