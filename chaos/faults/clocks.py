"""Makes the ERP's clock jump."""

from random import Random

from chaos.stage import SKEWS, SWEEP_DELAY, Stage

_LEAST_JUMP = 3


def clock_jumps_ahead(stage: Stage, rng: Random) -> bool:
    seconds = min(rng.uniform(_LEAST_JUMP, 30), max(SKEWS) - stage.erp.quirks.seconds_ahead)
    if struck := seconds >= _LEAST_JUMP and stage.workload.move_clock(seconds):
        stage.injected("ERP: clock jumps ahead", f"{seconds:.0f} s")
    return struck


def clock_jumps_back(stage: Stage, rng: Random) -> bool:
    """Sets the ERP's clock back, so that new rows fall behind the live cursor."""
    seconds = min(rng.uniform(_LEAST_JUMP, 8), stage.erp.quirks.seconds_ahead - min(SKEWS))
    if struck := seconds >= _LEAST_JUMP and stage.workload.move_clock(-seconds):
        stage.injected("ERP: clock jumps back", f"{seconds:.0f} s")
    return struck


def clock_is_an_hour_ahead(stage: Stage, rng: Random) -> bool:
    """Sets the clock an hour ahead for a while. No order changes then, since it could not be read for an hour."""
    with stage.workload.paused():
        return _ahead_for_a_while(stage, rng, 3600, "ERP: clock an hour ahead, then right")


def clock_is_ahead_beyond_the_sweep(stage: Stage, rng: Random) -> bool:
    """Sets the clock ahead by more than the sweep delay for a while. Orders go on changing, so times repeat."""
    seconds = SWEEP_DELAY + rng.uniform(3, 10)
    return _ahead_for_a_while(stage, rng, seconds, "ERP: clock ahead beyond the sweep delay, then right")


def _ahead_for_a_while(stage: Stage, rng: Random, seconds: float, name: str) -> bool:
    quirks, lasting = stage.erp.quirks, rng.uniform(3, 6)
    quirks.seconds_ahead += seconds
    try:
        stage.injected(name, f"{seconds:.0f} s for {lasting:.0f} s")
        stage.sleep(lasting)
    finally:
        quirks.seconds_ahead -= seconds
    return True
