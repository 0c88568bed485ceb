"""Kafka's own tools work on our consumer group."""

from collections import Counter

import pytest

from core.times import Window
from tests.support.records import HOUR, TEN, place, place_trades, transfer
from tests.support.tools import kafka_consumer_groups, run


@pytest.fixture(scope="module")
def tool():
    return kafka_consumer_groups()


def test_kafka_consumer_groups_shows_the_lag_and_replays_the_topics(tool, pipeline, erp):
    command = [*tool, "--bootstrap-server", pipeline.kafka_server.address, "--group", pipeline.prefix]
    ids = place_trades(erp, range(TEN, TEN + 20))
    place(erp, transfer(1))
    pipeline.sync()
    ids |= place_trades(erp, [HOUR.end + 1] * 7, first_id=21)
    pipeline.run("poller", "--window", Window(HOUR.end + 1, HOUR.end + 60))

    heading, *lines = (line.split() for line in run(*command, "--describe").splitlines() if line.strip())
    committed, lag = Counter(), Counter()
    for row in (dict(zip(heading, line, strict=True)) for line in lines):
        name = row["TOPIC"].removeprefix(f"{pipeline.prefix}.")
        committed[name] += int(row["CURRENT-OFFSET"])
        lag[name] += int(row["LAG"])
    assert committed == {"trades": 20, "transfers": 1}
    assert lag == {"trades": 7, "transfers": 0}

    for stream in pipeline.streams.values():
        for table in (*map(stream.table_of, stream.lines), stream.table):
            pipeline.rows(f"DELETE FROM @{table}")
    calls = []
    erp.intercept = calls.append
    run(*command, "--reset-offsets", "--to-earliest", "--all-topics", "--execute")
    pipeline.run("consumer", "--drain")
    assert calls == []
    assert pipeline.trade_ids() == ids
    assert pipeline.differences() == []
