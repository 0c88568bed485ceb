"""Kills and freezes the brokers and MySQL."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from random import Random

import psutil
from confluent_kafka import KafkaException

from chaos.faults.programs import leading_poller
from chaos.slot import Misbehaved
from chaos.stage import Stage
from sandbox.servers import KafkaNode, Server, start

_CATCH_UP_SECONDS = 120


def kill_broker(stage: Stage, rng: Random) -> bool:
    with a_leader(stage, rng) as broker, killed(stage, broker):
        stage.sleep(rng.uniform(0, 2))
    return True


def kill_leader(stage: Stage, rng: Random) -> bool:
    """Kills a leader among three brokers, for long enough that the others take over."""
    with a_leader(stage, rng) as broker, killed(stage, broker, "kafka: kill -9 of a leader"):
        stage.sleep(rng.uniform(3, 8))
    return True


def kill_broker_then_poller(stage: Stage, rng: Random) -> bool:
    """Kills the broker and then the poller, which dies holding messages that the broker never got."""
    with a_leader(stage, rng) as broker, (slot := leading_poller(stage)).claim, killed(stage, broker):
        stage.sleep(rng.uniform(3, 4))
        if struck := slot.kill():
            stage.injected("poller: kill -9 while Kafka is away", slot.name)
            slot.start()
    return struck


def kill_mysql(stage: Stage, rng: Random) -> bool:
    with killed(stage, stage.mysql):
        stage.sleep(rng.uniform(0, 3))
    return True


def kill_both(stage: Stage, rng: Random) -> bool:
    with a_leader(stage, rng) as broker, killed(stage, broker), killed(stage, stage.mysql):
        stage.sleep(rng.uniform(0, 1))
    return True


def freeze_broker(stage: Stage, rng: Random) -> bool:
    with a_leader(stage, rng) as broker:
        return _freeze(stage, broker, 2 + rng.uniform(0, 12) * stage.plan.calm)


def freeze_mysql(stage: Stage, rng: Random) -> bool:
    return _freeze(stage, stage.mysql, 2 + rng.uniform(0, 16) * stage.plan.calm)


@contextmanager
def a_leader(stage: Stage, rng: Random) -> Iterator[KafkaNode]:
    """Yields a broker that leads a partition of orders, once every replica has caught up after the last fault."""
    with stage.brokers.claim:
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        while not (leaders := _leaders(stage)):
            if time.monotonic() > deadline:
                raise Misbehaved(f"Kafka's replicas were not in sync after {_CATCH_UP_SECONDS} s")
            stage.sleep(0.5)
        yield stage.brokers.by_id[rng.choice(leaders)]


def _leaders(stage: Stage) -> list[int]:
    with suppress(KafkaException):
        return stage.topics.leaders_if_in_sync()
    return []


@contextmanager
def killed(stage: Stage, server: Server, kind: str | None = None) -> Iterator[None]:
    _process(server).kill()
    server.stop(kill=True)  # waits until it is gone
    stage.injected(kind or f"{_service(server)}: kill -9", server.name)
    yield
    start([server])
    stage.note(f"{server.name} is back")


def _freeze(stage: Stage, server: Server, seconds: float) -> bool:
    process = _process(server)
    process.suspend()
    try:
        stage.injected(f"{_service(server)}: SIGSTOP", f"{server.name} for {seconds:.0f} s")
        stage.sleep(seconds)
    finally:
        process.resume()
    return True


def _service(server: Server) -> str:
    return server.name.partition("-")[0]


def _process(server: Server) -> psutil.Process:
    if not (process := server.process):
        raise Misbehaved(f"{server.name} ended by itself")
    return process
