"""One poller, consumer, status, close and console for accounts of both editions."""

import json
import os
import re
import time
from decimal import Decimal

import pytest
import requests

from core.finance.exceptions import CHECKS
from core.finance.figures import FIGURES
from core.times import start_of_day
from sandbox.comparison import compare
from sandbox.erp.contract import ALL_KINDS, TRADE, stamp
from sandbox.erp.flagship import gateways
from sandbox.erp.flagship.methods import DOCUMENTS
from sandbox.erp.quirks import Quirks
from sandbox.erp.server import Reply, SimulatedErp
from sandbox.ports import HOST, free_port
from sandbox.programs import of_account
from tests.support.console import Console
from tests.support.dba import as_dba, printed_sql
from tests.support.pipeline import wait_for_log, wait_until
from tests.support.workbooks import read, row_of

DAY = 86400
# The company's history is as eventful in a day as in a month, and a month takes thousands of hourly windows.
DAYS = int(os.environ.get("DAYS_OF_BOTH_EDITIONS", 1))


def add_flagship(pipeline, erp, gateway):
    pipeline.programs.settings |= of_account("east", gateways.client_settings(gateway, HOST, erp.port))


@pytest.mark.streams
def test_one_business_served_by_both_editions_closes_to_the_same_totals(pipeline, erp, tmp_path):
    end = start_of_day(time.time() - 600)
    start = end - DAYS * DAY
    company = erp.open_company(start)
    company.write_history(250, start, end - 1)
    add_flagship(pipeline, erp, "qimen")
    pipeline.programs.settings |= {f"WDTSYNC_{name}_FIRST_LOAD_FROM": stamp(start) for name in ("STOCK", "PRODUCTS")}
    pipeline.run("wdtsync", "init")
    pipeline.catch_up(start)
    with pipeline.connect() as connection, connection.cursor() as sql:
        for method in (DOCUMENTS[kind.name] for kind in ALL_KINDS):
            tables = compare(
                sql, method.stored, erp.flagship.queries.everything("qimen", method), prefix="jry_wdt_east_"
            )
            assert [(one.mysql_rows > 0, one.differences[:3]) for one in tables] == [(True, [])] * len(tables), (
                method.name
            )

    period = "--since", stamp(start), "--until", stamp(end - 1), "--out", tmp_path / "group.xlsx", "--lang", "en"
    closed = pipeline.report("close", *period, "--calls", 6)
    books = {name: getattr(company.journal.totals(start, end), name) for name in FIGURES}
    assert all(books.values())
    for own in closed["accounts"].values():
        assert {name: Decimal(amount) for name, amount in own["totals"].items()} == books
        assert own["exceptions"] == {kind: closed["accounts"]["default"]["exceptions"][kind] for kind in CHECKS}
    assert (closed["complete"], Decimal(closed["totals"]["gross_margin"])) == (True, 2 * books["gross_margin"])
    assert sorted(path.name for path in tmp_path.glob("*.xlsx")) == [
        "group-default.xlsx",
        "group-east.xlsx",
        "group.xlsx",
    ]
    assert row_of(read(tmp_path / "group.xlsx")["By account"], "Total")[0] == pytest.approx(float(2 * books["sales"]))
    by_view = "SELECT account, edition, SUM(gross_margin) FROM @all_v_finance_by_shop WHERE day BETWEEN %s AND %s"
    by_view += " GROUP BY 1, 2"
    found = pipeline.rows(by_view, stamp(start)[:10], stamp(end - 1)[:10])
    margin = books["gross_margin"]
    assert sorted(tuple(row.values()) for row in found) == [
        ("default", "enterprise", margin),
        ("east", "flagship", margin),
    ]

    console = Console(pipeline)
    [order] = pipeline.rows(
        "SELECT t.trade_id, t.logistics_no FROM @sales_trade t JOIN @refund_stockin r USING (trade_no) "
        "WHERE r.status = 80 ORDER BY 1 LIMIT 1"
    )
    stories = [console.text("/orders", q=order["logistics_no"], account=name) for name in ("default", "east")]
    assert "The account east has" in stories[0]
    assert len({tuple(sorted(re.findall(r"\b(?:CK|TK|RK)\d+|\d\.\d\d\b", story))) for story in stories}) == 1
    assert "account=east" in console.page("/close", account="east").partition("<table")[2]
    wait_until(lambda: "Being checked" not in console.text("/"))
    console.page("/", 404, account="west")

    alone = pipeline.report("close", "--account", "east", *period[:4], "--calls", 0)
    assert alone["file"].endswith("-east.xlsx")

    # The sum of some accounts must not pass for the group's.
    said = pipeline.run(
        "wdtsync", "close", *period, "--json", status=1, ACCOUNTS_EAST_MYSQL_TABLE_PREFIX="none_"
    ).output
    broken = json.loads(said[said.index("{\n") :])  # after the log's lines
    assert (broken["accounts"]["default"]["complete"], broken["totals"]["sales"]) == (True, None)
    assert "wdtsync init" in broken["accounts"]["east"]["error"]

    # A view that lacked an account would pass for the group's.
    elsewhere = {"ACCOUNTS_FAR_MYSQL_URL": "mysql://u@127.0.0.1:1/d"}
    assert "another MySQL server" in pipeline.run("wdtsync", "init", "--account", "east", **elsewhere).output
    assert pipeline.column("SHOW TABLES LIKE %s", "%\\_all\\_%") == []


def test_a_second_account_moves_no_row_and_fails_alone(pipeline, erp, since):
    first = erp.documents.add(TRADE, since + 5, paid=1)
    pipeline.catch_up(since)
    before = pipeline.rows("SELECT * FROM @sales_trade")
    with SimulatedErp(Quirks(calls_per_minute=100_000), seed=8) as other:
        assert other.documents.add(TRADE, since + 5, paid=2, receivable=2) == first
        refusal = pipeline.run(
            "poller", status=2, **{n[8:]: v for n, v in gateways.client_settings("direct", HOST, 1).items()}
        )
        assert "were made for the Enterprise edition" in refusal.output
        add_flagship(pipeline, other, "direct")
        as_dba(pipeline, printed_sql(pipeline))
        pipeline.run("wdtsync", "init", MYSQL_URL=pipeline.runner_url)
        pipeline.catch_up(since)
        assert pipeline.rows("SELECT * FROM @sales_trade") == before
        spanned = "SELECT account, trade_id, paid, split_from_trade_id FROM @all_v_sales_trade ORDER BY 1"
        assert [tuple(row.values()) for row in pipeline.rows(spanned)] == [
            ("default", first, 1, 0),
            ("east", first, 2, None),
        ]
        number = other.books.get(TRADE, first)["trade_no"]
        assert "receivable 2.0000, " in pipeline.run("wdtsync", "--account", "EAST", "trace", number).output

        # A program with no credentials still serves the account that MySQL holds.
        pipeline.gateway = None
        assert [*pipeline.report("status")["accounts"]] == ["default", "east"]
        pipeline.start("consumer")
        pipeline.gateway = "qimen"

        other.intercept = lambda _: Reply.of({"status": 1, "message": "app auth fail"})
        port = free_port()
        poller = pipeline.start("poller", METRICS_PORT=port)
        wait_for_log(poller, "This account starts again later")
        later = erp.documents.add(TRADE)
        wait_until(lambda: later in pipeline.trade_ids())
        status = pipeline.report("status", "--check", status=1)
        assert {(one["account"], one["kind"]) for one in status["problems"]} == {("east", "erp_refused")}
        pipeline.run("wdtsync", "status", "--check", "--account", "default")
        gauges = {'wdtsync_erp_refused{account="east",stream="trades"} 1.0', 'wdtsync_erp_refused{stream="trades"} 0.0'}
        # A scrape leaves out what MySQL is slow to give.
        wait_until(lambda: gauges <= {*requests.get(f"http://{HOST}:{port}/metrics", timeout=60).text.splitlines()})
        assert "account east" in pipeline.run("poller", "--window", status=1).output
        poller.terminate()
        pipeline.finish(poller)
