"""Adds up a period's figures by shop and day, and by SKU."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from core.finance.figures import ZERO, Figures
from core.finance.scope import Scope
from schemas.views.figures import SOURCE_OF_UNITS, Source
from schemas.views.finance import shop_name


class ShopDay(NamedTuple):
    day: date
    shop_no: str | None
    shop_name: str | None
    figures: Figures


class Sku(NamedTuple):
    spec_no: str | None
    goods_name: str | None
    spec_name: str | None
    sold_units: Decimal | None
    shipped_units: Decimal | None
    returned_units: Decimal | None
    figures: Figures


class Summary(NamedTuple):
    totals: Figures
    documents: dict[str, int]  # how many were counted, by stream
    days: list[ShopDay]


def summarise(scope: Scope) -> Summary:
    figures, streams = _figures(scope), [source.name for source in scope.sources]
    totals, documents, days = dict.fromkeys(figures, ZERO), Counter(dict.fromkeys(streams, 0)), []
    for day, shop_no, shop, *sums in scope.rows(_by_shop_and_day(scope)) if streams else ():
        amounts = dict(zip(figures, sums, strict=False))
        days.append(ShopDay(day, shop_no, shop, Figures.of(amounts)))
        totals = {name: total + amounts[name] for name, total in totals.items()}
        documents.update(dict(zip(streams, map(int, sums[len(figures) :]), strict=True)))
    return Summary(Figures.of(totals), dict(documents), days)


def by_sku(scope: Scope, totals: Figures) -> Iterator[Sku]:
    """Yields a row for each SKU, and then one for the rest of the totals, unless that is nothing."""
    figures, units = _figures(scope), [name for source in scope.sources for name in source.units]
    rest, units_without_sku = totals.amounts, dict.fromkeys(units, ZERO)
    for spec_no, goods_name, spec_name, *sums in scope.rows(_by_sku(scope, [*figures, *units])) if figures else ():
        amounts = dict(zip(figures, sums, strict=False))
        counts = dict(zip(units, sums[len(figures) :], strict=True))
        if spec_no is None:
            units_without_sku = counts
        else:
            rest = {name: amount - amounts[name] for name, amount in rest.items()}
            yield Sku._make([spec_no, goods_name, spec_name, *map(counts.get, SOURCE_OF_UNITS), Figures.of(amounts)])
    if any(rest.values()) or any(units_without_sku.values()):
        yield Sku._make([None, None, None, *map(units_without_sku.get, SOURCE_OF_UNITS), Figures.of(rest)])


def _figures(scope: Scope) -> list[str]:
    return [name for source in scope.sources for name in source.figures]


def _by_shop_and_day(scope: Scope) -> str:
    columns = [*_figures(scope), *(f"{source.name}_count" for source in scope.sources)]

    def of_source(source: Source) -> str:
        values = {name: source.of_document(name) for name in source.figures} | {f"{source.name}_count": "1"}
        return (
            f"SELECT DATE(d.{source.time}) AS day, d.shop_no, MAX(d.shop_name) AS shop_name, {_sums(columns, values)} "
            f"FROM {source.headers} WHERE {scope.counts(source)} GROUP BY day, d.shop_no"
        )

    return (
        f"SELECT day, shop_no, {shop_name('MAX(e.shop_name)')}, {', '.join(f'SUM({name})' for name in columns)} "
        f"FROM ({' UNION ALL '.join(map(of_source, scope.sources))}) e GROUP BY day, shop_no ORDER BY day, shop_no"
    )


def _by_sku(scope: Scope, columns: list[str]) -> str:
    def of_source(source: Source) -> str:
        return (
            "SELECT l.spec_no, MAX(l.goods_name) AS goods_name, MAX(l.spec_name) AS spec_name, "
            f"{_sums(columns, {**source.of_line, **source.units})} "
            f"FROM {source.lines} WHERE {scope.counts(source)} GROUP BY l.spec_no"
        )

    return (
        f"SELECT spec_no, MAX(goods_name), MAX(spec_name), {', '.join(f'SUM({name})' for name in columns)} "
        f"FROM ({' UNION ALL '.join(map(of_source, scope.sources))}) e GROUP BY spec_no ORDER BY spec_no"
    )


def _sums(columns: list[str], values: dict[str, str]) -> str:
    """Lists the sum of each of `values`, and zero for the columns that belong to other sources."""
    return ", ".join(
        f"COALESCE(SUM({values[name]}), {ZERO}) AS {name}" if name in values else f"{ZERO} AS {name}"
        for name in columns
    )
