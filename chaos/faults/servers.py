"""The broker and MySQL are killed and frozen."""

from collections.abc import Iterator
from contextlib import contextmanager
from random import Random

import psutil

from chaos.faults.programs import leading_poller
from chaos.seat import Misbehaved
from chaos.stage import Stage
from sandbox.servers import Server, start


def kill_broker(stage: Stage, rng: Random) -> bool:
    with _killed(stage, stage.kafka):
        stage.sleep(rng.uniform(0, 2))
    return True


def kill_broker_then_poller(stage: Stage, rng: Random) -> bool:
    """The poller dies holding messages that the broker never got."""
    seat = leading_poller(stage)
    with seat.claim, _killed(stage, stage.kafka):
        stage.sleep(rng.uniform(3, 4))
        if struck := seat.kill():
            stage.injected("poller: kill -9 while Kafka is away", seat.name)
            seat.start()
    return struck


def kill_mysql(stage: Stage, rng: Random) -> bool:
    with _killed(stage, stage.mysql):
        stage.sleep(rng.uniform(0, 3))
    return True


def kill_both(stage: Stage, rng: Random) -> bool:
    with _killed(stage, stage.kafka), _killed(stage, stage.mysql):
        stage.sleep(rng.uniform(0, 1))
    return True


def freeze_broker(stage: Stage, rng: Random) -> bool:
    return _freeze(stage, stage.kafka, 2 + rng.uniform(0, 12) * stage.plan.calm)


def freeze_mysql(stage: Stage, rng: Random) -> bool:
    return _freeze(stage, stage.mysql, 2 + rng.uniform(0, 16) * stage.plan.calm)


@contextmanager
def _killed(stage: Stage, server: Server) -> Iterator[None]:
    _process(server).kill()
    server.stop(kill=True)  # waits until it is gone
    stage.injected(f"{server.name}: kill -9")
    yield
    start([server])
    stage.note(f"{server.name} is back")


def _freeze(stage: Stage, server: Server, seconds: float) -> bool:
    process = _process(server)
    process.suspend()
    try:
        stage.injected(f"{server.name}: SIGSTOP", f"{seconds:.0f} s")
        stage.sleep(seconds)
    finally:
        process.resume()
    return True


def _process(server: Server) -> psutil.Process:
    if not (process := server.process):
        raise Misbehaved(f"{server.name} ended by itself")
    return process
