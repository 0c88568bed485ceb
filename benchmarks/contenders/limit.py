"""Times the most that MySQL can do: upsert SQL is made before the clock starts, and piped to the `mysql` client."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from benchmarks.checksum import HEADERS, LINES
from benchmarks.loads import Load, Timings
from benchmarks.sites import Site
from sandbox.erp.contract import NO_DATE, TRADE, Record
from sandbox.install import MYSQL_VERSION, ensure_packages
from sandbox.ports import HOST

_ORDERS_A_TRANSACTION = 500
_LINE_FIELDS = TRADE.line_fields | {"header_modified": "datetime"}


def install() -> Path:
    return ensure_packages(f"mysql-client-{MYSQL_VERSION}", [f"mysql-client={MYSQL_VERSION}"]) / "bin" / "mysql"


def run(site: Site, loads: Sequence[Load]) -> Timings:
    client = [str(install()), "--no-defaults", f"-h{HOST}", f"-P{site.mysql.port}", f"-u{site.mysql.user}"]
    client += ["--default-character-set=utf8mb4", site.name]
    lines_by_order: dict[int, set[int]] = {}
    for load in loads:
        if not (script := load.path.with_suffix(".sql")).exists():
            with script.open("w", encoding="utf-8") as file:
                file.writelines(_statements(site, load, lines_by_order))
        with script.open("rb") as ready:
            started = time.monotonic()
            subprocess.run(client, stdin=ready, env=os.environ | {"MYSQL_PWD": site.mysql.password}, check=True)
        yield time.monotonic() - started


def _statements(site: Site, load: Load, lines_by_order: dict[int, set[int]]) -> Iterator[str]:
    records = load.records()
    with site.mysql.connect() as connection:

        def literal(value: object, kind: str) -> str:
            return "NULL" if value in (None, "", NO_DATE) else str(value) if kind == "integer" else quote(value)

        def upsert(table: str, fields: dict[str, str], rows: list[Record], *more: str) -> str:
            values = ",".join(f"({','.join([literal(row.get(n), k) for n, k in fields.items()])})" for row in rows)
            updates = ",".join([*(f"`{name}`=VALUES(`{name}`)" for name in fields), *more])
            return f"INSERT INTO {table} (`{'`,`'.join(fields)}`) VALUES {values} ON DUPLICATE KEY UPDATE {updates};\n"

        quote = connection.escape
        while orders := sorted(islice(records, _ORDERS_A_TRANSACTION), key=lambda order: order["trade_id"]):
            yield "BEGIN;\n"
            yield upsert(HEADERS, TRADE.header_fields, orders, "synced_at=NOW(6)")
            lines = [line | {"header_modified": order["modified"]} for order in orders for line in order["goods_list"]]
            yield upsert(LINES, _LINE_FIELDS, lines)
            vanished = []
            for order in orders:
                trade_id, now = order["trade_id"], {line["rec_id"] for line in order["goods_list"]}
                vanished += [f"({trade_id},{line_id})" for line_id in lines_by_order.get(trade_id, now) - now]
                lines_by_order[trade_id] = now
            if vanished:
                yield f"DELETE FROM {LINES} WHERE (trade_id, rec_id) IN ({','.join(vanished)});\n"
            yield "COMMIT;\n"
