"""Changes the consumer group's members, and sends the group back over old messages."""

import time
from contextlib import ExitStack, suppress
from random import Random

from confluent_kafka import KafkaException

from chaos.faults.programs import running_consumer
from chaos.stage import Stage

# A killed member stays in the group for the 10 s of its session.
_EMPTY_GROUP_SECONDS = 15


def member_leaves_and_joins(stage: Stage, rng: Random) -> bool:
    slot = running_consumer(stage, rng)
    absence = rng.uniform(1, 4)
    with slot.claim:
        if struck := slot.stop():
            stage.injected("group: member leaves", slot.name)
            stage.sleep(absence)
            slot.start()
            stage.injected("group: member joins", slot.name)
    return struck


def rewind_offsets(stage: Stage, rng: Random) -> bool:
    """Stops the group, moves its offsets back and starts it again, as an operator would."""
    distances = Random(rng.random())  # how often it is drawn from depends on timing
    rewound = 0
    with ExitStack() as claims:
        for slot in stage.consumers:
            claims.enter_context(slot.claim)
        stopped = [slot for slot in stage.consumers if slot.stop()]
        deadline = time.monotonic() + _EMPTY_GROUP_SECONDS
        while time.monotonic() < deadline:
            with suppress(KafkaException):
                rewound = stage.topics.rewind(lambda: distances.randint(200, 1000))
                break
            stage.sleep(0.5)
        if rewound:
            stage.injected("group: offsets rewound", f"{rewound} messages")
        for slot in stopped:
            slot.start()
    return rewound > 0
