"""Runs one seed: starts everything, changes orders under faults, lets the pipeline finish, and judges the result."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any, TypeVar

import pymysql
from confluent_kafka import KafkaException
from pymysql.cursors import DictCursor

from chaos import audit
from chaos.checker import Checker
from chaos.faults import Fault
from chaos.faults.servers import kill_both
from chaos.history import GATEWAY
from chaos.outcome import Outcome
from chaos.plan import Plan
from chaos.removals import Removals
from chaos.replay import changed_by_a_replay, ending_elsewhere, not_closed, versions_kept
from chaos.schedule import NEED_THE_AUDIT, Track
from chaos.slot import Misbehaved, Slot
from chaos.stage import DATABASE, POLLED_PAST_CLAIM, Stage, staged
from chaos.topics import Partition, Version, stream_of
from chaos.totals import compare_with_books
from chaos.workloads.company import CompanyWorkload
from sandbox.comparison import compare
from sandbox.erp.contract import stamp

IN_KAFKA = "Distinct versions in Kafka"
_PATIENCE_SECONDS = 150
_AUDIT_PATIENCE_SECONDS = 700  # two of its rounds in a full run
_LOOK_PAUSE_SECONDS = 0.3

T = TypeVar("T")


def run(plan: Plan, tracks: Sequence[Track], folder: Path) -> Outcome:
    """Runs the plan and returns its outcome. The logs are left in `folder`."""
    started = time.monotonic()
    with staged(plan, folder) as stage:
        outcome = _Campaign(stage).run(tracks)
    crashed = [log.name for log in sorted(folder.glob("*.log")) if b"Traceback" in log.read_bytes()]
    outcome.problems += [f"{name} has a traceback" for name in crashed]
    outcome.figures["Seconds"] = round(time.monotonic() - started)
    (folder / "findings.txt").write_text("".join(f"{line}\n" for line in outcome.complaints()))
    return outcome


class _Campaign:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        # The ERP's clock may be off either way, so a time is in the future only if it is so by the host's clock too.
        self._checker = Checker(stage.history, POLLED_PAST_CLAIM, lambda: max(stage.erp.books.now(), time.time()))
        self._removals = Removals(stage, self._checker.has_landed)
        self._outcome = Outcome(stage.plan.seed, stage.faults)
        self._services = [*stage.consumers, *stage.pollers]
        self._range_lost = False
        self._backfilled = 0  # seconds of history, over all backfills
        self._jobs: list[Future[Any]] = []
        self._closing_time = threading.Event()
        self._done_looking = threading.Event()

    def run(self, tracks: Sequence[Track]) -> Outcome:
        try:
            self._play(tracks)
            streams = [kind.name for kind in self._stage.plan.versioned]
            messages = self._once_kafka_answers(lambda: self._stage.topics.versions(streams))
            self._judge(messages)
            self._judge_totals()
            if not any(self._checker.findings.values()):
                self._judge_history(messages)
        except Misbehaved as problem:
            self._outcome.problems.append(str(problem))
        self._judge_alarms()
        self._outcome.problems += sorted(self._stage.tables.problems)
        self._outcome.findings = {verdict: list(found.values()) for verdict, found in self._checker.findings.items()}
        for verdict, found in (pair for one in self._stage.neighbours for pair in one.checker.findings.items()):
            self._outcome.findings[verdict] += [f"in the Flagship account, {text}" for text in found.values()]
        return self._outcome

    def _play(self, tracks: Sequence[Track]) -> None:
        stage = self._stage
        with ThreadPoolExecutor(len(tracks) + 6) as pool:
            try:
                self._start_programs()
                trading = pool.submit(stage.workload.trade, self._closing_time)
                editing = pool.submit(stage.tables.keep_editing, self._closing_time)
                removing = pool.submit(self._removals.keep_removing, self._closing_time)
                of_neighbours = [
                    pool.submit(work, self._closing_time)
                    for one in stage.neighbours
                    for work in (one.trade, one.keep_failing)
                ]
                self._jobs += [trading, editing, removing, *of_neighbours, pool.submit(self._keep_looking)]
                self._wait(lambda: None if self._checker.states_checked else "no order has landed")

                faults = [pool.submit(track.run, stage) for track in tracks]
                self._jobs += faults
                while not all(track.done() for track in faults):
                    self._supervise()
                owed = [fault for track in faults for fault in track.result()]
                # The audit makes no look-up while the tables are behind, so its faults may go on into the calm.
                pool.submit(self._strike_late, owed)
                stage.status.kill()  # it is only there to be struck
                if stage.plan.finale:
                    # Until now, a program that an outage left stuck could be cured by the next kill.
                    kill_both(stage, Random(stage.plan.seed))

                self._closing_time.set()
                for job in (trading, editing, removing, *of_neighbours):
                    job.result()
                last_edit = stamp(stage.workload.furthest)
                stage.note(f"The ERP is quiet since {last_edit}")
                self._wait(lambda: self._work_left(last_edit) or self._tables_left())
                if stage.plan.audit == "awaited":
                    self._wait_for_the_audit()
                self._outcome.problems += [f"{fault.__name__} never struck" for fault in owed]
                _stop(stage.pollers)
                # A late row waits for a sweep. This is the next one, which would otherwise take an overlap to come.
                stage.slot("last-sweep", "poller", "--window", "--stream", "goods").run(_PATIENCE_SECONDS)
                self._wait(self._not_landed)  # the audit may have published until the last moment
                _stop(stage.consumers)
            finally:
                for event in (stage.abandoned, self._closing_time, self._done_looking):
                    event.set()
        for job in self._jobs:
            job.result()

    def _strike_late(self, owed: list[Fault]) -> None:
        rng = Random(self._stage.plan.seed)
        while (late := [one for one in owed if one in NEED_THE_AUDIT]) and not self._stage.abandoned.is_set():
            if late[0](self._stage, rng):
                owed.remove(late[0])

    def _start_programs(self) -> None:
        self._stage.init.run(_PATIENCE_SECONDS)
        with self._stage.mysql.connect(DATABASE) as connection:
            self._stage.tables.start_watching(connection.cursor())
            self._stage.alarms.start_watching(connection.cursor())
        for slot in [*self._services, self._stage.backfill, self._stage.status]:
            slot.start()

    def _keep_looking(self) -> None:
        while not self._done_looking.wait(_LOOK_PAUSE_SECONDS):
            # MySQL may be away. The campaign fails anyway if this never gets through.
            with suppress(pymysql.OperationalError), self._stage.mysql.connect(DATABASE) as connection:
                while not self._done_looking.wait(_LOOK_PAUSE_SECONDS):
                    self._checker.look(connection.cursor())
                    for neighbour in self._stage.neighbours:
                        neighbour.checker.look(connection.cursor())
                    self._stage.tables.look(connection.cursor())
                    self._range_lost = bool(connection.cursor().execute("SELECT 1 FROM jry_wdt_sync_gap"))
                    self._backfilled = _seconds_backfilled(connection.cursor())
                    self._stage.versions_landed = _versions_landed(connection.cursor())

    def _supervise(self) -> None:
        time.sleep(0.2)
        for job in self._jobs:
            if job.done():
                job.result()
        # Only when told to, as an operator would: a loss that goes unreported must stay unmended.
        if self._range_lost and not self._stage.recover.program:
            self._range_lost = False
            self._stage.note("A range is reported lost, and recover is started")
            self._stage.recover.start()
        for slot in [*self._services, *self._stage.one_shots, self._stage.status]:
            if not slot.claim.acquire(blocking=False):
                continue
            try:
                status = slot.program.poll() if slot.program else None
                if slot in self._stage.one_shots and status == 0:
                    self._stage.note(f"{slot.name} has finished")
                    slot.program = None
                elif slot in self._stage.one_shots and status == 1:  # a one-shot command may give up in an outage
                    self._stage.note(f"{slot.name} exited 1, and is started again")
                    slot.start()
                elif status is not None:
                    raise slot.failure("exited by itself")
            finally:
                slot.claim.release()

    def _wait(self, obstacle: Callable[[], str | None]) -> None:
        """Waits until nothing is in the way. A backfill that the faults held up may take as long as it moves on."""
        deadline, backfilled = time.monotonic() + _PATIENCE_SECONDS, self._backfilled
        while reason := obstacle():
            if self._backfilled > backfilled:
                deadline, backfilled = time.monotonic() + _PATIENCE_SECONDS, self._backfilled
            if time.monotonic() > deadline:
                raise Misbehaved(f"After {_PATIENCE_SECONDS} s without faults or progress, {reason}")
            self._supervise()

    def _wait_for_the_audit(self) -> None:
        """Waits until the audit has done its part. If it never does, the run fails, but all else is still judged.

        On a busy machine, one round may take as long as it moves on.
        """
        stage, deadline = self._stage, time.monotonic() + _AUDIT_PATIENCE_SECONDS
        began, checked = stamp(time.time()), 0
        stage.note("Only the audit has work left")
        with stage.mysql.connect(DATABASE) as connection, connection.cursor() as sql:
            while (left := audit.left_to_do(stage, self._checker, sql)) and time.monotonic() < deadline:
                if any(self._checker.findings.values()):
                    return  # the run has failed already
                if (by_now := sql.execute("SELECT 1 FROM jry_wdt_sync_audit WHERE checked_at > %s", [began])) > checked:
                    deadline, checked = max(deadline, time.monotonic() + _PATIENCE_SECONDS), by_now
                self._supervise()
                stage.sleep(1)
            if left:
                self._outcome.problems.append(f"The audit left {len(left):,} orders wrong: {left[0]}, ...")
                (stage.folder / "audit.txt").write_text("\n".join([*left, *audit.state(sql)]), "utf-8")

    def _work_left(self, last_edit: str) -> str | None:
        """Returns what the pipeline itself says that it still has to do, or None.

        Waiting until the tables are right would hide a cursor that runs ahead.
        """
        stage, streams = self._stage, [kind.name for kind in self._stage.plan.kinds]
        if left := self._not_recovered():
            return left
        with stage.mysql.connect(DATABASE) as connection, connection.cursor() as sql:
            for name in ["live", "sweep"] if stage.plan.sweep else ["live"]:
                there = "SELECT 1 FROM jry_wdt_sync_cursor WHERE name = %s AND read_through >= %s AND stream IN %s"
                if sql.execute(there, [name, last_edit, streams]) < len(streams):
                    return f"a {name} cursor has not reached {last_edit}"
            if unproven := sql.execute("SELECT 1 FROM jry_wdt_sync_unproven"):
                return f"{unproven} windows are unproven"
            complete = "SELECT 1 FROM jry_wdt_sync_status WHERE complete_from <= %s AND complete_through >= %s"
            values = [stamp(stage.oldest), last_edit, streams]
            if stage.plan.sweep and sql.execute(f"{complete} AND stream IN %s", values) < len(streams):
                return f"the tables are not called complete from the backfill's start through {last_edit}"
            if left := next(filter(None, (one.work_left(sql) for one in stage.neighbours)), None):
                return left
        return self._lag()

    def _not_recovered(self) -> str | None:
        if running := [slot.name for slot in self._stage.one_shots if slot.program]:
            return f"{running[0]} is still running"
        with self._stage.mysql.connect(DATABASE) as connection, connection.cursor() as sql:
            lost = sql.execute("SELECT 1 FROM jry_wdt_sync_gap")
        return f"{lost} ranges are reported lost" if lost else None

    def _not_landed(self) -> str | None:
        """Returns what the stopped pollers have left on its way, or None.

        A standby that takes over at the end may record an old window, and so bring an old loss to light.
        """
        topics = [f"wdtsync.{kind.name}" for kind in self._stage.plan.kinds]
        with self._stage.mysql.connect(DATABASE) as connection, connection.cursor() as sql:
            if flying := sql.execute("SELECT 1 FROM jry_wdt_sync_in_flight WHERE topic IN %s", [topics]):
                return f"{flying} parts of windows are in flight"
        return self._not_recovered() or self._lag()

    def _lag(self) -> str | None:
        try:
            lag = self._stage.topics.lag()
        except KafkaException as error:
            return f"Kafka does not answer: {error}"
        return f"the group is {lag} messages behind" if lag else None

    def _tables_left(self) -> str | None:
        with self._stage.mysql.connect(DATABASE) as connection, connection.cursor() as sql:
            return self._stage.tables.work_left(sql)

    def _once_kafka_answers(self, ask: Callable[[], T]) -> T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return ask()
            except KafkaException as error:
                if time.monotonic() > deadline:
                    raise Misbehaved(f"Kafka does not answer: {error}") from None
                time.sleep(0.5)

    def _judge_alarms(self) -> None:
        """Notes the false alarms. It also runs after a run that broke off, which a false alarm may explain."""
        stage = self._stage
        try:
            with stage.mysql.connect(DATABASE) as connection:
                self._outcome.false_alarms = stage.alarms.false(connection.cursor())
        except pymysql.Error as error:
            self._outcome.problems.append(f"The alarms could not be read: {error}")
        self._outcome.figures["True alarms, after a lost log tail"] = stage.alarms.true

    def _judge(self, messages: Sequence[tuple[Partition, Version]]) -> None:
        stage, checker, outcome = self._stage, self._checker, self._outcome
        with stage.mysql.connect(DATABASE) as connection, connection.cursor() as sql:
            checker.look(sql)
            checker.conclude()
            tables = []
            for kind in stage.plan.kinds:
                unmarked = [key.id for key in checker.unmarked() if key.kind is kind]
                tables += compare(sql, kind, stage.erp.queries.everything(GATEWAY, kind), ignored=unmarked)
            mended = audit.mended(sql)
            of_others = stage.tables.conclude(sql)
            for figures, problems in (one.conclude(sql) for one in stage.neighbours):
                of_others |= figures
                outcome.problems += problems
        if differences := [difference for table in tables for difference in table.differences]:
            outcome.problems.append(f"MySQL differs from the ERP in {len(differences):,} places: {differences[0]}, ...")
        if losses := audit.unexplained(stage, mended):
            outcome.problems.append(
                f"The audit had to mend {len(losses):,} orders, and no fault explains it: {losses[0]}, ..."
            )
        if dead_letters := self._once_kafka_answers(stage.topics.dead_letters):
            outcome.problems.append(f"{dead_letters} sound orders were set aside as dead letters")
        of_neighbours = self._once_kafka_answers(
            lambda: sum(one.versions_in_kafka(stage.topics) for one in stage.neighbours)
        )
        logs = (log.read_bytes() for log in stage.folder.glob("consumer-*.log"))
        outcome.figures = {
            "Batches over two connections": sum(log.count(b'"connections": 2') for log in logs),
            "Writes by LOAD DATA": sum(slot.relay.loads for slot in stage.consumers),
            "Orders": len(stage.history.versions),
            "Versions made in the ERP": stage.erp.books.versions,
            IN_KAFKA: len({version for _, version in messages}) + of_neighbours,
            "Messages in Kafka": len(messages),
            "Snapshots read during the run": checker.snapshots,
            "Order states checked in them": checker.states_checked,
            "Versions found under a claim of completeness": len(checker.claimed),
            "Orders excused from a claim, being edited since": len(checker.excused),
            "Fields compared at the end": sum(table.fields for table in tables),
            **self._removals.counts,
            "Vanished orders marked as deleted": len(checker.marked & stage.history.vanished),
            "Vanished orders not marked by the end": len(checker.unmarked()),
            "Orders that the audit mended": len(mended),
        } | of_others

    def _judge_totals(self) -> None:
        if isinstance(workload := self._stage.workload, CompanyWorkload):
            figures, problems = compare_with_books(self._stage, workload.company.journal)
            self._outcome.figures |= figures
            self._outcome.problems += problems

    def _judge_history(self, messages: Sequence[tuple[Partition, Version]]) -> None:
        stage, outcome, cut = self._stage, self._outcome, self._stage.alarms.cut_since
        in_kafka = {version for _, version in messages}
        # A version may have landed before its partition lost it. Of all other orders, Kafka still has every version.
        intact = {version[:2] for partition, version in messages if partition not in cut}
        cut_streams = {stream_of(topic) for topic, _ in cut}
        with stage.mysql.connect(DATABASE) as connection, connection.cursor() as sql:
            kept = versions_kept(sql, stage.plan.versioned)
            outcome.figures["Versions in the history tables"] = len(kept)
            # A log that was cut short gives its offsets out again, and the consumers may be past them by then. wdtsync
            # must own up to that, and then fetches only the newest version of those orders.
            sql.execute("SELECT stream FROM jry_wdt_sync_history_start WHERE cause = 'lost_range'")
            owned_up = {row["stream"] for row in sql.fetchall()}
            skipped = {one for one in in_kafka - kept if one[:2] not in intact and one.stream in owned_up}
            if missing := in_kafka - kept - skipped:
                outcome.problems.append(f"History lacks {len(missing):,} versions that Kafka has: {min(missing)}, ...")
            if added := [one for one in kept - in_kafka if one[:2] in intact or one.stream not in cut_streams]:
                outcome.problems.append(f"History has {len(added):,} versions that Kafka never had: {min(added)}, ...")
            if wrong := ending_elsewhere(sql, stage.plan.versioned):
                outcome.problems.append(f"The history of {wrong:,} orders does not end on their newest version")
            if wrong := not_closed(sql, stage.plan.versioned):
                outcome.problems.append(f"The history of {wrong:,} marked orders does not end at their mark")
            outcome.figures["Versions at reused offsets, which only a replay brings"] = len(skipped)
            changes = changed_by_a_replay(stage, sql, intact, skipped)
            outcome.problems += [f"A full replay changed {what}" for what in changes]
            stage.tables.conclude(sql)


def _stop(slots: Sequence[Slot]) -> None:
    for slot in slots:
        if not slot.stop():
            raise slot.failure("exited by itself")


def _versions_landed(sql: DictCursor) -> int:
    """Counts the versions in the history of every account's headers."""
    sql.execute(
        "SELECT table_name AS name FROM information_schema.columns "
        "WHERE table_schema = DATABASE() AND table_name LIKE '%history' AND column_name = 'valid_to'"
    )
    landed = 0
    for table in sql.fetchall():
        sql.execute(f"SELECT COUNT(*) AS versions FROM {table['name']}")
        landed += sql.fetchall()[0]["versions"]
    return landed


def _seconds_backfilled(sql: DictCursor) -> int:
    sql.execute(
        "SELECT SUM(TIMESTAMPDIFF(SECOND, read_from, read_through)) AS seconds FROM jry_wdt_sync_cursor "
        "WHERE kind = 'backfill'"
    )
    return int(sql.fetchall()[0]["seconds"] or 0)
