"""A list of lines that cannot be read, in a document whose header does not count its lines."""

import json

import pytest

from sandbox.erp.contract import REFUND
from sandbox.erp.server import Reply
from schemas.streams.refunds import REFUNDS
from tests.support.reading import client, fetch
from tests.support.records import ONE_WINDOW, TEN


def spoil_the_first(erp, calls, instead):
    asked = []

    def answer(call):
        asked.append(call)
        body = json.loads(erp.answer(call).body)
        if len(asked) <= calls:
            body["response"][REFUND.list_key][0][REFUND.lines_key] = instead
        return Reply.of(body)

    erp.documents.add(REFUND, TEN, [{"sales_tid": "JY1"}], refund_no="TK1")
    erp.intercept = answer
    return asked


@pytest.mark.parametrize("instead", [None, "n/a"])
@pytest.mark.parametrize("calls", [1, 2])
def test_a_list_that_one_reply_has_lost_is_asked_for_again(erp, instead, calls):
    spoil_the_first(erp, calls, instead)
    page = fetch(client(erp), REFUNDS, ONE_WINDOW)
    assert [line["sales_tid"] for line in page.records[0][REFUND.lines_key]] == ["JY1"]
    assert not page.doubt


def test_an_account_that_always_leaves_the_list_out_costs_two_more_calls_once(erp):
    asked, erp_client = spoil_the_first(erp, 100, None), client(erp)
    pages = [fetch(erp_client, REFUNDS, ONE_WINDOW) for _ in range(3)]
    assert [(len(page.records), page.doubt) for page in pages] == [(1, "")] * 3
    assert len(asked) == 3 + 2
