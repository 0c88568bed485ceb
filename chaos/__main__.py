"""Defines the campaign's command: `python -m chaos full | short | some | bugs`."""

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import click

from chaos import campaign
from chaos.bugs import BUGS, CLEAN, source_with
from chaos.faults import Fault, clocks, servers
from chaos.outcome import Outcome, console, print_table
from chaos.plan import Audit, Plan
from chaos.schedule import DESTROY_MESSAGES, FAULTS, NEED_REPLICAS, NEED_THE_AUDIT, NEED_THE_SWEEP, QUICK, only
from sandbox.install import ensure_installed

_FULL_SEEDS = (1, 2, 3, 4, 5)
_FAULTS_A_SEED = 255
_VERSIONS_A_SEED = 20_500
_COMPANY_STEPS = 60
_LEAST_FAULTS = 1001
_LEAST_VERSIONS = 100_000
_BY_NAME = {fault.__name__: fault for fault in FAULTS}

Run = tuple[Plan, Collection[Fault]]

_jobs_option = click.option("--jobs", default=1, type=click.IntRange(min=1), help="So many seeds run side by side.")


@click.group()
def main() -> None:
    """Run the pipeline under faults.

    A seed fixes the order and size of the faults. How they fall among the processes differs from run to run.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too stops what we started
    sys.setswitchinterval(0.001)  # the relays and the ERP must not wait long for the checker's thread
    ensure_installed()


@main.command()
@click.argument("seeds", nargs=-1, type=int)
@_jobs_option
def full(seeds: tuple[int, ...], jobs: int) -> None:
    """Run five seeds.

    Odd seeds lose log tails, every fourth has three brokers, and the first two of four audit. Every fifth has all
    streams on, and audits too. The others have a second account, of the Flagship edition.
    """
    outcomes = _run_seeds([_full_seed(seed) for seed in seeds or _FULL_SEEDS], "make chaos SEEDS=", jobs)
    faults = sum(outcome.faults.total() for outcome in outcomes)
    versions = sum(outcome.figures[campaign.IN_KAFKA] for outcome in outcomes)
    if not seeds and (faults < _LEAST_FAULTS or versions < _LEAST_VERSIONS):
        raise click.ClickException(
            f"No order was harmed, but the campaign fell short of {_LEAST_FAULTS:,} faults and "
            f"{_LEAST_VERSIONS:,} versions in Kafka. Is the machine busy?"
        )


@main.command()
@click.argument("seeds", nargs=-1, type=int)
@_jobs_option
def short(seeds: tuple[int, ...], jobs: int) -> None:
    """Run every quick kind of fault at least once, in one short seed."""
    plans = [
        Plan(seed, seconds=35, steps_per_second=80, calm=0.3, audit="on", two_accounts=True) for seed in seeds or [1]
    ]
    _run_seeds([(plan, QUICK) for plan in plans], "make chaos-short SEEDS=", jobs)


@main.command()
@click.argument("names", nargs=-1, required=True, type=click.Choice(sorted(_BY_NAME)), metavar="FAULT...")
@click.option("--seconds", default=20, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--all-streams", is_flag=True, help="Turn every stream on, and compare the totals with the books.")
def some(names: tuple[str, ...], seconds: int, seed: int, all_streams: bool) -> None:
    """Run only these faults, each at least once. There are three brokers if one of them needs that."""
    faults = {_BY_NAME[name] for name in names}
    if (replicated := bool(faults & NEED_REPLICAS)) and faults & DESTROY_MESSAGES:
        raise click.UsageError("A lost log tail needs one broker, and another of these faults needs three.")
    audit: Audit = "awaited" if faults & NEED_THE_AUDIT else "off"
    plan = Plan(seed, seconds, steps_per_second=100, calm=0.3, replicated=replicated, audit=audit, finale=False)
    if all_streams:
        plan = replace(plan, all_streams=True, steps_per_second=_COMPANY_STEPS, audit="awaited")
    options = f"--seconds {seconds}{' --all-streams' * all_streams}"
    _run_seeds([(plan, faults)], f"python -m chaos some {' '.join(names)} {options} --seed ")


@main.command()
@click.argument("names", nargs=-1, type=click.Choice([CLEAN, *BUGS]))
def bugs(names: tuple[str, ...]) -> None:
    """Show that the campaign passes without the safety nets, and then fails for each planted bug."""
    wrong = []
    for name in names or [CLEAN, *BUGS]:
        bug = BUGS.get(name)
        faults = bug.exposed_by if bug else QUICK - NEED_THE_SWEEP
        with source_with(bug) as source:
            sweep = bool(bug and bug.needs_sweep)
            plan = Plan(
                1, seconds=25 if bug else 40, steps_per_second=100, calm=0.3, sweep=sweep, finale=not bug, source=source
            )
            if NEED_THE_AUDIT.intersection(faults):
                plan = replace(plan, audit="awaited")
            outcome, logs = _run(name, plan, faults)
        if outcome.harmed_orders if bug else outcome.passed:
            console.print(f"  Caught: {outcome.complaints()[0]}" if bug else "  Passed", style="green")
            shutil.rmtree(logs)
        else:
            wrong.append(name)
            _complain(outcome, f"{name} {'was not caught' if bug else 'failed'}", f"make chaos-bugs BUGS={name}", logs)
    if wrong:
        raise click.ClickException(f"Not as expected: {', '.join(wrong)}")


def _full_seed(seed: int) -> Run:
    # The audit mends losses, and some faults excuse that. So half of the seeds do without it.
    audit: Audit = "awaited" if seed % 4 in (1, 2) or seed % 5 == 0 else "off"
    plan = Plan(seed, seconds=200, steps_per_second=240, faults=_FAULTS_A_SEED, replicated=seed % 4 == 0, audit=audit)
    plan = replace(plan, versions=_VERSIONS_A_SEED, two_accounts=seed % 5 != 0)
    faults = FAULTS - NEED_THE_AUDIT if audit == "off" else FAULTS
    if seed % 5 == 0:  # a step of the company writes several documents
        plan, faults = replace(plan, all_streams=True, steps_per_second=_COMPANY_STEPS), faults - NEED_THE_AUDIT
        # An order that is read meanwhile cannot be marked for an hour, and so long the close is rightly not complete.
        faults -= {clocks.clock_is_an_hour_ahead}
    if plan.replicated:
        return plan, faults - DESTROY_MESSAGES - {servers.kill_broker}
    if seed % 2:  # those kill the broker often enough
        return plan, faults - NEED_REPLICAS - {servers.kill_broker}
    return plan, faults - NEED_REPLICAS - DESTROY_MESSAGES


def _run_seeds(runs: Sequence[Run], command: str, jobs: int = 1) -> list[Outcome]:
    outcomes = []
    for outcome, logs in map(_run_seed, runs) if jobs == 1 else _side_by_side(runs, jobs):
        outcomes.append(outcome)
        if outcome.passed:
            shutil.rmtree(logs)
        else:
            _complain(outcome, f"Seed {outcome.seed} failed", f"{command}{outcome.seed}", logs)
    print_table(outcomes)
    if failed := [str(outcome.seed) for outcome in outcomes if not outcome.passed]:
        raise click.ClickException(f"Failed with seed {', '.join(failed)}")
    return outcomes


def _side_by_side(runs: Sequence[Run], jobs: int) -> Iterator[tuple[Outcome, Path]]:
    """Yields each run's outcome. Runs get a process each, since one run already keeps an interpreter busy."""
    # Each has a process group of its own, so that a Ctrl-C reaches it only through us.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), os.setpgrp) as pool:
        try:
            yield from pool.map(_run_seed_or_exit, runs)
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise


def _run_seed_or_exit(run: Run) -> tuple[Outcome, Path]:
    """Runs one seed. It obeys only the first SIGTERM, because a second would interrupt the cleaning up."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    try:
        return _run_seed(run)
    except KeyboardInterrupt:
        os._exit(1)  # or the worker would go on to the next seed


def _run_seed(run: Run) -> tuple[Outcome, Path]:
    return _run(f"Seed {run[0].seed}", *run)


def _run(title: str, plan: Plan, faults: Collection[Fault]) -> tuple[Outcome, Path]:
    logs = Path(tempfile.mkdtemp(prefix=f"wdtsync-chaos-{plan.seed}-"))
    console.print(f"{title}: running, with logs in {logs}")
    outcome = campaign.run(plan, only(faults), logs)
    console.print(f"{title}: {outcome.faults.total()} faults in {outcome.figures['Seconds']} s: {outcome.score}")
    return outcome, logs


def _complain(outcome: Outcome, headline: str, command: str, logs: Path) -> None:
    for complaint in outcome.complaints(most=3):
        console.print(f"  {complaint}")
    console.print(f"  {headline}. Repeat it with `{command}`. The logs stay in {logs}", style="bold red")


main()
