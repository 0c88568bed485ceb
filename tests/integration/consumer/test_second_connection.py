"""A large batch is written over two connections, with the same result as over one."""

from structlog.testing import capture_logs

from consumer.batch import ReceivedMessage
from consumer.loader import Loader
from core.kafka.partitions import Partition
from core.kafka.publisher import Publisher
from core.mysql.database import Database
from core.runtime.lifecycle import Lifecycle
from core.settings.loader import validate
from core.settings.sections import ConsumerSettings
from tests.support.records import order, trade

IDS = set(range(1, 201))


def load_as_one_batch(pipeline, **variables):
    """Returns how many connections it was written over."""
    pipeline.publish(*(order(trade(number)) for number in IDS))
    settings = validate(ConsumerSettings, pipeline.programs.settings | variables)
    loader = Loader(settings, pipeline.kafka, Database(settings.mysql), Publisher(pipeline.kafka, Lifecycle()))
    batch = []
    for one in pipeline.messages("trades"):
        place = Partition(one.topic(), one.partition()), one.offset(), one.offset(), one.timestamp()[1]
        batch.append(ReceivedMessage(*place, one.value(), loader.prepare(one.topic(), one.value())))
    with capture_logs() as lines:
        assert loader.load(batch) == {}
    assert sum(pipeline.column("SELECT next_offset FROM @sync_offset")) == len(batch)
    [connections] = [line["connections"] for line in lines if line["event"] == "Wrote a batch"]
    return connections


def test_a_large_batch_is_written_over_two_connections(pipeline):
    assert load_as_one_batch(pipeline) == 2
    assert pipeline.trade_ids() == IDS


def test_orders_that_are_refused_on_either_connection_become_dead_letters(pipeline):
    pipeline.rows("ALTER TABLE @sales_trade ADD CHECK (trade_id > 8)")
    assert load_as_one_batch(pipeline) == 1
    assert pipeline.trade_ids() == IDS - set(range(9))
    assert len(pipeline.dead_letters()) == 8


def test_unreadable_messages_in_every_partition_become_dead_letters(pipeline):
    pipeline.publish_bytes([("trades", str(key), b"not Avro %d" % key) for key in range(8)])
    assert load_as_one_batch(pipeline) == 1
    assert pipeline.trade_ids() == IDS
    assert len(pipeline.dead_letters()) == 8


def test_a_user_who_may_not_open_another_connection_loses_nothing(pipeline):
    user, mysql = f"{pipeline.prefix}_one", pipeline.mysql
    pipeline.rows(f"CREATE USER {user} IDENTIFIED BY %s WITH MAX_USER_CONNECTIONS 1", mysql.password)
    pipeline.rows(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {pipeline.name}.* TO {user}")
    url = mysql.url(pipeline.name).replace(f"//{mysql.user}:", f"//{user}:")
    assert load_as_one_batch(pipeline, WDTSYNC_MYSQL_URL=url) == 1
    assert pipeline.trade_ids() == IDS
