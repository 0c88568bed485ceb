"""Defines each finance figure, once. The views and `wdtsync close` both build their SQL from these definitions.

In every expression, `d` is a document and `l` is one of its lines. docs/reference/figures.md says the same in words.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from schemas.declaration import Stream
from schemas.editions import ENTERPRISE, Edition
from schemas.generator.structure import prefixed
from schemas.views.orders import SHIPPED, OrderRules
from schemas.views.terms import TERMS

NOT_COUNTED = "not_counted"
_IS_DELETED = "d.deleted_at IS NOT NULL"


@dataclass(frozen=True, eq=False)
class Source:
    """A kind of document, and what each one adds to the figures."""

    stream: Stream
    time: str  # the column that decides its day
    left_out: Mapping[str, str]  # the condition for each reason not to count a document
    of_line: Mapping[str, str]  # what a line adds to each figure
    of_header: Mapping[str, str]  # what a document adds to each figure. If empty, that is the sum of its lines.
    units: Mapping[str, str]  # quantities of a line, which only add up within a SKU
    also_needs: tuple[Stream, ...] = ()

    @property
    def name(self) -> str:
        return self.stream.name

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.name, *(stream.name for stream in self.also_needs))

    @property
    def figures(self) -> list[str]:
        return list(self.of_line)

    @property
    def headers(self) -> str:
        return f"{prefixed(self.stream.table)} d"

    @property
    def lines(self) -> str:
        key = self.stream.key
        return f"{self.headers} STRAIGHT_JOIN {prefixed(self.stream.line_table)} l ON l.{key} = d.{key}"

    @cached_property
    def why_left_out(self) -> str:
        """Returns the first reason that applies to the document, or NULL if it counts."""
        return f"CASE {' '.join(f'WHEN {applies} THEN {why!r}' for why, applies in self.left_out.items())} END"

    @property
    def counts(self) -> str:
        return f"{self.why_left_out} IS NULL"

    @property
    def own_lines(self) -> str:
        """Returns the FROM and WHERE of a subquery over the document's lines."""
        return f"FROM {prefixed(self.stream.line_table)} l WHERE l.{self.stream.key} = d.{self.stream.key}"

    def total(self, figure: str) -> str:
        return f"COALESCE(SUM({self.of_line[figure]}), 0)"

    def sum_of_lines(self, figure: str) -> str:
        return f"(SELECT {self.total(figure)} {self.own_lines})"

    def of_document(self, figure: str) -> str:
        return f"COALESCE({self.of_header[figure]}, 0)" if self.of_header else self.sum_of_lines(figure)


class Rules:
    """The definitions, in one edition's columns and codes. Each amount is rounded to four places before any sum."""

    def __init__(self, edition: Edition) -> None:
        self.terms = terms = TERMS[edition.name]
        self.orders = orders = OrderRules(terms)
        streams = edition.streams
        self.sales = Source(
            streams["trades"],
            "pay_time",
            left_out=orders.ways_to_end("d") | {NOT_COUNTED: orders.is_replacement("d")},
            of_line={"sales": _price(terms.sold_postage)},
            of_header={"sales": "ROUND(d.receivable, 4)"},
            units={"sold_units": terms.sold_units},
        )
        self.shipments = Source(
            streams["stockouts"],
            "consign_time",
            left_out={
                "deleted": _IS_DELETED,
                "cancelled": "d.status = 5",
                NOT_COUNTED: f"(d.status >= {SHIPPED}) IS NOT TRUE",
            },
            of_line={
                "shipped_sales": f"IF({orders.is_replacement('d')}, 0, {_price(terms.shipped_postage)})",
                "cost": "ROUND(l.cost_price * l.goods_count, 4)",
            },
            of_header={},
            units={"shipped_units": "l.goods_count"},
        )
        self.moves_money = f"({terms.is_paid_back} OR {terms.is_extra_payment})"  # of a refund
        self.settlements = Source(
            streams["refunds"],
            terms.settled_at,
            left_out={
                "deleted": _IS_DELETED,
                "cancelled": f"d.{streams['refunds'].status} = 10",
                NOT_COUNTED: f"({terms.is_settled} AND {self.moves_money}) IS NOT TRUE",
                # That sale has left the figures already.
                "order_cancelled": f"{terms.is_paid_back} AND {orders.of_refunded_order('d', orders.has_ended('o'))}",
            },
            of_line=self._by_direction(terms.refunded_line, terms.extra_payment_of_line),
            of_header=self._by_direction("d.actual_refund_amount", terms.extra_payment),
            units={},
            also_needs=(streams["trades"],),
        )
        self.returned_goods = Source(
            streams["returns"],
            "check_time",
            left_out={
                "deleted": _IS_DELETED,
                "cancelled": "d.status = 10",
                NOT_COUNTED: f"({terms.is_received}) IS NOT TRUE",
            },
            of_line={"returned_cost": f"ROUND({terms.returned_cost}, 4)"},
            of_header={},
            units={"returned_units": terms.returned_units},
        )
        self.sources = (self.sales, self.shipments, self.settlements, self.returned_goods)

    def source(self, stream: str) -> Source:
        return next(one for one in self.sources if one.name == stream)

    def sources_among(self, streams: Collection[str]) -> list[Source]:
        """Returns the sources that need no stream but these."""
        return [source for source in self.sources if all(name in streams for name in source.needs)]

    def _by_direction(self, paid_back: str, received: str) -> dict[str, str]:
        """Tells money that went out from money that came in by the kind of refund, since its sign is not confirmed."""
        return {
            "refunds": f"IF({self.terms.is_paid_back}, ROUND(ABS({paid_back}), 4), 0)",
            "extra_payments": f"IF({self.terms.is_extra_payment}, ROUND(ABS({received}), 4), 0)",
        }


def _price(postage: str) -> str:
    return f"ROUND(COALESCE(l.share_amount, 0) + COALESCE({postage}, 0), 4)"


@cache
def rules_of(edition: Edition) -> Rules:
    return Rules(edition)


# What follows is the same in every edition.
_SOURCES = rules_of(ENTERPRISE).sources
STREAMS = tuple(source.name for source in _SOURCES)
NEEDS_OF = {figure: source.needs for source in _SOURCES for figure in source.figures}  # the streams, by figure
NEEDS_OF_UNITS = {name: source.needs for source in _SOURCES for name in source.units}
WAYS_TO_BE_LEFT_OUT = tuple(dict.fromkeys(why for source in _SOURCES for why in source.left_out))
# The figures that follow from the others, each with the sign of its terms.
DERIVED = {
    "net_sales": {"sales": 1, "refunds": -1},
    "gross_margin": {"sales": 1, "refunds": -1, "cost": -1, "returned_cost": 1},
}
