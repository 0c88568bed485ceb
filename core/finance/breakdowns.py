"""Adds up a period's figures by shop and day, and by SKU."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from core.finance.blocks import Entries
from core.finance.figures import ZERO, Figures
from core.finance.scope import Scope
from schemas.views.figures import NEEDS_OF_UNITS, Source
from schemas.views.finance import SKU_NAMES, shop_name, sku_name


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


def summarise(scope: Scope, counted: Iterable[tuple[Source, Entries]]) -> Summary:
    """Adds up the very entries that are recorded, so that they always explain the totals."""
    zeros, documents = dict.fromkeys(_figures(scope), ZERO), {source.name: 0 for source in scope.sources}
    sums = defaultdict[tuple[str, str], dict[str, Decimal]](zeros.copy)
    for source, entries in counted:
        by_day = defaultdict(list)
        for _, shop_no, time, amounts in filter(None, entries.values()):
            by_day[time[:10], shop_no or ""].append(amounts.split())
        for day_and_shop, rows in by_day.items():
            documents[source.name] += len(rows)
            for name, column in zip(source.figures, zip(*rows, strict=True), strict=True):
                sums[day_and_shop][name] += sum(map(Decimal, column))
    names = {code: _shop_name(scope, code) for code in {shop_no for _, shop_no in sums}}
    days = [
        ShopDay(date.fromisoformat(day), shop_no or None, names[shop_no], Figures.of(amounts))
        for (day, shop_no), amounts in sorted(sums.items())
    ]
    totals = {name: sum((amounts[name] for amounts in sums.values()), ZERO) for name in zeros}
    return Summary(Figures.of(totals), documents, days)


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
            yield Sku._make([spec_no, goods_name, spec_name, *map(counts.get, NEEDS_OF_UNITS), Figures.of(amounts)])
    if any(rest.values()) or any(units_without_sku.values()):
        yield Sku._make([None, None, None, *map(units_without_sku.get, NEEDS_OF_UNITS), Figures.of(rest)])


def _figures(scope: Scope) -> list[str]:
    return [name for source in scope.sources for name in source.figures]


def _shop_name(scope: Scope, shop_no: str) -> str | None:
    [(name,)] = scope.rows(f"SELECT {shop_name('%(shop_no)s')}", shop_no=shop_no)
    return str(name) if name else None


def _by_sku(scope: Scope, columns: list[str]) -> str:
    def of_source(source: Source) -> str:
        return (
            f"SELECT l.spec_no, {_sums(columns, {**source.of_line, **source.units})} "
            f"FROM {source.lines} WHERE {scope.counts(source)} GROUP BY l.spec_no"
        )

    names = ", ".join(sku_name(name, scope.sources) for name in SKU_NAMES)
    return (
        f"SELECT spec_no, {names}, {', '.join(f'SUM({name})' for name in columns)} "
        f"FROM ({' UNION ALL '.join(map(of_source, scope.sources))}) e GROUP BY spec_no ORDER BY spec_no"
    )


def _sums(columns: list[str], values: dict[str, str]) -> str:
    """Lists the sum of each of `values`, and zero for the columns that belong to other sources."""
    return ", ".join(
        f"COALESCE(SUM({values[name]}), {ZERO}) AS {name}" if name in values else f"{ZERO} AS {name}"
        for name in columns
    )
