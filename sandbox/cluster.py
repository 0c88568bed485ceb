"""Runs three Kafka brokers and a controller on loopback. As usual in Kafka, a topic gets one replica by default."""

import shutil
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

from sandbox.ports import HOST
from sandbox.servers import KafkaNode, Properties, Server, start

BROKERS = 3
_HEAP = "400m"
# A killed broker's partitions get new leaders when its session ends, by default after 9 s.
PROMPT_FAILOVER: Properties = {"broker.session.timeout.ms": 3000, "broker.heartbeat.interval.ms": 500}


class Controller(KafkaNode):
    name = "kafka-controller"
    heap = _HEAP

    def properties(self) -> Properties:
        return PROMPT_FAILOVER | {
            "process.roles": "controller",
            "node.id": 0,
            "listeners": f"CONTROLLER://{self.address}",
            "advertised.listeners": f"CONTROLLER://{self.address}",
            "controller.quorum.bootstrap.servers": self.address,
        }

    def _answers(self) -> bool:
        with suppress(OSError), socket.create_connection((HOST, self.port), timeout=1):
            return True
        return False


class Broker(KafkaNode):
    heap = _HEAP

    def __init__(self, parent: Path, number: int, controller: Controller) -> None:
        self.name = f"kafka-{number}"
        super().__init__(parent)
        self._number, self._controller = number, controller

    @property
    def cluster_id(self) -> str:
        return self._controller.cluster_id

    def properties(self) -> Properties:
        return PROMPT_FAILOVER | {
            "process.roles": "broker",
            "node.id": self._number,
            "listeners": f"PLAINTEXT://{self.address}",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
            "controller.quorum.bootstrap.servers": self._controller.address,
            "offsets.topic.replication.factor": BROKERS,
        }


class KafkaCluster:
    """A cluster that starts when its `with` block is entered, and is killed and deleted afterwards."""

    def __init__(self, parent: Path) -> None:
        self.controller = Controller(parent)
        self.brokers = [Broker(parent, number, self.controller) for number in range(1, BROKERS + 1)]
        self.nodes: Sequence[KafkaNode] = [self.controller, *self.brokers]

    @property
    def address(self) -> str:
        return ",".join(broker.address for broker in self.brokers)

    def settings(self) -> dict[str, str]:
        return {"WDTSYNC_KAFKA_BOOTSTRAP_SERVERS": self.address}

    def __enter__(self) -> Self:
        try:
            self.controller.launch()  # alone, as it chooses the address and the id that the brokers need
            with ThreadPoolExecutor() as pool:
                list(pool.map(Server.launch, self.brokers))
            start(self.nodes)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.stop(kill=True)
            shutil.rmtree(node.folder, ignore_errors=True)
