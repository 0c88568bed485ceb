"""What a verification found: the orders that differ, and each day's totals."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from core.model.orders import Row
from core.state.differences import Comparison, Rows, compared_columns, list_and_key
from core.times import Window, to_second
from producer.connections import Horizon
from schemas.declaration import DELETED_AT, Stream

Kind = Literal["missing", "stale", "different", "only_in_mysql", "unusable"]


class Detail(NamedTuple):
    line: int | None  # its key; None for the header
    field: str | None  # None for a whole row. For a line of any list but the first, the list's name comes before it.
    erp: str | None
    mysql: str | None


@dataclass(frozen=True)
class Finding:
    kind: Kind
    id: int | None
    number: str | None
    modified: str | None
    details: list[Detail] = field(default_factory=list)
    reason: str | None = None
    repaired: bool = False


@dataclass
class Total:
    orders: int = 0
    amount: Decimal = Decimal("0.0000")

    def add(self, other: "Total") -> None:
        self.orders += other.orders
        self.amount += other.amount


@dataclass
class Day:
    erp: Total = field(default_factory=Total)
    mysql: Total = field(default_factory=Total)
    in_flight: int = 0  # left out of both totals


@dataclass
class Tally:
    """The findings and daily totals of one stream."""

    stream: Stream
    since: int
    horizon: Horizon
    findings: list[Finding] = field(default_factory=list)
    days: dict[str, Day] = field(default_factory=lambda: defaultdict(Day))  # by the date of `modified`
    unproven: list[Window] = field(default_factory=list)
    unlisted: int = 0  # differences beyond `findings`

    @property
    def range(self) -> Window:
        return Window(self.since, self.horizon())

    @property
    def in_flight(self) -> int:
        return sum(day.in_flight for day in self.days.values())

    def blank(self) -> "Tally":
        return Tally(self.stream, self.since, self.horizon)

    def count(self, *, erp: Row | None = None, mysql: Row | None = None) -> None:
        for side, header in (("erp", erp), ("mysql", mysql)):
            if day := self._day_of(header):
                getattr(day, side).add(Total(1, Decimal((header or {}).get(self.stream.amount, 0))))

    def count_in_flight(self, header: Row) -> None:
        if day := self._day_of(header):
            day.in_flight += 1

    def add(self, other: "Tally") -> None:
        self.findings += other.findings
        self.unproven += other.unproven
        self.unlisted += other.unlisted
        for date, day in other.days.items():
            self.days[date].erp.add(day.erp)
            self.days[date].mysql.add(day.mysql)
            self.days[date].in_flight += day.in_flight

    def _day_of(self, header: Row | None) -> Day | None:
        """Returns None for an order that counts in no total: one outside the range, or one marked as deleted."""
        modified = header and DELETED_AT not in header and header[self.stream.time]
        return self.days[modified[:10]] if modified and to_second(modified) in self.range else None


def describe(compared: Comparison, *, repaired: bool) -> Finding:
    order, stored = compared.order, compared.stored
    modified = order.modified
    if stored.header is None and compared.expected.header:
        return Finding("missing", order.id, order.number, modified, repaired=repaired)
    kind: Kind = "stale" if stored.header and stored.header[order.stream.time] < modified else "different"
    reason = None if compared.expected.header else "its status no longer belongs in the tables"
    details = [] if reason else list(_details(order.stream, compared.expected, stored))
    return Finding(kind, order.id, order.number, modified, details, reason, repaired)


def _details(stream: Stream, expected: Rows, stored: Rows) -> Iterator[Detail]:
    yield from _changed(None, compared_columns(stream), expected.header or {}, stored.header or {})
    places = {line: list_and_key(stream, line) for line in expected.lines.keys() | stored.lines.keys()}
    for line, (lines, key) in sorted(places.items(), key=lambda item: (stream.lines.index(item[1][0]), item[1][1])):
        other_list = None if lines.name == stream.line_list else lines.name
        if line in expected.lines and line in stored.lines:
            columns = lines.columns | {"header_modified": "datetime"}
            for detail in _changed(key, columns, expected.lines[line], stored.lines[line]):
                yield detail._replace(field=f"{other_list}.{detail.field}") if other_list else detail
        else:
            yield Detail(key, other_list, *("present" if line in rows.lines else None for rows in (expected, stored)))


def _changed(line: int | None, columns: dict[str, str], expected: Row, stored: Row) -> Iterator[Detail]:
    for name, sql_type in columns.items():
        if expected.get(name) != stored.get(name):
            yield Detail(line, name, shown(expected.get(name), sql_type), shown(stored.get(name), sql_type))


def shown(value: Any, sql_type: str) -> str | None:
    """Returns a value for the report, but hides text: it may be a buyer's details, and reports get passed around."""
    if value is None:
        return None
    return str(value) if sql_type.startswith(("int", "bigint", "decimal", "datetime")) else "(text)"
