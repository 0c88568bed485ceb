"""Holds one value of each figure. `schemas/views/figures.py` defines how they are worked out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from schemas.views.figures import DERIVED, NEEDS_OF
from schemas.views.figures import STREAMS as STREAMS

ZERO = Decimal("0.0000")
FIGURES = (*NEEDS_OF, *DERIVED)
NEEDS = {
    figure: tuple(name for name in STREAMS if any(name in NEEDS_OF[term] for term in terms))
    for figure, terms in ({figure: {figure: 1} for figure in NEEDS_OF} | DERIVED).items()
}


@dataclass(frozen=True, slots=True)
class Figures:
    """An amount for each figure, or None if a stream that it needs is off."""

    sales: Decimal | None = None
    shipped_sales: Decimal | None = None
    cost: Decimal | None = None
    refunds: Decimal | None = None
    extra_payments: Decimal | None = None
    returned_cost: Decimal | None = None
    net_sales: Decimal | None = None
    gross_margin: Decimal | None = None

    @classmethod
    def of(cls, amounts: Mapping[str, Decimal], derived: Iterable[str] = DERIVED) -> "Figures":
        """Takes the amounts that are known, and works out those of `derived` that they allow."""
        following = {
            name: sum((sign * amounts[term] for term, sign in DERIVED[name].items()), ZERO)
            for name in derived
            if DERIVED[name].keys() <= amounts.keys()
        }
        return cls(**amounts, **following)

    @property
    def amounts(self) -> dict[str, Decimal]:
        """Returns the known figures that come straight from documents."""
        return {name: amount for name in NEEDS_OF if (amount := getattr(self, name)) is not None}

    def as_dict(self) -> dict[str, Decimal | None]:
        return {name: getattr(self, name) for name in FIGURES}
