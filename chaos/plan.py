"""Describes one run of the campaign."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

SOURCE = Path(__file__).resolve().parent.parent

# With "awaited", the run goes on until the audit has marked every vanished order, and mended what a fault had hidden.
Audit = Literal["off", "on", "awaited"]


@dataclass(frozen=True)
class Plan:
    seed: int
    seconds: float  # of trading and faults; longer if some fault has not had its turn by then
    steps_per_second: int
    faults: int = 0  # it also goes on until so many have struck
    replicated: bool = False  # three brokers, not one
    calm: float = 1  # scales the pauses between faults that are not cheap, and the servers' freezes
    sweep: bool = True
    audit: Audit = "off"
    finale: bool = True  # both servers are killed once more, after all other faults
    source: Path = SOURCE  # where the programs' code comes from
