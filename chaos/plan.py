"""Describes one run of the campaign."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sandbox.erp.catalogue import SHOPS
from sandbox.erp.contract import ALL_KINDS, KINDS, PRODUCT, STOCK, Kind

SOURCE = Path(__file__).resolve().parent.parent

# With "awaited", the run goes on until the audit has marked every vanished order, and mended what a fault had hidden.
Audit = Literal["off", "on", "awaited"]


@dataclass(frozen=True)
class Plan:
    seed: int
    seconds: float  # of trading and faults; longer if some fault has not had its turn by then
    steps_per_second: int
    faults: int = 0  # it also goes on until so many have struck
    versions: int = 0  # and until so many have landed, which takes longer on a busy machine
    replicated: bool = False  # three brokers, not one
    calm: float = 1  # scales the pauses between faults that are not cheap, and the servers' freezes
    sweep: bool = True
    audit: Audit = "off"
    finale: bool = True  # both servers are killed once more, after all other faults
    source: Path = SOURCE  # where the programs' code comes from
    all_streams: bool = False  # the simulated company trades, and the run ends with `wdtsync close`
    two_accounts: bool = False  # the same programs also serve an account of the Flagship edition

    @property
    def shop_to_hide(self) -> str:
        """Returns the one shop that a fault may hide, so that the others are checked in full."""
        return SHOPS[self.seed % len(SHOPS)].shop_no

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return ALL_KINDS if self.all_streams else KINDS

    @property
    def versioned(self) -> tuple[Kind, ...]:
        """Returns the kinds whose every version is checked. The others are compared with the ERP only at the end."""
        return tuple(kind for kind in self.kinds if kind not in (PRODUCT, STOCK))
