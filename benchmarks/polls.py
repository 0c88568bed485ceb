"""Counts how often a running poller reads each changed row of a copied table, with default settings in real time."""

import time
from contextlib import ExitStack
from functools import partial

from pymysql.cursors import DictCursor

from benchmarks.contenders.wdtsync import logged
from benchmarks.sites import Servers, wait_until
from core.errors import Failure

_ROWS = 10_000
_EDITING_SECONDS = 600
# After the first sweep, two more read these changes. The last must show that they are not read again.
_SWEEPS = 4
# Each pattern of changes, as so many rows every so many seconds.
_PATTERNS = {"all at once": (1000, _EDITING_SECONDS), "in bursts": (100, 60), "steadily": (2, 1)}


def run(servers: Servers) -> dict[str, float]:
    """Returns the reads of a changed row, for each pattern. Each has its own source, and all run side by side."""
    sources = {pattern: f"polled_{number}" for number, pattern in enumerate(_PATTERNS)}
    settings = {"WDTSYNC_LOG_LEVEL": "debug"}
    with ExitStack() as stack:
        site, sql = stack.enter_context(servers.site("polls")), stack.enter_context(servers.mysql.connect()).cursor()
        for name in sources.values():
            _create(sql, name)
            stack.callback(sql.execute, f"DROP DATABASE {name}")
            keys = {"SOURCE": servers.mysql.url(name), "TABLE": "goods", "UPDATED": "updated"}
            settings |= {f"WDTSYNC_TABLES_{name.upper()}_{key}": value for key, value in keys.items()}
        site.run("wdtsync", "init", **settings)
        poller = site.start("poller", **settings)
        site.start("consumer")

        def has_swept(times: int) -> bool:
            time.sleep(1)
            return len(logged([poller], '"sweep": true')) >= times * len(sources)

        wait_until(lambda: has_swept(1), "the downloads")
        before, changed = {name: _rows_sent(sql, name) for name in sources.values()}, dict.fromkeys(sources, 0)
        for second in range(_EDITING_SECONDS):
            for pattern, (rows, seconds) in _PATTERNS.items():
                if not second % seconds:
                    edit = (
                        f"UPDATE {sources[pattern]}.goods SET edition = 1, updated = NOW() WHERE id > %s AND id <= %s"
                    )
                    changed[pattern] += sql.execute(edit, [changed[pattern], changed[pattern] + rows])
            time.sleep(1)
        for sweeps in range(2, _SWEEPS + 1):
            wait_until(partial(has_swept, sweeps), "a sweep")
        for pattern, name in sources.items():
            if len(site.rows(f"SELECT 1 FROM {name} WHERE edition")) != changed[pattern]:
                raise Failure(f"The copy of {name} lacks some of the changes.")
        return {one: (_rows_sent(sql, name) - before[name]) / changed[one] for one, name in sources.items()}


def _create(sql: DictCursor, name: str) -> None:
    sql.execute(f"CREATE DATABASE {name}")
    sql.execute(f"CREATE TABLE {name}.goods (id INT PRIMARY KEY, edition INT, updated DATETIME, KEY (updated))")
    rows = [(number, 0, "2026-01-05 10:00:00") for number in range(1, _ROWS + 1)]
    sql.executemany(f"INSERT INTO {name}.goods VALUES (%s, %s, %s)", rows)


def _rows_sent(sql: DictCursor, database: str) -> int:
    """Returns MySQL's own count of the rows that it has sent for queries of the table's columns."""
    sql.execute(
        "SELECT SUM(sum_rows_sent) AS sent FROM performance_schema.events_statements_summary_by_digest "
        "WHERE schema_name = %s AND digest_text LIKE '%%AS `c0`%%'",
        [database],
    )
    return int(sql.fetchall()[0]["sent"])
