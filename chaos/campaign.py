"""One run: start everything, trade under faults, let the pipeline finish, and judge."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any

import pymysql
from confluent_kafka import KafkaException

from chaos.checker import Checker
from chaos.faults.servers import kill_both
from chaos.history import GATEWAY
from chaos.outcome import Outcome
from chaos.plan import Plan
from chaos.replay import changed_by_a_replay, ending_elsewhere, versions_kept
from chaos.schedule import Lane
from chaos.seat import Misbehaved
from chaos.stage import DATABASE, POLLED_PAST_CLAIM, Stage, staged
from sandbox.comparison import compare
from sandbox.erp.contract import KINDS, stamp
from sandbox.master_data import TABLES

IN_KAFKA = "Distinct versions in Kafka"
_PATIENCE_SECONDS = 150
_LOOK_PAUSE_SECONDS = 0.3


def run(plan: Plan, lanes: Sequence[Lane], folder: Path) -> Outcome:
    """Leaves the logs in `folder`."""
    started = time.monotonic()
    with staged(plan, folder) as stage:
        outcome = _Campaign(stage).run(lanes)
    crashed = [log.name for log in sorted(folder.glob("*.log")) if b"Traceback" in log.read_bytes()]
    outcome.problems += [f"{name} has a traceback" for name in crashed]
    outcome.figures["Seconds"] = round(time.monotonic() - started)
    (folder / "findings.txt").write_text("".join(f"{line}\n" for line in outcome.complaints()))
    return outcome


class _Campaign:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._checker = Checker(stage.history, POLLED_PAST_CLAIM)
        self._outcome = Outcome(stage.plan.seed, stage.faults)
        self._services = [*stage.consumers, *stage.pollers]
        self._jobs: list[Future[Any]] = []
        self._closing_time = threading.Event()
        self._done_looking = threading.Event()

    def run(self, lanes: Sequence[Lane]) -> Outcome:
        try:
            self._play(lanes)
            self._judge()
            if not any(self._checker.findings.values()):
                self._judge_history()
        except Misbehaved as problem:
            self._outcome.problems.append(str(problem))
        self._outcome.problems += sorted(self._stage.tables.problems)
        self._outcome.findings = {verdict: list(found.values()) for verdict, found in self._checker.findings.items()}
        return self._outcome

    def _play(self, lanes: Sequence[Lane]) -> None:
        stage = self._stage
        with ThreadPoolExecutor(len(lanes) + 3) as pool:
            try:
                self._start_programs()
                trading = pool.submit(stage.workload.trade, self._closing_time)
                editing = pool.submit(stage.tables.keep_editing, self._closing_time)
                self._jobs += [trading, editing, pool.submit(self._keep_looking)]
                self._wait(lambda: None if self._checker.states_checked else "no order has landed")

                faults = [pool.submit(lane.run, stage) for lane in lanes]
                self._jobs += faults
                while not all(lane.done() for lane in faults):
                    self._supervise()
                self._outcome.problems += [f"{name} never struck" for lane in faults for name in lane.result()]
                if stage.plan.finale:
                    # Until now, a program that an outage left stuck could be cured by the next kill.
                    kill_both(stage, Random(stage.plan.seed))

                self._closing_time.set()
                trading.result()
                editing.result()
                last_table_edit = stamp(time.time())
                last_edit = stamp(stage.workload.furthest)
                stage.note(f"The ERP is quiet since {last_edit}")
                self._wait(lambda: self._work_left(last_edit) or self._tables_left(last_table_edit))
                for seat in self._services:
                    if not seat.stop():
                        raise seat.failure("exited by itself")
            finally:
                for event in (stage.abandoned, self._closing_time, self._done_looking):
                    event.set()
        for job in self._jobs:
            job.result()

    def _start_programs(self) -> None:
        self._stage.init.run(_PATIENCE_SECONDS)
        with self._stage.mysql.connect(DATABASE) as connection:
            self._stage.tables.start_watching(connection.cursor())
        for seat in [*self._services, self._stage.backfill]:
            seat.start()

    def _keep_looking(self) -> None:
        while not self._done_looking.wait(_LOOK_PAUSE_SECONDS):
            # MySQL may be away. The campaign fails anyway if this never gets through.
            with suppress(pymysql.OperationalError), self._stage.mysql.connect(DATABASE) as connection:
                while not self._done_looking.wait(_LOOK_PAUSE_SECONDS):
                    self._checker.look(connection.cursor())
                    self._stage.tables.look(connection.cursor())

    def _supervise(self) -> None:
        time.sleep(0.2)
        for job in self._jobs:
            if job.done():
                job.result()
        for seat in [*self._services, self._stage.backfill]:
            if not seat.claim.acquire(blocking=False):
                continue
            try:
                status = seat.program.poll() if seat.program else None
                if seat is self._stage.backfill and status == 0:
                    self._stage.note("The backfill has finished")
                    seat.program = None
                elif seat is self._stage.backfill and status == 1:  # a one-shot command may give up in an outage
                    self._stage.note("The backfill exited 1, and is started again")
                    seat.start()
                elif status is not None:
                    raise seat.failure("exited by itself")
            finally:
                seat.claim.release()

    def _wait(self, obstacle: Callable[[], str | None]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while reason := obstacle():
            if time.monotonic() > deadline:
                raise Misbehaved(f"After {_PATIENCE_SECONDS} s without faults, {reason}")
            self._supervise()

    def _work_left(self, last_edit: str) -> str | None:
        """By the pipeline's own account. Waiting until the tables are right would excuse a cursor that runs ahead."""
        stage = self._stage
        if stage.backfill.program:
            return "the backfill is still running"
        with stage.mysql.connect(DATABASE) as connection, connection.cursor() as sql:
            for name in ["live", "sweep"] if stage.plan.sweep else ["live"]:
                there = "SELECT 1 FROM jry_wdt_sync_cursor WHERE name = %s AND read_through >= %s AND stream IN %s"
                if sql.execute(there, [name, last_edit, [kind.name for kind in KINDS]]) < len(KINDS):
                    return f"a {name} cursor has not reached {last_edit}"
            if unproven := sql.execute("SELECT 1 FROM jry_wdt_sync_unproven"):
                return f"{unproven} windows are unproven"
            complete = "SELECT 1 FROM jry_wdt_sync_status WHERE complete_from <= %s AND complete_through >= %s"
            values = [stamp(stage.oldest), last_edit, [kind.name for kind in KINDS]]
            if stage.plan.sweep and sql.execute(f"{complete} AND stream IN %s", values) < len(KINDS):
                return f"the tables are not called complete from the backfill's start through {last_edit}"
        try:
            lag = stage.topics.lag()
        except KafkaException as error:
            return f"Kafka does not answer: {error}"
        return f"the group is {lag} messages behind" if lag else None

    def _tables_left(self, last_edit: str) -> str | None:
        with self._stage.mysql.connect(DATABASE) as connection, connection.cursor() as sql:
            landed = "SELECT 1 FROM jry_wdt_sync_status WHERE stream IN %s AND landed_through > %s"
            if sql.execute(landed, [TABLES, last_edit]) < len(TABLES):
                return f"a copied table has not landed through {last_edit}"
        return None

    def _judge(self) -> None:
        stage, checker, outcome = self._stage, self._checker, self._outcome
        with stage.mysql.connect(DATABASE) as connection, connection.cursor() as sql:
            checker.look(sql)
            checker.conclude()
            tables = [t for kind in KINDS for t in compare(sql, kind, stage.erp.queries.everything(GATEWAY, kind))]
            of_copies = stage.tables.conclude(sql)
        if differences := [difference for table in tables for difference in table.differences]:
            outcome.problems.append(f"MySQL differs from the ERP in {len(differences):,} places: {differences[0]}, ...")
        if dead_letters := stage.topics.dead_letters():
            outcome.problems.append(f"{dead_letters} sound orders were set aside as dead letters")
        messages, distinct = stage.topics.count()
        outcome.figures = {
            "Orders": len(stage.history.versions),
            "Versions made in the ERP": stage.erp.books.versions,
            IN_KAFKA: distinct,
            "Messages in Kafka": messages,
            "Snapshots read during the run": checker.snapshots,
            "Order states checked in them": checker.states_checked,
            "Versions found under a claim of completeness": len(checker.claimed),
            "Orders excused from a claim, being edited since": len(checker.excused),
            "Fields compared at the end": sum(table.fields for table in tables),
        } | of_copies

    def _judge_history(self) -> None:
        stage, outcome = self._stage, self._outcome
        with stage.mysql.connect(DATABASE) as connection, connection.cursor() as sql:
            kept = outcome.figures["Versions in the history tables"] = versions_kept(sql)
            if kept != outcome.figures[IN_KAFKA]:
                outcome.problems.append(f"History has {kept:,} versions, and Kafka {outcome.figures[IN_KAFKA]:,}")
            if wrong := ending_elsewhere(sql):
                outcome.problems.append(f"The history of {wrong:,} orders does not end on their newest version")
            outcome.problems += [f"A full replay changed {table}" for table in changed_by_a_replay(stage, sql)]
            stage.tables.conclude(sql)
