"""That what a released version stored opens whole, and that a migration can be cut short anywhere."""

import base64
import gzip
import hashlib
import json
import re
import time
from itertools import count
from pathlib import Path

import pytest

from core.errors import Unavailable
from core.mysql import migrations
from schemas.avro_files import newest_schema
from schemas.generator.outputs import structure_of
from schemas.streams import ALWAYS_INSTALLED, DIRECTORIES, STREAMS
from schemas.streams.trades import TRADES
from tests.released.record import current_name, dump
from tests.support.pipeline import WITH_DIRECTORIES, wait_until
from tests.support.records import order, transfer

RECORDINGS = sorted(Path(__file__).parent.glob("*.json.gz"))
OF_FLAGSHIP = sorted(Path(__file__).parent.glob("flagship/*.json.gz"))
LINED = [table for stream in STREAMS.values() for table in (stream.table, *map(stream.table_of, stream.lines))]
FROM_MESSAGES = [*LINED, *(f"{table}_history" for table in LINED), *(one.table for one in DIRECTORIES.values())]


def restore(pipeline, recording):
    """Returns its messages."""
    recorded = json.loads(gzip.decompress(recording.read_bytes()))
    with pipeline.mysql.connect() as connection:
        connection.query(f"CREATE DATABASE {pipeline.name}")
        connection.select_db(pipeline.name)
        for statement in recorded["sql"]:
            connection.query(statement)
    return [(stream, key, base64.b64decode(value)) for stream, key, value in recorded["messages"]]


def contents(pipeline, like=None):
    """Of every table and view; with `like`, of only its columns."""
    tables = like or dict.fromkeys(pipeline.column("SHOW TABLES"))
    found = {}
    for table, rows in tables.items():
        names = [name for name in pipeline.column(f"SHOW COLUMNS FROM {table}") if name != "synced_at"]
        columns = "`, `".join(rows[0] if rows else names)
        found[table] = sorted(pipeline.rows(f"SELECT `{columns}` FROM {table}"), key=str)
    return found


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name.partition(".")[0])
def test_released_tables_and_messages_open_whole_and_users_additions_stay(bare_pipeline, recording):
    pipeline = bare_pipeline
    messages = restore(pipeline, recording)
    for table in ("sales_trade", "sync_cursor"):
        pipeline.rows(f"ALTER TABLE @{table} ADD note VARCHAR(9) DEFAULT 'mine', ADD KEY by_note (note)")
    if "jry_wdt_sync_receipt" in pipeline.column("SHOW TABLES"):  # `init` prunes those that are some hours old
        pipeline.rows("UPDATE @sync_receipt SET landed_at = NOW(6) + INTERVAL 1 DAY")
    before = contents(pipeline)
    del before["jry_wdt_sync_migration"], before["jry_wdt_sync_offset"]  # which grow
    before.pop("jry_wdt_sync_series_migration", None)
    if recording != RECORDINGS[-1]:
        assert "wdtsync init" in pipeline.run("consumer", "--drain", status=1).output
    labels = before.pop("jry_wdt_code")  # a release may add some
    pipeline.run("wdtsync", "init")
    assert contents(pipeline, before) == before
    [labels_now] = contents(pipeline, {"jry_wdt_code": labels}).values()
    assert [label for label in labels if label not in labels_now] == []
    assert pipeline.rows("SHOW INDEX FROM @sync_cursor WHERE key_name = 'by_note'")
    assert pipeline.report("status")["streams"]["trades"]["read_through"]

    tables = [f"jry_wdt_{name}" for name in FROM_MESSAGES if f"jry_wdt_{name}" in before] + [
        name for name in before if "jry_wdt_" not in name
    ]
    for table in tables:
        assert before[table]
        pipeline.rows(f"DELETE FROM {table}")
    pipeline.publish_bytes(messages)
    assert [letter["record"] for letter in pipeline.dead_letters()] == [b"no order"]
    pipeline.run("consumer", "--drain")
    refilled = {table: before[table] for table in tables}
    assert contents(pipeline, refilled) == refilled


def test_an_upgrade_makes_no_table_topic_or_call_for_a_stream_that_is_off(bare_pipeline, erp):
    pipeline, optional = bare_pipeline, [stream for stream in STREAMS.values() if stream.optional]
    restore(pipeline, RECORDINGS[0])
    pipeline.run("wdtsync", "init")
    pipeline.rows("DELETE FROM @sync_cursor")  # or there would be months to catch up with
    settings = WITH_DIRECTORIES | {"AUDIT_CALLS_PER_DAY": 20}
    pipeline.catch_up(time.time() - 60, **settings)
    commands = ["doctor"], ["recover"], ["backfill", "--since", "1h"], ["trace", "JY1"], ["verify", "--since", "1m"]
    for program in [pipeline.start("wdtsync", *command, **settings) for command in commands]:
        program.wait(120)
        assert not re.search("Traceback|wdtsync init|doesn't exist|no topic", program.output)

    always = {one.endpoints["qimen"] for one in ALWAYS_INSTALLED.values()}
    assert {call.parameters["method"] for call in erp.calls} == {*always, TRADES.archive_endpoints["qimen"]}
    assert optional
    assert not {f"jry_wdt_{name}" for name in structure_of(optional).names} & {*pipeline.column("SHOW TABLES")}
    assert not {pipeline.settings.kafka.topic(stream.name) for stream in optional} & pipeline.kafka.topics().keys()


def test_a_users_column_with_the_name_of_a_new_one_stops_init_until_it_is_renamed(bare_pipeline):
    pipeline = bare_pipeline
    restore(pipeline, Path(__file__).with_name("0012.json.gz"))
    restored = pipeline.column("SHOW TABLES")
    views = {view: pipeline.column(f"SHOW COLUMNS FROM @v_{view}") for view in LINED if f"jry_wdt_{view}" in restored}
    for table in ("stock_transfer", "stock_transfer_details_list", "stock_transfer_history"):
        pipeline.rows(f"ALTER TABLE @{table} ADD deleted_at DATETIME DEFAULT '2020-02-02'")
    before = contents(pipeline)
    refusal = pipeline.run("wdtsync", "init", status=1).output
    assert contents(pipeline, before) == before
    pipeline.rows(re.search("`(ALTER TABLE jry_wdt_stock_transfer .*?)`", refusal)[1])
    pipeline.run("wdtsync", "init")
    assert pipeline.rows("SELECT DISTINCT YEAR(my_deleted_at) AS mine, deleted_at FROM @stock_transfer") == [
        {"mine": 2020, "deleted_at": None}
    ]
    pipeline.rows("ALTER TABLE @stock_transfer DROP my_deleted_at")
    pipeline.run("wdtsync", "init")  # which takes it out of the view
    for view, columns in views.items():
        assert [*pipeline.rows(f"SELECT * FROM @v_{view}")[0]] == [*columns, "deleted_at"]
    pipeline.publish(order(transfer(1)))
    pipeline.run("consumer", "--drain")
    assert pipeline.column("SELECT valid_to FROM @stock_transfer_history WHERE transfer_id = 1") == [None]


@pytest.mark.flagship
@pytest.mark.parametrize("recording", OF_FLAGSHIP, ids=lambda path: path.name.partition(".")[0])
def test_flagships_tables_and_messages_open_whole(bare_pipeline, recording):
    pipeline = bare_pipeline
    messages = restore(pipeline, recording)
    before = contents(pipeline, {f"jry_wdt_{name}": None for name in FROM_MESSAGES})
    pipeline.run("wdtsync", "init")
    assert all(before.values())
    assert contents(pipeline, before) == before
    for table in before:
        pipeline.rows(f"DELETE FROM {table}")
    pipeline.rows("DELETE FROM @sync_ledger")  # or the whole version of the archived order would be outdated
    pipeline.publish_bytes(messages)
    pipeline.run("consumer", "--drain")
    assert contents(pipeline, before) == before


def test_todays_formats_are_recorded():
    newest = RECORDINGS[-1], OF_FLAGSHIP[-1]
    assert [path.name for path in newest] == [current_name(), current_name("flagship")]
    recorded = [message for path in newest for message in json.loads(gzip.decompress(path.read_bytes()))["messages"]]
    names = {path.name.partition(".")[0] for path in Path(__file__).parents[2].glob("schemas/avro/*")}
    assert {newest_schema(name).header for name in names} <= {base64.b64decode(m[2])[:10] for m in recorded}


def test_a_migration_that_is_cut_off_after_any_statement_ends_with_the_same_tables(bare_pipeline, monkeypatch):
    pipeline, whole, done = bare_pipeline, migrations.statements, set()

    def one_more_then_killed(database, chosen, series):
        for statement in whole(database, chosen, series):
            yield statement
            if statement not in done:
                done.add(statement)
                pipeline.rows(f"KILL {database._connection.thread_id()}")

    monkeypatch.setattr(migrations, "statements", one_more_then_killed)
    for cuts in count():
        try:
            migrations.migrate(pipeline.database)
            break
        except Unavailable:
            assert cuts < 200
    assert cuts > 40
    cut_short = [statement for statement in dump(pipeline) if statement.startswith("CREATE")]
    monkeypatch.undo()
    pipeline.rows(f"DROP DATABASE {pipeline.name}")
    pipeline.initialise()
    assert cut_short == [statement for statement in dump(pipeline) if statement.startswith("CREATE")]


def test_a_second_init_waits_for_the_first_ones_lock(pipeline):
    pipeline.rows("DELETE FROM @sync_migration WHERE version = 8")
    as_released = hashlib.md5(f"wdtsync{pipeline.name}jry_wdt_".encode()).hexdigest()
    pipeline.rows("DO GET_LOCK(%s, 0)", as_released)
    second = pipeline.start("wdtsync", "init")
    waiting = "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User lock'"
    wait_until(lambda: pipeline.rows(waiting))
    assert 8 not in pipeline.column("SELECT version FROM @sync_migration")
    pipeline.rows("DO RELEASE_ALL_LOCKS()")
    pipeline.finish(second)
    assert 8 in pipeline.column("SELECT version FROM @sync_migration")
