"""One test's own database, topics and programs, on the shared servers."""

import json
import re
import signal
import time
from concurrent.futures import wait
from contextlib import closing, contextmanager
from datetime import datetime

import pymysql
from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from core.kafka import group
from core.kafka.clients import Kafka
from core.kafka.publisher import Publisher
from core.model import avro
from core.model.orders import Order
from core.mysql.database import Database
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import CommonSettings
from core.times import to_second
from ops.setup.init import initialise
from sandbox.comparison import compare
from sandbox.erp.contract import KINDS, stamp
from sandbox.erp.flagship import gateways as flagship
from sandbox.erp.flagship.methods import DOCUMENTS
from sandbox.erp.server import client_settings
from sandbox.ports import HOST
from sandbox.programs import Program, Programs
from sandbox.servers import start
from schemas.editions import EDITIONS
from tests.support.forked import ForkedProgram
from tests.support.pages import page
from tests.support.records import HOUR
from tests.support.servers import LightKafka

QUICK = {
    "ERP_CALLS_PER_MINUTE": 100_000,
    "ERP_RETRY_WAIT": 0.01,
    "POLL_INTERVAL": 1,
    "POLL_SETTLE": 0,
    "BATCH_WAIT": 0.05,
    "KAFKA_PARTITIONS": 2,
    "MYSQL_SSL_MODE": "disabled",  # the handshakes would take a twentieth of the suite's time
    # Most tests count, or tamper with, the calls for orders.
    "AUDIT_CALLS_PER_DAY": 0,
    "SHOPS_ENABLED": False,
    "WAREHOUSES_ENABLED": False,
}
WITH_DIRECTORIES = {"SHOPS_ENABLED": True, "WAREHOUSES_ENABLED": True}


def variables(settings):
    """`ERP_SID=1` is WDTSYNC_ERP_SID. TZ and the like are left as they are."""
    return {name if name in ("TZ", "LC_ALL") else f"WDTSYNC_{name}": str(value) for name, value in settings.items()}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def wait_for_log(program, text, times=1):
    wait_until(lambda: program.poll() is not None or program.output.count(text) >= times)
    assert program.output.count(text) >= times, program.output


def events(program, event):
    return [line for line in map(json.loads, program.output.splitlines()) if line["event"] == event]


@contextmanager
def stopped(server):
    server.stop(kill=True)
    try:
        yield
    finally:
        start([server])


@contextmanager
def frozen(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def _least_grants(connection, mysql, database):
    """The two users of docs/how-to/managed.md, with the very rights that it lists."""
    urls = []
    for rights, user in re.findall(r"^GRANT (.*) ON wdtsync\.\* TO '(\w+)'", page("how-to/managed"), re.MULTILINE):
        connection.query(f"CREATE USER IF NOT EXISTS {user}_test IDENTIFIED BY '{mysql.password}'")
        connection.query(f"GRANT {rights} ON {database}.* TO {user}_test")
        urls.append(mysql.url(database).replace(f"//{mysql.user}:", f"//{user}_test:"))
    return urls


class Pipeline:
    def __init__(self, kafka, mysql, erp, folder, name, prefix=None, streams=(), edition="enterprise"):
        """`name` is the database's. `prefix` is the topics' and the group's, if it differs.

        `streams` names the optional streams that are turned on.
        """
        self.kafka_server, self.mysql, self.erp, self.name = kafka, mysql, erp, name
        self.prefix = prefix = prefix or name
        self.optional_streams = [EDITIONS[edition].streams[name] for name in streams]
        self.edition = edition
        self.gateway = "qimen"
        self.forking = True
        self._started = []
        self._reader = mysql.connect()
        self.runner_url, self.owner_url = _least_grants(self._reader, mysql, name)
        own = {"MYSQL_URL": self.runner_url, "KAFKA_TOPIC_PREFIX": prefix, "KAFKA_GROUP": prefix}
        own |= {f"{name.upper()}_ENABLED": True for name in streams}
        self.programs = Programs(folder, kafka.settings() | variables(QUICK | own))
        self.settings = CommonSettings.model_validate(
            {
                "kafka": {"bootstrap_servers": kafka.address, "topic_prefix": prefix, "group": prefix, "partitions": 2},
                "mysql": {"url": self.owner_url, "ssl_mode": "disabled"},
                "log": {},
                "erp": {"edition": edition},
            }
        )
        self.kafka = Kafka(self.settings.kafka)
        self.database = Database(self.settings.mysql)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.programs.__exit__()
        crashed = [p.args for p in self._started if p.returncode in (-signal.SIGSEGV, -signal.SIGABRT)]
        self.database.close()
        self._reader.close()
        self._delete_topics()
        self.kafka = None  # or its client would go on dialling the broker
        assert not crashed

    def _delete_topics(self):
        """Deletes them from the shared broker, where each one would slow every later test."""
        if isinstance(self.kafka_server, LightKafka) and self.kafka_server.process:
            ours = [topic for topic in self.kafka.topics() if topic.startswith(f"{self.prefix}.")]
            wait(self.kafka.admin.delete_topics(ours).values() if ours else [])

    @property
    def streams(self):
        """The streams of orders that `initialise` installs, by name."""
        return {
            name: one
            for name, one in self.settings.edition.streams.items()
            if one in self.optional_streams or not one.optional
        }

    def initialise(self):
        initialise(self.settings, self.optional_streams)

    def start(self, *command, **settings):
        of_edition = flagship.client_settings if self.edition == "flagship" else client_settings
        erp = of_edition(self.gateway, HOST, self.erp.port) if self.gateway else {}
        # A zone or locale is read when the interpreter starts.
        self.programs.kind = ForkedProgram if self.forking and not settings.keys() & {"TZ", "LC_ALL"} else Program
        owner = {"MYSQL_URL": self.owner_url} if command[:2] == ("wdtsync", "init") else {}
        self._started.append(self.programs.start(*map(str, command), **erp | variables(owner | settings)))
        return self._started[-1]

    def run(self, *command, status=0, **settings):
        return self.finish(self.start(*command, **settings), status)

    def finish(self, program, status=0):
        assert program.wait(120) == status, program.output
        assert "Traceback" not in program.output
        return program

    def sync(self, window=HOUR, **settings):
        poller = self.run("poller", "--window", window, **settings)
        self.run("consumer", "--drain", **settings)
        return poller

    def connect(self):
        return self.mysql.connect(self.name)

    def rows(self, statement, *values):
        """`@` stands for the table prefix."""
        try:
            self._reader.select_db(self.name)
        except pymysql.Error:  # as after MySQL was stopped
            self._reader = self.connect()
        with self._reader.cursor() as sql:
            sql.execute("SET time_zone = '+08:00'")
            sql.execute(statement.replace(" @", " jry_wdt_"), values or None)
            return list(sql.fetchall())

    def column(self, statement, *values):
        return [next(iter(row.values())) for row in self.rows(statement, *values)]

    def report(self, *command, status=0, **settings):
        """What a `wdtsync` command prints with --json."""
        return json.loads(self.run("wdtsync", *command, "--json", status=status, LOG_LEVEL="error", **settings).output)

    def completeness(self, stream="trades"):
        [row] = self.rows("SELECT * FROM @sync_status WHERE stream = %s", stream)
        return {name: to_second(value) if isinstance(value, datetime) else value for name, value in row.items()}

    def catch_up(self, since, **settings):
        """One run from cron, with the sweep right behind."""
        self.run("poller", "--window", "--since", stamp(since), **{"POLL_SWEEP_DELAY": 0} | settings)
        self.run("consumer", "--drain", **settings)

    def trade_ids(self):
        return set(self.column("SELECT trade_id FROM @sales_trade"))

    def cursor(self, stream="trades", name="live"):
        found = self.column("SELECT read_through FROM @sync_cursor WHERE stream = %s AND name = %s", stream, name)
        return to_second(found[0]) if found else 0

    def differences(self, kinds=KINDS):
        if self.edition == "flagship":
            methods = [DOCUMENTS[kind.name] for kind in kinds]
            expected = {one.stored: self.erp.flagship.queries.everything(self.gateway, one) for one in methods}
        else:
            expected = {kind: self.erp.queries.everything(self.gateway, kind) for kind in kinds}
        with self.connect() as connection, connection.cursor() as sql:
            results = [result for kind, records in expected.items() for result in compare(sql, kind, records)]
        return [difference for result in results for difference in result.differences]

    def publish(self, *orders):
        self.publish_bytes([(order.stream.name, str(order.id), order.encode()) for order in orders])

    def publish_bytes(self, messages):
        publisher = Publisher(self.kafka, Lifecycle())
        for message in messages:
            publisher.publish(*message)
        publisher.confirm()

    def partitions(self, name):
        topic = self.settings.kafka.topic(name)
        return [TopicPartition(topic, number) for number in self.kafka.topics()[topic].partitions]

    def limit_message_size(self, name, size):
        entry = ConfigEntry("max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET)
        topic = ConfigResource("topic", self.settings.kafka.topic(name), incremental_configs=[entry])
        admin = self.kafka.admin
        admin.incremental_alter_configs([topic])[topic].result()
        wait_until(lambda: admin.describe_configs([topic])[topic].result()["max.message.bytes"].value == str(size))

    def messages(self, name):
        config = {"bootstrap.servers": self.kafka_server.address, "group.id": "test", "fetch.wait.max.ms": 10}
        found = []
        with closing(Consumer(config | {"enable.auto.commit": False})) as consumer:
            for partition in self.partitions(name):
                partition.offset, end = consumer.get_watermark_offsets(partition, 30)
                consumer.assign([partition])
                found += consumer.consume(end - partition.offset, 30) if end > partition.offset else []
        return found

    def published(self, name="trades"):
        return [Order.decode(self.settings.edition.streams[name], message.value()) for message in self.messages(name)]

    def mirrored(self, name="trades"):
        return [json.loads(message.value()) for message in self.messages(f"json.{name}")]

    def dead_letters(self):
        return [avro.decode("dead-letters", message.value()) for message in self.messages("dead-letters")]

    def open_letters(self, *flags):
        return json.loads(self.run("wdtsync", "dlq", "list", "--json", *flags).output)

    def committed(self):
        """The sum of the group's offsets."""
        with closing(self.kafka.consumer()) as onlooker:
            found = onlooker.committed([partition for name in self.streams for partition in self.partitions(name)], 30)
        return sum(max(partition.offset, 0) for partition in found)

    def rewind(self):
        starts = [TopicPartition(p.topic, p.partition, 0) for name in self.streams for p in self.partitions(name)]
        request = ConsumerGroupTopicPartitions(self.prefix, starts)
        self.kafka.admin.alter_consumer_group_offsets([request])[self.prefix].result()

    def members(self):
        """Those that hold partitions."""
        return [member for member in group.members(self.kafka) if member.partitions]
