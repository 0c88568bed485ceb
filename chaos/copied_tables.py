"""Keeps editing a large and a small table of another database, and watches their copies."""

import threading
from contextlib import suppress
from random import Random

import pymysql
from pymysql.cursors import DictCursor

from sandbox import master_data
from sandbox.master_data import SOURCE, TABLES
from sandbox.servers import MysqlServer

# Above the lateness of a row, and the time for which MySQL may be frozen in mid-statement.
OVERLAP = 90
_MOST_LATENESS = 20
_EDIT_SECONDS = 0.5


class CopiedTables:
    def __init__(self, mysql: MysqlServer, seed: int, goods: int) -> None:
        self.problems: set[str] = set()
        self.editions_seen: set[int] = set()
        self._mysql, self._goods = mysql, goods
        self._rng = Random(f"{seed} tables")
        with mysql.connect() as connection:
            master_data.create(connection.cursor(), goods)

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
                if rng.random() < 0.25:
                    master_data.rewrite_suppliers(connection.cursor(), rng, edition := edition + 1)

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
        if count := sql.execute(f"SELECT 1 FROM {SOURCE}.went_back"):
            self.problems.add(f"{count:,} copied goods went back to an older version")
        sql.execute(f"SELECT COUNT(*) AS goods, SUM(edition) AS edits FROM {SOURCE}.goods")
        [large] = sql.fetchall()
        return {
            "Rows of the large table": large["goods"],
            "Edits to them": int(large["edits"]),
            "Editions of the small table seen": len(self.editions_seen),
        }
