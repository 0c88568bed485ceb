"""Local servers. Each lives in a folder that holds its data, port and process id, so any process can stop it."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pymysql
import requests
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from core.errors import Failure
from sandbox.erp.server import client_settings
from sandbox.install import MYSQL_VERSION, QUICK_JAVA, Installation, ensure_kafka, mysqld
from sandbox.ports import HOST, free_port

_START_SECONDS = 120
_STOP_SECONDS = 60

Command = list[str | Path]
Properties = dict[str, str | int]

_KAFKA_PROPERTIES: Properties = {
    "controller.listener.names": "CONTROLLER",
    "log.dirs": "data",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 2**21,  # the default takes 128 MB of the heap
}


class Server(ABC):
    name: str

    def __init__(self, parent: Path) -> None:
        self.folder = parent / self.name
        self.log = self.folder / "log"

    @abstractmethod
    def settings(self) -> dict[str, str]: ...

    @abstractmethod
    def _prepare(self) -> Command:
        """Does whatever the first start needs, and returns the command that serves."""

    @abstractmethod
    def _answers(self) -> bool: ...

    @property
    def title(self) -> str:
        return f"The sandbox's {self.name}"

    @property
    def port(self) -> int:
        return int(self._remembered("port", free_port))

    @property
    def process(self) -> psutil.Process | None:
        with suppress(FileNotFoundError, ValueError, psutil.Error):  # a power cut may leave the file empty
            pid, started = json.loads((self.folder / "process").read_text())
            process = psutil.Process(pid)
            # A killed server shows as a zombie at once, but holds its port and files until its last thread ends.
            ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
            # Ids are reused, above all after a reboot.
            if abs(process.create_time() - started) < 5 and not ended:
                return process
        return None

    def launch(self) -> None:
        if self.process:
            return
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        process = psutil.Process(self._spawn(self._prepare()).pid)
        (self.folder / "process").write_text(json.dumps([process.pid, process.create_time()]))

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self._answers():
            if not self.process or time.monotonic() > deadline:
                raise self._failure()
            time.sleep(0.1)

    def stop(self, *, kill: bool = False) -> None:
        deadline = time.monotonic() + (0 if kill else _STOP_SECONDS)
        with suppress(psutil.NoSuchProcess):
            if process := self.process:
                process.terminate()
            while process := self.process:
                if time.monotonic() >= deadline:
                    process.kill()
                time.sleep(0.05)

    def lose_disk(self) -> None:
        """Kills it. It starts again with no data, at the same address."""
        self.stop(kill=True)
        (self.folder / "data-created").unlink()

    def _remembered(self, name: str, choose: Callable[[], object]) -> str:
        path = self.folder / name
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            path.write_text(str(choose()))
        return path.read_text()

    def _spawn(self, command: Command) -> subprocess.Popen[bytes]:
        # In a session of its own, so that it outlives `sandbox up` and a Ctrl-C reaches only us.
        with self.log.open("ab") as log:
            return subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )

    def _create_data(self, command: Command) -> None:
        done = self.folder / "data-created"
        if not done.exists():
            shutil.rmtree(self.folder / "data", ignore_errors=True)
            if self._spawn(command).wait():
                raise self._failure()
            done.touch()

    def _failure(self) -> Failure:
        # Java's stack frames would crowd out the cause.
        last_lines = [line for line in self.log.read_text(errors="replace").splitlines() if line[:1] != "\t"][-5:]
        return Failure(f"{self.title} did not start. Its log ends: {' | '.join(last_lines)}")


class MysqlServer(Server):
    name = "mysql"
    user = "wdtsync"

    def __init__(self, parent: Path, version: str | None = None) -> None:
        super().__init__(parent)
        self._version = version or os.environ.get("SANDBOX_MYSQL") or MYSQL_VERSION

    @property
    def password(self) -> str:
        return self._remembered("password", lambda: secrets.token_hex(12))

    def url(self, database: str) -> str:
        return f"mysql://{self.user}:{self.password}@{HOST}:{self.port}/{database}"

    def settings(self) -> dict[str, str]:
        return {"WDTSYNC_MYSQL_URL": self.url("wdtsync")}

    def connect(self, database: str | None = None) -> "pymysql.Connection[pymysql.cursors.DictCursor]":
        return pymysql.connect(
            host=HOST,
            port=self.port,
            user=self.user,
            password=self.password,
            database=database,
            charset="utf8mb4",
            autocommit=True,
            ssl_disabled=True,
            cursorclass=pymysql.cursors.DictCursor,
        )

    def _prepare(self) -> Command:
        server: Command = [mysqld(self._version), "--no-defaults"]
        server += [f"--datadir={self.folder / 'data'}", *(["--user=root"] if os.geteuid() == 0 else [])]
        setup = self.folder / "setup.sql"
        setup.write_text(
            f"CREATE USER '{self.user}'@'%' IDENTIFIED BY '{self.password}';\n"
            f"GRANT ALL ON *.* TO '{self.user}'@'%' WITH GRANT OPTION;\n"
            "CREATE DATABASE wdtsync CHARACTER SET utf8mb4;\n"
            "ALTER USER 'root'@'localhost' ACCOUNT LOCK;\n"
        )
        self._create_data([*server, "--initialize-insecure", f"--init-file={setup}"])
        # No Unix socket: its lock file would bar a restart for as long as any process has the old id.
        listen = [f"--bind-address={HOST}", f"--port={self.port}", "--socket=", "--loose-mysqlx=OFF"]
        return [*server, *listen, "--secure-file-priv=NULL", "--local-infile=ON"]

    def _answers(self) -> bool:
        with suppress(pymysql.OperationalError), self.connect():
            return True
        return False


class KafkaNode(Server):
    """A broker, a controller, or both in one."""

    heap = "1g"

    def __init__(self, parent: Path) -> None:
        super().__init__(parent)
        self.overrides: Properties = {}  # for the next start

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    def settings(self) -> dict[str, str]:
        return {"WDTSYNC_KAFKA_BOOTSTRAP_SERVERS": self.address}

    @abstractmethod
    def properties(self) -> Properties:
        """Its id, its roles and where it listens."""

    @property
    def cluster_id(self) -> str:
        return self._remembered("cluster-id", lambda: "A" + secrets.token_hex(10) + "A")  # 16 bytes in base64

    def _prepare(self) -> Command:
        properties = _KAFKA_PROPERTIES | self.properties() | self.overrides
        (self.folder / "server.properties").write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        java = _java(ensure_kafka(), self.heap)
        quorum = "--standalone" if "controller" in str(properties["process.roles"]) else "--no-initial-controllers"
        self._create_data(
            [*java, "kafka.tools.StorageTool", "format", quorum, "-t", self.cluster_id, "-c", "server.properties"]
        )
        return [*java, "kafka.Kafka", "server.properties"]

    def _answers(self) -> bool:
        with suppress(OSError, KafkaException), socket.create_connection((HOST, self.port), timeout=1):
            brokers = AdminClient({"bootstrap.servers": self.address, "log_level": 0}).list_topics(timeout=2).brokers
            return any(broker.port == self.port for broker in brokers.values())
        return False


class KafkaServer(KafkaNode):
    """One broker that is its own controller."""

    name = "kafka"

    def properties(self) -> Properties:
        controller = f"{HOST}:{self._remembered('controller-port', free_port)}"
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "controller.quorum.bootstrap.servers": controller,
        }


def _java(installation: Installation, heap: str) -> Command:
    quick_start = [*QUICK_JAVA, "-Xms256m", "-XX:-UsePerfData"]
    # Verifying Kafka's own classes takes a fifth of the start.
    quick_start += ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote", "-Dlog4j2.disableJmx=true"]
    if installation.kafka_classes.exists():
        quick_start.append(f"-XX:SharedArchiveFile={installation.kafka_classes}")
    java = installation.java_home / "bin" / "java"
    return [java, f"-Xmx{heap}", *quick_start, "-Dlog4j2.level=WARN", "-cp", installation.kafka_jars / "*"]


class ErpServer(Server):
    name = "erp"

    def settings(self) -> dict[str, str]:
        return client_settings("qimen", HOST, self.port)

    def _prepare(self) -> Command:
        return [sys.executable, "-m", "sandbox.erp", "--port", str(self.port)]

    def _answers(self) -> bool:
        with suppress(requests.RequestException), requests.Session() as session:
            session.trust_env = False  # never through a proxy
            return session.get(f"http://{HOST}:{self.port}/router/qm", timeout=2).ok
        return False


def start(servers: Sequence[Server]) -> None:
    for server in servers:
        server.launch()
    for server in servers:
        server.wait_until_ready()


@contextmanager
def throwaway(parent: Path) -> Iterator[tuple[KafkaServer, MysqlServer]]:
    servers = KafkaServer(parent), MysqlServer(parent)
    try:
        start(servers)
        yield servers
    finally:
        for server in servers:
            server.stop(kill=True)
            shutil.rmtree(server.folder, ignore_errors=True)
