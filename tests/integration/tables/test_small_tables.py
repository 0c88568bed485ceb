"""Tables that are replaced whole."""

import random

from consumer.sinks.prepared import read
from consumer.sinks.writer import Writer
from core.tables.rows import Decoder
from tests.support.pipeline import wait_until


def test_a_small_table_follows_its_source_down_to_nothing_and_keeps_the_users_column(source):
    pipeline = source.pipeline
    source.units(5)
    source.download()
    pipeline.rows("ALTER TABLE units ADD note TEXT")
    pipeline.rows("UPDATE units SET note = 'mine'")
    source.run("DELETE FROM units WHERE id > 2", "UPDATE units SET name = NULL", "INSERT INTO units VALUES (9, '')")
    source.sync()
    assert [tuple(row.values()) for row in pipeline.rows("TABLE units")] == [
        (1, None, "mine"),
        (2, None, "mine"),
        (9, "", None),
    ]
    source.run("DELETE FROM units")
    source.sync()
    assert pipeline.rows("TABLE units") == pipeline.rows("TABLE @sync_stage_units") == []


def test_in_whatever_order_its_messages_come_a_reader_sees_whole_editions_and_never_an_older_one(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.units(4)
    source.init()
    editions = [[]]
    for number in range(3):
        source.run(f"UPDATE units SET name = {number}", f"DELETE FROM units WHERE id = {number}")
        editions.append(source.run("TABLE units"))
        source.poll()
    rows = [read("units", message.value(), Decoder()) for message in pipeline.messages("units")]
    writer, rng, reached = Writer(pipeline.database, 40), random.Random(3), 0
    for row in rng.sample(2 * rows, 2 * len(rows)):
        writer.write([row])
        reached = editions.index(pipeline.rows("TABLE units"), reached)
    assert reached == 3


def test_a_read_that_fails_halfway_replaces_nothing(postgresql_source):
    source, pipeline = postgresql_source, postgresql_source.pipeline
    source.run(
        "CREATE TABLE parts AS SELECT n AS id, 1 AS divisor FROM generate_series(1, 3000) n",
        "CREATE VIEW units AS SELECT id, 6 / divisor AS size FROM parts",
    )
    source.configure("units", key="id")
    source.download()
    # Stored afresh, so that the bad row is read last.
    source.run("TRUNCATE parts", "INSERT INTO parts SELECT n, 2 * (n < 3000)::int FROM generate_series(1, 3000) n")
    assert "division by zero" in source.poll(status=1).output
    poller = pipeline.start("poller")  # one that stays is sure to deliver the first rows of each try
    wait_until(lambda: len({row.head.version for row in source.published("units")}) > 4)
    poller.terminate()
    pipeline.finish(poller)
    source.drain()
    assert len(pipeline.rows("SELECT DISTINCT wdtsync_version FROM @sync_stage_units")) == 3
    assert pipeline.rows("SELECT size, COUNT(*) AS n FROM units GROUP BY 1") == [{"size": 6, "n": 3000}]
    source.run("UPDATE parts SET divisor = 3")
    source.sync()
    assert source.is_copied("units", "id, size")
    assert not pipeline.rows("TABLE @sync_stage_units")


def test_a_row_that_mysql_refuses_keeps_the_old_table_until_it_is_retried_and_a_replay_refills(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.units(3)
    source.download()
    pipeline.rows("ALTER TABLE units ADD CONSTRAINT named CHECK (name <> '')")
    source.run("UPDATE units SET name = IF(id = 2, '', 'second')")
    source.sync()
    assert pipeline.column("SELECT name FROM units") == ["first"] * 3
    assert [problem["kind"] for problem in pipeline.report("status")["problems"]] == ["dead_letters"]
    pipeline.rows("ALTER TABLE units DROP CHECK named")
    pipeline.run("wdtsync", "dlq", "retry")
    assert source.is_copied("units", "id, name")

    pipeline.rows("TRUNCATE units")
    pipeline.run("wdtsync", "replay", "--from-start", "--yes")
    source.drain()
    assert source.is_copied("units", "id, name")


def test_a_table_too_large_to_replace_whole_is_refused(postgresql_source):
    postgresql_source.run("CREATE VIEW units AS SELECT generate_series(1, 500001) AS id")
    postgresql_source.configure("units", key="id")
    assert "Name its last-update column" in postgresql_source.init(status=2)
