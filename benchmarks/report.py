"""Writes the results as Markdown tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from benchmarks import race as names
from benchmarks.closing import EDITED, Closing
from benchmarks.copying import CHANGED, DELETED, DLT_BACKENDS, Copying
from benchmarks.live import Latency
from benchmarks.pages import Pages
from benchmarks.quiet import Calls
from benchmarks.race import Contender, Race
from benchmarks.scale import Scale
from benchmarks.stock import StockQueries
from benchmarks.virtual.runs import Run

Row = Sequence[str]


@dataclass
class Results:
    race: Race | None = None
    scale: Scale | None = None
    copying: list[Copying] = field(default_factory=list)  # by round
    closing: Closing | None = None
    pages: Pages | None = None
    stock: StockQueries | None = None
    # Each by the case that it was measured in.
    calls: dict[str, list[Calls]] = field(default_factory=dict)
    latency: dict[str, Latency] = field(default_factory=dict)
    reads_of_a_change: dict[str, float] = field(default_factory=dict)
    virtual: list[Run] = field(default_factory=list)


@dataclass(frozen=True)
class Figure:
    title: str
    values: Sequence[float]  # one, or one for each round
    form: str

    def row(self) -> Row:
        show, middle = self.form.format, median(self.values)
        spread = f" ({show(min(self.values))} to {show(max(self.values))})" if len(self.values) > 1 else ""
        return [self.title, show(middle) + spread]


def render(results: Results) -> str:
    figures = [*_figures(results), *(_of_copying(results.copying) if results.copying else ())]
    figures += [
        Figure(f"Reads of a copied row, when rows change {how}", [reads], "{:.1f}")
        for how, reads in results.reads_of_a_change.items()
    ]
    figures += _of_closing(results.closing) if results.closing else ()
    figures += _of_pages(results.pages) if results.pages else ()
    if stock := results.stock:
        figures += [
            Figure(f"{stock.rows:,} stock rows: {what}", [one], "{:.1f} s") for what, one in stock.seconds.items()
        ]
    parts = [_table(["Figure", "Measured"], [figure.row() for figure in figures])] if figures else []
    parts += [_by_paging(results.virtual)] if results.virtual else []
    if race := results.race:
        parts += [_rates(race, "From pages", names.FROM_PAGES), _rates(race, "From a backlog", names.FROM_BACKLOG)]
        parts += [_cpu_times(race)]
        parts += [f"{name} could not be run: {reason}" for name, reason in race.absent.items()]
    return "\n\n".join([*parts, "\n".join(f"- {detail}" for detail in _details(results))])


def _figures(results: Results) -> Iterator[Figure]:
    race, scale = results.race, results.scale
    for title, ours, other, form in [
        ("ERP pages to MySQL rows, against the recipe", names.PIPELINE, names.RECIPE, "{:.2f}x"),
        ("The same, against dlt", names.PIPELINE, names.DLT, "{:.2f}x"),
        ("The same, against dlt, tuned", names.PIPELINE, names.DLT_TUNED, "{:.2f}x"),
        ("Without LOAD DATA, against the recipe", names.PIPELINE_WITHOUT_LOADS, names.RECIPE, "{:.2f}x"),
        ("Without LOAD DATA, against dlt, tuned", names.PIPELINE_WITHOUT_LOADS, names.DLT_TUNED, "{:.2f}x"),
        ("Draining a backlog with history off, as a share of the limit", names.DRAIN, names.LIMIT, "{:.0%}"),
        ("The same, against Debezium's sink", names.DRAIN, names.DEBEZIUM, "{:.2f}x"),
        ("Without LOAD DATA, as a share of the limit", names.DRAIN_WITHOUT_LOADS, names.LIMIT, "{:.0%}"),
        ("Without LOAD DATA, against Debezium's sink", names.DRAIN_WITHOUT_LOADS, names.DEBEZIUM, "{:.2f}x"),
        ("Time to drain with history on, against off", names.DRAIN, names.HISTORY, "{:.2f}x"),
        ("Draining with history on, against Debezium's sink", names.HISTORY, names.DEBEZIUM, "{:.2f}x"),
        ("A replay of orders that are right, against first landing them", names.REPLAY, names.HISTORY, "{:.2f}x"),
    ]:
        if race and other.name in race.turns:
            yield Figure(title, race.ratios(ours, other), form)
    for case, latency in results.latency.items():
        yield Figure(f"From an edit to its row, p99, {case}", [latency.p99], "{:.1f} s")
        for command in ("poller", "consumer"):
            yield Figure(f"Peak memory of the {command}, {case}", [latency.peak_mb[command]], "{:.0f} MB")
    for case, days in results.calls.items():
        for day in days:
            title = f"Calls for a day of {day.orders:,} orders, against the fewest, {case}"
            yield Figure(title, [day.made / day.fewest], "{:.2f}x")
    peaks = [turn.peak_mb for turns in (race.turns.values() if race else ()) for turn in turns]
    peaks += [{"poller": scale.poller_mb, "consumer": scale.consumer_mb}] if scale else []
    for command in ("poller", "consumer") if peaks else ():
        peak = max(one.get(command, 0) for one in peaks)
        yield Figure(f"Peak memory of the {command}", [peak], "{:.0f} MB")
    if scale:
        for title, ratio in [
            ("in the poller's run", scale.poller_in_the_run),
            ("in the consumer's run", scale.consumer_in_the_run),
            ("in the tables", scale.consumer_in_the_tables),
        ]:
            yield Figure(f"Time per order with {scale.orders:,} {title}", [ratio], "{:.2f}x")


def _of_copying(rounds: Sequence[Copying]) -> Iterator[Figure]:
    yield Figure(f"Copying {rounds[0].rows:,} rows", [one.seconds for one in rounds], "{:.0f} s")
    for name in DLT_BACKENDS:
        raced = [one for one in rounds if name in one.dlt_seconds]
        yield Figure(f"The same by {name}", [one.dlt_seconds[name] for one in raced], "{:.0f} s")
        yield Figure(f"Copying, against {name}", [one.dlt_seconds[name] / one.seconds for one in raced], "{:.2f}x")
    yield Figure(f"Rows read after {CHANGED:,} changed", [one.read_after_changes for one in rounds], "{:,}")
    yield Figure(f"Rows fetched to find {DELETED} deletions", [one.fetched_for_deletions for one in rounds], "{:,}")
    yield Figure("Time to find them", [one.seconds_for_deletions for one in rounds], "{:.0f} s")
    for command in ("poller", "consumer"):
        yield Figure(f"Peak memory of the {command}, copying", [one.peak_mb[command] for one in rounds], "{:.0f} MB")


def _of_closing(closing: Closing) -> Iterator[Figure]:
    yield Figure(f"Closing a month of {closing.orders:,} orders", [closing.first_seconds], "{:.0f} s")
    yield Figure(f"Closing it again after {EDITED:,} changed", [closing.second_seconds], "{:.0f} s")
    yield Figure("Peak memory of closing", [closing.peak_mb], "{:.0f} MB")


def _of_pages(pages: Pages) -> Iterator[Figure]:
    for what, seconds in pages.seconds.items():
        yield Figure(f"The console with {pages.orders:,} orders: {what}", seconds, "{:.2f} s")
    yield Figure("The console's preview of that month", [pages.preview_seconds], "{:.0f} s")


def _by_paging(runs: Sequence[Run]) -> str:
    pagings = sorted({run.paging for run in runs}, reverse=True)
    cells = {(title, run.paging): text for run in runs for title, text in run.figures.items()}
    titles = dict.fromkeys(title for title, _ in cells)
    rows = [[title, *(cells.get((title, paging), "") for paging in pagings)] for title in titles]
    return _table(["On a virtual clock", *map(str.capitalize, pagings)], rows)


def _rates(race: Race, heading: str, contenders: Sequence[Contender]) -> str:
    rows = [
        [
            one.name,
            *(f"{race.rate_of_load(one, load):,.0f}" for load in (0, 1)),
            Figure("", race.rates(one), "{:,.0f}").row()[1],
            f"{race.turns[one.name][-1].stale_lines:,}",
        ]
        for one in contenders
        if one.name in race.turns
    ]
    return _table([f"{heading}, orders a second", "New", "Updated", "Both", "Stale lines"], rows)


def _cpu_times(race: Race) -> str:
    contenders = [names.DRAIN, names.HISTORY, names.REPLAY, names.PIPELINE]
    rows = [
        [process, *(f"{race.cpu_microseconds(one, process):,.0f}" for one in contenders)]
        for process in ("poller", "Kafka", "consumer", "MySQL")
    ]
    rows += [["Elapsed", *(f"{1e6 / median(race.rates(one)):,.0f}" for one in contenders)]]
    return _table(["Microseconds of CPU for each order", *(one.name for one in contenders)], rows)


def _details(results: Results) -> Iterator[str]:
    if race := results.race:
        off, on = (race.turns[one.name][-1].table_bytes / race.orders for one in (names.DRAIN, names.HISTORY))
        yield f"MySQL holds {off:,.0f} bytes an order, and history adds {(on - off) / 2:,.0f} a version."
    if scale := results.scale:
        yield f"Kafka holds {scale.kafka_bytes_an_order:,.0f} bytes a version."
    if closing := results.closing:
        first, second = closing.recorded_bytes
        yield (
            f"Closing: the month takes {closing.table_bytes / closing.orders:,.0f} bytes an order. "
            f"The first close recorded {first:,} bytes, and the second {second:,}."
        )
    for case, days in results.calls.items():
        yield f"Calls, {case}: " + ", ".join(f"{day.made} against {day.fewest}" for day in days) + "."
    for case, one in results.latency.items():
        yield (
            f"Latency, {case}: {one.changes:,} changes, median {one.median:.1f} s, "
            f"{one.calls_a_minute:.0f} calls a minute."
        )


def _table(headings: Row, rows: Sequence[Row]) -> str:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    lines = [headings, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
