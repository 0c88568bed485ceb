"""What Kafka would pass over in silence: a restored MySQL, expired messages and recreated topics."""

import time

import psutil
import pytest

from consumer.offsets.loss_check import LossCheck
from core.kafka.partitions import Partitions
from core.times import Window
from sandbox.erp.contract import TRADE, stamp
from tests.support.pipeline import frozen, wait_for_log, wait_until
from tests.support.records import HOUR, NEXT_HOUR, TEN, place, place_trades, trade
from tests.support.topics import expire_all, publish_trades, recreate_topic

LATER_HOUR = Window(TEN + 86400, TEN + 86400 + 3599)


def back_up(pipeline):
    """Returns the way to restore it. As in a dump, the one generated column is left out."""
    with pipeline.connect() as connection, connection.cursor() as sql:
        sql.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        tables = {}
        for table in pipeline.column("SHOW FULL TABLES WHERE table_type = 'BASE TABLE'"):
            sql.execute(f"SELECT * FROM {table}")
            tables[table] = [{name: row[name] for name in row if name != "code_number"} for row in sql.fetchall()]

    def restore():
        with pipeline.connect() as connection, connection.cursor() as sql:
            sql.execute(f"LOCK TABLES {' WRITE, '.join(tables)} WRITE")
            for table, rows in tables.items():
                sql.execute(f"DELETE FROM {table}")
                if rows:
                    columns, slots = "`, `".join(rows[0]), ", ".join(f"%({name})s" for name in rows[0])
                    sql.executemany(f"INSERT INTO {table} (`{columns}`) VALUES ({slots})", rows)

    return restore


def recreate_smaller(pipeline):
    recreate_topic(pipeline, partitions=1)


@pytest.mark.parametrize("backup_after", [0, 10])
def test_a_drain_after_a_restore_rewinds_by_itself(pipeline, erp, backup_after):
    publish_trades(pipeline, range(1, backup_after + 1))
    pipeline.run("consumer", "--drain")
    restore = back_up(pipeline)
    publish_trades(pipeline, range(backup_after + 1, 21))
    pipeline.run("consumer", "--drain")
    restore()
    assert len(pipeline.trade_ids()) == backup_after
    assert "as after a restore" in pipeline.run("consumer", "--drain").output
    assert pipeline.trade_ids() == set(range(1, 21))


@pytest.mark.parametrize("more", [[], range(21, 31)], ids=["idle", "busy"])
def test_a_running_consumer_notices_a_restore(pipeline, more):
    restore = back_up(pipeline)
    pipeline.start("consumer")
    publish_trades(pipeline, range(1, 21))
    wait_until(lambda: pipeline.committed() == 20)
    restore()
    publish_trades(pipeline, more)
    wait_until(lambda: pipeline.trade_ids() == {*range(1, 21), *more})


def test_a_running_consumer_waits_while_its_database_is_dropped_and_made_again(pipeline):
    consumer = pipeline.start("consumer")
    publish_trades(pipeline, range(1, 11))
    wait_until(lambda: pipeline.committed() == 10)
    pipeline.rows(f"DROP DATABASE {pipeline.name}")
    wait_for_log(consumer, "Waiting to try again")
    pipeline.initialise()
    wait_until(lambda: pipeline.trade_ids() == set(range(1, 11)))


def test_a_running_poller_goes_back_to_a_restored_cursor(pipeline, erp):
    start = int(time.time())
    poller = pipeline.start("poller", "--stream", "trades", "--since", stamp(start))
    wait_until(lambda: pipeline.cursor() >= start)
    restore = back_up(pipeline)
    erp.books.save(TRADE, trade(1), time.time() + 1)
    wait_until(lambda: pipeline.cursor() >= erp.books.entries(TRADE)[0].modified)
    expire_all(pipeline)
    restore()
    wait_for_log(poller, "as after a restore")
    wait_until(lambda: [order.id for order in pipeline.published()] == [1])


@pytest.mark.parametrize("lose", [expire_all, recreate_topic, recreate_smaller])
def test_lost_messages_are_named_by_range_and_one_command_recovers_them(pipeline, erp, lose):
    ids = place_trades(erp, [window.start + n for window in (HOUR, NEXT_HOUR, LATER_HOUR) for n in range(10)])
    pipeline.sync(HOUR)
    pipeline.run("poller", "--window", NEXT_HOUR)
    erp.books.archive(15)
    lose(pipeline)
    for _ in range(2):
        output = pipeline.run("consumer", "--drain", status=1).output
        assert f"At risk: trades {NEXT_HOUR}. Run `wdtsync recover`" in output
    pipeline.run("poller", "--window", LATER_HOUR)
    pipeline.run("wdtsync", "recover")
    pipeline.run("consumer", "--drain")
    assert pipeline.trade_ids() == ids
    assert pipeline.rows("SELECT * FROM @sync_in_flight") == []


@pytest.mark.parametrize("lose", [expire_all, recreate_topic])
def test_running_programs_report_a_loss_and_go_on(pipeline, erp, lose):
    start = int(time.time())
    pipeline.start("poller", "--since", stamp(start), POLL_SWEEP_DELAY=3600, KAFKA_DELIVERY_TIMEOUT_MS=5000)
    consumer = pipeline.start("consumer", BATCH_SIZE=1)
    place_trades(erp, [time.time() + 1] * 6)
    wait_until(lambda: len(pipeline.trade_ids()) == 6)
    with frozen(psutil.Process(consumer.pid)):
        place_trades(erp, [time.time() + 1] * 3 + [time.time() + 3] * 3, first_id=7)  # more than its last fetch brings
        wait_until(lambda: pipeline.cursor() >= erp.books.entries(TRADE)[-1].modified)
        lose(pipeline)
    place_trades(erp, [time.time() + 1] * 6, first_id=13)
    wait_until(lambda: set(range(13, 19)) <= pipeline.trade_ids())
    wait_for_log(consumer, "wdtsync recover")
    pipeline.run("wdtsync", "recover")
    wait_until(lambda: pipeline.trade_ids() == set(range(1, 19)))


def test_recover_also_lands_a_version_whose_modified_went_backwards(pipeline, erp):
    place(erp, trade(1, cs_remark="first"), HOUR.end + 100)
    pipeline.sync(NEXT_HOUR)
    place(erp, trade(1, cs_remark="second"), HOUR.end)
    pipeline.run("poller", "--window", HOUR)
    expire_all(pipeline)
    pipeline.run("wdtsync", "recover")
    pipeline.run("consumer", "--drain")
    assert pipeline.column("SELECT cs_remark FROM @sales_trade") == ["second"]


def test_dead_letters_outlive_their_topic_and_are_retried_from_the_erp(pipeline, erp):
    pipeline.rows("ALTER TABLE @sales_trade ADD CONSTRAINT small CHECK (paid < 100)")
    place(erp, trade(1, paid="500"))
    pipeline.sync()
    recreate_topic(pipeline, "dead-letters")
    erp.books.archive(1)
    assert [letter["number"] for letter in pipeline.open_letters()] == ["JY1"]
    pipeline.rows("ALTER TABLE @sales_trade DROP CHECK small")
    pipeline.run("wdtsync", "dlq", "retry")
    pipeline.run("consumer", "--drain")
    assert (pipeline.trade_ids(), pipeline.open_letters()) == ({1}, [])


def test_messages_that_expire_after_landing_are_no_gap(pipeline, erp):
    place_trades(erp, [TEN] * 10)
    pipeline.sync()
    expire_all(pipeline)
    pipeline.run("consumer", "--drain")
    pipeline.run("consumer", "--drain", KAFKA_GROUP=f"{pipeline.prefix}-new")


@pytest.mark.parametrize("refill", [0, 40], ids=["shorter", "refilled"])
def test_a_recreated_topic_is_noticed_on_a_broker_with_no_topic_ids(pipeline, erp, monkeypatch, refill):
    with_ids = Partitions.topic_ids
    monkeypatch.setattr(Partitions, "topic_ids", lambda self: dict.fromkeys(with_ids(self)))
    place_trades(erp, [window.start + n for window in (HOUR, NEXT_HOUR) for n in range(10)])
    pipeline.sync(HOUR)
    pipeline.run("poller", "--window", NEXT_HOUR)
    loss_check = LossCheck(pipeline.kafka, pipeline.database)
    assert (sum(loss_check.run().values()), loss_check.gaps) == (10, [])
    assert set(pipeline.column("SELECT topic_id FROM @sync_offset")) == {None}

    recreate_topic(pipeline)
    publish_trades(pipeline, [*range(1, 21)] * (refill // 20))
    assert sum(loss_check.run().values()) == 0
    assert [gap.window for gap in loss_check.gaps] == [NEXT_HOUR]
