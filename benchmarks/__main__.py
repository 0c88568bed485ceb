"""Runs the benchmarks, and writes their report: `make bench`."""

import json
import signal
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from benchmarks import chart, closing, copying, live, pages, polls, quiet, race, report, scale, stock
from benchmarks.loads import new_and_updated
from benchmarks.month import filled
from benchmarks.report import Results
from benchmarks.sites import FLUSHES, Servers, servers_in
from benchmarks.virtual.audit import Audit
from benchmarks.virtual.crowd import Crowd
from benchmarks.virtual.documents import Documents
from benchmarks.virtual.endurance import Endurance
from benchmarks.virtual.merges import Merges
from benchmarks.virtual.runs import Runner
from benchmarks.virtual.stage import Case, duration
from benchmarks.virtual.streams import Streams
from core.errors import Failure
from core.runtime.lifecycle import in_background
from sandbox.erp.quirks import Quirks
from sandbox.install import console

_VIRTUAL_PARTS = ["crowd", "streams", "documents", "endurance", "merges", "audit"]
_PARTS = ["race", "scale", "calls", "live", "accounts", "tables", "polls", "close", "console", "stock"]
_PARTS += _VIRTUAL_PARTS
_STOCK_ROWS = 100_000
_DAYS = [10_000, 50_000]
_ERPS = {"steady paging": Quirks(sort="id"), "shuffled ties": Quirks(sort="modified")}
_EDITIONS = ["enterprise", "flagship", "enterprise", "flagship", "enterprise"]
_LIVE_RUNS: dict[str, tuple[dict[str, str], list[str]]] = {
    "default settings": ({}, _EDITIONS[:1]),
    "quick polls": ({"WDTSYNC_POLL_INTERVAL": "3", "WDTSYNC_POLL_SETTLE": "1"}, _EDITIONS[:1]),
    "five accounts": ({}, _EDITIONS),
}
_LIVE_PARTS = {"live": ["default settings", "quick polls"], "accounts": ["default settings", "five accounts"]}


@dataclass(frozen=True)
class _VirtualOptions:
    crowd: int
    paging: str | None
    rates: Sequence[float]
    allowances: Sequence[int]
    days: int
    archived: int
    limit: float | None
    settings: dict[str, str]
    jobs: int
    real_time: bool


def _settings(_: click.Context, __: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if not (pair.startswith("WDTSYNC_") and "=" in pair)]:
        raise click.BadParameter(f"{wrong[0]} is not of the form WDTSYNC_NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs)


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice([*_PARTS, "virtual"]))
@click.option("--orders", type=click.IntRange(100), default=15_000, help="Of the race.")
@click.option("--crowd", type=click.IntRange(100), default=20_000, help="Orders in the crowded second.")
@click.option("--rows", type=click.IntRange(2000), default=1_000_000, help="Of the copied table.")
@click.option("--month", type=click.IntRange(1000), default=1_000_000, help="Orders in the month that is closed.")
@click.option("--rounds", type=click.IntRange(1), default=3)
@click.option("--minutes", type=click.FloatRange(0.1), default=5, help="Of each live run.")
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), default="build/bench")
@click.option("--rate", "rates", type=click.FloatRange(1), multiple=True, default=[40], help="For `endurance`.")
@click.option("--allowance", "allowances", type=click.IntRange(1), multiple=True, help="Audit's, for other runs.")
@click.option("--days", type=click.IntRange(2), default=62, help="That are backfilled and audited.")
@click.option("--archived", type=click.IntRange(0), default=31, help="With --allowance: the oldest so many days.")
@click.option("--paging", type=click.Choice(["steady", "shuffled"]), help="Virtual runs: only this way of paging.")
@click.option("--limit", type=click.FloatRange(1), metavar="MINUTES", help="Virtual runs: end after this long.")
@click.option("--set", "settings", multiple=True, callback=_settings, help="Virtual runs: WDTSYNC_NAME=VALUE.")
@click.option("--jobs", type=click.IntRange(1), default=2, help="Virtual runs: how many go side by side.")
@click.option("--real-time", is_flag=True, help="Virtual runs: skip no time, to check the clock.")
def main(
    parts: Sequence[str], orders: int, rows: int, month: int, rounds: int, minutes: float, output: Path, **more: Any
) -> None:
    """Run these parts, or all, and print the table. docs/concepts/performance.md has the method.

    `virtual` stands for the parts that run on a virtual clock, from `crowd` to `audit`.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too stops what we started
    parts, results = [*(parts or _PARTS), *(_VIRTUAL_PARTS if "virtual" in parts else ())], Results()
    output.mkdir(parents=True, exist_ok=True)
    try:
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="wdtsync-bench-"))
            servers = stack.enter_context(servers_in(Path(folder)))
            loads = new_and_updated(servers.folder, orders) if {"race", "scale"} & set(parts) else []
            for standing in race.run(servers, loads, rounds) if "race" in parts else ():
                results.race = standing
                (output / "performance.svg").write_text(chart.draw(standing), "utf-8")
            if "scale" in parts:
                console.print(f"{scale.TIMES} times the orders")
                results.scale = scale.run(servers, loads)
            if "polls" in parts:
                console.print("Polling copied tables for 45 minutes, beside the other parts")
                # It only counts, and mostly waits. Its own servers keep those counts from the other parts.
                own = stack.enter_context(servers_in(servers.folder / "polls"))
                polling = in_background(partial(polls.run, own))
            if "tables" in parts:
                console.print(f"Copying a table of {rows:,} rows")
                results.copying.extend(copying.run(servers, rows, rounds))
            if {"close", "console"} & set(parts):
                console.print(f"A month of {month:,} orders")
                with filled(servers, month) as site:
                    results.closing = closing.run(site, month) if "close" in parts else None
                    results.pages = pages.run(site, month) if "console" in parts else None
            if "stock" in parts:
                console.print("Stock at a day's end")
                results.stock = stock.run(servers, _STOCK_ROWS)
            if "calls" in parts:
                console.print("Calls for a quiet day")
                for case, quirks in _ERPS.items():
                    results.calls[case] = [quiet.read_a_day(servers, day, quirks) for day in _DAYS]
            if runs := {case: _LIVE_RUNS[case] for part in parts for case in _LIVE_PARTS.get(part, ())}:
                console.print(f"Live runs of {minutes:g} minutes, side by side")
                going = {
                    case: in_background(partial(live.latency, servers, 5, 60 * minutes, *runs[case])) for case in runs
                }
                results.latency = {case: run.result() for case, run in going.items()}
            if cases := _cases(parts, options := _VirtualOptions(**more)):
                # They commit many times faster than in real life, and would spend most of their time on the disk.
                with servers.without(*FLUSHES):
                    _run_virtual(servers, cases, options, output, results)
            if "polls" in parts:
                results.reads_of_a_change = polling.result()
    except Failure as failure:
        raise click.ClickException(str(failure)) from None
    finally:  # an hour's figures are not lost to a late failure
        (output / "results.json").write_text(json.dumps(asdict(results), indent=1), "utf-8")
        click.echo(report.render(results))


def _cases(parts: Sequence[str], options: _VirtualOptions) -> list[Case]:
    usual_audits = [
        Audit(2000, options.days, 0, paging="steady"),
        Audit(2000, options.days, options.days // 2, paging="shuffled"),
        Audit(12_000, options.days, options.days // 2, paging="shuffled"),
    ]
    by_part: dict[str, Sequence[Any]] = {
        "crowd": [Crowd(options.crowd)],
        "streams": [Streams(streams=10), Streams(shop_codes=50), Streams(warehouse_codes=12)],
        "documents": [Documents()],
        "endurance": [Endurance(rate) for rate in options.rates],
        "merges": [Merges()],
        "audit": [Audit(allowance, options.days, options.archived) for allowance in options.allowances] or usual_audits,
    }
    cases = [case for part in _VIRTUAL_PARTS if part in parts for case in by_part[part]]
    return [replace(case, minutes=options.limit or case.minutes) for case in cases]


def _run_virtual(servers: Servers, cases: list[Case], options: _VirtualOptions, logs: Path, results: Results) -> None:
    erps = {paging: quirks for paging, quirks in _ERPS.items() if paging.startswith(options.paging or "")}
    runner, names = Runner(servers, logs, options.settings, real_time=options.real_time), [case.name for case in cases]
    for run in runner.run_all(cases, erps, options.jobs):
        console.print(f"{run.case}, {run.paging}: {duration(run.virtual_seconds)} took {duration(run.real_seconds)}")
        results.virtual = sorted([*results.virtual, run], key=lambda one: names.index(one.case))
    if runner.failures:
        raise Failure("\n".join(runner.failures))


if __name__ == "__main__":
    main()
