"""Runs the campaign's Kafka, with one broker or three. The programs reach it through relays, the campaign directly."""

import threading
from contextlib import ExitStack, closing
from pathlib import Path

from chaos.kafka_relay import KafkaRelay, Traps
from sandbox.cluster import PROMPT_FAILOVER, KafkaCluster
from sandbox.ports import HOST, free_port
from sandbox.servers import KafkaNode, KafkaServer


class Brokers:
    def __init__(self, folder: Path, stack: ExitStack, *, replicated: bool) -> None:
        cluster = KafkaCluster(folder) if replicated else None
        self.nodes = list(cluster.nodes) if cluster else [KafkaServer(folder)]
        brokers = cluster.brokers if cluster else self.nodes
        self.by_id: dict[int, KafkaNode] = {int(broker.properties()["node.id"]): broker for broker in brokers}
        self.address = ",".join(broker.address for broker in brokers)
        self.claim = threading.Lock()  # held by whoever strikes a broker: three outlast only one at a time
        self.traps = Traps()
        self._relayed = [self._put_behind_a_relay(broker, stack) for broker in brokers]

    def settings(self) -> dict[str, str]:
        return {"WDTSYNC_KAFKA_BOOTSTRAP_SERVERS": ",".join(self._relayed)}

    def _put_behind_a_relay(self, broker: KafkaNode, stack: ExitStack) -> str:
        """Puts a relay in front of the broker.

        A client goes where the broker tells it to, so a second listener gives the relay's address as its own.
        """
        port, own = free_port(), broker.properties()
        relay = stack.enter_context(closing(KafkaRelay(port, self.traps)))
        broker.overrides = PROMPT_FAILOVER | {
            "listeners": f"{own['listeners']},RELAYED://{HOST}:{port}",
            "advertised.listeners": f"{own['advertised.listeners']},RELAYED://{HOST}:{relay.port}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,RELAYED:PLAINTEXT",
        }
        return f"{HOST}:{relay.port}"
