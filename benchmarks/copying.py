"""Times the first download of a large copied table against dlt's, and counts what later polls fetch."""

import json
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from benchmarks.contenders import dlt_merge
from benchmarks.contenders.wdtsync import JOINED, WROTE, logged, times, wait_for_messages
from benchmarks.sites import Servers, wait_until
from core.errors import Failure
from sandbox import master_data
from sandbox.install import console
from sandbox.master_data import SOURCE

CHANGED = 1000
DELETED = 10
DLT_BACKENDS = {"dlt": "sqlalchemy", "dlt, with Arrow": "pyarrow"}
_SENT = """SELECT SUM(sum_rows_sent) AS sent FROM performance_schema.events_statements_summary_by_digest
WHERE schema_name = %s"""


@dataclass(frozen=True)
class Copying:
    """The figures of one round."""

    rows: int
    seconds: float
    read_after_changes: int
    fetched_for_deletions: int
    seconds_for_deletions: float
    peak_mb: dict[str, float]
    dlt_seconds: dict[str, float] = field(default_factory=dict)


def run(servers: Servers, rows: int, rounds: int) -> Iterator[Copying]:
    """Yields each round. dlt with its usual settings is so slow that it runs only in the first."""
    plain, with_arrow = DLT_BACKENDS
    with servers.mysql.connect() as connection:
        master_data.create(connection.cursor(), rows)
    for number in range(rounds):
        ours = _by_wdtsync(servers, rows)
        names = [with_arrow] if number else [with_arrow, plain]
        yield replace(ours, dlt_seconds={name: _by_dlt(servers, name) for name in names})
    with servers.mysql.connect() as connection:
        connection.query(f"DROP DATABASE {SOURCE}")


def _by_wdtsync(servers: Servers, rows: int) -> Copying:
    goods = {k: v for k, v in master_data.settings(servers.mysql.url(SOURCE)).items() if "GOODS" in k}
    with servers.site("copying") as site:
        site.run("wdtsync", "init", **goods)
        consumer = site.start("consumer")
        wait_until(lambda: times([consumer], JOINED), "the consumer to join")
        started = time.time()
        site.run("poller", "--window", **goods)
        wait_for_messages(consumer, rows)
        seconds = max(times([consumer], WROTE)) - started
        console.print(f"wdtsync, {seconds:.0f} s")
        _check(servers, site.name)

        changed, deleted = range(rows // 2, rows // 2 + CHANGED), Random(rows).sample(range(1, rows // 2), DELETED)
        site.rows(f"CREATE TABLE saved SELECT * FROM {SOURCE}.goods WHERE goods_id IN %s", [*changed, *deleted])
        master_data.edit_goods(site.cursor(), changed.start, CHANGED)
        [finished] = logged([site.run("poller", "--window", **goods)], "Finished")
        wait_for_messages(consumer, rows + CHANGED)
        wait_until(lambda: not site.rows("SELECT 1 FROM jry_wdt_sync_in_flight"), "the changes to land")

        site.rows(f"DELETE FROM {SOURCE}.goods WHERE goods_id IN %s", deleted)
        before, started = site.rows(_SENT, SOURCE)[0]["sent"], time.time()
        # With no overlap, the poll that follows the comparison does not read the changed rows again.
        site.run("poller", "--window", WDTSYNC_TABLES_GOODS_RECONCILE="1", WDTSYNC_TABLES_GOODS_OVERLAP="0", **goods)
        fetched, searched = int(site.rows(_SENT, SOURCE)[0]["sent"] - before), time.time() - started
        wait_for_messages(consumer, rows + CHANGED + DELETED)
        _check(servers, site.name)
        site.rows(f"REPLACE INTO {SOURCE}.goods SELECT * FROM saved")  # for the next round
        return Copying(rows, seconds, finished["rows_read"], fetched, searched, site.peak_mb)


def _by_dlt(servers: Servers, name: str) -> float:
    with servers.site(name) as site:
        site.rows(f"CREATE TABLE goods LIKE {SOURCE}.goods")
        site.rows("ALTER TABLE goods DROP KEY last_update_time")
        source, target = (
            servers.mysql.url(database).replace("mysql:", "mysql+pymysql:") for database in (SOURCE, site.name)
        )
        settings = {"source": source, "target": target, "database": site.name, "folder": str(site.folder)}
        copier = subprocess.run(
            [dlt_merge.install(), "-m", "benchmarks.contenders.dlt_copier"],
            cwd=Path(__file__).parents[1],
            input=json.dumps(settings | {"backend": DLT_BACKENDS[name]}),
            capture_output=True,
            text=True,
        )
        if copier.returncode:
            raise Failure(f"{name} exited with {copier.returncode}: {copier.stderr[-2000:]}")
        _check(servers, site.name)
        console.print(f"{name}, {float(copier.stdout):.0f} s")
        return float(copier.stdout)


def _check(servers: Servers, database: str) -> None:
    with servers.mysql.connect() as connection:
        if count := master_data.differing_rows(connection.cursor(), "goods", f"{database}.goods"):
            raise Failure(f"The copy in {database} differs from its source in {count:,} rows.")
