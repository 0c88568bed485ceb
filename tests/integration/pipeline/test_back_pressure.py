"""A MySQL that says "not now", and a Kafka that does not answer."""

import time
from contextlib import contextmanager

import pytest

from consumer.member import Member
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import BatchSettings
from sandbox.erp.contract import stamp
from tests.support.pipeline import events, frozen, wait_for_log, wait_until
from tests.support.records import order, place_trades, trade

# A member that does not poll for this long is thrown out of the group.
SHORT_LEASH = {"KAFKA_SESSION_TIMEOUT_MS": 6000, "KAFKA_MAX_POLL_INTERVAL_MS": 6000}


@contextmanager
def slow(pipeline):
    with pipeline.connect() as blocker:
        blocker.query("LOCK TABLES jry_wdt_sales_trade WRITE")
        yield "Lock wait timeout"


@contextmanager
def read_only(pipeline):
    pipeline.rows("SET GLOBAL super_read_only = ON")
    try:
        yield "error 1290"
    finally:
        pipeline.rows("SET GLOBAL read_only = OFF")


@contextmanager
def full(pipeline):
    """A real "table is full", from the one engine whose size can be capped without filling a disk."""
    # A temporary table, since GTIDs, which MySQL 9.6 has by default, bar any other from our transaction.
    pipeline.rows(
        "CREATE TRIGGER fill BEFORE INSERT ON @sales_trade FOR EACH ROW BEGIN "
        "CREATE TEMPORARY TABLE IF NOT EXISTS filler (text CHAR(255)) ENGINE=MEMORY MAX_ROWS=1; "
        "LOOP INSERT INTO filler VALUES (''); END LOOP; END"
    )
    yield "error 1114"
    pipeline.rows("DROP TRIGGER fill")


@pytest.mark.parametrize(("trouble", "warnings"), [(slow, 1), (read_only, 6), (full, 6)])
def test_the_consumer_stays_in_its_group_and_catches_up(pipeline, trouble, warnings):
    consumer = pipeline.start("consumer", BATCH_SIZE=10, **SHORT_LEASH)
    wait_for_log(consumer, "Joined the group")
    with trouble(pipeline) as said:
        pipeline.publish(*(order(trade(trade_id)) for trade_id in range(1, 101)))
        wait_for_log(consumer, said, warnings)  # which takes longer than the leash
        assert pipeline.committed() == 0
    wait_until(lambda: pipeline.committed() == 100)
    assert (len(pipeline.trade_ids()), pipeline.dead_letters()) == (100, [])
    assert len(events(consumer, "Joined the group")) == 1


def test_a_member_whose_write_hangs_pauses_with_two_batches_in_hand(pipeline):
    pipeline.publish(*(order(trade(trade_id)) for trade_id in range(1, 1001)))
    lifecycle, taken = Lifecycle(), []

    def hang(messages, with_loss_check):
        taken.extend(messages)
        lifecycle.sleep(600 if messages else 0)
        return {}

    member = Member(pipeline.kafka, lambda *_: None, hang, BatchSettings(size=10, wait=60), lifecycle)
    polls_while_paused = []

    def polled_ten_times_while_paused():
        polls_while_paused.extend([True] * member._paused)
        return len(polls_while_paused) == 10

    member.run(lambda: [f"{pipeline.prefix}.trades"], done=polled_ten_times_while_paused, eager=False)
    waiting = len(member._filling.messages)
    lifecycle.stop()
    member.close()
    assert (0 < len(taken) <= 10, waiting) == (True, 10)


@pytest.mark.own_kafka
def test_with_kafka_frozen_the_poller_makes_no_more_calls_and_its_cursor_stays(pipeline, erp):
    start = int(time.time())
    poller = pipeline.start("poller", "--stream", "trades", "--since", stamp(start), KAFKA_DELIVERY_TIMEOUT_MS=5000)
    wait_until(lambda: pipeline.cursor() >= start)
    with frozen(pipeline.kafka_server.process):
        edited = int(time.time()) + 1
        ids = place_trades(erp, [edited] * 5)
        wait_for_log(poller, "did not accept")
        calls = len(erp.calls)
        wait_for_log(poller, "Cannot reach Kafka")
        assert (len(erp.calls), pipeline.cursor() < edited) == (calls, True)
    wait_until(lambda: pipeline.cursor() >= edited)
    assert {order.id for order in pipeline.published()} == ids
