"""Defines the views for finance: the figures by document, by shop and day, and by SKU.

MySQL cannot use an index on a time for a condition on its date, nor carry a condition into a grouped view. So each view
starts from a calendar, and works out the figures of each day that the query's conditions leave.
"""

from collections.abc import Collection, Mapping, Sequence

from schemas.editions import Edition
from schemas.generator.structure import prefixed
from schemas.streams.shops import SHOPS
from schemas.views.figures import DERIVED, NEEDS_OF, NEEDS_OF_UNITS, Source, rules_of
from schemas.views.orders import ORDERS

_FIRST_DAY = "2000-01-01"
_DIGITS = (40, 30, 30)  # of the count of days since then, which so reaches the year 2098
_NEEDS = NEEDS_OF_UNITS | NEEDS_OF
_SHOP = {"shop_no": "d.shop_no"}
SKU_NAMES = ("goods_name", "spec_name")

Columns = dict[str, str]  # each one's expression, by its name


def views(installed: Collection[str], edition: Edition) -> dict[str, str]:
    sources = rules_of(edition).sources_among(installed)
    documents = " UNION ALL ".join(map(_documents, sources))
    lines = " UNION ALL ".join(select for source in sources for select in _lines(source))
    shop = {"shop_no": "e.shop_no", "shop_name": shop_name("e.shop_no")}
    of_document = {name: f"e.{name}" for name in ("stream", "document_id", "number", "booked_at")} | shop
    of_sku = {"spec_no": "e.spec_no"} | {name: sku_name(name, sources) for name in SKU_NAMES}
    return {
        "v_finance_by_document": _view(of_document, _figures(sources, NEEDS_OF, "e.{}"), documents, ""),
        "v_finance_by_shop": _view(shop, _figures(sources, NEEDS_OF, "SUM(e.{})"), documents, "e.shop_no"),
        "v_finance_by_sku": _view(shop | of_sku, _figures(sources, _NEEDS, "SUM(e.{})"), lines, "e.shop_no, e.spec_no"),
    }


def shop_name(shop_no: str) -> str:
    """Returns today's name of a shop. Until the poller has read the shops, that is the name on its latest order."""
    listed = f"SELECT {SHOPS.label} FROM {prefixed(SHOPS.table)} WHERE {SHOPS.key} = {shop_no}"
    latest = f"SELECT shop_name FROM {ORDERS} WHERE shop_no = {shop_no} ORDER BY shop_no DESC, trade_time DESC LIMIT 1"
    return f"COALESCE(({listed}), ({latest}))"


def sku_name(column: str, sources: Sequence[Source]) -> str:
    """Returns a name of the SKU `e.spec_no`, from the latest document that has it."""
    latest = (
        f"(SELECT {column} FROM {prefixed(source.stream.line_table)} WHERE spec_no = e.spec_no "
        f"ORDER BY spec_no DESC, {source.stream.key} DESC LIMIT 1)"
        for source in sources
    )
    return f"COALESCE({', '.join(latest)})"


def _view(keys: Columns, figures: Columns, entries: str, group: str) -> str:
    derived = {
        name: " ".join(f"{'+' if sign > 0 else '-'} f.{term}" for term, sign in terms.items()).removeprefix("+ ")
        for name, terms in DERIVED.items()
    }
    of_day = f"SELECT {_listed(keys | figures)} FROM ({entries}) e{f' GROUP BY {group}' if group else ''}"
    columns = {"day": "calendar.day"} | {name: f"f.{name}" for name in keys | figures} | derived
    return f"SELECT {_listed(columns)}\nFROM ({_calendar()}) calendar,\nLATERAL ({of_day}) f"


def _figures(sources: Sequence[Source], wanted: Mapping[str, tuple[str, ...]], form: str) -> Columns:
    """Gives NULL for a figure whose stream is not installed, or has been turned off since."""
    served = {source.needs for source in sources}
    return {
        name: f"IF({_is_on(needs)}, {form.format(name)}, NULL)" if needs in served else "CAST(NULL AS DECIMAL(19,4))"
        for name, needs in wanted.items()
    }


def _is_on(streams: Sequence[str]) -> str:
    names = ", ".join(map(repr, streams))
    return f"(SELECT COUNT(*) = 0 FROM {prefixed('sync_stream')} WHERE stream IN ({names}) AND NOT enabled)"


def _documents(source: Source) -> str:
    stream = source.stream
    keys = {"stream": repr(source.name), "document_id": f"d.{stream.key}", "number": f"d.{stream.number}"}
    amounts = dict.fromkeys(NEEDS_OF, "0") | {name: source.of_document(name) for name in source.figures}
    return _of_day(source, keys | {"booked_at": f"d.{source.time}"} | amounts, source.headers)


def _lines(source: Source) -> list[str]:
    """Selects the lines, and with no SKU, whatever a document has beyond the sum of its lines."""
    zeros = dict.fromkeys(_NEEDS, "0")
    amounts = {name: f"COALESCE({value}, 0)" for name, value in {**source.of_line, **source.units}.items()}
    selects = [_of_day(source, {"spec_no": "l.spec_no"} | zeros | amounts, source.lines)]
    if rest := {name: f"{source.of_document(name)} - {source.sum_of_lines(name)}" for name in source.of_header}:
        is_left = " OR ".join(f"{name} <> 0" for name in rest)
        selects.append(f"{_of_day(source, {'spec_no': 'NULL'} | zeros | rest, source.headers)} HAVING {is_left}")
    return selects


def _of_day(source: Source, columns: Columns, tables: str) -> str:
    # MySQL uses an index for a range whose ends come from a joined table, but not from an outer query.
    return (
        f"\nSELECT {_listed(_SHOP | columns)} FROM (SELECT calendar.day) today STRAIGHT_JOIN {tables} "
        f"WHERE d.{source.time} >= today.day AND d.{source.time} < today.day + INTERVAL 1 DAY "
        f"AND {_is_on(source.needs)} AND {source.counts}"
    )


def _calendar() -> str:
    count, tables = "0", []
    for place, base in enumerate(_DIGITS):
        count = f"({count}) * {base} + digit{place}.n"
        tables.append(f"({' UNION ALL '.join(f'SELECT {n} AS n' for n in range(base))}) digit{place}")
    return f"SELECT DATE '{_FIRST_DAY}' + INTERVAL {count} DAY AS day FROM {', '.join(tables)}"


def _listed(columns: Columns) -> str:
    return ", ".join(f"{value} AS {name}" for name, value in columns.items())
