"""Times Debezium's JDBC sink on Kafka Connect while it writes a backlog of flat rows."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from urllib.parse import urlencode

from benchmarks.contenders import connect
from benchmarks.contenders.flat_topics import TABLES, FlatTopics, Table
from benchmarks.loads import Load, Timings
from benchmarks.sites import Site, wait_until
from sandbox.erp.contract import Record
from sandbox.install import ensure_jars
from sandbox.ports import HOST

VERSION = "3.3.1.Final"
_TASKS = 2  # for each table
_BATCH = 500
_WARM_UP_ORDERS = 4000
_PATIENCE = 60
_SLOWEST_RATE = 2000  # rows a second, which is a third of the usual
_DRIVER = {
    "rewriteBatchedStatements": "true",
    "useLocalSessionState": "true",
    "sslMode": "DISABLED",
    "allowPublicKeyRetrieval": "true",
    "sessionVariables": "transaction_isolation='READ-COMMITTED'",
}
# The sink reports no commit times, and its offsets follow up to a second later.
_LAST_COMMIT = """
    SELECT UNIX_TIMESTAMP(last_seen) AS second FROM performance_schema.events_statements_summary_by_digest
    WHERE schema_name = DATABASE() AND digest_text = 'COMMIT'
"""


def install() -> Path:
    connect.install()
    return ensure_jars(f"debezium-jdbc-{VERSION}", [("io.debezium", "debezium-connector-jdbc", VERSION)])


def run(site: Site, loads: Sequence[Load]) -> Timings:
    worker, topics = connect.Worker(site.folder, site.kafka, install()), FlatTopics(site, _TASKS)
    with closing(topics), worker.running():
        for table in TABLES:
            worker.call("PUT", f"connectors/{topics.topic(table)}/config", _connector(site, topics, table))
        _wait_for_tasks(worker, "RUNNING")
        # A worker runs for weeks, so the JIT compiler's first work counts as start-up.
        _drain(site, worker, topics, islice(loads[0].records(), _WARM_UP_ORDERS))
        for table in TABLES:
            site.rows(f"TRUNCATE {table.name}")
        for load in loads:
            yield _drain(site, worker, topics, load.records())


def _connector(site: Site, topics: FlatTopics, table: Table) -> dict[str, object]:
    return {
        "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
        "tasks.max": _TASKS,
        "topics": topics.topic(table),
        "collection.name.format": table.name,
        "connection.url": f"jdbc:mysql://{HOST}:{site.mysql.port}/{site.name}?{urlencode(_DRIVER)}",
        "connection.username": site.mysql.user,
        "connection.password": site.mysql.password,
        "insert.mode": "upsert",
        "delete.enabled": "true",
        "primary.key.mode": "record_key",
        "schema.evolution": "none",
        "batch.size": _BATCH,
        "consumer.override.max.poll.records": _BATCH,
        "consumer.override.max.partition.fetch.bytes": 16 << 20,
        # Given here, a schema need not travel, and be parsed, with every message.
        "key.converter": connect.JSON,
        "key.converter.schema.content": table.schema(table.key),
        "value.converter": connect.JSON,
        "value.converter.schema.content": table.schema(table.fields),
    }


def _drain(site: Site, worker: connect.Worker, topics: FlatTopics, orders: Iterable[Record]) -> float:
    """Returns the seconds from when the paused tasks are told to resume to the last commit."""
    connectors = [f"connectors/{topics.topic(table)}" for table in TABLES]

    def consumed() -> int:
        time.sleep(0.5)  # each look costs the worker CPU
        worker.task_states()
        offsets = [one for path in connectors for one in worker.call("GET", f"{path}/offsets")["offsets"]]
        return sum(one["offset"]["kafka_offset"] for one in offsets)

    for path in connectors:
        worker.call("PUT", f"{path}/pause")
    _wait_for_tasks(worker, "PAUSED")
    topics.fill(orders)
    started, patience = time.time(), _PATIENCE + topics.messages / _SLOWEST_RATE
    for path in connectors:
        worker.call("PUT", f"{path}/resume")
    wait_until(lambda: consumed() >= topics.messages, "Debezium's sink to catch up", patience)
    [commit] = site.rows(_LAST_COMMIT)
    return float(commit["second"]) - started


def _wait_for_tasks(worker: connect.Worker, state: str) -> None:
    wait_until(
        lambda: worker.task_states() == [state] * _TASKS * len(TABLES), f"the sink's tasks to be {state}", _PATIENCE
    )
