"""Delays Kafka's replies, or drops their connection."""

import time
from random import Random

from chaos.kafka_relay import Api, Trap
from chaos.stage import Stage

_PATIENCE_SECONDS = 2
# The programs wait 5 s for an admin reply, and librdkafka takes up to a second more to notice.
_LATE = (6, 7.5)
# What the programs judge by comes up more often.
_QUESTIONS = {Api.ListOffsets: 4, Api.OffsetFetch: 2, Api.Metadata: 2, Api.DescribeGroups: 2, Api.FindCoordinator: 1}
_TRAFFIC = {Api.Produce: 3, Api.OffsetCommit: 3, Api.Fetch: 2, Api.Heartbeat: 1}


def late_admin_reply(stage: Stage, rng: Random) -> bool:
    return _spoil(stage, [_trap(stage, rng, api, rng.uniform(*_LATE)) for api in _draw(rng, _QUESTIONS, 1)])


def dropped_admin_replies(stage: Stage, rng: Random) -> bool:
    return _spoil(stage, [_trap(stage, rng, api, None) for api in _draw(rng, _QUESTIONS, 3)])


def dropped_traffic_replies(stage: Stage, rng: Random) -> bool:
    """Drops replies after the broker has done what was asked, so that the client cannot know that it has."""
    return _spoil(stage, [_trap(stage, rng, api, None) for api in _draw(rng, _TRAFFIC, 2)])


def _draw(rng: Random, weights: dict[Api, int], count: int) -> list[Api]:
    return sorted(set(rng.choices(list(weights), list(weights.values()), k=count)))


def _trap(stage: Stage, rng: Random, api: Api, late_by: float | None) -> Trap:
    slots = [*stage.consumers, *stage.pollers, *stage.one_shots]
    # `status` asks the most and decides nothing, so it would draw the faults away from those that do.
    if api is Api.DescribeGroups or rng.random() < 0.2:
        slots.append(stage.status)
    # A consumer's loss check asks these several times in a row, and believes each answer in a different way.
    spares = rng.randint(0, 2) if api in (Api.ListOffsets, Api.Metadata) else 0
    return Trap(api, late_by, {slot.name for slot in slots}, spares)


def _spoil(stage: Stage, traps: list[Trap]) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with stage.brokers.traps.laid(traps):
        for trap in traps:
            trap.sprung.wait(max(0, deadline - time.monotonic()))
    sprung = [trap for trap in traps if trap.sprung.is_set()]
    for trap in sprung:
        stage.injected(f"kafka: {trap.api.name} reply {'late' if trap.late_by else 'dropped'}", f"to {trap.client}")
    return bool(sprung)
