"""Runs a standalone Kafka Connect worker, and controls it through its REST API."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import requests

from core.errors import Failure
from sandbox.install import KAFKA_VERSION, ensure_installed, ensure_jars
from sandbox.ports import HOST
from sandbox.servers import Command, KafkaServer, Server

_JARS = [
    ("org.apache.kafka", "connect-runtime", KAFKA_VERSION),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", "2.26.1"),
    ("org.apache.logging.log4j", "log4j-core", "2.26.1"),
]
JSON = "org.apache.kafka.connect.json.JsonConverter"
# The parallel collector is the one for throughput.
_JVM = ["-Xms2g", "-Xmx2g", "-XX:+UseParallelGC", "-Dlog4j2.level=WARN"]


def install() -> Path:
    return ensure_jars(f"kafka-connect-{KAFKA_VERSION}", _JARS)


class Worker(Server):
    name = "connect"

    def __init__(self, parent: Path, kafka: KafkaServer, plugin: Path) -> None:
        super().__init__(parent)
        self._kafka, self._plugin = kafka, plugin

    def settings(self) -> dict[str, str]:
        return {}

    @contextmanager
    def running(self) -> Iterator[None]:
        """Runs the worker during the block.

        It keeps the process, since `stop` cannot find it once the folder is gone.
        """
        self.launch()
        if not (process := self.process):
            raise self._failure()
        try:
            self.wait_until_ready()
            yield
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
                process.wait()

    def call(self, method: str, path: str, body: Mapping[str, object] | None = None) -> Any:
        with requests.Session() as session:
            session.trust_env = False  # never through a proxy
            answer = session.request(method, f"http://{HOST}:{self.port}/{path}", json=body, timeout=120)
        if not answer.ok:
            raise Failure(f"Kafka Connect refused {method} {path}: {answer.text[:2000]}")
        return answer.json() if answer.content else None

    def task_states(self) -> list[str]:
        """Returns the state of each task, and fails if a connector or a task has failed."""
        statuses = [one["status"] for one in self.call("GET", "connectors?expand=status").values()]
        tasks = [task for status in statuses for task in status["tasks"]]
        for part in [*tasks, *(status["connector"] for status in statuses)]:
            if part["state"] == "FAILED":
                causes = [line for line in part["trace"].splitlines() if not line.startswith("\t")]
                raise Failure(f"A connector failed: {' '.join(causes)[:2000]}")
        return [task["state"] for task in tasks]

    def _prepare(self) -> Command:
        properties = {
            "bootstrap.servers": self._kafka.address,
            "listeners": f"http://{HOST}:{self.port}",
            "plugin.discovery": "service_load",
            "key.converter": JSON,
            "value.converter": JSON,
            "offset.storage.file.filename": "offsets",
            "offset.flush.interval.ms": 1000,
        }
        (self.folder / "worker.properties").write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        java = ensure_installed().java_home / "bin" / "java"
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        # On `plugin.path`, Debezium's Jackson would find the modules of Connect's and refuse them.
        jars = os.pathsep.join(str(folder / "*") for folder in (install(), self._plugin))
        return [java, *_JVM, "-cp", jars, main, "worker.properties"]

    def _answers(self) -> bool:
        with suppress(requests.RequestException, Failure):
            return bool(self.call("GET", "health"))
        return False
