"""Setting up, watching and mending copied tables."""

import json

import pytest
import requests

from sandbox.ports import HOST, free_port
from schemas.streams import DECLARATIONS
from tests.support.pipeline import events, wait_for_log, wait_until
from tests.support.records import place, trade


def test_what_is_missing_or_unfit_is_named_and_the_sound_table_is_still_made(source):
    source.goods(2)
    source.run("CREATE TABLE loose (a INT, b INT)", "INSERT INTO loose VALUES (1, 1), (1, NULL)")
    wrong = {
        "has no table nowhere": {"table": "nowhere"},
        "no column nmae, which `columns` names. The nearest is name": {"columns": ["nmae"]},
        "no column goods_id, which `key` names": {"key": ["goods_id"]},
        "no column modified, which `updated` names": {"updated": "modified"},
        "must be a date or a time, and name is varchar(20)": {"updated": "name"},
        "loose has no primary key": {"table": "loose"},
        "share a value of a": {"table": "loose", "key": "a"},
        "share a value of b, or have NULL": {"table": "loose", "key": "b"},
        "jry_wdt_shop, which wdtsync did not make for this stream": {"target": "jry_wdt_shop"},
        "goods, which wdtsync did not make for this stream": {"target": "goods"},
        "Cannot read the database at": {"source": source.url.replace(source.server.password, "wr@ng#secret")},
        "write it as mysql://": {"source": "wr@ng#secret"},
        "useSSL": {"source": f"{source.url}?useSSL=false"},
        "SOURCE is not set": {"source": None},
        "its `where` does not run": {"where": "company = 1"},
        "its `query` does not run": {
            "table": None,
            "query": "SELECT 1) a; COMMIT; DELETE FROM goods; SELECT * FROM (SELECT 1",
        },
        "the query has no primary key": {"table": None, "query": "SELECT id FROM goods"},
        "no column nmae, which `rename` names": {"rename": {"nmae": "title"}},
        "would both be price": {"rename": {"name": "PRICE"}},
    }
    for number, keys in enumerate(wrong.values()):
        source.configure(f"wrong_{number}", **{"table": "goods"} | keys)
    output = source.init(status=2)
    assert [text for text in wrong if text not in output] == []
    assert "secret" not in output
    assert len(source.run("SELECT id FROM goods")) == 2
    assert source.types().keys() == {"id", "name", "price", "updated"}
    assert not source.pipeline.rows("SHOW TABLES LIKE 'wrong%'")


def test_someone_elses_table_is_left_as_it_is(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    pipeline.initialise()
    pipeline.rows("CREATE TABLE goods SELECT 7 AS id")
    source.goods(2)
    assert "did not make" in source.init(status=2)
    assert "Run `wdtsync init`" in source.poll(status=1).output
    assert pipeline.rows("TABLE goods") == [{"id": 7}]


def test_a_reader_with_one_right_and_any_password_will_do(source):
    user, password = f"r{source.pipeline.prefix}", "p@ss#w/rd?密:码"
    source.goods(2)
    identified = "IDENTIFIED BY" if source.url.startswith("mysql") else "PASSWORD"
    source.run(f"CREATE USER {user} {identified} '{password}'", f"GRANT SELECT ON goods TO {user}")
    source.configure("goods", source=None)
    url = source.url.replace(f"wdtsync:{source.server.password}", f"{user}:{password}")
    source.pipeline.programs.settings["WDTSYNC_TABLES_GOODS_SOURCE"] = url
    source.download()
    assert source.is_copied()


def test_a_new_column_is_reported_and_init_fills_it(source):
    pipeline = source.pipeline
    source.goods(3)
    source.download()
    assert "no index on updated" in pipeline.run("wdtsync", "doctor").output
    source.run("ALTER TABLE goods ADD colour VARCHAR(9) DEFAULT 'red'", "CREATE INDEX by_time ON goods (updated)")
    assert events(source.sync(), "The source has new columns")[0]["columns"] == ["colour"]
    assert pipeline.report("status", "--check")["tables"]["goods"]["new_columns"] == ["colour"]
    said = pipeline.run("wdtsync", "doctor").output
    assert ("1 new column: colour" in said, "no index" in said) == (True, False)
    source.download()
    assert source.is_copied(columns="id, name, colour")
    source.init()
    assert events(source.poll(), "Finished")[0]["rows_read"] == 0


def test_a_column_that_is_dropped_or_outgrown_stops_that_stream_alone(source, erp):
    pipeline = source.pipeline
    source.goods(3)
    source.units(3)
    source.download()
    source.retype("name", "VARCHAR(10)")
    source.poll()

    source.retype("price", "DECIMAL(10,3)")
    source.run(f"UPDATE goods SET price = 1.005, updated = {source.now}", "DELETE FROM units WHERE id = 1")
    assert "price is now decimal(10,3) and no longer fits its decimal(10,2)" in source.poll(status=1).output
    source.drain()
    assert (source.is_copied(), source.is_copied("units", "id")) == (False, True)
    [problem] = pipeline.report("status", "--check", status=1)["problems"]
    assert (problem["kind"], problem["stream"]) == ("stopped", "goods")

    source.run("ALTER TABLE goods DROP name")
    pipeline.gateway, port = "qimen", free_port()
    place(erp, trade(1), int(erp.books.now()) - 5)
    poller, _ = pipeline.start("poller", "--since", "1m", METRICS_PORT=port), pipeline.start("consumer")
    wait_for_log(poller, "no longer has the column name")
    wait_until(pipeline.trade_ids)
    assert 'wdtsync_table_stopped{stream="goods"} 1.0' in requests.get(f"http://{HOST}:{port}/metrics").text
    assert "no longer updated" in source.init()
    wait_until(lambda: source.is_copied(columns="id, price"))
    assert pipeline.column("SELECT name FROM goods") == ["商品1", "商品2", "商品3"]


def test_verify_names_each_difference_and_deletes_only_when_told(source):
    pipeline = source.pipeline
    source.goods(2500)
    source.download()
    source.run("DELETE FROM goods WHERE id IN (1, 2500)", "UPDATE goods SET name = UPPER('quiet') WHERE id = 1500")
    pipeline.rows("DELETE FROM goods WHERE id = 1000")
    pipeline.rows("UPDATE goods SET price = NULL WHERE id = 1001")
    source.run(f"UPDATE goods SET name = 'in Kafka', updated = {source.now} WHERE id = 5")
    source.poll()
    source.run(f"UPDATE goods SET name = 'not polled', updated = {source.now} WHERE id = 6")
    found = source.verify("--repair", status=1)
    assert [tuple(one.values()) for one in found["differences"]] == [
        ("missing", "1000", []),
        ("different", "1001", ["price"]),
        ("different", "1500", ["name"]),
        ("only_in_mysql", "1", []),
        ("only_in_mysql", "2500", []),
    ]
    assert (found["in_flight"], found["repaired"]) == (2, 3)
    source.sync()
    said = pipeline.run("wdtsync", "verify", "--stream", "goods", status=1).output
    assert "2 only in MySQL. Add --repair --delete" in said
    source.verify("--repair", "--delete", status=1)
    source.drain()
    assert source.is_copied()
    assert "No differences in 2,498 rows" in pipeline.run("wdtsync", "verify").output


def test_status_and_metrics_follow_a_table_from_unread_to_landed(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(5)
    source.init()
    assert [problem["kind"] for problem in pipeline.report("status")["problems"]] == ["never_read"]
    source.poll()
    waiting = pipeline.report("status")["streams"]["goods"]
    assert (waiting["lag"], waiting["landed_through"], waiting["complete_through"]) == (5, None, None)

    port = free_port()
    pipeline.start("consumer", METRICS_PORT=port)
    wait_until(lambda: pipeline.completeness("goods")["complete_through"])
    claim = pipeline.completeness("goods")
    assert claim["complete_from"] < claim["complete_through"] == claim["landed_through"] - 900
    served = requests.get(f"http://{HOST}:{port}/metrics").text
    assert 'wdtsync_consumer_lag{partition="0",stream="goods"} 0.0' in served
    assert 'wdtsync_age_seconds{position="landed_through",stream="goods"}' in served
    shown = pipeline.run("wdtsync", "status", "--check").output
    assert ("goods" in shown, "trades" in shown) == (True, False)


def test_a_dropped_target_holds_up_nothing_and_is_made_again_or_forgotten(mysql_source, tmp_path):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(3)
    source.init()
    source.poll()
    pipeline.rows("DROP TABLE goods")
    source.drain()
    source.download()
    assert source.is_copied()

    (tmp_path / "wdtsync.toml").unlink()
    source.init()
    assert list(pipeline.report("status")["tables"]) == ["goods"]
    pipeline.rows("DROP TABLE goods")
    source.init()
    assert (pipeline.report("status")["tables"], pipeline.rows("TABLE @sync_row_ledger")) == ({}, [])


@pytest.mark.parametrize(
    ("damage", "said"),
    [("DROP price", "Unknown column 'price'"), ("ADD CONSTRAINT dear CHECK (price > 1)", "More than 2 dead letters")],
)
def test_a_table_that_cannot_be_written_stops_alone_until_init(mysql_source, damage, said):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(5)
    source.units(2)
    source.init()
    pipeline.rows(f"ALTER TABLE goods {damage}")
    source.poll()
    source.drain(DLQ_LIMIT=2)
    assert source.is_copied("units", "id")
    assert said in source.poll(status=1).output
    assert said in pipeline.report("status")["tables"]["goods"]["stopped"]
    pipeline.rows("ALTER TABLE goods DROP CHECK dear" if "dear" in damage else "DO 0")
    source.download()
    assert source.is_copied()


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["poller", "--stream", "good"], f"'good' is not one of {', '.join(DECLARATIONS)}, goods"),
        (["poller", "--window", "2h/1h"], "has no ranges"),
        (["wdtsync", "verify", "--delete"], "--delete goes with --repair"),
        (["wdtsync", "verify", "--stream", "trades"], "--since"),
    ],
)
def test_options_that_do_not_suit_a_table_are_refused(mysql_source, command, said):
    mysql_source.configure("goods")
    output = mysql_source.pipeline.run(*command, status=2).output
    assert said in (json.loads(output)["event"] if output.startswith("{") else output)
