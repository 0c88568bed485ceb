"""Runs the examples of docs/reference/python.md, as a user's programs."""

import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

from core.model.orders import Order
from sandbox.programs import environment_with
from tests.support.pages import page
from tests.support.pipeline import WITH_DIRECTORIES
from tests.support.records import TEN, order, trade
from tests.support.sources import MysqlSource

PAGE = page("reference/python")
READER, ORDERS, ROWS, CLIENT, SIMULATOR = re.findall(r"(?s)```python\n(.*?)```", PAGE)


def printed_by(program, settings):
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment_with(settings), capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_example_runs_and_every_listed_name_exists(bare_pipeline):
    pipeline = bare_pipeline
    with MysqlSource(pipeline, pipeline.mysql) as source:
        source.goods(1)
        source.init()
        pipeline.gateway = "qimen"
        pipeline.run("poller", "--window", "--stream", "goods", "--stream", "shops", **WITH_DIRECTORIES)
    pipeline.publish(order(trade(1, [1, 2], receivable="12.5"), TEN + 1), order(trade(1, receivable="1"), TEN))
    gone = order(trade(2))
    mark = gone.header | {"extra": '{"wdtsync.deleted_at": "2025-03-01 11:00:00"}'}
    pipeline.publish(gone, Order.digested(gone.stream, gone.sid, gone.version._replace(fetched_at=1), mark, gone.lines))
    lines = printed_by(READER + ORDERS + ROWS, pipeline.programs.settings).splitlines()
    assert [line for line in lines if line.startswith("JY")] == ["JY1 12.5000 2"]
    assert "TM01 山岚天猫旗舰店" in lines
    assert lines[-1].startswith("1 {'id': '1', 'name': '商品1', 'price': '0.01'")

    Path("my_program.py").write_text(CLIENT, "utf-8")
    total, numbers = printed_by(SIMULATOR, {}).split(" ", 1)
    assert int(total) == numbers.count("'JY") > 0

    names = re.findall(r"`((?:core|producer|sandbox|schemas)\.[\w.]+)", PAGE)
    assert len([resolve_name(name) for name in names]) > 15
