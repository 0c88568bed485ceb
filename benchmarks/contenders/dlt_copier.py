"""Copies a table with dlt, in dlt's venv. It reads one line of JSON settings, and prints the seconds that it took."""

import json
import os
import time

import dlt
from dlt.sources.sql_database import sql_table


def main() -> None:
    settings = json.loads(input())
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    destination = dlt.destinations.sqlalchemy(
        settings["target"], engine_kwargs={"connect_args": {"ssl_disabled": True}}
    )
    pipeline = dlt.pipeline(
        "goods", pipelines_dir=settings["folder"], destination=destination, dataset_name=settings["database"]
    )
    started = time.monotonic()
    # Appending is its quickest first load. Later ones would have to merge.
    goods = sql_table(settings["source"], "goods", backend=settings["backend"], write_disposition="append")
    pipeline.run(goods, loader_file_format="parquet" if settings["backend"] == "pyarrow" else None)
    print(time.monotonic() - started)


if __name__ == "__main__":
    main()
