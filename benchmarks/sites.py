"""Runs the servers, and makes a fresh database and topics on them for each turn of a contender."""

import re
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import psutil
from pymysql.cursors import DictCursor

from benchmarks import checksum
from benchmarks.checksum import Checksum
from core.errors import Failure
from sandbox.programs import Program, Programs
from sandbox.servers import KafkaServer, MysqlServer, throwaway

# As on a small managed instance. The defaults, 128 and 100 MB, would make this a test of the disk.
_SIZES = "innodb_buffer_pool_size = 2147483648, GLOBAL innodb_redo_log_capacity = 1073741824"
_DURABLE = "@@log_bin AND @@sync_binlog = 1 AND @@innodb_flush_log_at_trx_commit = 1 AND @@innodb_doublewrite = 'ON'"
FLUSHES = ("sync_binlog", "innodb_flush_log_at_trx_commit", "innodb_log_writer_threads")  # what makes a commit wait
_PATIENCE = 1800

T = TypeVar("T")


class Stalled(Failure):
    pass


class Site:
    """One turn's database and topics. `wdtsync init` makes them, so all contenders get the same tables and indexes."""

    def __init__(self, servers: "Servers", name: str, programs: Programs) -> None:
        self.servers, self.kafka, self.mysql = servers, servers.kafka, servers.mysql
        self.name = name  # of the database, the group, and the topics' prefix
        self.folder = servers.folder / name
        self.settings = programs.settings
        self.lines_table = checksum.LINES
        self.peak_mb: dict[str, float] = {}  # by command
        self.cpu_seconds: dict[str, float] = defaultdict(float)  # by server, or by command for all its runs
        self._programs = programs
        self._connection = servers.mysql.connect()

    def cursor(self) -> DictCursor:
        return self._connection.cursor()

    def rows(self, statement: str, *values: object) -> list[dict[str, Any]]:
        with self.cursor() as sql:
            sql.execute(statement, values or None)
            return list(sql.fetchall())

    def start(self, *command: str, **settings: str) -> Program:
        program = self._programs.start(*command, **settings)
        threading.Thread(target=self._watch, args=(command[0], program), daemon=True).start()
        return program

    def run(self, *command: str, **settings: str) -> Program:
        return finish(self.start(*command, **settings))

    @contextmanager
    def uncounted(self) -> Iterator[None]:
        """Leaves the block out of `cpu_seconds`, to which a turn later adds all that the servers took."""
        counted, before = self.cpu_seconds.copy(), self.servers.cpu_seconds()
        yield
        for name, used in self.servers.cpu_seconds().items():
            counted[name] -= used - before[name]
        self.cpu_seconds = counted

    def check(self, expected: Checksum) -> int:
        """Fails unless the tables hold exactly this, and returns how many stale lines lie beside it."""
        found, stale_lines = checksum.of_tables(self.cursor(), self.lines_table)
        if found != expected:
            raise Failure(f"The tables of {self.name} hold {found}, but the load is {expected}.")
        return stale_lines

    def table_bytes(self) -> int:
        """Returns the size of the tables with their indexes."""
        ours = "FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'"
        self.rows("ANALYZE TABLE " + ", ".join(row["name"] for row in self.rows(f"SELECT table_name AS name {ours}")))
        return int(self.rows(f"SELECT SUM(data_length + index_length) AS size {ours}")[0]["size"])

    def _watch(self, command: str, program: Program) -> None:
        """Records the program's peak memory and CPU time from /proc.

        The peak that `wait` reports would include ours, from the fork.
        """
        with suppress(OSError, psutil.Error):
            process, counted = psutil.Process(program.pid), 0.0
            while peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{program.pid}/status").read_text()):
                self.peak_mb[command] = max(self.peak_mb.get(command, 0), int(peak[1]) * 1024 / 1e6)
                before, counted = counted, _cpu_seconds(process)
                self.cpu_seconds[command] += counted - before
                time.sleep(0.1)


@dataclass(frozen=True)
class Servers:
    kafka: KafkaServer
    mysql: MysqlServer
    folder: Path
    # A part that runs in a thread is not interrupted, so it would leave its programs running.
    cleanup: ExitStack = field(default_factory=ExitStack, compare=False)

    def cpu_seconds(self) -> dict[str, float]:
        processes = {"Kafka": self.kafka.process, "MySQL": self.mysql.process}
        return {name: _cpu_seconds(process) for name, process in processes.items() if process}

    @contextmanager
    def site(self, title: str) -> Iterator[Site]:
        name = f"{re.sub(r'[^a-z0-9]+', '_', title.lower())}_{secrets.token_hex(3)}"
        (self.folder / name).mkdir()
        own = {"WDTSYNC_MYSQL_URL": self.mysql.url(name), "WDTSYNC_KAFKA_TOPIC_PREFIX": name}
        with Programs(self.folder / name, self.kafka.settings() | own | {"WDTSYNC_KAFKA_GROUP": name}) as programs:
            site = Site(self, name, self.cleanup.push(programs))
            site.run("wdtsync", "init")
            site.rows(f"USE {name}")
            yield site
        # Or the next contender would pay for flushing this one's pages.
        site.rows(f"DROP DATABASE {name}")
        site.rows("RESET BINARY LOGS AND GTIDS")
        # Some parts read MySQL's counts of statements, and it stops counting once this table is full.
        site.rows("TRUNCATE performance_schema.events_statements_summary_by_digest")

    @contextmanager
    def without(self, *options: str) -> Iterator[None]:
        """Turns these options of MySQL off during the block."""
        with self.mysql.connect() as connection:
            connection.query("SET " + ", ".join(f"@{name} = @@{name}, GLOBAL {name} = 0" for name in options))
            try:
                yield
            finally:
                connection.query("SET " + ", ".join(f"GLOBAL {name} = @{name}" for name in options))


@contextmanager
def servers_in(folder: Path) -> Iterator[Servers]:
    folder.mkdir(exist_ok=True)
    with throwaway(folder) as (kafka, mysql):
        with mysql.connect() as connection:
            connection.query(f"SET GLOBAL {_SIZES}")
            if not connection.query(f"SELECT 1 WHERE {_DURABLE}"):
                raise Failure("MySQL's commits are not durable, or its binlog is off.")
        with ExitStack() as cleanup:
            yield Servers(kafka, mysql, folder, cleanup)


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def finish(program: Program) -> Program:
    if program.wait(_PATIENCE):
        raise Failure(f"{program.args!r} exited with {program.returncode}: {program.output[-2000:]}")
    return program


def wait_until(condition: Callable[[], T], what: str, patience: float = _PATIENCE) -> T:
    deadline = time.monotonic() + patience
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise Stalled(f"Gave up waiting for {what}.")
        time.sleep(0.05)
    return result
