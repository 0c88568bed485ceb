"""A month in the console: a preview of its close."""

import re

import psutil

from tests.support.books import Tables, line
from tests.support.console import Console, text_of, viewer_url
from tests.support.pipeline import wait_until


def link(page, name):
    return re.search(rf'id="{name}" href="([^"]*)"', page)[1].replace("&amp;", "&")


def test_a_preview_is_kept_until_it_is_asked_for_again_or_the_month_is_closed(pipeline):
    tables, console = Tables(pipeline), Console(pipeline)
    tables.order(1, line("A-1", 100))
    first = console.page("/close", month="2025-11")
    assert "This period has not been closed" in first
    tables.order(2, line("B-1", 30))
    assert console.page("/close", month="202511").count("100.00") == first.count("100.00") > 0
    assert console.get(link(first, "download")).content.startswith(b"PK")
    assert "Paid sales 130.00" in console.text(f"/close{link(first, 'again')}")
    assert console.get(link(first, "download")).headers["Location"] == "/close?month=2025-11"

    tables.close(streams=["trades"])
    tables.change("trades", 1, receivable=90)
    tables.close(streams=["trades"])
    assert "Nothing has changed since close 2" in console.text("/close", month="2025-11")
    assert "JY1 Changed Paid sales -10.00" in console.text("/close", month="2025-11", against=1)
    assert "no such page" in console.text("/close", 404, month="2025-11", against=3)
    assert "is not a month that has begun" in console.text("/close", 400, month="2999-01")


def test_a_real_close_by_the_consoles_user_fails_before_it_replaces_a_workbook(pipeline, tmp_path):
    Tables(pipeline).order(1, line("A-1", 100))
    (workbook := tmp_path / "close-2025-11.xlsx").write_bytes(b"earlier")
    close = "wdtsync", "close", "--month", "2025-11", "--calls", 0
    assert "INSERT" in pipeline.run(*close, status=1, MYSQL_URL=viewer_url(pipeline)).output
    assert workbook.read_bytes() == b"earlier"


def test_a_preview_waits_for_no_close(pipeline):
    tables, console = Tables(pipeline), Console(pipeline)
    tables.order(1, line("A-1", 100))
    with tables.books(streams=["trades"]):
        assert "Paid sales 100.00" in console.text("/close", month="2025-11")


def test_a_preview_that_is_killed_is_reported_and_then_tried_again(pipeline):
    console = Console(pipeline)
    children = psutil.Process(console.program.pid).children
    with pipeline.connect() as blocker:
        blocker.query("LOCK TABLES jry_wdt_sales_trade WRITE")
        assert "Working it out" in text_of(console.get("/close", month="2025-11", lang="en").text)
        [worker] = wait_until(lambda: [one for one in children() if "spawn_main" in " ".join(one.cmdline())])
        worker.kill()
        assert "ended early" in console.text("/close", 503, month="2025-11")
    assert "Paid sales 0.00" in console.text("/close", month="2025-11")
