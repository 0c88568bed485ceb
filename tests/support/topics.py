"""Fills a test's topics, and makes them lose their messages."""

from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from core.kafka.partitions import Partitions
from core.runtime.lifecycle import Lifecycle
from tests.support.pipeline import wait_until
from tests.support.records import order, trade


def expire_all(pipeline):
    ends = [TopicPartition(p.topic, p.partition, -1) for p in pipeline.partitions("trades")]
    for reply in pipeline.kafka.admin.delete_records(ends).values():
        reply.result()


def recreate_topic(pipeline, name="trades", partitions=2):
    delete_topic(pipeline, name)
    topic = pipeline.settings.kafka.topic(name)
    pipeline.kafka.admin.create_topics([NewTopic(topic, partitions)])[topic].result()
    wait_until(lambda: topic in pipeline.kafka.topics())
    logs = Partitions(pipeline.kafka, [name])
    Lifecycle().wait_out(lambda: logs.ends(logs.topic_ids()), patience=30)


def publish_trades(pipeline, ids):
    pipeline.publish(*(order(trade(trade_id)) for trade_id in ids))


def delete_topic(pipeline, name):
    topic = pipeline.settings.kafka.topic(name)
    pipeline.kafka.admin.delete_topics([topic])[topic].result()
    wait_until(lambda: topic not in pipeline.kafka.topics())
