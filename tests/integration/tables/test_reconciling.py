"""Changes that no ordinary poll sees: deletions, silent edits, late commits and restores."""

from tests.support.pipeline import events, wait_for_log, wait_until


def _lose_and_alter_rows(source, rows):
    source.run(f"DELETE FROM goods WHERE id IN (1, 77, {rows})", "UPDATE goods SET name = UPPER('quiet') WHERE id = 90")
    source.run("UPDATE goods SET name = NULL WHERE id = 91", "INSERT INTO goods (id, updated) VALUES (0, '2020-01-01')")
    source.pipeline.rows("UPDATE goods SET price = 0 WHERE id = 500")
    source.configure("goods", reconcile=0.001)
    [compared] = events(source.sync(), "Compared every row")
    assert (compared["mended"], compared["deleted"]) == (4, 3)
    assert source.is_copied()


def test_checksums_find_what_differs_and_fetch_little_else(any_mysql_source):
    source, sent = any_mysql_source, "SHOW GLOBAL STATUS LIKE 'Bytes_sent'"
    source.goods(3000)
    source.run("ALTER TABLE goods ADD story TEXT CHARSET gbk, ADD size FLOAT DEFAULT 0.1")
    source.run("UPDATE goods SET story = REPEAT('长', 500)")
    source.download()
    before = int(source.run(sent)[0]["Value"])
    _lose_and_alter_rows(source, 3000)
    assert int(source.run(sent)[0]["Value"]) - before < 3000 * 1500 / 4


def test_another_source_is_read_and_one_that_looks_empty_deletes_nothing(postgresql_source):
    source, pipeline = postgresql_source, postgresql_source.pipeline
    source.goods(1500)
    source.download()
    _lose_and_alter_rows(source, 1500)
    source.run("DELETE FROM goods WHERE id > 100", f"UPDATE goods SET price = 7, updated = {source.now} WHERE id = 2")
    assert "suddenly looks empty" in source.poll(status=1).output
    source.drain()
    assert "suddenly looks empty" in source.poll(status=1).output
    source.drain()
    assert pipeline.rows("SELECT COUNT(*) AS n, SUM(price = 7 AND id = 2) AS new FROM goods") == [{"n": 1498, "new": 1}]
    source.verify("--repair", "--delete", status=1)
    source.drain()
    source.sync()
    assert source.is_copied()


def test_a_reload_deletes_nothing_unasked_and_a_comparison_that_meets_one_is_repeated(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(1000, reconcile=86400, overlap=0.001)
    source.download()
    source.run("CREATE TABLE whole SELECT * FROM goods", "DELETE FROM goods")
    source.run("INSERT INTO goods SELECT * FROM whole WHERE id BETWEEN 300 AND 500")
    source.sync()
    assert len(pipeline.rows("TABLE goods")) == 1000
    source.configure("goods", reconcile=0.001)
    source.sync()
    assert (len(pipeline.rows("TABLE goods")), pipeline.completeness("goods")["complete_through"]) == (201, None)
    source.configure("goods", reconcile=86400)
    source.run("INSERT IGNORE INTO goods SELECT * FROM whole")
    wait_until(lambda: source.sync() and pipeline.completeness("goods")["complete_through"])
    assert source.is_copied()


def test_a_restore_shows_past_later_inserts_a_filter_and_a_zone_that_is_ahead(mysql_source):
    source, ahead = mysql_source, "NOW(6) + INTERVAL 8 HOUR"
    source.goods(50, where="price > 0")
    source.download()
    source.run(
        "CREATE TABLE backup SELECT * FROM goods", f"UPDATE goods SET price = 0, updated = {ahead} WHERE id = 25"
    )
    source.run(f"INSERT INTO goods SELECT 100 + n, 'lost', 1, {ahead} FROM {source.numbers(30)}")
    source.sync()
    source.run("DELETE FROM goods", "INSERT INTO goods SELECT * FROM backup")
    source.run(f"INSERT INTO goods VALUES (130, 'again', 1, {ahead})")
    source.sync()
    assert source.is_copied()


def test_checksums_serve_a_query_a_filter_and_any_key(mysql_source):
    source = mysql_source
    source.goods(300, key=["name", "id"], query="SELECT * FROM goods", where="id <> 5", rename={"price": "cost"})
    source.retype("id", "INT(6) ZEROFILL")
    source.download()
    source.run("DELETE FROM goods WHERE id = 7", "UPDATE goods SET price = NULL WHERE id = 8")
    source.configure("goods", reconcile=0.001)
    [compared] = events(source.sync(), "Compared every row")
    assert (compared["mended"], compared["deleted"], source.verify()["mysql_rows"]) == (1, 1, 298)


def test_a_restored_source_is_noticed_and_mended_and_has_no_claim_until_then(source):
    pipeline, now = source.pipeline, source.now
    source.goods(50)
    source.download()
    source.run("DELETE FROM goods WHERE id = 20", "CREATE TABLE backup AS SELECT * FROM goods")
    source.run(f"UPDATE goods SET name = 'lost', updated = {now} WHERE id <= 10", "DELETE FROM goods WHERE id = 30")
    source.run(f"INSERT INTO goods VALUES (51, 'lost', 1, {now})")
    source.sync()
    source.run("DELETE FROM goods", "INSERT INTO goods SELECT * FROM backup")
    source.run(f"UPDATE goods SET name = 'since', updated = {now} WHERE id = 40")
    assert "as after a restore" in source.poll().output
    assert pipeline.completeness("goods")["complete_through"] is None
    source.drain()
    # Without `reconcile`, a row that was deleted before the backup stays, as it always does.
    assert [(one["kind"], one["key"]) for one in source.verify(status=1)["differences"]] == [("only_in_mysql", "20")]
    assert pipeline.completeness("goods")["complete_through"]


def test_a_running_poller_reads_only_what_is_new_and_claims_only_what_it_has_swept(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(20, stamp="NULL", interval=1, overlap=60)
    source.init()
    poller = pipeline.start("poller", LOG_LEVEL="debug")
    wait_for_log(poller, '"sweep": true')
    vouched = "SELECT vouched_through FROM @sync_cursor WHERE stream = 'goods'"
    claim = pipeline.column(vouched)
    source.run("UPDATE goods SET name = 'prompt', updated = NOW(6) WHERE id = 1", "INSERT INTO goods (id) VALUES (21)")
    wait_until(lambda: {"1", "21"} <= {row.key for row in source.published()[40:]})
    source.run("UPDATE goods SET name = 'late', updated = NOW(6) - INTERVAL 30 SECOND WHERE id = 2")
    wait_for_log(poller, "Read the changes", times=poller.output.count("Read the changes") + 3)
    poller.terminate()
    polls = events(pipeline.finish(poller), "Read the changes")[1:]
    assert (polls[-1]["read"], sum(poll["published"] for poll in polls), pipeline.column(vouched)) == (0, 2, claim)
    source.drain()
    assert source.verify()["in_flight"] == 1
    source.sync()
    assert source.is_copied()


def test_a_downloads_rows_keep_their_version_though_they_have_no_entry_of_their_own(mysql_source):
    source, pipeline = mysql_source, mysql_source.pipeline
    source.goods(900, where="id >= 100")
    source.init()
    source.poll()
    older = [("goods", message.key().decode(), message.value()) for message in pipeline.messages("goods")]
    source.drain()
    for table in ("goods", "@sync_row_list", "@sync_cursor"):
        pipeline.rows(f"DELETE FROM {table}")
    source.run("UPDATE goods SET name = 'newer'")
    source.sync()
    assert pipeline.rows("TABLE @sync_row_list")
    pipeline.publish_bytes(older)
    source.drain()
    assert source.is_copied("(SELECT * FROM goods WHERE id >= 100) chosen")
