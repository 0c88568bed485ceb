"""Kills and freezes pollers, consumers and the backfill."""

import signal
from random import Random

from chaos.relay import Moment
from chaos.slot import Slot
from chaos.stage import Stage

# Past the group's session (10 s), the lease (12 s) and MySQL's idle limit (15 s): it wakes up replaced.
_LONG_FREEZE = (13, 18)
_SHORT_FREEZE = (1, 5)


def kill_poller(stage: Stage, rng: Random) -> bool:
    return _kill(stage, rng, leading_poller(stage), "poller: kill -9")


def freeze_poller(stage: Stage, rng: Random) -> bool:
    return _freeze(stage, leading_poller(stage), "poller: SIGSTOP", rng.uniform(*_LONG_FREEZE))


def kill_backfill(stage: Stage, rng: Random) -> bool:
    return _kill(stage, rng, stage.backfill, "backfill: kill -9")


def freeze_backfill(stage: Stage, rng: Random) -> bool:
    """Freezes the backfill, so that it wakes up with pages that the live poller has since overtaken."""
    return _freeze(stage, stage.backfill, "backfill: SIGSTOP", rng.uniform(*_SHORT_FREEZE))


def kill_consumer(stage: Stage, rng: Random) -> bool:
    return _kill(stage, rng, running_consumer(stage, rng), "consumer: kill -9")


def kill_consumer_before_its_commit(stage: Stage, rng: Random) -> bool:
    slot = running_consumer(stage, rng)
    with slot.claim:
        with slot.relay.holding(Moment.BEFORE_COMMIT, patience=5) as link:
            if not link:
                return False
            stage.sleep(1)  # time enough for an offset commit that wrongly does not wait for MySQL's
            if not slot.kill():
                return False
            link.cut()
        stage.injected("consumer: kill -9 before its COMMIT", slot.name)
        slot.start()
    return True


def freeze_consumer(stage: Stage, rng: Random) -> bool:
    """Freezes a consumer. If it has work, it is frozen inside a transaction, so that it keeps its locks."""
    slot = running_consumer(stage, rng)
    seconds = rng.uniform(*rng.choice([_SHORT_FREEZE, _LONG_FREEZE]))
    with slot.claim:
        with slot.relay.holding(Moment.BEFORE_WRITE, patience=2):
            frozen = slot.send(signal.SIGSTOP)
        return frozen and _thaw_after(stage, slot, "consumer: SIGSTOP", seconds)


def leading_poller(stage: Stage) -> Slot:
    """Returns the poller that last moved a cursor. A fault in the standby would prove little."""
    return max(stage.pollers, key=lambda slot: slot.relay.last_write)


def running_consumer(stage: Stage, rng: Random) -> Slot:
    return rng.choice([slot for slot in stage.consumers if slot.program] or stage.consumers)


def _kill(stage: Stage, rng: Random, slot: Slot, kind: str) -> bool:
    downtime = rng.uniform(0, 2)
    with slot.claim:
        if struck := slot.kill():
            stage.injected(kind, slot.name)
            stage.sleep(downtime)
            slot.start()
    return struck


def _freeze(stage: Stage, slot: Slot, kind: str, seconds: float) -> bool:
    with slot.claim:
        return slot.send(signal.SIGSTOP) and _thaw_after(stage, slot, kind, seconds)


def _thaw_after(stage: Stage, slot: Slot, kind: str, seconds: float) -> bool:
    stage.injected(kind, f"{slot.name} for {seconds:.0f} s")
    stage.sleep(seconds)
    return slot.send(signal.SIGCONT)
