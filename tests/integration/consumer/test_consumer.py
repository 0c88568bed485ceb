"""The `consumer` command, as processes in a real group."""

import signal

import pytest

from tests.support.pipeline import events, wait_for_log, wait_until
from tests.support.records import TEN, order, trade, transfer

TABLES = ["sales_trade", "sales_trade_goods_list", "stock_transfer", "stock_transfer_details_list", "sync_ledger"]


def trades(ids):
    return [order(trade(trade_id)) for trade_id in ids]


def test_draining_empty_topics_is_done_at_once(pipeline):
    assert events(pipeline.run("consumer", "--drain"), "Caught up")[0]["messages"] == 0


def test_batches_close_by_size_and_offsets_are_noted_in_mysql_and_kafka(pipeline):
    pipeline.publish(*trades(range(1, 26)))
    drain = pipeline.run("consumer", "--drain", BATCH_SIZE=10, BATCH_WAIT=60)
    assert max(batch["messages"] for batch in events(drain, "Wrote a batch")) == 10
    assert pipeline.trade_ids() == set(range(1, 26))
    assert pipeline.committed() == sum(pipeline.column("SELECT next_offset FROM @sync_offset")) == 25


def test_a_batch_that_is_not_full_closes_by_time(pipeline):
    pipeline.start("consumer", BATCH_SIZE=10_000)
    pipeline.publish(*trades([1]))
    wait_until(lambda: pipeline.trade_ids() == {1})


def test_consuming_again_from_the_start_changes_no_order(pipeline):
    def tables():
        return [[row | {"synced_at": None} for row in pipeline.rows(f"SELECT * FROM @{name}")] for name in TABLES]

    pipeline.publish(
        order(trade(1, [1, 2, 3]), TEN),
        order(trade(1, [1]), TEN + 2),
        order(trade(1, [1, 2]), TEN + 1),
        *(order(transfer(1, status), TEN + step) for step, status in enumerate([40, 10])),
        *(order(transfer(2, status), TEN + step) for step, status in enumerate([40, 20])),
    )
    pipeline.run("consumer", "--drain")
    before = tables()
    assert [len(rows) for rows in before] == [1, 1, 1, 1, 3]
    assert before[2][0]["status"] == 10
    pipeline.rewind()
    again = pipeline.run("consumer", "--drain", BATCH_SIZE=1)
    assert events(again, "Caught up")[0]["messages"] == 7
    assert tables() == before


def test_the_transfer_status_guard_is_a_setting(pipeline):
    pipeline.publish(*(order(transfer(status, status)) for status in (10, 20, 40, 60)))
    pipeline.run("consumer", "--drain", TRANSFERS_MIN_STATUS=60)
    assert pipeline.column("SELECT status FROM @stock_transfer") == [10, 60]


def test_no_offset_is_committed_before_mysql_has_committed(pipeline):
    pipeline.publish(*trades(range(1, 11)))
    with pipeline.connect() as blocker:
        blocker.query("LOCK TABLES jry_wdt_sales_trade_goods_list WRITE")
        consumer = pipeline.start("consumer")
        wait_until(lambda: any("metadata lock" in (row["State"] or "") for row in pipeline.rows("SHOW PROCESSLIST")))
        consumer.terminate()
        pipeline.finish(consumer)
        assert pipeline.committed() == 0
    pipeline.run("consumer", "--drain")
    assert pipeline.trade_ids() == set(range(1, 11))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_writes_the_open_batch_and_leaves_the_group(pipeline, number):
    pipeline.publish(*trades(range(1, 6)))
    with pipeline.connect() as blocker:
        blocker.query("LOCK TABLES jry_wdt_sales_trade_goods_list WRITE")
        consumer = pipeline.start("consumer", BATCH_SIZE=5, BATCH_WAIT=60)
        wait_until(lambda: any("metadata lock" in (row["State"] or "") for row in pipeline.rows("SHOW PROCESSLIST")))
        consumer.send_signal(number)
    pipeline.finish(consumer)
    assert (len(pipeline.trade_ids()), pipeline.committed(), pipeline.members()) == (5, 5, [])


def test_two_members_share_the_work_and_one_takes_over_from_the_other(pipeline):
    first, second = (pipeline.start("consumer", KAFKA_SESSION_TIMEOUT_MS=6000) for _ in range(2))
    wait_until(lambda: len(pipeline.members()) == 2)
    pipeline.publish(*trades(range(1, 41)))
    wait_for_log(first, "Wrote a batch")
    wait_for_log(second, "Wrote a batch")
    first.kill()
    pipeline.publish(*trades(range(41, 81)))
    wait_until(lambda: pipeline.trade_ids() == set(range(1, 81)))


def test_what_mysql_will_never_take_is_set_aside_and_the_rest_lands(pipeline):
    pipeline.rows("ALTER TABLE @sales_trade MODIFY receiver_name VARCHAR(2)")
    refused = order(trade(5, receiver_name="欧阳示例"))
    pipeline.publish(*trades(range(1, 5)), refused, *trades(range(6, 10)))
    pipeline.publish_bytes([("trades", "10", b"not avro"), ("trades", "11", refused.encode()[:40])])
    drain = pipeline.run("consumer", "--drain")
    assert pipeline.trade_ids() == set(range(1, 10)) - {5}
    letters = {letter["record"]: letter["number"] for letter in pipeline.dead_letters()}
    assert letters == {refused.encode(): "JY5", b"not avro": None, refused.encode()[:40]: None}
    assert "欧阳" not in drain.output


def test_a_session_timeout_that_the_broker_refuses_is_named(pipeline):
    output = pipeline.run("consumer", KAFKA_SESSION_TIMEOUT_MS=3000, status=2).output
    assert "WDTSYNC_KAFKA_SESSION_TIMEOUT_MS" in output


def test_a_message_from_a_newer_release_stops_the_consumer_and_stays_in_kafka(pipeline):
    pipeline.publish_bytes([("trades", "1", b"\xc3\x01" + bytes(8) + b"body")])
    assert "Upgrade wdtsync" in pipeline.run("consumer", status=1).output
    assert (pipeline.committed(), pipeline.dead_letters()) == (0, [])
