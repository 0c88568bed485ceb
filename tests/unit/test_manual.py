"""Pages of the manual that must agree with the code, the tests or each other."""

import re

from core.status import metrics
from tests.support.guides import GUIDES, guide_sql
from tests.support.pages import ROOT, page, statements


def test_the_metrics_page_is_current():
    assert page("reference/metrics") == metrics.page(), "run `make docs`"


def test_both_guides_give_the_same_sql_and_commands():
    commands = [re.findall(r"^(?:wdtsync|poller|consumer)\b[^#\n]*?(?= *#|$)", g, re.M) for g in GUIDES]
    assert commands[0] == commands[1] != []
    assert guide_sql(GUIDES[0]) == guide_sql(GUIDES[1])


def test_every_query_on_the_pages_has_a_test():
    headings = [*statements("how-to/queries"), *statements("concepts/history")]
    headings.remove("Retention, and turning it off")  # test_claims.py runs it
    headings.remove("Keep each month's last version")  # test_history.py
    headings.remove("Lift a field out of extra")  # test_views.py
    tests = (ROOT / "tests/integration/pipeline/test_queries.py").read_text("utf-8")
    assert [one for one in headings if f"def test_{one.lower().replace(' ', '_')}(" not in tests] == []
