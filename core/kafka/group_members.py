"""Asks Kafka for a group's members, as a process of its own: JSON in, JSON out.

When a broker restarts, librdkafka's call for them can abort its process or never return (its issue 4605).
"""

import json
import sys
from typing import Any

from confluent_kafka import ConsumerGroupState, KafkaException
from confluent_kafka.admin import AdminClient

from core.kafka.coordinator import once_ready


def describe(admin: AdminClient, group: str, seconds: float) -> dict[str, Any]:
    try:
        found = once_ready(
            lambda: admin.describe_consumer_groups([group], request_timeout=seconds)[group].result(), seconds
        )
    except KafkaException as error:
        return {"error": error.args[0].str()}
    members = [
        [one.member_id, one.host.lstrip("/"), [[p.topic, p.partition] for p in one.assignment.topic_partitions]]
        for one in found.members
    ]
    rebalancing = members and found.state != ConsumerGroupState.STABLE
    return {"members": members} | ({"rebalancing": True} if rebalancing else {})


if __name__ == "__main__":
    properties, group, seconds = json.load(sys.stdin)
    json.dump(describe(AdminClient(properties), group, seconds), sys.stdout)
