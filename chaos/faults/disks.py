"""Makes a broker's disk lose messages that the broker had confirmed."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random

from confluent_kafka import KafkaException

from chaos.faults.servers import a_leader, killed
from chaos.stage import Stage
from chaos.topics import Offsets, Partition

_PATIENCE_SECONDS = 15
_TORN_BYTES = 20  # less than any batch of messages


def lose_log_tail(stage: Stage, rng: Random) -> bool:
    """Destroys the last seconds of a topic, as a power cut would. The consumers have read most of them."""
    topic, seconds = rng.choice(["wdtsync.trades", "wdtsync.transfers"]), rng.uniform(2, 4)
    return _cut_the_power(stage, rng, topic, unflushed=lambda: stage.sleep(seconds))


def lose_unread_log_tail(stage: Stage, rng: Random) -> bool:
    """Destroys a backfill's messages while the consumers are away. The sweep would hide a loss of live ones."""
    orders = rng.randint(40, 80)

    def backfill() -> None:
        slot = stage.backfill_an_earlier_hour(orders)
        _within_patience(stage, lambda: slot.program is None)

    with ExitStack() as claims:
        for slot in stage.consumers:
            claims.enter_context(slot.claim)
        stopped = [slot for slot in stage.consumers if slot.stop()]
        struck = _cut_the_power(stage, rng, "wdtsync.trades", unflushed=backfill)
        for slot in stopped:
            slot.start()
    return struck


def lose_leaders_disk(stage: Stage, rng: Random) -> bool:
    """Wipes a leader's disk. With replicas this destroys no message, so any alarm is false."""
    with a_leader(stage, rng) as broker, killed(stage, broker, "kafka: kill -9 of a leader, and its disk lost"):
        broker.lose_disk()
    return True


def _cut_the_power(stage: Stage, rng: Random, topic: str, unflushed: Callable[[], None]) -> bool:
    """Makes half of the partitions lose what came during `unflushed`. An alarm about the others is false."""
    with a_leader(stage, rng) as broker:
        logs = (broker.folder / "data").glob(f"{topic}-*")
        segments = {(topic, int(log.name.rpartition("-")[2])): max(log.glob("*.log")) for log in logs}
        chosen = rng.sample(sorted(segments), len(segments) // 2)
        flushed = {partition: segments[partition].stat().st_size for partition in chosen}
        unflushed()
        if not _within_patience(stage, lambda: bool(_grown(segments, flushed))):
            return False
        old_ends = _ends(stage, topic)
        with killed(stage, broker, "kafka: kill -9, and a log tail lost"):
            cut = _grown(segments, flushed)
            for partition in cut:
                os.truncate(segments[partition], flushed[partition] + _TORN_BYTES)
                stage.alarms.cut_since.setdefault(partition, time.time())
            stage.note(f"Cut short: {topic} {sorted(number for _, number in cut)}")

        def grown_back() -> bool:
            """Returns whether the cut logs are longer than before, so that their length no longer shows the loss."""
            ends = _ends(stage, topic)
            return all(ends.get(partition, 0) > old_ends.get(partition, 0) for partition in cut)

        if _within_patience(stage, grown_back):
            stage.note("The logs have grown past their old ends")
    return True


def _within_patience(stage: Stage, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (true := condition()) and time.monotonic() < deadline:
        stage.sleep(0.5)
    return true


def _grown(segments: dict[Partition, Path], sizes: dict[Partition, int]) -> list[Partition]:
    return [partition for partition, size in sizes.items() if segments[partition].stat().st_size > size + _TORN_BYTES]


def _ends(stage: Stage, topic: str) -> Offsets:
    with suppress(KafkaException):
        return stage.topics.ends(topic)
    return {}
