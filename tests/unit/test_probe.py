"""`wdtsync doctor --probe` against each switch of the simulated ERP that could cost a document, both ways."""

import re
import time

import pytest

from ops.doctor import probe
from sandbox.erp.contract import OPTIONAL_KINDS, PRODUCT, PURCHASE, RECEIPT, REFUND, RETURN, STOCK, STOCKOUT
from schemas.streams import STREAMS
from tests.support.reading import NoWaiting, client, poller_settings

HOUR = 3600
UNTOLD = "could not tell: "


@pytest.fixture
def report(erp, monkeypatch, capsys):
    """Probes these kinds, and returns the answers by question."""
    monkeypatch.setattr(probe, "impatient_client", lambda *_: client(erp))  # its budget would need MySQL

    def run(*kinds):
        sections = {name: {"enabled": name in [kind.name for kind in kinds]} for name in STREAMS}
        probe.probe(poller_settings(erp, "qimen", **sections), NoWaiting())
        return dict(re.findall(r"^  (.+?)  +(.+)$", capsys.readouterr().out, re.MULTILINE))

    return run


@pytest.fixture
def account(erp):
    """Documents that were made ten hours ago, and changed since."""
    made, add, change = time.time() - 10 * HOUR, erp.documents.add, erp.documents.change

    def fill():
        for hours, status in enumerate((5, 55, 95, 100, 105, 110), start=1):
            change(STOCKOUT, add(STOCKOUT, made, [{"goods_count": 2}]), made + hours * HOUR, status=status)
        for hours, status in enumerate((10, 90), start=1):
            change(REFUND, add(REFUND, made), made + hours * HOUR, process_status=status)
        add(PURCHASE, made, purchase_no="CG1")
        for hours, status in enumerate((10, 60, 80), start=1):
            add(RECEIPT, made + hours * HOUR, purchase_no="CG1", status=status)
        goods = add(PRODUCT, made, [{"spec_no": "A"}, {"spec_no": "B"}])
        erp.documents.change_sku(goods, "B", made + HOUR, retail_price=9)
        add(PRODUCT, made, [{"spec_no": "C"}], deleted=1)
        for code, is_deleted in (("A", 0), ("B", 1), ("C", 0)):
            add(STOCK, made, spec_no=code, is_deleted=is_deleted)
        for _ in range(51):
            add(RETURN, made)

    return fill


@pytest.mark.parametrize(
    ("kind", "question", "switch", "usually", "with_the_switch"),
    [
        (STOCKOUT, "window", {"is_by_modified": "ignored"}, "selects by modified", "RISK: .* by consign_time, not"),
        (
            STOCKOUT,
            "window by consign_time",
            {"shipped_statuses": "95_and_110"},
            "finds status 95, 100, 105, 110",
            "RISK: misses status 100, 105,",
        ),
        (STOCKOUT, "unconfirmed passes", {"unlisted_statuses": "refused"}, "status 100 can", "RISK: .*100, 115, 120"),
        (STOCKOUT, "unconfirmed passes", {"unlisted_statuses": "empty"}, "status 100 can", "RISK: .*100 selects no"),
        (STOCKOUT, "statuses", {"unlisted_statuses": "refused"}, "the passes read", UNTOLD),
        (STOCKOUT, "is_no_position=1", {"lines_per_bin": False}, "is honoured: .* smaller", UNTOLD),
        (STOCKOUT, "look-up by number", {"warehouse_look_ups": False}, "overrides", "is ignored"),
        (STOCKOUT, "look-up of any status", {"look_ups_keep_default_status": True}, ".* finds", ".* misses .* 5, 55$"),
        (RECEIPT, "look-up of any status", {"look_ups_keep_default_status": True}, ".* finds", ".* misses .* 10, 60$"),
        (RECEIPT, "window", {"receipt_window": "purchase"}, "selects by modified", "RISK: .* does not select by"),
        (RECEIPT, "line keys", {"receipt_lines_have_ids": False}, ".* stockin_id on every", ".* on not every"),
        (RETURN, "page cap", {"oversized_page": "shortened"}, "100 refused, 50 accepted$", "100 silently .* 50"),
        (RETURN, "page cap", {"stockin_page_cap": 40}, "100 refused", "50 refused, 40 accepted; lower"),
        (REFUND, "statuses", {"cancelled_refunds_hidden": True}, "the passes read .* 10, 90,", "RISK: .* status 10,"),
        (PRODUCT, "edit in spec_list", {"sku_edit": "brings_product"}, "moves the time", "brings its record"),
        (PRODUCT, "edit in spec_list", {"sku_edit": "unseen"}, "moves the time", "RISK"),
        (PRODUCT, "whole spec_list", {"spec_list": "changed"}, "comes in a window", "RISK"),
        (PRODUCT, "time of last change", {"old_goods": True}, "modified and goods_modified on", "goods_modified on"),
        (STOCK, "default of is_deleted", {"deleted_stock_rows": "hidden"}, "includes .* is_deleted=1", "RISK: .*=0"),
        (STOCK, "time of last change", {"stock_has_modified": False}, "modified on every", "RISK"),
    ],
)
@pytest.mark.parametrize("is_switched", [False, True])
def test_the_probe_reads_each_switch(
    erp, account, report, kind, question, switch, usually, with_the_switch, is_switched
):
    for name, value in switch.items() if is_switched else ():
        setattr(erp.quirks, name, value)
    account()
    answers = report(kind)
    assert re.match(with_the_switch if is_switched else usually, answers[question]), answers
    assert is_switched or not any("RISK" in answer for answer in answers.values()), answers
    assert set(erp.call_counts) == {kind}


def test_it_names_a_status_that_no_pass_reads(erp, account, report):
    account()
    erp.documents.add(STOCKOUT, time.time() - HOUR, status=54, consign_time="")
    assert report(STOCKOUT)["statuses"].startswith("RISK: no pass reads status 54,")


@pytest.mark.parametrize("kind", OPTIONAL_KINDS, ids=lambda kind: kind.name)
def test_an_empty_account_settles_nothing_that_needs_records(report, kind):
    told = {question for question, answer in report(kind).items() if not answer.startswith(UNTOLD)}
    assert {"longest window", "equal bounds"} <= told <= {"longest window", "equal bounds", "page cap"}


def test_records_that_were_never_edited_do_not_show_what_a_window_selects_by(erp, report):
    erp.quirks.is_by_modified, erp.quirks.spec_list, erp.quirks.sku_edit = "ignored", "changed", "unseen"
    erp.documents.add(STOCKOUT, time.time() - HOUR)
    erp.documents.add(PRODUCT, time.time() - HOUR, [{}, {}])
    answers = report(STOCKOUT)["window"], *map(report(PRODUCT).get, ("whole spec_list", "edit in spec_list"))
    assert all(answer.startswith(UNTOLD) for answer in answers), answers


def test_a_second_delivery_shows_that_the_window_follows_the_purchase(erp, report):
    erp.quirks.receipt_window, now = "purchase", time.time()
    for number, hours in (("CG1", [9]), ("CG2", [5, 3])):  # each purchase changes with its last receipt
        erp.documents.add(PURCHASE, now - hours[-1] * HOUR, purchase_no=number)
        for ago in hours:
            erp.documents.add(RECEIPT, now - ago * HOUR, purchase_no=number)
    assert report(RECEIPT)["window"].startswith("RISK")


def test_an_edit_during_the_probe_is_not_taken_for_a_risk(erp, report):
    purchase = erp.documents.add(PURCHASE, time.time() - HOUR)
    erp.intercept = lambda call: erp.documents.change(PURCHASE, purchase) if len(erp.calls) == 2 else None
    assert report(PURCHASE)["window"] == f"{UNTOLD}the records changed meanwhile"


def test_a_whole_company_shows_no_risk_and_none_of_its_data(erp, report):
    now = time.time()
    erp.open_company(now - 21 * 86400).write_history(200, now - 20 * 86400, now - 120)
    text = "\n".join(answer for kind in OPTIONAL_KINDS for answer in report(kind).values())
    assert not re.search(r"RISK|\d{4}(?!\d* s accepted)|[^\x00-\x7f]", text), text
    assert len(erp.calls) <= 200
