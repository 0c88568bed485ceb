"""Times the first download of a large copied table against dlt's, and then a poll after a few changes."""

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.contenders import dlt_merge
from benchmarks.contenders.wdtsync import JOINED, WROTE, logged, times, wait_for_messages
from benchmarks.sites import Servers, wait_until
from core.errors import Failure
from sandbox import master_data
from sandbox.install import console
from sandbox.master_data import SOURCE

CHANGED = 1000
DLT_BACKENDS = {"dlt": "sqlalchemy", "dlt, with Arrow": "pyarrow"}


@dataclass(frozen=True)
class Copying:
    rows: int
    seconds: float
    dlt_seconds: dict[str, float]
    read_after_changes: int
    peak_mb: dict[str, float]


def run(servers: Servers, rows: int) -> Copying:
    with servers.mysql.connect() as connection:
        master_data.create(connection.cursor(), rows)
    plain, with_arrow = DLT_BACKENDS
    dlt_seconds = {plain: _by_dlt(servers, plain)}
    seconds, read_after_changes, peak_mb = _by_wdtsync(servers, rows)
    dlt_seconds[with_arrow] = _by_dlt(servers, with_arrow)
    with servers.mysql.connect() as connection:
        connection.query(f"DROP DATABASE {SOURCE}")
    return Copying(rows, seconds, dlt_seconds, read_after_changes, peak_mb)


def _by_wdtsync(servers: Servers, rows: int) -> tuple[float, int, dict[str, float]]:
    goods = {k: v for k, v in master_data.settings(servers.mysql.url(SOURCE)).items() if "GOODS" in k}
    with servers.site("copying") as site:
        site.run("wdtsync", "init", **goods)
        consumer = site.start("consumer")
        wait_until(lambda: times([consumer], JOINED), "the consumer to join")
        started = time.time()
        site.run("poller", "--window", **goods)
        wait_for_messages(consumer, rows)
        seconds = max(times([consumer], WROTE)) - started
        console.print(f"wdtsync, {rows / seconds:,.0f} rows a second")
        _check(servers, site.name)

        with servers.mysql.connect() as connection:
            master_data.edit_goods(connection.cursor(), rows // 2, CHANGED)
        [finished] = logged([site.run("poller", "--window", **goods)], "Finished")
        wait_for_messages(consumer, rows + CHANGED)
        _check(servers, site.name)
        return seconds, finished["rows_read"], site.peak_mb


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
