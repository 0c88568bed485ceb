"""Times the views of stock at a day's end, on tables that are filled directly."""

import time
from dataclasses import dataclass
from datetime import date, timedelta

from benchmarks.sites import Servers, Site
from core.errors import Failure

DAYS = 60
_FIRST = date(2025, 1, 1)
_WAREHOUSES = 5
_CYCLE = 10  # a row changes every so many days, and its quantity is then that day's number
_MISSED = 30  # the day whose end is read a whole day late


@dataclass(frozen=True)
class StockQueries:
    rows: int
    seconds: dict[str, float]  # by the query's title


def run(servers: Servers, rows: int) -> StockQueries:
    with servers.site("stock") as site:
        site.run("wdtsync", "init", WDTSYNC_STOCK_ENABLED="true")
        _fill(site, rows)
        seconds = {}
        for title, number in {"the last day": DAYS - 1, "the first day": 0, "a missed day": _MISSED}.items():
            started = time.monotonic()
            found = site.rows("SELECT * FROM jry_wdt_v_stock_by_warehouse WHERE day = %s", _FIRST + timedelta(number))
            seconds[f"by warehouse, {title}"] = time.monotonic() - started
            known = (row for row in range(rows) if number != _MISSED or row % _CYCLE != (number + 1) % _CYCLE)
            expected = sum(max(number - (number - row) % _CYCLE, 0) for row in known)
            if (total := sum(one["known_stock_num"] or 0 for one in found)) != expected or len(found) != _WAREHOUSES:
                raise Failure(f"Stock on {title} is {total} in {len(found)} warehouses, and should be {expected}.")
        started = time.monotonic()
        site.rows("SELECT * FROM jry_wdt_v_stock_day")
        seconds["the state of every day"] = time.monotonic() - started
        return StockQueries(rows, seconds)


def _fill(site: Site, rows: int) -> None:
    def counting(name: str, count: int) -> str:
        return f"{name} (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM {name} WHERE n < {count - 1})"

    days, day = f"WITH RECURSIVE {counting('d', DAYS)}", f"DATE '{_FIRST}' + INTERVAL d.n DAY"
    noon, start, end = f"{day} + INTERVAL 12 HOUR", _FIRST - timedelta(1), _FIRST + timedelta(DAYS + 1)
    site.rows(f"SET cte_max_recursion_depth = {rows + DAYS}")
    site.rows(
        "INSERT INTO jry_wdt_stock (stock_id, warehouse_no, warehouse_id, spec_no, spec_id, modified) "
        f"WITH RECURSIVE {counting('r', rows)} SELECT n, CONCAT('WH', n MOD {_WAREHOUSES}), 1 + n MOD {_WAREHOUSES}, "
        f"CONCAT('SKU', n DIV {_WAREHOUSES}), 1 + n DIV {_WAREHOUSES}, '{end}' FROM r"
    )
    site.rows(
        "INSERT INTO jry_wdt_stock_snapshot (stock_id, day, next_day, warehouse_no, spec_no, stock_num, cost_price, "
        f"modified, seen_at, first_modified, first_seen_at) {days} "
        f"SELECT stock_id, {day}, {day} + INTERVAL 1 + (stock_id + {DAYS - 1} - d.n) MOD {_CYCLE} DAY, "
        f"warehouse_no, spec_no, d.n, 2.5, {noon}, {noon}, {noon}, {noon} "
        f"FROM jry_wdt_stock JOIN d ON d.n = 0 OR d.n MOD {_CYCLE} = stock_id MOD {_CYCLE} ORDER BY 1, 2"
    )
    site.rows(
        f"INSERT INTO jry_wdt_stock_snapshot_day {days} "
        f"SELECT {day}, {day} + INTERVAL IF(d.n = {_MISSED}, 2, 1) DAY + INTERVAL 7 SECOND FROM d"
    )
    for name, kind in {"live": "live", "sweep": "sweep", "first load 1": "backfill"}.items():
        site.rows(
            "INSERT INTO jry_wdt_sync_cursor (stream, name, kind, read_from, read_through, caught_up_through, "
            f"caught_up_at, vouched_through) VALUES ('stock', %s, %s, '{start}', '{end}', '{end}', '{end}', '{end}')",
            name,
            kind,
        )
    site.table_bytes()  # which brings MySQL's statistics up to date
