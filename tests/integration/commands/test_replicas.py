"""How many copies `init` asks for, and what `doctor` says of them."""

import os
import re

from confluent_kafka.admin import ConfigResource, NewTopic

from sandbox.cluster import KafkaCluster
from sandbox.install import ensure_installed
from sandbox.servers import KafkaServer, start
from tests.support.databases import new_name
from tests.support.pipeline import Pipeline, wait_until
from tests.support.records import HOUR, place, trade
from tests.support.servers import running
from tests.support.tools import run

POLICY = """
public class Policy implements org.apache.kafka.server.policy.CreateTopicPolicy {
    public void validate(RequestMetadata topic) {
        if (topic.configs().containsKey("min.insync.replicas") || topic.topic().startsWith("forbidden"))
            throw new org.apache.kafka.common.errors.PolicyViolationException("Not on this plan.");
    }
    public void configure(java.util.Map<String, ?> settings) {}
    public void close() {}
}
"""


class KafkaWithPolicy(KafkaServer):
    """Keeps the settings for replicas to itself, as some managed services do."""

    def _prepare(self):
        *java, jars, main, properties = super()._prepare()
        (self.folder / "Policy.java").write_text(POLICY)
        run(ensure_installed().java_home / "bin" / "javac", "-proc:none", "-cp", jars, self.folder / "Policy.java")
        policy = ["--override", "create.topic.policy.class.name=Policy"]
        return [*java, f"{jars}{os.pathsep}{self.folder}", main, properties, *policy]


def copies(pipeline, name):
    """The replicas of each partition, and how many must have a message."""
    topic = ConfigResource("topic", pipeline.settings.kafka.topic(name))
    config = pipeline.kafka.admin.describe_configs([topic])[topic].result()
    partitions = pipeline.kafka.topics()[topic.name].partitions.values()
    return {len(partition.replicas) for partition in partitions}, int(config["min.insync.replicas"].value)


def said_of_replicas(pipeline, level, **settings):
    output = pipeline.run("wdtsync", "doctor", **settings).output
    return "\n".join(re.findall(rf"^{level} +Replicas +(.*)", output, re.MULTILINE))


def test_three_brokers_keep_three_copies_though_one_is_down_and_a_lost_disk_costs_nothing(servers, erp, tmp_path):
    with KafkaCluster(tmp_path) as cluster, Pipeline(cluster, servers[1], erp, tmp_path, new_name()) as pipeline:
        first, _, last = cluster.brokers

        def all_in_sync():
            topics = pipeline.kafka.topics().values()
            return all(len(p.isrs) == 3 for topic in topics for p in topic.partitions.values())

        last.stop(kill=True)
        wait_until(lambda: len(pipeline.kafka.admin.list_topics(timeout=30).brokers) == 2)
        assert "some are down" in pipeline.run("wdtsync", "init").output
        assert copies(pipeline, "trades") == copies(pipeline, "dead-letters") == ({3}, 2)
        for number in range(1, 21):
            place(erp, trade(number))
        pipeline.run("poller", "--window", HOUR)

        start([last])
        wait_until(all_in_sync)
        pipeline.run("consumer", "--drain")
        assert "One lost disk would cost nothing" in said_of_replicas(pipeline, "ok")

        # As an earlier release made them, and as a console might.
        weak = [
            NewTopic("weak.trades", 1),
            NewTopic("weak.transfers", 1, 3, config={"unclean.leader.election.enable": "true"}),
            NewTopic("weak.shops", 1, 3, config={"min.insync.replicas": "3"}),
        ]
        for reply in pipeline.kafka.admin.create_topics(weak).values():
            reply.result()
        other = {"KAFKA_TOPIC_PREFIX": "weak", "MYSQL_TABLE_PREFIX": "weak_"}
        pipeline.run("wdtsync", "init", KAFKA_REPLICATION_FACTOR=2, **other)
        warnings = said_of_replicas(pipeline, "warn", **other)
        for expected in (
            r"weak.trades: 1 replica, where the brokers allow 3.*kafka-reassign-partitions",
            r"weak.warehouses, weak.dead-letters: 2 replicas",
            r"weak.transfers: .*Set min.insync.replicas=2",
            r"weak.transfers: .*Set unclean.leader.election.enable=false",
            r"weak.shops: .*one broker down stops all writing",
            r"One lost disk .*weak.trades.*`wdtsync recover`",
        ):
            assert re.search(expected, warnings), warnings

        for number in range(21, 41):
            place(erp, trade(number))
        pipeline.run("poller", "--window", HOUR)
        first.lose_disk()
        pipeline.run("consumer", "--drain")
        assert pipeline.trade_ids() == set(range(1, 41))


def test_on_one_broker_doctor_says_what_its_disk_holds_and_init_names_too_many_replicas(pipeline):
    assert copies(pipeline, "trades") == ({1}, 1)
    assert re.search("One lost disk .*dead letters.*`wdtsync recover`", said_of_replicas(pipeline, "ok"))
    too_many = {"KAFKA_REPLICATION_FACTOR": 2, "KAFKA_TOPIC_PREFIX": new_name()}
    assert "WDTSYNC_KAFKA_REPLICATION_FACTOR" in pipeline.run("wdtsync", "init", status=1, **too_many).output


def test_a_service_that_refuses_the_settings_for_replicas_still_gets_its_topics(servers, erp, tmp_path):
    with (
        running(KafkaWithPolicy(tmp_path)) as [kafka],
        Pipeline(kafka, servers[1], erp, tmp_path, new_name()) as pipeline,
    ):
        assert "refused our settings for replicas" in pipeline.run("wdtsync", "init").output
        assert copies(pipeline, "trades") == ({1}, 1)
        refusal = pipeline.run("wdtsync", "init", status=1, KAFKA_TOPIC_PREFIX="forbidden").output
        assert re.search(r"Not on this plan. Ask Kafka's administrator.* forbidden.trades \(2\)", refusal)
