"""`python -m tests.released.record` keeps what this version stores, under the name that `current_name` gives.

`make generate` runs it, and it does nothing if that recording exists. Never change a recording that has been released.
"""

import base64
import gzip
import json
import tempfile
import time
from graphlib import TopologicalSorter
from pathlib import Path

from core.state.marks import mark_for
from sandbox import master_data
from sandbox.erp.contract import OPTIONAL_KINDS, REFUND, TRADE, TRANSFER, stamp
from sandbox.erp.gate import SID
from sandbox.erp.quirks import Quirks
from sandbox.erp.server import SimulatedErp
from sandbox.servers import throwaway
from schemas.streams import DECLARATIONS
from schemas.streams.trades import TRADES
from tests.support.pipeline import Pipeline, variables
from tests.support.records import place, trade


def use_everything(pipeline, erp):
    now = int(time.time())
    with pipeline.mysql.connect() as connection:
        master_data.create(connection.cursor(), 20)
    pipeline.programs.settings |= variables(
        {f"{name.upper()}_ENABLED": True for name in DECLARATIONS}
    ) | master_data.settings(pipeline.mysql.url("pim"))
    pipeline.run("wdtsync", "init")
    erp.business.write_history(60, now - 7000, now - 100)
    for kind in OPTIONAL_KINDS:
        erp.documents.add(kind, now - 200)
    erp.documents.add(REFUND, now - 200, type=3, refund_out_goods_list=[{"spec_no": "A"}])
    place(erp, trade(1, new_field={"茶": "🍵"}), now - 100)
    pipeline.catch_up(now - 3600)
    pipeline.run("wdtsync", "backfill", "--since", stamp(now - 7200))
    erp.books.save(TRADE, trade(1, lines=(2, 3), paid="0.10"), now - 50)
    pipeline.run("wdtsync", "resync", "JY1")
    pipeline.publish_bytes([("trades", "2", b"no order")])
    for table in ("old_sales_trade", "old_sales_trade_goods_list"):
        pipeline.rows(f"CREATE TABLE {table} SELECT 3 AS trade_id, '2025-03-01 10:00:00' AS modified")
    pipeline.run("wdtsync", "import", OLD_TABLE_PREFIX="old_")
    pipeline.rows("DROP TABLE old_sales_trade, old_sales_trade_goods_list")
    pipeline.run("consumer", "--drain")
    [oldest] = pipeline.column("SELECT MIN(trade_id) FROM @sales_trade WHERE trade_id > 3")
    pipeline.publish(*(mark_for(pipeline.database, TRADES, one, SID, at=time.time_ns() // 1000) for one in (3, oldest)))
    pipeline.run("consumer", "--drain")


def use_flagship(pipeline, erp):
    now = int(time.time())
    pipeline.programs.settings |= variables({f"{name.upper()}_ENABLED": True for name in DECLARATIONS})
    pipeline.programs.settings |= variables(dict.fromkeys(["STOCK_FIRST_LOAD_FROM", "PRODUCTS_FIRST_LOAD_FROM"], "1d"))
    pipeline.run("wdtsync", "init")
    erp.business.write_history(30, now - 3000, now - 100)
    for kind in OPTIONAL_KINDS:
        erp.documents.add(kind, now - 200)
    erp.documents.add(TRANSFER, now - 200, status=90)
    erp.documents.add(REFUND, now - 200, type=3, refund_out_goods_list=[{"merchant_no": "A"}])
    archived = erp.documents.add(TRADE, now - 200, paid=5)
    pipeline.catch_up(now - 3600)
    erp.books.archive(archived)
    pipeline.run("wdtsync", "backfill", "--stream", "trades", "--since", stamp(now - 3600))
    pipeline.run("consumer", "--drain")


def dump(pipeline):
    kinds = dict(sorted(tuple(row.values()) for row in pipeline.rows("SHOW FULL TABLES")))
    created = {name: [*pipeline.rows(f"SHOW CREATE TABLE `{name}`")[0].values()][1] for name in kinds}
    uses = {name: [other for other in kinds if other != name and f"`{other}`" in created[name]] for name in kinds}
    with pipeline.connect() as connection, connection.cursor() as sql:
        for name in TopologicalSorter(uses).static_order():
            yield created[name]
            if kinds[name] != "VIEW":
                sql.execute(f"SHOW COLUMNS FROM `{name}`")
                stored = "`, `".join(c["Field"] for c in sql.fetchall() if not c["Extra"].endswith(" GENERATED"))
                sql.execute(f"SELECT `{stored}` FROM `{name}`")
                for row in sql.fetchall():
                    yield f"INSERT INTO `{name}` (`{stored}`) VALUES {connection.escape(tuple(row.values()))}"


def current_name(edition="enterprise"):
    """The number of the last main migration, and how many migrations the edition's other series have together."""
    folder = Path(__file__).parents[2] / "schemas/migrations"
    others = [
        path
        for path in folder.glob("*/**/[0-9]*.sql")
        if ("flagship" in path.relative_to(folder).parts) == (edition == "flagship")
    ]
    return f"{max(path.name[:4] for path in folder.glob('*.sql'))}_{len(others):03}.json.gz"


def record(edition, path, use):
    with (
        tempfile.TemporaryDirectory() as folder,
        throwaway(Path(folder)) as servers,
        SimulatedErp(Quirks(calls_per_minute=100_000), seed=7) as erp,
        Pipeline(*servers, erp, Path(folder), "recorded", edition=edition) as pipeline,
    ):
        pipeline.forking = False
        use(pipeline, erp)
        streams = [topic.removeprefix("recorded.") for topic in pipeline.kafka.topics() if "recorded." in topic]
        messages = [
            [stream, (message.key() or b"").decode(), base64.b64encode(message.value()).decode()]
            for stream in sorted(streams)
            for message in pipeline.messages(stream)
        ]
        recording = json.dumps({"sql": list(dump(pipeline)), "messages": messages}, ensure_ascii=False, indent=0)
        path.write_bytes(gzip.compress(recording.encode()))
    print(f"Wrote {path.name} for the {edition} edition")


def main():
    here = Path(__file__).parent
    for edition, folder, use in (("enterprise", here, use_everything), ("flagship", here / "flagship", use_flagship)):
        if not (path := folder / current_name(edition)).exists():
            record(edition, path, use)


if __name__ == "__main__":
    main()
