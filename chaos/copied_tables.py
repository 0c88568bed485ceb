"""Keeps editing two large tables and a small one of another database, and watches their copies."""

import json
import math
import threading
import time
from collections import Counter
from contextlib import suppress
from random import Random

import pymysql
from pymysql.cursors import DictCursor

from chaos import filtered_table
from sandbox import master_data
from sandbox.erp.contract import stamp
from sandbox.master_data import SOURCE, TABLES
from sandbox.servers import MysqlServer

# Above the lateness of a row, and the time for which MySQL may be frozen in mid-statement.
OVERLAP = 90
_MOST_LATENESS = 20
_EDIT_SECONDS = 0.5
STREAMS = (*TABLES, filtered_table.NAME)


def settings(source_url: str) -> dict[str, str]:
    of_goods = {"WDTSYNC_TABLES_GOODS_OVERLAP": str(OVERLAP)}
    return master_data.settings(source_url) | of_goods | filtered_table.settings(source_url, OVERLAP)


class CopiedTables:
    def __init__(self, mysql: MysqlServer, seed: int, goods: int) -> None:
        self.problems: set[str] = set()
        self.editions_seen: set[int] = set()
        self._mysql, self._goods = mysql, goods
        self._rng = Random(f"{seed} tables")
        self._unseen_changes = Counter[str]()
        self._last_edit = math.inf
        self._comparisons: set[float] = set()  # when the filtered table's have ended, since the last edit
        with mysql.connect() as connection:
            master_data.create(connection.cursor(), goods)
            filtered_table.create(connection.cursor())

    def start_watching(self, sql: DictCursor) -> None:
        """Records with a trigger each row that goes back to an older version. Reading all rows would take seconds."""
        sql.execute(f"CREATE TABLE {SOURCE}.went_back (goods_id BIGINT PRIMARY KEY)")
        sql.execute(
            "CREATE TRIGGER went_back BEFORE UPDATE ON goods FOR EACH ROW "
            f"IF NEW.edition < OLD.edition THEN INSERT IGNORE INTO {SOURCE}.went_back VALUES (NEW.goods_id); END IF"
        )

    def keep_editing(self, closing_time: threading.Event) -> None:
        rng, edition = self._rng, 0
        while not closing_time.wait(_EDIT_SECONDS):
            with suppress(pymysql.OperationalError), self._mysql.connect() as connection:
                first, late = rng.randrange(self._goods * 11 // 10), rng.choice([0, 0, rng.randint(1, _MOST_LATENESS)])
                master_data.edit_goods(connection.cursor(), first, 30, seconds_late=late)
                master_data.edit_goods(connection.cursor(), 1, 5)  # a few rows with many versions
                self._unseen_changes.update(filtered_table.edit(connection.cursor(), rng))
                if rng.random() < 0.25:
                    master_data.rewrite_suppliers(connection.cursor(), rng, edition := edition + 1)
        self._last_edit = time.time()

    def work_left(self, sql: DictCursor) -> str | None:
        """Returns what the pipeline itself says that it still has to do for the last edits, or None."""
        sql.execute("SELECT place FROM jry_wdt_sync_cursor WHERE stream = %s", [filtered_table.NAME])
        compared_at = max((json.loads(row["place"])["compared_at"] or 0 for row in sql.fetchall()), default=0)
        # The first comparison that ends after the last edit may have begun before it.
        if compared_at > self._last_edit:
            self._comparisons.add(compared_at)
        if len(self._comparisons) < 2:
            return f"{filtered_table.NAME} has not been compared since the last edit"
        landed = "SELECT 1 FROM jry_wdt_sync_status WHERE stream IN %s AND landed_through > %s"
        if sql.execute(landed, [STREAMS, stamp(self._last_edit)]) < len(STREAMS):
            return "a copied table has not landed through the last edit"
        return None

    def look(self, sql: DictCursor) -> None:
        sql.execute("SELECT edition, total, COUNT(*) AS held FROM suppliers GROUP BY 1, 2")
        found = sql.fetchall()
        if not found and not self.editions_seen:
            return
        if len(found) != 1 or found[0]["held"] != found[0]["total"]:
            self.problems.add(f"The small table was seen half replaced: {found}")
        elif found[0]["edition"] < max(self.editions_seen, default=0):
            self.problems.add(f"The small table went back to edition {found[0]['edition']}")
        self.editions_seen.update(row["edition"] for row in found)

    def conclude(self, sql: DictCursor) -> dict[str, int]:
        """Compares the copies with their sources for the last time, and returns figures for the report."""
        for table in TABLES:
            if count := master_data.differing_rows(sql, table, table):
                self.problems.add(f"The copy of {table} differs from its source in {count:,} rows")
        if count := filtered_table.differing_rows(sql):
            self.problems.add(f"The copy of {filtered_table.NAME} differs from its source in {count:,} rows")
        if count := sql.execute(f"SELECT 1 FROM {SOURCE}.went_back"):
            self.problems.add(f"{count:,} copied goods went back to an older version")
        sql.execute(f"SELECT COUNT(*) AS goods, SUM(edition) AS edits FROM {SOURCE}.goods")
        [large] = sql.fetchall()
        return {
            "Rows of the large table": large["goods"],
            "Edits to them": int(large["edits"]),
            "Editions of the small table seen": len(self.editions_seen),
            **self._unseen_changes,
        }
