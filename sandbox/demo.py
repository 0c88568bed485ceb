"""Runs the pipeline on real servers, crashes a consumer, checks every field, and closes a month: `wdtsync demo`."""

import json
import math
import os
import signal
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from pymysql.cursors import DictCursor
from rich import box
from rich.console import Console
from rich.table import Table

from core.errors import Failure
from sandbox import master_data
from sandbox.comparison import Comparison, compare
from sandbox.erp.contract import ALL_KINDS, OPTIONAL_KINDS, stamp
from sandbox.erp.quirks import Quirks
from sandbox.erp.server import SimulatedErp, client_settings
from sandbox.install import KAFKA_VERSION, MYSQL_VERSION, cache_folder, ensure_installed
from sandbox.month import Month
from sandbox.ports import HOST, free_port
from sandbox.programs import Program, Programs
from sandbox.servers import throwaway

_ORDERS_AT_KILL = 100
_TRADING_SECONDS = 5  # after the kill
_PATIENCE_SECONDS = 180
_GOODS = 5000
# A real account has 60, and would need half an hour to read the month.
_CALLS_PER_MINUTE = 60_000
_WORKBOOK = "wdtsync-demo.xlsx"
_SETTINGS = {
    "WDTSYNC_ERP_CALLS_PER_MINUTE": str(_CALLS_PER_MINUTE - 50),
    "WDTSYNC_POLL_INTERVAL": "1",
    "WDTSYNC_POLL_SETTLE": "1",
    "WDTSYNC_KAFKA_PARTITIONS": "2",
    **{f"WDTSYNC_{kind.name.upper()}_ENABLED": "true" for kind in OPTIONAL_KINDS},
    **{f"WDTSYNC_{kind.name.upper()}_INTERVAL": "6" for kind in OPTIONAL_KINDS},
}
_SAMPLE_QUERY = """\
SELECT goods.category, COUNT(DISTINCT trade_id) AS orders,
  ROUND(SUM(line.share_amount), 2) AS sales, ROUND(SUM(line.actual_num * goods.cost), 2) AS cost
FROM jry_wdt_sales_trade trade JOIN jry_wdt_sales_trade_goods_list line USING (trade_id)
JOIN goods ON goods.spec_no = line.spec_no  -- downloaded from another database
WHERE trade.pay_time IS NOT NULL AND trade.trade_status <> 5 AND trade.deleted_at IS NULL
GROUP BY goods.category ORDER BY sales DESC"""

console = Console(highlight=False, markup=False)


def run_demo(*, keep: bool = False) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)  # so that these too stop what we started
    ensure_installed()
    console.print(f"Starting Kafka {KAFKA_VERSION}, MySQL {MYSQL_VERSION} and a simulated ERP")
    with (
        tempfile.TemporaryDirectory(prefix="wdtsync-demo-") as folder,
        throwaway(Path(folder)) as (kafka, mysql),
        SimulatedErp(Quirks(calls_per_minute=_CALLS_PER_MINUTE), seed=11) as erp,
        Programs(
            Path(folder), client_settings("qimen", HOST, erp.port) | kafka.settings() | mysql.settings() | _SETTINGS
        ) as programs,
        mysql.connect("wdtsync") as connection,
    ):
        sql = connection.cursor()
        master_data.create(sql, _GOODS)
        programs.settings |= master_data.settings(mysql.url(master_data.SOURCE))
        month = Month(erp)
        running = _run_pipeline(erp, month, programs, sql)
        results = _compare(erp, sql)
        _show(results, sql)
        judge(results)
        if count := _differing_goods(sql):
            raise Failure(f"The copied tables differ from their source in {count:,} rows.")
        _show_command(programs, "status", "--check")
        _show_command(programs, "verify", "--since", "2h", "--stream", "trades", "--stream", "transfers")
        _show_command(programs, "verify", "--stream", "goods")
        workbook = _close(month, programs, lambda: _catch_up(erp, sql, running))
        if keep:
            _conclude(results, month, workbook)
            with suppress(KeyboardInterrupt):
                _keep_running(erp, month, programs, sql, running)
        else:
            for program in running:
                program.terminate()
                _require_success(program)
    console.print("Stopped everything.")
    if not keep:
        _conclude(results, month, workbook)


def _conclude(results: Sequence[Comparison], month: Month, workbook: Path) -> None:
    fields = sum(result.fields for result in results)
    console.print(f"MySQL equals the simulated ERP in all {fields:,} fields.", style="bold green")
    console.print(f"The close of {month.name} is complete, and equals the simulator's own books.", style="bold green")
    console.print(f"Open {workbook}", style="bold", soft_wrap=True)


def _keep_running(
    erp: SimulatedErp, month: Month, programs: Programs, sql: DictCursor, running: Sequence[Program]
) -> None:
    """Serves the console while the company goes on trading, until Ctrl-C."""
    port = free_port()
    pages = programs.start("wdtsync", "console", "--port", str(port))
    _watch(erp, sql, [*running, pages], _PATIENCE_SECONDS, until=lambda: "is ready" in pages.output)
    sql.execute(
        "SELECT t.logistics_no FROM jry_wdt_sales_trade t JOIN jry_wdt_refund_stockin USING (trade_no) "
        "WHERE t.logistics_no IS NOT NULL ORDER BY t.trade_id DESC LIMIT 1"
    )
    examples = "".join(f" Try the tracking number {row['logistics_no']}." for row in sql.fetchall())
    console.print(f"The console is at http://{HOST}:{port}/", style="bold", soft_wrap=True)
    console.print(f"The demo goes on until you press Ctrl-C.{examples}", soft_wrap=True)
    with month.company.trading(steps_per_second=1):
        _watch(erp, sql, [*running, pages], math.inf)


def judge(results: Sequence[Comparison]) -> None:
    if differences := [difference for result in results for difference in result.differences]:
        raise Failure(f"MySQL differs from the ERP in {len(differences)} places: {'; '.join(differences[:10])}")


def _run_pipeline(erp: SimulatedErp, month: Month, programs: Programs, sql: DictCursor) -> list[Program]:
    programs.settings |= {f"WDTSYNC_{name}_FIRST_LOAD_FROM": stamp(month.start) for name in ("PRODUCTS", "STOCK")}
    _require_success(programs.start("wdtsync", "init"))
    console.print(f"Playing {month.name} in the ERP, and reading the stock at its last midnight")
    poll_stock = "poller", "--window", "--stream", "stock", "--since", stamp(month.start)
    month.play(lambda: _require_success(programs.start(*poll_stock)))

    console.print("Starting a poller and two consumers on all streams, while the ERP is busy")
    with month.company.trading(steps_per_second=10):
        ports = [str(free_port()) for _ in range(3)]
        poller = programs.start("poller", "--since", stamp(month.start), WDTSYNC_METRICS_PORT=ports[0])
        victim, survivor = (programs.start("consumer", WDTSYNC_METRICS_PORT=port) for port in ports[1:])
        console.print(
            f"  Metrics: poller {HOST}:{ports[0]}, consumers {HOST}:{ports[1]} {HOST}:{ports[2]}", style="dim"
        )
        _watch(erp, sql, [poller, victim, survivor], _PATIENCE_SECONDS, until=lambda: _orders(sql) >= _ORDERS_AT_KILL)
        victim.kill()
        master_data.edit_goods(sql, _GOODS - 50, 100)
        console.print(f"Killed one consumer with SIGKILL (process {victim.pid})", style="yellow")
        _watch(erp, sql, [poller, survivor], _TRADING_SECONDS)

    console.print("The ERP is now quiet; waiting for the pipeline to catch up")
    _catch_up(erp, sql, [poller, survivor])
    return [poller, survivor]


def _catch_up(erp: SimulatedErp, sql: DictCursor, running: Sequence[Program]) -> None:
    now = stamp(erp.books.now())
    _watch(erp, sql, running, _PATIENCE_SECONDS, until=lambda: _has_landed(sql, now) and _agrees(erp, sql))


def _close(month: Month, programs: Programs, catch_up: Callable[[], None]) -> Path:
    workbook = (Path.cwd() if os.access(".", os.W_OK) else cache_folder()) / _WORKBOOK
    command = "close", "--month", month.name, "--out", str(workbook)
    _show_command(programs, *command)
    console.print("Cancelling one of the month's orders in the ERP, and closing the month again")
    month.cancel_an_order()
    catch_up()
    again = json.loads(_output(programs, *command, "--json"))
    month.check(again)
    for change in again["changes"]["first"]:
        console.print(
            f"  {change['number']} was {change['kind']}, which changes sales by {change['difference']['sales']}"
        )
    return workbook


def _show_command(programs: Programs, *arguments: str) -> None:
    console.print(f"$ wdtsync {' '.join(arguments)}", style="cyan")
    console.print(_output(programs, *arguments), soft_wrap=True)


def _output(programs: Programs, *arguments: str) -> str:
    program = programs.start("wdtsync", *arguments, WDTSYNC_LOG_LEVEL="error")
    _require_success(program)
    return program.output


def _orders(sql: DictCursor) -> int:
    sql.execute("SELECT COUNT(*) AS orders FROM jry_wdt_sales_trade")
    return int(sql.fetchall()[0]["orders"])


def _has_landed(sql: DictCursor, moment: str) -> bool:
    return not sql.execute(
        "SELECT 1 FROM jry_wdt_sync_status WHERE complete_through IS NULL OR held_by = 'consumer' "
        "OR stream = 'trades' AND landed_through < %s UNION ALL SELECT 1 FROM jry_wdt_sync_in_flight",
        [moment],
    )


def _agrees(erp: SimulatedErp, sql: DictCursor) -> bool:
    return not (any(result.differences for result in _compare(erp, sql)) or _differing_goods(sql))


def _differing_goods(sql: DictCursor) -> int:
    return sum(master_data.differing_rows(sql, table, table) for table in master_data.TABLES)


def _watch(
    erp: SimulatedErp,
    sql: DictCursor,
    running: Sequence[Program],
    seconds: float,
    until: Callable[[], bool] = lambda: False,
) -> None:
    deadline = time.monotonic() + seconds
    with console.status("") as status:
        while True:
            for program in running:
                if program.poll() is not None:
                    raise Failure(f"A program ended early: {program.output[-1000:]}")
            calls, orders = erp.call_counts.total(), _orders(sql)
            progress = f"{erp.books.versions:,} changes in the ERP, {calls:,} calls, {orders:,} orders in MySQL"
            status.update(progress)
            if until() or time.monotonic() > deadline:
                break
            time.sleep(0.5)
    console.print(f"  {progress}", style="dim")


def _require_success(program: Program) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while program.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
    if program.returncode != 0:
        raise Failure(f"A program hung or failed (status {program.returncode}): {program.output[-1000:]}")


def _compare(erp: SimulatedErp, sql: DictCursor) -> list[Comparison]:
    return [result for kind in ALL_KINDS for result in compare(sql, kind, erp.queries.everything("qimen", kind))]


def _show(results: Sequence[Comparison], sql: DictCursor) -> None:
    _print_table(
        ["Table", "ERP", "MySQL", "Fields", "Differences"],
        [[r.table, r.erp_rows, r.mysql_rows, r.fields, len(r.differences)] for r in results],
    )
    console.print(_SAMPLE_QUERY, style="cyan")
    sql.execute(_SAMPLE_QUERY)
    _print_table([column[0] for column in sql.description or ()], [list(row.values()) for row in sql.fetchall()])


def _print_table(headings: list[str], rows: list[list[object]]) -> None:
    table = Table(headings[0], box=box.SIMPLE_HEAD)
    for heading in headings[1:]:
        table.add_column(heading, justify="right")
    for name, *numbers in rows:
        table.add_row(str(name), *(f"{number:,}" for number in numbers))
    console.print(table)
