"""Pollers, consumers and the backfill are killed and frozen."""

import signal
from random import Random

from chaos.relay import Moment
from chaos.seat import Seat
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
    """It wakes up with pages that the live poller has since overtaken."""
    return _freeze(stage, stage.backfill, "backfill: SIGSTOP", rng.uniform(*_SHORT_FREEZE))


def kill_consumer(stage: Stage, rng: Random) -> bool:
    return _kill(stage, rng, running_consumer(stage, rng), "consumer: kill -9")


def kill_consumer_before_its_commit(stage: Stage, rng: Random) -> bool:
    seat = running_consumer(stage, rng)
    with seat.claim:
        with seat.relay.holding(Moment.BEFORE_COMMIT, patience=5) as link:
            if not link:
                return False
            stage.sleep(1)  # time enough for an offset commit that wrongly does not wait for MySQL's
            if not seat.kill():
                return False
            link.cut()
        stage.injected("consumer: kill -9 before its COMMIT", seat.name)
        seat.start()
    return True


def freeze_consumer(stage: Stage, rng: Random) -> bool:
    """In mid-transaction when it has work, so that it keeps its locks."""
    seat = running_consumer(stage, rng)
    seconds = rng.uniform(*rng.choice([_SHORT_FREEZE, _LONG_FREEZE]))
    with seat.claim:
        with seat.relay.holding(Moment.BEFORE_WRITE, patience=2):
            frozen = seat.send(signal.SIGSTOP)
        return frozen and _thaw_after(stage, seat, "consumer: SIGSTOP", seconds)


def leading_poller(stage: Stage) -> Seat:
    """The one that last moved a cursor: striking the standby would prove little."""
    return max(stage.pollers, key=lambda seat: seat.relay.last_write)


def running_consumer(stage: Stage, rng: Random) -> Seat:
    return rng.choice([seat for seat in stage.consumers if seat.program] or stage.consumers)


def _kill(stage: Stage, rng: Random, seat: Seat, kind: str) -> bool:
    downtime = rng.uniform(0, 2)
    with seat.claim:
        if struck := seat.kill():
            stage.injected(kind, seat.name)
            stage.sleep(downtime)
            seat.start()
    return struck


def _freeze(stage: Stage, seat: Seat, kind: str, seconds: float) -> bool:
    with seat.claim:
        return seat.send(signal.SIGSTOP) and _thaw_after(stage, seat, kind, seconds)


def _thaw_after(stage: Stage, seat: Seat, kind: str, seconds: float) -> bool:
    stage.injected(kind, f"{seat.name} for {seconds:.0f} s")
    stage.sleep(seconds)
    return seat.send(signal.SIGCONT)
