"""The console's pages, as people use them: in Chromium, and in both languages."""

import re
import time
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sandbox.erp.contract import REFUND, RETURN, TRADE, stamp
from sandbox.ports import HOST, free_port
from tests.support.books import DAY, Tables, asked, goods, line
from tests.support.browser import Browser
from tests.support.console import PASSWORD, Console
from tests.support.pipeline import WITH_DIRECTORIES, wait_until
from tests.support.records import place, trade
from tests.support.workbooks import read, row_of

pytestmark = pytest.mark.xdist_group("browser")  # so that one browser serves them all

CHINESE = re.compile("[一-鿿]")
PAGES = ("/", "/orders", "/orders?q=JY1", "/orders/1", "/close", "/close?month=2025-11", "/nowhere")
ONLY_THE_FIGURES = {f"{name}_ENABLED": False for name in ("TRANSFERS", "PURCHASES", "RECEIPTS", "PRODUCTS", "STOCK")}
HOSTILE = "<img src=x onerror=alert(1)>\"'</textarea></title></svg><script>alert(2)</script>{{7*7}}{0}`b`"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    running = Browser(tmp_path_factory.mktemp("downloads"))
    yield running
    running.driver.quit()


@pytest.fixture
def browser(chromium):
    chromium.reset()
    yield chromium
    chromium.reset()  # or its last page would go on refreshing


def in_both_languages(browser, console, path):
    """Ends in Chinese again, as the choice is remembered."""
    chinese = browser.open(console.address + path)
    english = browser.click("#language")
    assert browser.run("return document.documentElement.lang") == "en"
    browser.driver.delete_cookie("wdtsync_language")
    assert CHINESE.search(chinese)
    assert english != chinese
    return chinese, english


def test_every_page_of_an_empty_installation(pipeline, browser):
    console = Console(pipeline)
    texts = {path: in_both_languages(browser, console, path) for path in PAGES}
    assert [path for path, (_, english) in texts.items() if CHINESE.search(english)] == []
    for path, (chinese, english) in {
        "/": ("数据还不能使用", "Ask your engineer to start poller and consumer"),
        "/orders": ("物流单号", "tracking"),
        "/orders?q=JY1": ("没有找到 JY1", "not yet known up to when"),
        "/orders/1": ("没有这个页面", "There is no such page"),
        "/close": ("尚未结账", "Not closed yet"),
        "/close?month=2025-11": ("数据不完整，请勿据此结账", "Cost of goods shipped not synced"),
    }.items():
        assert chinese in texts[path][0]
        assert english in texts[path][1]
    browser.open(f"{console.address}/?lang=en")
    assert "Choose a month" in browser.click("nav a[href='/close']")


@pytest.mark.streams
def test_every_page_of_a_company_that_has_closed_a_month(pipeline, erp, browser):
    now = int(time.time())
    # Two hours that lie within one month, even just after a new one has begun.
    start = now - 3 * 3600 if stamp(now - 3 * 3600)[:7] == stamp(now)[:7] else now - 6 * 3600
    company, month = erp.open_company(start), stamp(start)[:7]
    company.write_history(120, start, start + 7200)
    at = start + 7200
    doomed, returned = company.orders.place(at), company.orders.place(at)
    company.orders.pay(doomed, at)
    for step in (company.orders.pay, company.orders.approve, company.orders.ship):
        step(returned, at)
    sold = {name: erp.books.get(TRADE, returned)[name] for name in ("trade_no", "logistics_no")}
    sold |= {"refund_no": "TK77", "stockin_no": "RK77"}
    erp.documents.add(REFUND, at, type=2, refund_no="TK77", sales_tid=sold["trade_no"], sales_trade_id=returned)
    erp.documents.add(RETURN, at, [{"cost_price": 5}], stockin_no="RK77", refund_no="TK77", trade_no=sold["trade_no"])
    pipeline.catch_up(start, **ONLY_THE_FIGURES | WITH_DIRECTORIES)
    closed = pipeline.report("close", "--month", month, "--calls", 0, status=1, **ONLY_THE_FIGURES)
    company.orders.cancel(doomed, erp.books.now())
    cancelled = erp.books.get(TRADE, doomed)
    pipeline.run("wdtsync", "resync", cancelled["trade_no"])
    pipeline.run("consumer", "--drain")
    console, calls, seen = Console(pipeline, **ONLY_THE_FIGURES), len(erp.calls), []

    seen += in_both_languages(browser, console, "/")
    through = min(pipeline.column("SELECT complete_through FROM @sync_status"))
    assert seen[-1].startswith(f"The figures can be trusted up to {through:%Y-%m-%d %H:%M}")
    assert seen[-2].index("数据可信") < 20
    assert browser.count("#streams rect.complete") == 4
    drawn = browser.run("return [...document.querySelectorAll('#hours title')].map(one => one.textContent).join()")
    assert sum(map(int, re.findall(r"Sales orders (\d+)", drawn))) == len(erp.books.entries(TRADE))
    assert "Reading new changes" in browser.text("#calls")

    browser.open(f"{console.address}/orders")
    seen.append(browser.submit("textarea", f" {sold['logistics_no'][:5].lower()} {sold['logistics_no'][5:]} "))
    assert [one for one in (*sold.values(), "计入销售额：", "销售出库单", "退货成本") if one not in seen[-1]] == []
    seen.append(browser.click("#language"))
    assert all(one in seen[-1] for one in ("It counts in sales", "The buyer paid", "(Return)"))
    seen.append(browser.submit("textarea", f"{sold['refund_no']}，{cancelled['trade_no']}，NO404"))
    assert browser.count(".answer") == 3
    seen.append(browser.click(".answer + .answer a"))
    assert "It does not count in sales: it was cancelled." in seen[-1]
    assert "Its status changed from “Awaiting service review” to “Cancelled”." in seen[-1]

    assert "Close 1, " in browser.click("nav a[href='/close']")
    seen.append(browser.click(f"a[href$='{month}']"))
    lost = Decimal(cancelled["receivable"])
    sales = Decimal(closed["totals"]["sales"]) - lost
    assert f"{sales:,.2f}" in browser.text("#total-sales")
    assert browser.text("#shops tfoot").startswith(f"Total {sales:,.2f}")
    assert browser.count("#shops svg") == len({one.record["shop_no"] for one in erp.books.entries(TRADE)})
    assert browser.text("#changed tbody") == f"Sales orders {cancelled['trade_no']} Cancelled Paid sales {-lost:,.2f}"
    seen.append(browser.click("#language"))
    assert "有 1 张单据变动" in seen[-1]
    browser.run("document.querySelector('#download').click()")
    workbook = browser.downloads / f"preview-close-{month}.xlsx"
    wait_until(workbook.exists)
    sheets = read(workbook)
    assert row_of(sheets["结账摘要"], "付款销售额")[0] == float(sales)
    assert "预览" in sheets["结账摘要"][1][0]

    assert (len(erp.calls), pipeline.column("SELECT number FROM @sync_close")) == (calls, [1])
    private = "receiver_name", "receiver_mobile", "receiver_address", "buyer_nick"
    details = {one.record.get(name) for kind in (TRADE, REFUND) for one in erp.books.entries(kind) for name in private}
    assert [one for one in filter(None, details) if one in "".join(seen) + console.program.output] == []


@pytest.mark.parametrize("down", ["kafka", "mysql"])
def test_with_a_server_down_it_shows_what_it_can(pipeline, erp, since, browser, down):
    place(erp, trade(1), since + 5)
    pipeline.catch_up(since)
    nowhere = f"{HOST}:{free_port()}"
    away = {"KAFKA_BOOTSTRAP_SERVERS": nowhere} if down == "kafka" else {"MYSQL_URL": f"mysql://u:s3cret@{nowhere}/d"}
    console = Console(pipeline, **away)
    texts = {path: in_both_languages(browser, console, path) for path in PAGES}
    chinese, english = texts["/"]
    if down == "kafka":
        assert "连不上 Kafka" in chinese
        assert english.startswith("The figures can be trusted only up to")
        assert "Order JY1" in texts["/orders?q=JY1"][1]
        assert "Paid sales" in texts["/close?month=2025-11"][1]
    else:
        assert chinese.startswith("现在无法判断数据是否可信")
        assert "0 messages wait in Kafka" in english
        assert all("This page cannot be shown now" in texts[path][1] for path in PAGES[2:-1])
    assert nowhere in english
    assert "s3cret" not in str(texts) + console.program.output


def test_the_overview_refreshes_itself_and_says_when_it_cannot(pipeline, erp, since, browser):
    console = Console(pipeline)
    assert browser.open(f"{console.address}/?lang=en").startswith("The figures cannot be used yet")
    pipeline.rows("ALTER TABLE @sales_trade ADD CONSTRAINT small CHECK (paid < 100)")
    pipeline.catch_up(since)
    place(erp, trade(1, paid="500"), since + 300)
    pipeline.run("wdtsync", "resync", "JY1")
    pipeline.run("consumer", "--drain")
    wait_until(lambda: "JY1" in browser.text("#letters") and "only up to" in browser.text("h1"))
    assert browser.text("h1").startswith(f"The figures can be trusted only up to {stamp(since + 299)[:16]}")
    assert "wdtsync dlq retry" in browser.text("#problems")
    assert (browser.count("#stream-trades rect.doubt"), browser.count("#stream-transfers rect.doubt")) == (1, 0)
    assert "could not be stored" in console.text("/orders", q="jy1")
    assert browser.text("#stale") == ""
    console.program.terminate()
    pipeline.finish(console.program)
    wait_until(lambda: "may be out of date" in browser.text("#stale"))
    with HTTPServer((HOST, console.port), BaseHTTPRequestHandler) as proxy:  # which answers with an error page
        proxy.timeout = 60
        proxy.handle_request()
        proxy.handle_request()
    assert "only up to" in browser.text("h1")


@pytest.mark.streams
def test_hostile_text_stays_text(pipeline, browser):
    tables, named = Tables(pipeline), {"goods_name": HOSTILE, "spec_no": HOSTILE}
    tables.order(1, line("A-1", 10))
    tables.close()
    texts = dict.fromkeys(("trade_no", "shop_no", "shop_name", "logistics_name", "warehouse_no"), HOSTILE)
    tables.order(2, line("A-2", 5, **named), split_from_trade_id=1, logistics_no="SF2\x1b[2J", **texts)
    tables.stockout(2, goods(1), stockout_no=HOSTILE, trade_no=HOSTILE, logistics_no=HOSTILE)
    tables.refund(2, 2, 1, asked("A-2", 1), refund_no=HOSTILE)
    pipeline.rows("UPDATE @code SET label_zh = %s, label_en = %s", HOSTILE, HOSTILE)
    letter = ["1", "trades", "poller", "", HOSTILE, HOSTILE, DAY]
    pipeline.rows(
        "INSERT INTO @sync_dead_letter (id, stream, source, origin, number, reason, modified) VALUES %s", letter
    )
    console = Console(pipeline)
    for path in ("/", "/orders/1", "/orders/2", "/orders?q=A", "/close?month=2025-11", f"/close?month={HOSTILE}"):
        assert all(HOSTILE in text for text in in_both_languages(browser, console, path)), path
        assert browser.count("main :is(img, script)") == 0
    assert "SF2\\u001b[2J" in browser.open(f"{console.address}/orders/2")
    browser.submit("textarea", HOSTILE)
    assert browser.run("return document.querySelector('textarea').value") == HOSTILE
    assert browser.count("main :is(img, script)") == 0
    # Even markup that did get into a page would not run.
    browser.run("document.body.insertAdjacentHTML('beforeend', '<img src=/x onerror=\"window.ran = true\">')")
    wait_until(lambda: any("Content Security Policy" in one["message"] for one in browser.driver.get_log("browser")))
    assert browser.run("return window.ran") is None


def test_nothing_shows_until_one_logs_in(pipeline, browser):
    Tables(pipeline).order(1, line("A-1", 10))
    console = Console(pipeline, CONSOLE_PASSWORD=PASSWORD)
    logged_out = {in_both_languages(browser, console, path) for path in PAGES}
    [(chinese, english)] = logged_out
    assert (chinese.split()[0], english[:6]) == ("登录", "Log in")
    browser.open(f"{console.address}/orders?q=JY1")
    assert "密码不正确" in browser.submit("#password", "guess")
    assert "订单 JY1" in browser.submit("#password", PASSWORD)
    assert browser.run("return document.cookie") == ""
    [cookie] = browser.driver.get_cookies()
    assert browser.click("#log-out") == chinese
    browser.driver.add_cookie(cookie)  # as if somebody had copied it
    assert browser.open(f"{console.address}/orders/1") == chinese


def test_an_open_page_goes_back_to_the_login_when_that_expires(pipeline, browser):
    console = Console(pipeline, CONSOLE_PASSWORD=PASSWORD, CONSOLE_LOGIN_HOURS=4 / 3600)
    browser.open(console.address)
    assert "数据还不能使用" in browser.submit("#password", PASSWORD)
    wait_until(lambda: "/login" in browser.driver.current_url)
    assert browser.checked().startswith("登录")
