"""What each of MySQL's errors means: wait, set one order aside, or stop and say why."""

import pytest

from consumer.sinks.writer import Writer
from core.errors import Failure, SettingsError, Unavailable
from core.mysql.errors import Rejected
from core.tables.settings import TableSettings
from ops.doctor.tables import check_copied_table
from ops.tables.init import prepare
from tests.support.records import order, trade

TRIGGER = "CREATE TRIGGER mine BEFORE INSERT ON @sales_trade FOR EACH ROW "


def failure_of(pipeline, statement):
    with pytest.raises(Failure) as raised, pipeline.database.transaction() as sql:
        sql.execute(statement)
    return raised.value


def test_only_what_may_pass_is_waited_out(pipeline):
    def kind(code, state):
        return type(failure_of(pipeline, f"SIGNAL SQLSTATE '{state}' SET MYSQL_ERRNO = {code}"))

    outages = {1040: "08004", 1053: "08S01", 1203: "42000", 1226: "42000", 1213: "40001", 1317: "70100"}
    outages |= dict.fromkeys([3, 1021, 1030, 1105, 1114, 1205, 1290, 1836, 3032, 3100, 4031, 7513, 9001], "HY000")
    assert {code: kind(code, state) for code, state in outages.items()} == dict.fromkeys(outages, Unavailable)
    assert {kind(code, "HY000") for code in (1267, 1442, 1449, 1665, 3105, 3636)} == {Failure}
    assert {kind(1526, "HY000"), kind(1242, "21000"), kind(30001, "45000"), kind(1205, "45000")} == {Rejected}

    syntax = failure_of(pipeline, "SELEC '张三'")
    assert (type(syntax), "1064" in str(syntax), "张三" in str(syntax)) == (Failure, True, False)
    # As during a restore.
    assert type(failure_of(pipeline, "SELECT 1 FROM jry_wdt_gone")) is Unavailable
    assert type(failure_of(pipeline, "SELECT gone FROM jry_wdt_shop")) is Unavailable


def test_a_broken_trigger_is_named_and_ends_the_consumer_with_nothing_lost(pipeline):
    for body, named in [
        ("INSERT INTO my_log VALUES (1)", "my_log"),
        ("DO (SELECT my_column FROM @shop)", "my_column"),
        ("DELETE FROM @sales_trade", "jry_wdt_sales_trade"),
        ("DO my_function()", "my_function"),
    ]:
        pipeline.rows("DROP TRIGGER IF EXISTS mine")
        pipeline.rows(TRIGGER + body)
        with pytest.raises(Failure, match=f"{named}.*trigger") as raised:
            Writer(pipeline.database, 40).write([order(trade(1))])
        assert type(raised.value) is Failure
    pipeline.publish(order(trade(1)))
    assert "my_function" in pipeline.run("consumer", status=1).output
    pipeline.rows("DROP TRIGGER mine")
    pipeline.run("consumer", "--drain")
    assert pipeline.trade_ids() == {1}


def test_a_broken_trigger_on_a_copied_table_stops_only_that_table(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(2)
    source.units(2)
    source.init()
    pipeline.rows("CREATE TRIGGER mine BEFORE INSERT ON goods FOR EACH ROW DO my_function()")
    source.sync()
    assert source.is_copied("units", "id, name")
    assert "my_function" in pipeline.column("SELECT stopped FROM @sync_table WHERE stream = 'goods'")[0]
    assert pipeline.completeness("goods")["complete_through"] is None


def test_statement_logging_is_named_with_its_remedy(pipeline):
    pipeline.publish(order(trade(1)))
    pipeline.rows("SET GLOBAL binlog_format = STATEMENT")
    try:
        for command in (["wdtsync", "doctor"], ["wdtsync", "init"], ["consumer"], ["poller"]):
            assert "binlog_format to ROW" in pipeline.run(*command, status=1).output
    finally:
        pipeline.rows("SET GLOBAL binlog_format = ROW")


def test_only_a_text_key_needs_the_exact_collation(mysql_source, monkeypatch):
    """No server before 8.0.17 can be installed, so the collation is one that this server lacks."""
    source, database = mysql_source, mysql_source.pipeline.database
    source.units(1)
    source.run("CREATE TABLE brands (code VARCHAR(9) PRIMARY KEY)")
    source.pipeline.initialise()
    monkeypatch.setattr("core.tables.collation.EXACT", "utf8mb4_later_bin")
    settings = TableSettings(source=source.url)
    prepare(database, "units", settings)
    with pytest.raises(SettingsError, match=r"8\.0\.17"):
        prepare(database, "brands", settings)
    assert "8.0.17" in list(check_copied_table(database, "brands", settings))[-1].text
