"""Lists the key paths and value types of all JSON output.

`python -m tests.released.json_shapes CHECKOUT` runs that release's commands, and prints json_shapes.json.
"""

import json
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

from sandbox.erp.books import Entry
from sandbox.erp.contract import TRADE, TRANSFER, stamp
from sandbox.erp.quirks import Quirks
from sandbox.erp.server import Reply, SimulatedErp
from sandbox.servers import throwaway
from tests.support.old_job import OldJob
from tests.support.pipeline import WITH_DIRECTORIES, Pipeline, variables, wait_until
from tests.support.records import place, trade, transfer
from tests.support.robots import Robots
from tests.support.sources import MysqlSource

_TYPES = {dict: "object", list: "array", str: "string", int: "integer", float: "number", bool: "boolean"}


def shapes(outputs):
    """Returns the types that each path has in any of `outputs`, which are pairs of a name and a JSON value."""
    found = defaultdict(set)

    def walk(path, value):
        found[path].add("null" if value is None else _TYPES[type(value)])
        if isinstance(value, dict):
            for key, inner in value.items():
                walk(f"{path}.{key}", inner)
        elif isinstance(value, list):
            for inner in value:
                walk(f"{path}[]", inner)

    for name, output in outputs:
        walk(name, output)
    return {path: sorted(types) for path, types in sorted(found.items())}


def outputs(pipeline):
    """Yields every kind of JSON output, from a pipeline that has one of everything. `pipeline` has no tables yet."""
    since = int(time.time()) - 600
    with MysqlSource(pipeline, pipeline.mysql) as source, Robots() as robots:
        _fill(pipeline, source, since)
        yield "dlq list", pipeline.report("dlq", "list")
        yield "dlq show", json.loads(pipeline.run("wdtsync", "dlq", "show", "JY9").output)
        yield "compare", _compare(pipeline, since)
        yield "verify", _verify(pipeline, source, since)
        yield "status", _status(pipeline, since)
        alerts = {"ALERT_WEBHOOK_URL": robots.settings["ALERT_WEBHOOK_URL"], "ALERT_PATIENCE": 0}
        for _ in ("firing", "resolved"):
            pipeline.run("wdtsync", "alerts", "--once", **alerts)
            pipeline.rows("DELETE FROM @sync_gap")
        yield from (("webhook", body) for body in robots.heard["webhook"])


def _fill(pipeline, source, since):
    erp = pipeline.erp
    pipeline.gateway = "qimen"
    pipeline.programs.settings |= variables(WITH_DIRECTORIES)
    source.units(3)
    pipeline.run("wdtsync", "init")
    place(erp, trade(1, paid="1", trade_status="99", shop_no="NEW", warehouse_no="NEW"), since + 10)
    place(erp, transfer(2, goods_count="1"), since + 10)
    pipeline.run("wdtsync", "backfill", "--since", stamp(since - 60), "--until", stamp(since - 1))
    pipeline.catch_up(since)
    # After the first run, or its dead letter would leave no complete range to report.
    erp.books.plant(TRADE, Entry(9, since + 300, {"trade_no": "JY9", "modified": stamp(since + 300)}))
    pipeline.run("poller", "--stream", "trades", "--window", f"{stamp(since + 300)}/{stamp(since + 301)}")


def _compare(pipeline, since):
    old = OldJob(pipeline, "text")
    blank = {"modified": stamp(since + 10), "remark": "", "buyer_message": ""}
    for kind, record in ((TRADE, trade(1, paid="2")), (TRANSFER, transfer(2, goods_count="2"))):
        old.write(kind, record | blank)
    return pipeline.report("compare", "--until", "now", status=1)


def _verify(pipeline, source, since):
    pipeline.rows("UPDATE @sales_trade SET paid = 2")
    pipeline.rows("UPDATE @stock_transfer SET goods_count = 2")
    for table in ("sales_trade_goods_list", "stock_transfer_details_list"):
        pipeline.rows(f"UPDATE @{table} SET num = 2")
    source.run("UPDATE units SET name = 'second' WHERE id = 1")
    pipeline.rows("UPDATE units SET name = 'damaged' WHERE id = 2")
    doubtful = stamp(since - 3600)

    def count_an_order_and_send_none(call):
        if call.parameters.get("start_time", "9") <= doubtful <= call.parameters["end_time"] < stamp(since):
            return Reply.of({"response": {"errorcode": 0, "total_count": 1}})
        return None

    pipeline.erp.intercept = count_an_order_and_send_none
    streams = ("--stream", "trades", "--stream", "transfers", "--stream", "units")
    return pipeline.report("verify", "--since", stamp(since - 3610), *streams, status=1)


def _status(pipeline, since):
    consumer = pipeline.start("consumer")
    wait_until(pipeline.members)
    window = stamp(since + 400), stamp(since + 401)
    for stream in ("trades", "transfers"):
        pipeline.rows("REPLACE INTO @sync_lease VALUES (%s, 'host:1:a', NOW() + INTERVAL 1 HOUR)", stream)
        pipeline.rows("INSERT INTO @sync_gap VALUES (%s, %s, %s, %s, NULL)", stream, stream, *window)
        columns = "stream, name, window_start, window_end, attempts"
        pipeline.rows(f"INSERT INTO @sync_unproven ({columns}) VALUES (%s, 'live', %s, %s, 0)", stream, *window)
    pipeline.rows("UPDATE @sync_budget SET banned_until = NOW() + INTERVAL 1 HOUR")
    pipeline.rows("""UPDATE @sync_table SET new_columns = '["color"]', stopped = 'The source is gone.'""")
    download = "JSON_SET(place, '$.download', JSON_OBJECT('expected', 3))"
    pipeline.rows(f"UPDATE @sync_cursor SET place = {download} WHERE stream = 'units'")
    report = pipeline.report("status")
    consumer.kill()
    return report


def main(checkout):
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        throwaway(Path(folder)) as servers,
        SimulatedErp(Quirks(calls_per_minute=100_000), seed=7) as erp,
        Pipeline(*servers, erp, Path(folder), "recorded") as pipeline,
    ):
        pipeline.forking = False
        pipeline.programs.settings["PYTHONPATH"] = str(checkout)
        lines = [f"{json.dumps(path)}: {json.dumps(types)}" for path, types in shapes(outputs(pipeline)).items()]
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
