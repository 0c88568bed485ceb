"""A large table's first download, and the changes after it."""

import pytest

from tests.support.pipeline import events, stopped, wait_for_log, wait_until


def test_only_what_changed_is_read_again_and_consumers_need_no_settings(source, tmp_path):
    source.goods(3000)
    source.download()
    source.run(
        f"UPDATE goods SET name = '', price = NULL, updated = {source.now} WHERE id <= 10",
        f"INSERT INTO goods VALUES (0, 'new', 1, {source.now})",
    )
    [finished] = events(source.poll("--stream", "goods"), "Finished")
    assert finished["rows_read"] == 11
    (tmp_path / "wdtsync.toml").unlink()
    source.drain()
    assert source.is_copied()
    assert [message.key() for message in source.pipeline.messages("goods")[:2]] == [b"1", b"2"]
    assert source.pipeline.column("SELECT stream FROM @sync_cursor") == ["goods"]


def test_a_download_resumes_and_misses_no_change_made_meanwhile_even_if_all_share_one_time(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(21_000, overlap=0)
    source.init()
    # Kafka refuses this row, which ends the run in its second step as a crash would.
    source.run(
        "ALTER TABLE goods MODIFY name MEDIUMTEXT", "UPDATE goods SET name = HEX(RANDOM_BYTES(1024)) WHERE id > 20500"
    )
    source.init()
    tiny_requests = {"KAFKA_MESSAGE_MAX_BYTES": 1500, "KAFKA_COMPRESSION_TYPE": "none"}
    pipeline.run("poller", "--window", status=1, KAFKA_DELIVERY_TIMEOUT_MS=100_000, **tiny_requests)
    assert pipeline.report("status")["tables"]["goods"]["download"] == {"rows": 20_000, "expected": 21_000}
    assert "not downloaded yet" in pipeline.run("wdtsync", "verify", status=1).output

    source.run("SET @at = NOW(6)", "UPDATE goods SET price = -1, updated = @at WHERE id % 2")
    [finished] = events(source.sync(), "Finished")
    assert finished["rows_read"] == 1000 + 10_500
    assert source.is_copied()


def test_a_late_commit_a_row_with_no_time_and_one_from_the_future_are_not_missed(source):
    source.goods(5)
    source.run("UPDATE goods SET updated = '2099-01-01' WHERE id = 5")
    source.download()
    with source.connect() as slow, slow.cursor() as sql:
        sql.execute("BEGIN")
        sql.execute(f"UPDATE goods SET name = 'late', updated = {source.now} - INTERVAL '10' MINUTE WHERE id = 1")
        source.run(f"UPDATE goods SET name = 'prompt', updated = {source.now} WHERE id = 2")
        source.poll()
        sql.execute("COMMIT")
    source.run("INSERT INTO goods VALUES (6, 'no time', 1, NULL), (7, 'placeholder', 1, '1970-01-01')")
    source.poll()
    source.run("UPDATE goods SET price = 2 WHERE id >= 5")
    source.sync()
    assert source.is_copied()


def test_a_column_with_only_dates_shows_a_second_change_on_one_day(source):
    source.goods(5, updated_type="DATE", stamp="'2026-01-05'", overlap=0)
    source.run("UPDATE goods SET updated = CURRENT_DATE WHERE id = 1")
    source.download()
    source.run("UPDATE goods SET name = 'again' WHERE id = 1")
    assert events(source.sync(), "Finished")[0]["rows_read"] == 1
    assert source.is_copied()


@pytest.mark.parametrize("hours", [-11, 13])
@pytest.mark.parametrize("kind", ["local_time", "instant"])
def test_the_sources_zone_loses_nothing_and_costs_nothing(source, kind, hours):
    source.set_zone(hours)
    try:
        source.goods(5, updated_type=getattr(source, kind), stamp=f"{source.now} - INTERVAL '1' HOUR")
        source.run(f"UPDATE goods SET updated = {source.now} WHERE id = 1")
        source.init()
        source.poll()
        # Behind the newest row, so that only the clock can find it.
        source.run(f"UPDATE goods SET name = 'late', updated = {source.now} - INTERVAL '1' MINUTE WHERE id = 2")
        assert events(source.sync(), "Finished")[0]["rows_read"] == 2
    finally:
        source.set_zone(None)
    assert source.is_copied()


def test_rows_stamped_in_a_zone_behind_the_servers_are_not_missed(mysql_source):
    source, behind = mysql_source, "NOW(6) - INTERVAL 8 HOUR"
    source.goods(5)
    source.download()
    source.run(f"UPDATE goods SET name = 'first', updated = {behind} WHERE id = 1")
    source.poll()
    source.run(f"UPDATE goods SET name = 'late', updated = {behind} - INTERVAL 1 MINUTE WHERE id = 2")
    source.sync()
    assert source.is_copied()


def test_running_programs_take_up_a_new_table_ride_out_its_source_and_repeat_nothing(postgresql_source):
    source, pipeline = postgresql_source, postgresql_source.pipeline
    pipeline.initialise()
    wait_for_log(pipeline.start("consumer"), "Joined the group")
    source.goods(5, stamp="NULL", overlap=1)
    source.units(3)
    source.init()
    poller = pipeline.start("poller", LOG_LEVEL="debug")
    wait_for_log(poller, '"read": 5, "published": 0', times=2)
    assert (len(source.published()), len(source.published("units"))) == (10, 4)

    pipeline.rows("DROP TABLE units")
    source.init()
    wait_until(lambda: source.is_copied("units", "id"))

    with stopped(source.server):
        wait_for_log(poller, "Will try again")
    with source.connect() as connection:
        connection.execute("UPDATE goods SET name = 'new' WHERE id = 1; DELETE FROM units WHERE id = 1")
    wait_until(lambda: pipeline.rows("SELECT 1 FROM goods WHERE name = 'new' AND (SELECT COUNT(*) FROM units) = 2"))
    poller.terminate()
    pipeline.finish(poller)


@pytest.mark.parametrize("stream", ["large", "small"])
def test_a_read_that_is_cut_or_stopped_halfway_ends_quietly(mysql_source, stream):
    source, pipeline = mysql_source, mysql_source.pipeline
    pipeline.forking = False  # a fork skips the shutdown, where leftovers are collected
    source.run(
        f"CREATE TABLE ids (id INT PRIMARY KEY) SELECT n AS id, NOW() AS updated FROM {source.numbers(19_000)}",
        "CREATE VIEW slow AS SELECT id, updated, CONCAT(SLEEP(0.01), REPEAT('x', 20000)) AS name FROM ids",
    )
    source.configure(stream, table="slow", key="id", updated="updated" if stream == "large" else None)
    source.init()
    poller = pipeline.start("poller")
    wait_until(lambda: source.published(stream))
    [reading] = source.run(
        f"SELECT id FROM information_schema.processlist WHERE db = '{source.name}' AND info LIKE '%c2%'"
        " AND id <> CONNECTION_ID()"
    )
    source.run(f"KILL {reading['id']}")
    wait_until(lambda: len({row.head.version for row in source.published(stream)}) > 1)
    poller.terminate()
    assert "Lost connection" in pipeline.finish(poller).output


def test_an_older_version_never_returns_and_a_replay_mends_the_table(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(3)
    source.download()
    first_read = [("goods", message.key().decode(), message.value()) for message in pipeline.messages("goods")]
    source.run("UPDATE goods SET name = 'newer', updated = NOW() WHERE id = 1", "DELETE FROM goods WHERE id = 2")
    source.sync()
    source.verify("--repair", "--delete", status=1)
    source.drain()
    pipeline.publish_bytes(first_read)
    source.drain()
    assert source.is_copied()

    pipeline.rows("TRUNCATE goods")
    pipeline.run("wdtsync", "replay", "--stream", "goods", "--from-start", "--yes")
    assert pipeline.completeness("goods")["complete_through"] is None
    source.drain(BATCH_SIZE=1)
    assert source.is_copied()
    assert pipeline.completeness("goods")["complete_through"]


def test_rows_that_kafka_lost_are_downloaded_again(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(5)
    source.init()
    source.poll()
    [partition] = pipeline.partitions("goods")
    partition.offset = 3
    [reply] = pipeline.kafka.admin.delete_records([partition]).values()
    reply.result()
    source.drain()
    assert pipeline.completeness("goods")["landed_through"] is None
    source.sync()
    assert source.is_copied()
