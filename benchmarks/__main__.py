"""Runs the benchmarks, and writes their report: `make bench`."""

import json
import multiprocessing
import signal
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from benchmarks import chart, copying, live, quiet, race, report, scale
from benchmarks.loads import new_and_updated
from benchmarks.report import Results
from benchmarks.sites import Servers, servers_in
from core.errors import Failure
from sandbox.erp.quirks import Quirks
from sandbox.install import console

_PARTS = ["race", "scale", "calls", "live", "tables"]
_DAYS = [10_000, 50_000]
_STEADY, _SHUFFLED = "steady paging", "shuffled ties"
_ERPS = {_STEADY: Quirks(sort="id"), _SHUFFLED: Quirks(sort="modified")}
_POLLS = {report.DEFAULT_SETTINGS: {}, "quick polls": {"WDTSYNC_POLL_INTERVAL": "3", "WDTSYNC_POLL_SETTLE": "1"}}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--orders", type=click.IntRange(100), default=20_000, show_default=True)
@click.option("--rows", type=click.IntRange(2000), default=1_000_000, show_default=True, help="Of the copied table.")
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option("--minutes", type=click.FloatRange(0.1), default=10, show_default=True, help="Of the live runs.")
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), default="build/bench", show_default=True)
def main(parts: Sequence[str], orders: int, rows: int, rounds: int, minutes: float, output: Path) -> None:
    """Run these parts, or all, and print the table. docs/concepts/performance.md has the method."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too stops what we started
    parts, results = parts or _PARTS, Results()
    output.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix="wdtsync-bench-") as folder, servers_in(Path(folder)) as servers:
            loads = new_and_updated(servers.folder, orders) if {"race", "scale"} & set(parts) else []
            for standing in race.run(servers, loads, rounds) if "race" in parts else ():
                results.race = standing
                (output / "performance.svg").write_text(chart.draw(standing), "utf-8")
            if "scale" in parts:
                console.print(f"{scale.TIMES} times the orders")
                results.scale = scale.run(servers, loads)
            if "calls" in parts:
                console.print("Calls for a quiet day")
                for case, quirks in _ERPS.items():
                    results.calls[case] = [quiet.read_a_day(servers, day, quirks) for day in _DAYS]
            if "live" in parts:
                console.print(f"Live runs of {minutes:g} minutes")
                _run_live(servers, 60 * minutes, results)
            if "tables" in parts:
                console.print(f"Copying a table of {rows:,} rows")
                results.copying = copying.run(servers, rows)
    except Failure as failure:
        raise click.ClickException(str(failure)) from None
    finally:  # an hour's figures are not lost to a late failure
        (output / "results.json").write_text(json.dumps(asdict(results), indent=1), "utf-8")
        click.echo(report.render(results))


def _run_live(servers: Servers, seconds: float, results: Results) -> None:
    """Runs the live benchmarks.

    The rates are tried side by side, as each run mostly waits. Each has a process, or their ERPs would share a GIL.
    """
    ladders = [(_STEADY, [60]), (_STEADY, [90, 70]), (_SHUFFLED, [60, 40])]
    # Leaving the pool sends its workers SIGTERM, on which they stop their own programs.
    with multiprocessing.get_context("spawn").Pool(len(ladders) + 1, live.exit_on_sigterm) as pool:
        held = [
            (case, pool.apply_async(live.highest_held, (servers, rates, seconds, _ERPS[case])))
            for case, rates in ladders
        ]
        for case, settings in _POLLS.items():
            results.latency[case] = pool.apply(live.latency, (servers, 5, seconds / 2, settings))
        for case, runs in held:
            results.endurance[case] = results.endurance.get(case, []) + runs.get()


if __name__ == "__main__":
    main()
