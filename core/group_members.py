"""Asks Kafka for a group's members, as a process of its own: JSON in, JSON out.

When a broker restarts, librdkafka's call for them can abort its process or never return (its issue 4605).
"""

import json
import sys
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

# What a broker answers for a moment after it starts, or while the group moves to another one.
_COORDINATOR_NOT_READY = {
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
}


def describe(admin: AdminClient, group: str, seconds: float) -> dict[str, Any]:
    retrying = Retrying(
        retry=retry_if_exception(
            lambda error: isinstance(error, KafkaException) and error.args[0].code() in _COORDINATOR_NOT_READY
        ),
        wait=wait_fixed(0.2),
        stop=stop_after_delay(seconds),
        reraise=True,
    )
    try:
        found = retrying(lambda: admin.describe_consumer_groups([group], request_timeout=seconds)[group].result())
    except KafkaException as error:
        return {"error": error.args[0].str()}
    return {
        "members": [
            [one.member_id, one.host.lstrip("/"), [[p.topic, p.partition] for p in one.assignment.topic_partitions]]
            for one in found.members
        ]
    }


if __name__ == "__main__":
    properties, group, seconds = json.load(sys.stdin)
    json.dump(describe(AdminClient(properties), group, seconds), sys.stdout)
