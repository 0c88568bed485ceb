"""Loads orders with dlt, as a process of its own. It runs in dlt's venv, where wdtsync's dependencies are missing."""

import json
import os
import sys
import time
from collections.abc import Iterable
from typing import Any

import dlt

from benchmarks.contenders.plain_pages import BLANKS, Order, pages

_NO_TELEMETRY = {"RUNTIME__DLTHUB_TELEMETRY": "false"}
_TUNING = {"DATA_WRITER__DISABLE_COMPRESSION": "true", "RESTORE_FROM_DESTINATION": "false"}


def hints(columns: list[dict[str, Any]], tuned: bool) -> list[dict[str, Any]]:
    def hint(column: dict[str, Any]) -> dict[str, Any]:
        match column["type"]:
            case "bigint" | "int":
                return {"data_type": "bigint", "precision": 64 if column["type"] == "bigint" else 32}
            case "decimal" | "datetime" if tuned:
                # Text only while staged. MySQL converts it in the merge, for far less than dlt would spend.
                return {"data_type": "text", "precision": 24}
            case "decimal":
                return {"data_type": "decimal", "precision": 19, "scale": 4}
            case "datetime":
                return {"data_type": "timestamp", "timezone": False}
            case "varchar":
                return {"data_type": "text", "precision": column["length"]}
        return {"data_type": "text"}

    return [{"name": column["name"], **hint(column)} for column in columns]


def cleaned(order: Order, tuned: bool) -> Order:
    def filled(record: Order) -> Order:
        if tuned:  # dlt stores NULL for what is missing, and has less to look at
            return {name: value for name, value in record.items() if value not in BLANKS}
        return {name: None if value in BLANKS else value for name, value in record.items()}

    lines = [filled(line) | {"header_modified": order["modified"]} for line in order.pop("goods_list")]
    return filled(order) | {"goods_list": lines}


def main() -> None:
    settings = json.loads(input())
    tuned = settings["tuned"]
    os.environ.update(_NO_TELEMETRY | (_TUNING if tuned else {}))
    mysql, table = settings["mysql"], settings["table"]
    url = "mysql+pymysql://{user}:{password}@{host}:{port}/{database}?charset=utf8mb4".format(**mysql)
    pipeline = dlt.pipeline(
        "orders",
        pipelines_dir=settings["folder"],
        destination=dlt.destinations.sqlalchemy(url, engine_kwargs={"connect_args": {"ssl_disabled": True}}),
        dataset_name=mysql["database"],
    )

    header_hints, line_hints = (hints(settings[name], tuned) for name in ("header_columns", "line_columns"))

    def merge(source: Iterable[list[Order]]) -> None:
        orders = dlt.resource(
            ([cleaned(order, tuned) for order in page] for page in source),
            name=table,
            write_disposition={"disposition": "merge", "strategy": "delete-insert"},
            primary_key="trade_id",
            columns=header_hints,
            nested_hints={"goods_list": dlt.mark.make_nested_hints(columns=line_hints)},
        )
        pipeline.run(orders)

    # The first run makes the staging tables and finishes dlt's imports, so it stays outside the clock.
    merge([[settings["sample"]]])
    with pipeline.sql_client() as sql:
        sql.execute_sql(f"TRUNCATE {table}")
        sql.execute_sql(f"TRUNCATE {table}__goods_list")

    for request in sys.stdin:
        merge(pages(*json.loads(request)))
        print(time.time(), flush=True)


if __name__ == "__main__":
    main()
