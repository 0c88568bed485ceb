"""Runs the recipes of docs/how-to/mirror.md on the mirror's real messages, and compares their totals with MySQL's."""

import json
import os
import re
import shutil
import sys
from collections import defaultdict
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import pytest

from core.state.marks import mark_for
from sandbox.erp.gate import SID
from sandbox.erp.quirks import Quirks
from sandbox.erp.server import SimulatedErp
from sandbox.install import QUICK_JAVA, ensure_installed, ensure_jars, install_once
from schemas.streams.trades import TRADES
from tests.support.databases import new_name
from tests.support.pages import page
from tests.support.pipeline import Pipeline
from tests.support.records import HOUR, NEXT_HOUR, TEN, order, trade
from tests.support.servers import LightKafka, LightMysql, running
from tests.support.tools import run, unpack_debian

HERE = Path(__file__).parent
PAGE = page("how-to/mirror")
FLINK, CONNECTOR, ZSTD, CHDB = "2.2.1", "5.0.0-2.2", "1.5.7-18", "26.9.0"
FLINK_PARTS = "clients", "connector-base", "json", "table-api-java", "table-planner-loader", "table-runtime"
SECONDS = 150  # for one tool

BY_SHOP = "SELECT shop_no, COUNT(*), SUM(receivable) FROM @sales_trade WHERE deleted_at IS NULL GROUP BY shop_no"
BY_SKU = """
    SELECT line.spec_no, SUM(line.num) FROM @sales_trade_goods_list line JOIN @sales_trade trade USING (trade_id)
    WHERE trade.deleted_at IS NULL GROUP BY line.spec_no
"""


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    """With all its messages in MySQL and in the mirror."""
    folder = tmp_path_factory.mktemp("recipes")
    with (
        running(LightKafka(folder), LightMysql(folder)) as servers,
        SimulatedErp(Quirks(calls_per_minute=100_000), seed=7) as erp,
        Pipeline(*servers, erp, folder, new_name()) as pipeline,
    ):
        pipeline.initialise()
        for hour in (HOUR, NEXT_HOUR):
            erp.business.write_history(500, hour.start, hour.end)
            pipeline.sync(hour)
        publish_hard_cases(pipeline)
        pipeline.run("consumer", "--drain")
        pipeline.run("wdtsync", "mirror", "--drain")
        yield pipeline


def publish_hard_cases(pipeline):
    polled = pipeline.published()
    mark = mark_for(pipeline.database, TRADES, polled[0].id, SID, at=max(one.version.fetched_at for one in polled) + 1)
    pipeline.publish(mark, *reversed(polled))

    def reading(trade_id, receivable, microseconds=0):
        lines = [{"rec_id": str(trade_id), "spec_no": "茶-1", "num": receivable}]
        extra = {"version": 1, "deleted": True}  # unknown fields, which must not be taken for the mirror's own
        record = trade(trade_id, lines, shop_no="京东", receivable=receivable, cs_remark='"\\\n🍵', **extra)
        return order(record, TEN, TEN * 10**6 + microseconds)

    pipeline.publish(reading(1, "0.1001", 32), reading(1, "7"), reading(2, "9"), reading(2, "0.2", 32))
    pipeline.publish(reading(3, "-5.0003"), reading(4, "12345678901.2345"))
    pipeline.publish(order(trade(5, [], receivable="3")), order(trade(6, shop_no="京东", goods_list=None)))


def recipe(pipeline, heading):
    """The code under that heading, with the test's own broker and topic."""
    [section] = re.findall(rf"(?ms)^## {heading}\n(.*?)^## ", PAGE)
    code = "".join(re.findall(r"(?s)```\w+\n(.*?)```", section))
    topic = pipeline.settings.kafka.topic("json.trades")
    return replaced(replaced(code, "localhost:9092", pipeline.kafka_server.address), "wdtsync.json.trades", topic)


def replaced(code, old, new):
    assert code.count(old) == 1
    return code.replace(old, new)


def statements(code):
    return [statement.strip() for statement in code.split(";\n") if statement.strip()]


def exact(rows):
    return sorted((name or "", *map(Decimal, numbers)) for name, *numbers in rows)


def printed(*command, **options):
    return exact(line.split("\t") for line in run(*command, encoding="utf-8", timeout=SECONDS, **options).splitlines())


def in_mysql(pipeline, *queries):
    return exact(row.values() for query in queries for row in pipeline.rows(query))


def by_shop(messages):
    amounts = defaultdict(list)
    for one in messages:
        amounts[one["shop_no"]].append(Decimal(one["receivable"] or 0))
    return exact((shop, len(found), sum(found)) for shop, found in amounts.items())


def test_the_messages_defeat_every_shortcut(pipeline):
    messages, versions = pipeline.mirrored(), defaultdict(list)
    for one in messages:
        versions[one["trade_id"]].append(one["version"])
    steps = [step for found in versions.values() for step in pairwise(found)]
    assert len(versions) > 200
    assert any(first == second for first, second in steps)
    assert any(first > second for first, second in steps)
    deleted = pipeline.column("SELECT trade_id FROM @sales_trade WHERE deleted_at IS NOT NULL")
    assert [one["trade_id"] for one in messages if one["deleted"]] == deleted != []
    assert all(any(one[name] is None for one in messages) for name in ("shop_no", "receivable", "goods_list"))

    def last(found):
        return {one["trade_id"]: one for one in found}.values()

    def newest(found, number=int):
        return last(sorted(found, key=lambda one: number(one["version"])))

    def living(found):
        return [one for one in found if not one["deleted"]]

    expected = in_mysql(pipeline, BY_SHOP)
    assert by_shop(living(newest(messages))) == expected
    assert by_shop(living(messages)) != expected
    assert by_shop(living(last(messages))) != expected
    assert by_shop(newest(messages)) != expected
    assert by_shop(newest(living(messages))) != expected
    assert by_shop(living(newest(messages, float))) != expected


def test_python(pipeline):
    assert printed(sys.executable, "-Xutf8", "-c", recipe(pipeline, "Python")) == in_mysql(pipeline, BY_SHOP, BY_SKU)


@pytest.fixture
def with_kcat():
    """An environment that has Debian's `kcat` and `jq`."""

    def install(folder, scratch):
        assert shutil.which("apt-get"), "The check of kcat needs Debian's or Ubuntu's `apt-get`."
        unpack_debian(scratch, "--reinstall", "kcat", "jq")
        (scratch / "root").rename(folder)

    root = install_once("kcat-and-jq", install)
    libraries = os.pathsep.join(map(str, root.glob("usr/lib/*-linux-gnu")))
    return os.environ | {"PATH": f"{root / 'usr/bin'}{os.pathsep}{os.environ['PATH']}", "LD_LIBRARY_PATH": libraries}


def test_kcat(pipeline, with_kcat):
    totals = printed("bash", "-o", "pipefail", "-c", recipe(pipeline, "kcat"), env=with_kcat)
    assert totals == in_mysql(pipeline, BY_SHOP)


@pytest.fixture
def flink(tmp_path):
    jars = [("org.apache.flink", f"flink-{part}", FLINK) for part in FLINK_PARTS]
    jars += [("org.apache.flink", "flink-sql-connector-kafka", CONNECTOR), ("com.github.luben", "zstd-jni", ZSTD)]
    folder = ensure_jars(f"flink-{FLINK}-kafka-{CONNECTOR}-zstd-{ZSTD}", jars)
    options = *QUICK_JAVA, "-Xmx512m", "-Dstdout.encoding=UTF-8", f"-Djava.io.tmpdir={tmp_path}"
    return ensure_installed().java_home / "bin" / "java", *options, "-cp", folder / "*", HERE / "recipe_flink.java"


def test_flink_sql(pipeline, flink):
    ending = "'scan.bounded.mode' = 'latest-offset', 'format'"
    code = replaced(recipe(pipeline, "Flink SQL"), "'format'", ending)
    assert printed(*flink, *statements(code)) == in_mysql(pipeline, BY_SHOP, BY_SKU)


@pytest.fixture
def clickhouse():
    """chDB, since conda-forge has no ClickHouse server, and Debian's is from 2018."""

    def install(venv, _scratch):
        run(sys.executable, "-m", "venv", venv)
        # It needs pandas and pyarrow only for results in their formats.
        run(venv / "bin" / "python", "-m", "pip", "install", "--no-deps", f"chdb-core=={CHDB}")

    venv = install_once(f"chdb-{CHDB}", install, in_place=True)
    return venv / "bin" / "python", "-Xutf8", HERE / "recipe_clickhouse.py"


def test_clickhouse(pipeline, clickhouse, tmp_path):
    """chDB fails to create a table with the Kafka engine. So the messages go into one that has the same columns."""
    source, table, view, *queries = statements(recipe(pipeline, "ClickHouse"))
    columns, message_format = re.fullmatch(r"(?s)(.*) ENGINE = Kafka .*kafka_format = '(\w+)'", source).groups()
    messages = b"\n".join(message.value() for message in pipeline.messages("json.trades")).decode()
    feeding = [
        "SYSTEM STOP MERGES",  # with the next line, this keeps the older versions, which only FINAL then hides
        "SET optimize_on_insert = 0",
        f"INSERT INTO trade_messages FORMAT {message_format}\n{messages}",
    ]

    def answers(queries, folder):
        folder.mkdir()
        script = json.dumps([f"{columns} ENGINE = Null", table, view, *feeding, *queries])
        return printed(*clickhouse, input=script, cwd=folder)

    expected = in_mysql(pipeline, BY_SHOP, BY_SKU)
    assert answers(queries, tmp_path / "final") == expected
    assert answers([replaced(query, " FINAL", "") for query in queries], tmp_path / "all") != expected


def test_the_page_names_the_pinned_versions():
    assert [version for version in (FLINK, CONNECTOR, ZSTD, CHDB) if version not in PAGE] == []
