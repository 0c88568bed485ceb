"""Streams that are off by default: turning them on and off, and copied tables that have their names."""

from pathlib import Path

import pymysql
import pytest

from core.mysql import migrations
from sandbox.erp.contract import REFUND, stamp
from schemas.streams import ALWAYS_INSTALLED, STREAMS
from tests.released.record import dump
from tests.support.dba import as_dba, printed_sql
from tests.support.pipeline import wait_for_log, wait_until
from tests.support.records import place, trade

ON = {"REFUNDS_ENABLED": True}
OFF = {"REFUNDS_ENABLED": False}


def place_refund(erp, number, at):
    record = {"refund_id": str(number), "refund_no": f"TK{number}", "refund_order_list": []}
    erp.books.save(REFUND, record, at)


def refunds(pipeline):
    return pipeline.column("SELECT refund_no FROM @refund ORDER BY 1")


def topics(pipeline):
    return {name.removeprefix(f"{pipeline.prefix}.") for name in pipeline.kafka.topics() if pipeline.prefix in name}


def test_a_stream_is_turned_on_beside_a_running_consumer_then_off_and_on_again(pipeline, erp, since):
    place_refund(erp, 1, since + 10)
    consumer = pipeline.start("consumer", **OFF)
    wait_for_log(consumer, "Joined the group")
    too_early = [["poller"], ["wdtsync", "doctor"], ["wdtsync", "trace", "TK1"], ["wdtsync", "verify", "--since", "1h"]]
    for program in [pipeline.start(*command, **ON) for command in too_early]:
        assert "Run `wdtsync init` with WDTSYNC_REFUNDS_ENABLED=true" in pipeline.finish(program, status=1).output
    assert pipeline.column("SELECT stream FROM @sync_stream") == ["trades", "transfers"]

    as_dba(pipeline, printed_sql(pipeline, **ON))
    pipeline.run("wdtsync", "init", MYSQL_URL=pipeline.runner_url, **ON)  # which may not make tables
    assert topics(pipeline) == {*ALWAYS_INSTALLED, "refunds", "dead-letters"}
    assert pipeline.completeness("refunds")["complete_through"] is None
    pipeline.run("poller", "--window", "--since", stamp(since), POLL_SWEEP_DELAY=0, **ON)
    wait_until(lambda: refunds(pipeline) == ["TK1"])
    consumer.terminate()
    pipeline.finish(consumer)

    place_refund(erp, 2, since + 20)
    pipeline.run("poller", "--stream", "refunds", "--window", f"{stamp(since)}/{stamp(since + 30)}", **ON)
    erp.calls.clear()
    pipeline.run("wdtsync", "init", **OFF)
    pipeline.catch_up(since, **OFF)
    assert erp.calls
    assert [call for call in erp.calls if call.parameters["method"] == REFUND.method] == []
    assert refunds(pipeline) == ["TK1", "TK2"]
    assert list(pipeline.report("status", "--check", **OFF)["streams"]) == ["trades", "transfers"]

    stopped_at = pipeline.cursor("refunds")
    place_refund(erp, 3, stopped_at + 1)
    pipeline.catch_up(since, **ON)
    assert refunds(pipeline) == ["TK1", "TK2", "TK3"]
    assert pipeline.completeness("refunds")["complete_from"] == since

    pipeline.rows("ALTER TABLE @refund DROP refund_no")
    assert "jry_wdt_refund lacks refund_no" in pipeline.run("wdtsync", "doctor", status=1, **OFF).output
    pipeline.rows("INSERT INTO @sync_series_migration (series, version) VALUES ('refunds', 9999)")
    assert "newer wdtsync" in pipeline.run("consumer", status=1).output


def test_a_copied_table_keeps_the_name_of_a_stream_until_the_user_frees_it(mysql_source, erp, since):
    source, pipeline = mysql_source, mysql_source.pipeline
    pipeline.gateway = "qimen"
    source.run("CREATE TABLE refunds (id INT PRIMARY KEY, name VARCHAR(9))", "INSERT INTO refunds VALUES (1, 'mine')")
    source.configure("refunds")
    place(erp, trade(1), since + 10)
    place_refund(erp, 1, since + 10)
    source.init()
    pipeline.catch_up(since)
    assert source.is_copied("refunds", "id, name")
    assert source.verify(stream="refunds")["differences"] == []
    report = pipeline.report("status", "--check")
    assert (report["tables"]["refunds"]["target"], report["streams"]["refunds"]["audit"]) == ("refunds", None)
    assert pipeline.run("wdtsync", "status").output.count("refunds") == 1

    for program in [pipeline.start(*command, **ON) for command in (["wdtsync", "init"], ["poller"])]:
        assert "[tables.refunds] has the name of a stream that is turned on" in pipeline.finish(program, 2).output

    # One more of its rows is still in Kafka when it is taken out of the settings.
    source.run("INSERT INTO refunds VALUES (2, 'late')")
    source.poll("--stream", "refunds")
    Path("wdtsync.toml").unlink()
    assert "Rename or drop its target" in pipeline.run("wdtsync", "init", status=2, **ON).output
    with pytest.raises(pymysql.Error, match="a copied table has the name refunds"):
        as_dba(pipeline, printed_sql(pipeline, **ON))
    assert not pipeline.rows("SHOW TABLES LIKE 'jry_wdt_refund%'")

    pipeline.rows("RENAME TABLE refunds TO kept")
    pipeline.run("wdtsync", "init", **ON)
    pipeline.catch_up(since, **ON)
    assert (refunds(pipeline), pipeline.column("SELECT name FROM kept")) == (["TK1"], ["mine"])
    assert pipeline.completeness("refunds")["complete_from"] == since
    assert pipeline.report("status", "--check", **ON)["streams"]["refunds"]["dead_letters"] == 0

    source.configure("refunds")
    assert "a stream that was turned on here before" in source.init(status=2)
    assert pipeline.column("SELECT stream FROM @sync_table") == []


def test_a_target_or_view_with_a_name_that_a_stream_needs_is_left_as_it_is(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(2, target="jry_wdt_refund")
    source.download()
    pipeline.rows("CREATE VIEW @v_refund AS SELECT 'mine' AS whose")

    refusal = pipeline.run("wdtsync", "init", status=1, **ON).output
    assert "The stream refunds needs the name jry_wdt_refund, jry_wdt_v_refund," in refusal
    assert pipeline.rows("SELECT id, name FROM @refund") == source.run("SELECT id, name FROM goods")
    script = printed_sql(pipeline, **ON)
    for renaming in ("@v_refund TO my_view", "my_view TO @v_refund, @refund TO my_goods"):  # each is in the way alone
        pipeline.rows(f"RENAME TABLE {renaming}")
        with pytest.raises(pymysql.Error, match="these tables are from another job"):
            as_dba(pipeline, script)
    assert pipeline.column("TABLE @v_refund") == ["mine"]

    pipeline.rows("DROP VIEW @v_refund")
    source.configure("goods", target="my_goods")
    pipeline.run("wdtsync", "init", **ON)
    source.run("UPDATE goods SET name = 'new', updated = NOW()")
    source.sync()
    assert pipeline.column("SELECT name FROM my_goods") == ["new", "new"]
    assert refunds(pipeline) == []


def test_the_views_follow_what_is_installed_and_are_replaced_only_when_their_text_changes(pipeline, monkeypatch):
    def use(word):
        monkeypatch.setattr(migrations, "views", lambda streams, _: {"v_x": f"SELECT '{word} {len(streams)}' AS x"})

    for word, streams in [("first", []), ("second", []), ("first", []), ("first", [STREAMS["refunds"]])]:
        use(word)
        migrations.migrate(pipeline.database, streams)
        assert pipeline.column("TABLE @v_x") == [f"{word} {len(ALWAYS_INSTALLED) + len(streams)}"]
    assert pending(pipeline) == []
    use("third")
    assert pending(pipeline) == [migrations.VIEWS]


def pending(pipeline):
    with pipeline.database.transaction() as sql:
        return list(migrations.pending_plan(pipeline.database, sql))


@pytest.mark.streams
def test_status_shows_every_stream_without_cutting_a_time_in_two(pipeline, since):
    for name in STREAMS:
        moments = [stamp(since)] * 5
        pipeline.rows(
            "INSERT INTO @sync_cursor (stream, name, kind, read_from, read_through, caught_up_through, caught_up_at, "
            "vouched_through) VALUES (%s, 'live', 'live', %s, %s, %s, %s, %s)",
            name,
            *moments,
        )
    lines = pipeline.run("wdtsync", "status").output.splitlines()
    assert sum(line.count(stamp(since)) for line in lines if line.startswith("Read through")) == len(STREAMS)


@pytest.mark.streams
def test_each_statement_of_a_streams_migrations_is_safe_to_repeat(pipeline):
    def definitions():
        return [statement for statement in dump(pipeline) if statement.startswith("CREATE")]

    before, plan = definitions(), migrations.whole_plan(pipeline.database, STREAMS)
    del plan[migrations.MAIN], plan[migrations.VIEWS]
    assert plan.keys() == {stream.name for stream in pipeline.optional_streams}
    with pipeline.database.transaction() as sql:
        for statement in migrations.statements_of(pipeline.database, plan):
            sql.execute(statement)
    assert definitions() == before
