"""Defines each finance figure, once. The views and `wdtsync close` both build their SQL from these definitions.

In every expression, `d` is a document and `l` is one of its lines. docs/reference/figures.md says the same in words.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from schemas.declaration import Stream
from schemas.generator.structure import prefixed
from schemas.streams.refunds import REFUNDS
from schemas.streams.returns import RETURNS
from schemas.streams.stockouts import STOCKOUTS
from schemas.streams.trades import TRADES
from schemas.views.orders import SHIPPED, has_ended, is_replacement, of_refunded_order, ways_to_end

NOT_COUNTED = "not_counted"
RETURN_TYPES = (2, 3)  # of refunds: the buyer must send goods back
_PAID_BACK_TYPES, _EXTRA_PAYMENT = (1, 2, 4), 5
MONEY_TYPES = (*_PAID_BACK_TYPES, _EXTRA_PAYMENT)
IS_PAID_BACK = f"d.type IN {_PAID_BACK_TYPES}"
IS_SETTLED = "d.process_status IN (69, 71, 90)"
_IS_EXTRA_PAYMENT = f"d.type = {_EXTRA_PAYMENT}"
_IS_DELETED = "d.deleted_at IS NOT NULL"
_LINE_PRICE = "COALESCE(l.share_amount, 0) + COALESCE(l.share_post, 0)"
_LINE_COST = "ROUND(l.cost_price * l.goods_count, 4)"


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


def _by_direction(amount: str) -> dict[str, str]:
    """Tells money that went out from money that came in by the refund's type, since its sign is not confirmed."""
    return {
        "refunds": f"IF({IS_PAID_BACK}, ABS({amount}), 0)",
        "extra_payments": f"IF({_IS_EXTRA_PAYMENT}, ABS({amount}), 0)",
    }


SALES = Source(
    TRADES,
    "pay_time",
    left_out=ways_to_end("d") | {NOT_COUNTED: is_replacement("d")},
    of_line={"sales": _LINE_PRICE},
    of_header={"sales": "d.receivable"},
    units={"sold_units": "l.actual_num"},
)
SHIPMENTS = Source(
    STOCKOUTS,
    "consign_time",
    left_out={"deleted": _IS_DELETED, "cancelled": "d.status = 5", NOT_COUNTED: f"(d.status >= {SHIPPED}) IS NOT TRUE"},
    of_line={"shipped_sales": f"IF({is_replacement('d')}, 0, {_LINE_PRICE})", "cost": _LINE_COST},
    of_header={},
    units={"shipped_units": "l.goods_count"},
)
SETTLEMENTS = Source(
    REFUNDS,
    "finish_time",
    left_out={
        "deleted": _IS_DELETED,
        "cancelled": "d.process_status = 10",
        NOT_COUNTED: f"({IS_SETTLED} AND ({IS_PAID_BACK} OR {_IS_EXTRA_PAYMENT})) IS NOT TRUE",
        # That sale has left the figures already.
        "order_cancelled": f"{IS_PAID_BACK} AND {of_refunded_order('d', has_ended('o'))}",
    },
    of_line=_by_direction("l.refund_order_amount"),
    of_header=_by_direction("d.actual_refund_amount"),
    units={},
    also_needs=(TRADES,),
)
RETURNED_GOODS = Source(
    RETURNS,
    "check_time",
    left_out={"deleted": _IS_DELETED, "cancelled": "d.status = 10", NOT_COUNTED: "(d.status IN (60, 80)) IS NOT TRUE"},
    of_line={"returned_cost": _LINE_COST},
    of_header={},
    units={"returned_units": "l.goods_count"},
)
SOURCES = (SALES, SHIPMENTS, SETTLEMENTS, RETURNED_GOODS)

SOURCE_OF = {figure: source for source in SOURCES for figure in source.figures}
SOURCE_OF_UNITS = {name: source for source in SOURCES for name in source.units}
# The figures that follow from the others, each with the sign of its terms.
DERIVED = {
    "net_sales": {"sales": 1, "refunds": -1},
    "gross_margin": {"sales": 1, "refunds": -1, "cost": -1, "returned_cost": 1},
}


def sources_among(streams: Collection[str]) -> list[Source]:
    """Returns the sources that need no stream but these."""
    return [source for source in SOURCES if all(name in streams for name in source.needs)]
