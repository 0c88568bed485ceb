"""`wdtsync replay`."""

import time

from tests.support.pipeline import wait_until
from tests.support.records import order, place, place_trades, trade, transfer
from tests.support.topics import expire_all

TABLES = ["sales_trade", "sales_trade_goods_list", "stock_transfer", "stock_transfer_details_list"]


def test_emptied_tables_come_back_with_no_erp_call_and_are_not_called_complete_meanwhile(pipeline, erp, since):
    place_trades(erp, [since] * 10)
    place(erp, transfer(1), since)
    pipeline.catch_up(since)
    complete, messages = pipeline.completeness(), pipeline.committed()
    for table in TABLES:
        pipeline.rows(f"TRUNCATE @{table}")
    erp.calls.clear()

    shown = pipeline.run("wdtsync", "replay", "--from-start", status=1).output
    assert f"will write {messages} messages again" in shown
    assert "--yes" in shown
    assert pipeline.committed() == messages

    assert "Warning" not in pipeline.run("wdtsync", "replay", "--from-start", "--yes").output
    assert [pipeline.completeness()[key] for key in ("complete_through", "held_by")] == [None, "replay"]
    pipeline.run("consumer", "--drain")
    assert (pipeline.differences(), pipeline.completeness(), len(erp.calls)) == ([], complete, 0)


def test_since_moves_back_to_that_time_and_never_forward(pipeline):
    pipeline.publish(*(order(trade(trade_id)) for trade_id in range(1, 11)))
    boundary = int(time.time()) + 1
    wait_until(lambda: time.time() > boundary)
    pipeline.publish(*(order(trade(trade_id)) for trade_id in range(11, 16)))
    pipeline.run("consumer", "--drain")
    pipeline.rows("DELETE FROM @sales_trade")
    since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(boundary))
    pipeline.run("wdtsync", "replay", "--since", since, "--yes")
    pipeline.run("consumer", "--drain")
    assert pipeline.trade_ids() == set(range(11, 16))

    pipeline.run("wdtsync", "replay", "--since", "2h", "--yes")
    assert "Nothing to replay" in pipeline.run("wdtsync", "replay", "--since", since, "--yes").output
    assert pipeline.committed() == 0


def test_it_refuses_a_group_that_is_unknown_or_live_and_warns_of_retention(pipeline):
    replay = ("wdtsync", "replay", "--since", "30d", "--yes")
    assert "Check WDTSYNC_KAFKA_GROUP" in pipeline.run(*replay, status=1).output
    consumer = pipeline.start("consumer")
    pipeline.publish(*(order(trade(trade_id)) for trade_id in range(1, 11)))
    wait_until(lambda: pipeline.committed() == 10)
    expire_all(pipeline)
    pipeline.publish(*(order(trade(trade_id)) for trade_id in range(1, 11)))
    wait_until(lambda: pipeline.committed() == 20)
    assert "has running consumers" in pipeline.run(*replay, status=1).output
    consumer.terminate()
    pipeline.finish(consumer)
    assert "retention no longer reaches that far" in pipeline.run(*replay).output
    assert pipeline.committed() == 10
    pipeline.run("consumer", "--drain")
    pipeline.run("wdtsync", "replay", "--yes", status=2)
