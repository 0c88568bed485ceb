"""Who the console answers, and that one slow request holds up no other."""

from concurrent.futures import ThreadPoolExecutor

import requests

from tests.support.books import Tables, line
from tests.support.compose import check_health
from tests.support.console import PASSWORD, Console
from tests.support.pipeline import wait_until


def test_it_answers_only_to_its_own_names(migrated_pipeline):
    def answered(console, *names):
        return [name for name in names if console.get("/health", {"Host": name}).status_code != 421]

    names = "localhost:1", "[::1]", "LOCALHOST.", "books.test", "other.test", "localhost.other.test", "192.0.2.1", "["
    assert answered(Console(migrated_pipeline), *names) == list(names[:3])
    named = Console(migrated_pipeline, CONSOLE_NAMES="https://Books.test:8443/", CONSOLE_PASSWORD=PASSWORD)
    assert answered(named, *names) == list(names[:4])


def test_it_does_not_start_open_to_others_without_a_good_password(migrated_pipeline):
    def refusal(*flags, status=2, **settings):
        return migrated_pipeline.run("wdtsync", "console", *flags, status=status, **settings).output

    assert "Set WDTSYNC_CONSOLE_PASSWORD" in refusal("--host", "0.0.0.0")
    assert "through books.test" in refusal(CONSOLE_NAMES="books.test")
    assert "through the proxy" in refusal(CONSOLE_PROXY="127.0.0.1")
    assert "the nearest is WDTSYNC_CONSOLE_PASSWORD" in refusal(CONSOLE_PASWORD="long enough")
    short = refusal(CONSOLE_PASSWORD="sh0rt")
    assert ("at least 8" in short, "sh0rt" in short) == (True, False)
    assert "Cannot listen on 127.0.0.1" in refusal("--port", Console(migrated_pipeline).port, status=1)


def test_guessing_is_limited_for_each_client_behind_a_proxy(migrated_pipeline):
    console = Console(migrated_pipeline, CONSOLE_PASSWORD=PASSWORD, CONSOLE_PROXY="127.0.0.1")
    guesser, colleague = ({"X-Forwarded-For": f"192.0.2.{n}", "X-Forwarded-Proto": "https"} for n in (1, 2))
    assert [console.log_in(f"guess{n}", guesser).status_code for n in range(6)] == [403] * 5 + [429]
    assert "15 分钟后再试" in console.log_in(PASSWORD, guesser).text
    assert "Secure; HttpOnly" in console.log_in(PASSWORD, colleague).headers["Set-Cookie"]
    assert "guess" not in console.program.output
    assert check_health("console", console.port).returncode == 0  # which has no login


def test_a_login_believes_no_other_site_and_leads_to_none(migrated_pipeline):
    console = Console(migrated_pipeline, CONSOLE_PASSWORD=PASSWORD)
    assert console.log_in(headers={"Origin": "http://other.test"}).status_code == 403
    assert console.session.post(f"{console.address}/logout").url.endswith("/login")  # as after it has expired
    assert console.get("/close/2025-11/abc.xlsx").headers["Location"].startswith("/login")
    for wanted in ("//other.test", "/\\other.test", "http://other.test", "/\t/other.test"):
        assert console.log_in(next=wanted).headers["Location"] == "/"
    assert console.get("/orders").headers["Cache-Control"] == "no-store"
    # With no proxy set, a client cannot choose its own address.
    statuses = [console.log_in("guess", {"X-Forwarded-For": f"192.0.2.{n}"}).status_code for n in range(6)]
    assert statuses[-1] == 429


def test_searches_and_periods_that_hang_leave_the_overview_alone(pipeline):
    Tables(pipeline).order(1, line("A-1", 10))
    console = Console(pipeline)
    waiting = "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE 'Waiting for table%'"

    def status_of(path):
        return requests.get(console.address + path, timeout=60).status_code

    with ThreadPoolExecutor(60) as pool, pipeline.connect() as blocker:
        blocker.query("LOCK TABLES jry_wdt_sales_trade_goods_list WRITE")
        months = [pool.submit(status_of, f"/close?month=2025-{month}") for month in range(1, 6)]
        searches = [pool.submit(status_of, "/orders?q=JY1") for _ in range(50)]
        wait_until(lambda: pipeline.rows(waiting))
        assert len(pipeline.rows(waiting)) <= 9
        assert "The figures cannot be used yet" in console.text("/")
        assert sorted(one.result() for one in months) == [202] * 3 + [503] * 2
        assert {one.result() for one in searches} == {503}
    assert "Order JY1" in console.text("/orders", q="JY1")
    console.program.terminate()
    pipeline.finish(console.program)
