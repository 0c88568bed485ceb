"""Finds the consumer group's lag and its members, without joining it."""

import json
import subprocess
import sys
from typing import NamedTuple

from core.errors import Unavailable
from core.kafka.clients import REQUEST_SECONDS, Kafka
from core.kafka.partitions import Partition, Partitions


class Lag(NamedTuple):
    partition: Partition
    committed: int | None
    end: int
    messages: int


class GroupMember(NamedTuple):
    id: str
    host: str
    partitions: list[Partition]


def lags(logs: Partitions) -> list[Lag]:
    partitions = list(logs.topic_ids())
    committed, starts, ends = logs.known_to_group(partitions), logs.starts(partitions), logs.ends(partitions)
    return [
        Lag(p, committed.get(p), ends[p], max(ends[p] - max(committed.get(p, 0), starts[p]), 0))
        for p in logs.sound(partitions)
    ]


def readers(kafka: Kafka) -> list[GroupMember]:
    """Returns the members that read our topics. Another installation may use a group of the same name."""
    everyone, rebalancing = _describe(kafka)
    prefix = kafka.settings.topic_prefix
    ours = [one for one in everyone if any(p.topic.rpartition(".")[0] == prefix for p in one.partitions)]
    # Kafka does not say what a member without partitions has asked for. It may be our spare, or be about to get ours.
    idle = [one for one in everyone if not one.partitions] if ours or rebalancing else []
    return sorted(ours + idle)


def members(kafka: Kafka) -> list[GroupMember]:
    return _describe(kafka)[0]


def _describe(kafka: Kafka) -> tuple[list[GroupMember], bool]:
    """Returns the members, and whether the group is rebalancing."""
    settings = kafka.settings
    try:
        asked = subprocess.run(
            [sys.executable, "-P", "-m", "core.kafka.group_members"],
            input=json.dumps([kafka.connection, settings.group, REQUEST_SECONDS]),
            capture_output=True,
            text=True,
            timeout=3 * REQUEST_SECONDS,
            check=True,
        )
        reply = json.loads(asked.stdout)
    except (subprocess.SubprocessError, json.JSONDecodeError):
        reply = {"error": "no answer"}
    if "error" in reply:
        raise Unavailable(f"Kafka at {settings.bootstrap_servers} did not name the group's members: {reply['error']}")
    found = [GroupMember(name, host, sorted(map(Partition._make, held))) for name, host, held in reply["members"]]
    return sorted(found), reply.get("rebalancing", False)
