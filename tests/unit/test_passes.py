"""Reading the documents that take several passes, or whose window may select by another time."""

import itertools
import json

import pytest

from core.settings.privacy import PrivacySettings
from core.times import Window
from producer.audit.auditor import seconds_for_a_full_round
from producer.cleaning.cleaner import Cleaner
from producer.erp.refusals import Refused
from producer.windows.intervals import Intervals
from producer.windows.reader import WindowReader, queries_for
from sandbox.erp.contract import PURCHASE, RECEIPT, REFUND, RETURN, STOCKOUT, stamp
from sandbox.erp.server import Reply
from schemas.streams import STREAMS
from tests.support.reading import client, poller_settings, read
from tests.support.records import HOUR

STOCKOUTS = STREAMS["stockouts"]
NEXT_HOUR = Window(HOUR.end + 1, HOUR.end + 3600)
AT = HOUR.start + 60
SHIPPED = (95, 100, 105, 110, 113, 115, 120)
LIVES = {STOCKOUT: (55, 95, 100, 105, 110, 5), RETURN: (20, 30, 60, 80, 10), RECEIPT: (20, 25, 30, 60, 80, 10)}


class Reader:
    def __init__(self, erp, stream):
        self.cleaner = Cleaner(stream, "sid", PrivacySettings())
        queries = queries_for(stream, poller_settings(erp, "qimen"), archive=False)
        self._reader = WindowReader(client(erp), queries, self.cleaner, None)

    def orders(self, window):
        seen = []
        result = self._reader.read(window, seen.append)
        assert (result.window, result.unproven) == (window, [])
        return [self.cleaner.clean(one.record, one.fetched_at) for one in seen]


def change_before_call(erp, number, change):
    calls = itertools.count()

    def intercept(_):
        if next(calls) == number:
            change()

    erp.intercept = intercept


def change_at_each_gap(erp, kind, before, after, at):
    """Changes one document's status before each pass but the first, and yields the statuses that were read."""
    stream = STREAMS[kind.name]
    for gap in range(1, len(stream.passes)):
        one, reader = erp.documents.add(kind, AT, status=before), Reader(erp, stream)
        change_before_call(erp, gap, lambda one=one: erp.documents.change(kind, one, at, status=after))
        windows = [HOUR] if at in HOUR else [HOUR, NEXT_HOUR]
        yield [order.header["status"] for window in windows for order in reader.orders(window)]
        erp.books.remove(kind, one)


@pytest.mark.parametrize("kind", LIVES, ids=lambda kind: kind.name)
def test_a_document_that_moves_on_between_two_passes_is_seen_even_if_it_stays_in_the_window(erp, kind):
    erp.quirks.shipped_statuses = "95_and_110"  # so that the pass with no status covers for few others
    for before, after in itertools.pairwise(LIVES[kind]):
        assert all(change_at_each_gap(erp, kind, before, after, AT)), (before, after)


def test_a_later_pass_delivers_the_new_status_of_a_document_that_an_earlier_one_saw(erp):
    assert next(change_at_each_gap(erp, RETURN, 20, 80, AT)) == [20, 80]


@pytest.mark.parametrize(
    ("kind", "before", "after", "is_by_modified"),
    [(STOCKOUT, 95, 55, "honoured"), (STOCKOUT, 95, 55, "ignored"), (STOCKOUT, 5, 55, "ignored"), (RETURN, 30, 20, "")],
)
def test_a_document_that_is_sent_back_between_two_passes_comes_in_the_next_window(
    erp, kind, before, after, is_by_modified
):
    erp.quirks.is_by_modified = is_by_modified or "honoured"
    assert {seen[-1] for seen in change_at_each_gap(erp, kind, before, after, NEXT_HOUR.start + 60)} == {after}


@pytest.mark.parametrize("is_by_modified", ["honoured", "ignored"])
@pytest.mark.parametrize(
    ("no_status", "unlisted"), [("from_95", "refused"), ("from_95", "empty"), ("95_and_110", "honoured")]
)
def test_every_shipped_status_is_read_if_the_erp_has_any_way_to_show_it(erp, is_by_modified, no_status, unlisted):
    quirks = erp.quirks
    quirks.is_by_modified, quirks.shipped_statuses, quirks.unlisted_statuses = is_by_modified, no_status, unlisted
    ids = [erp.documents.add(STOCKOUT, AT, status=status) for status in (5, 55, *SHIPPED)]
    delivered, unproven = read(erp, stream=STOCKOUTS)
    assert (sorted(delivered), unproven) == (ids, [])


def test_a_refused_pass_rests_but_a_refused_stream_fails(erp):
    reader = Reader(erp, STOCKOUTS)
    erp.quirks.refused_streams = ("stockouts",)
    with pytest.raises(Refused):
        reader.orders(HOUR)
    erp.quirks.refused_streams, erp.quirks.unlisted_statuses = (), "refused"
    reader.orders(HOUR)
    before = len(erp.calls)
    reader.orders(NEXT_HOUR)
    assert len(erp.calls) - before == 7


def test_a_passing_refusal_skips_no_pass_and_one_that_was_served_is_never_skipped(erp):
    erp.quirks.shipped_statuses, erp.quirks.unlisted_statuses = "95_and_110", "refused"
    one, reader = erp.documents.add(STOCKOUT, AT, status=100), Reader(erp, STOCKOUTS)

    def relent(call):
        if call.parameters.get("status") == "5":
            erp.quirks.unlisted_statuses = "honoured"

    erp.intercept = relent
    assert [order.id for order in reader.orders(HOUR)] == [one]
    erp.intercept, erp.quirks.unlisted_statuses = lambda _: None, "refused"
    with pytest.raises(Refused):
        reader.orders(NEXT_HOUR)


def test_an_older_erp_sends_rows_that_were_modified_outside_the_window(erp):
    erp.quirks.is_by_modified = "ignored"
    one = erp.documents.add(STOCKOUT, AT)
    erp.documents.change(STOCKOUT, one, NEXT_HOUR.start, status=110)  # in the second that a question borrows
    [order] = Reader(erp, STOCKOUTS).orders(HOUR)
    assert order.version.modified == order.modified > order.header["consign_time"]


@pytest.mark.parametrize("is_by_modified", ["honoured", "ignored"])
def test_shuffled_ties_cost_stockouts_few_calls_though_their_window_is_on_no_known_time(erp, is_by_modified):
    erp.quirks.is_by_modified, erp.quirks.sort = is_by_modified, "modified"
    ids = [erp.documents.add(STOCKOUT, AT + number // 7, lines=[]) for number in range(300)]
    delivered, unproven = read(erp, stream=STOCKOUTS, page_size=20)
    assert (sorted(delivered), unproven) == (ids, [])
    assert len(erp.calls) <= 2 * (2 * 15 + 8)  # twice the pages of the two passes that hold them, and the empty ones


def test_a_stockouts_line_comes_once_and_not_once_for_each_bin(erp):
    erp.documents.add(STOCKOUT, AT, lines=[{"goods_count": 3}])
    [order] = Reader(erp, STOCKOUTS).orders(HOUR)
    assert [line["goods_count"] for line in order.lines] == ["3.0000"]


@pytest.mark.parametrize("oversized", ["refused", "shortened"])
@pytest.mark.parametrize(("kind", "cap"), [(REFUND, "refund_page_cap"), (RECEIPT, "stockin_page_cap")])
def test_a_short_page_is_not_taken_for_the_last(erp, kind, cap, oversized):
    erp.quirks.oversized_page = oversized
    setattr(erp.quirks, cap, 30)
    ids = [erp.documents.add(kind, AT + number) for number in range(95)]
    delivered, unproven = read(erp, stream=STREAMS[kind.name])
    assert (sorted(delivered), unproven) == (ids, [])


@pytest.mark.parametrize("empty", ["absent", "null", "empty"])
def test_a_refund_has_two_lists_and_the_second_may_be_empty_in_any_way(erp, empty):
    erp.quirks.empty_exchange_list = empty
    erp.documents.add(REFUND, AT)
    erp.documents.add(REFUND, AT + 1, type=3, refund_out_goods_list=[{"num": 1}, {"num": 2}])
    refunds = STREAMS["refunds"]
    orders = sorted(Reader(erp, refunds).orders(HOUR), key=lambda order: order.id)
    assert [[len(order.lines_of(lines)) for lines in refunds.lines] for order in orders] == [[1, 0], [1, 2]]
    assert [order.header.get("extra") for order in orders] == [None, None]


def test_receipts_that_follow_their_purchases_time_are_delivered_and_never_called_proven(erp):
    erp.quirks.receipt_window = "purchase"
    erp.documents.add(PURCHASE, AT, purchase_no="CG1")
    one = erp.documents.add(RECEIPT, HOUR.start - 600, purchase_no="CG1")
    assert read(erp, stream=STREAMS["receipts"]) == ([one], [HOUR])


def test_with_every_stream_on_orders_keep_their_intervals_and_the_audit_its_daily_round(erp):
    settings = poller_settings(erp, "qimen", **{name: {"enabled": True} for name in STREAMS})
    intervals = Intervals(settings, settings.enabled_streams())
    for name in ("trades", "stockouts"):
        intervals.note(name, 500, 100)
    live = intervals.of_live()
    assert live["trades"] == 10
    assert max(live.values()) <= 240
    assert intervals.of_sweep("trades") < 30
    assert seconds_for_a_full_round(settings) <= 86400


@pytest.mark.parametrize("impossible", ["2099-01-01 00:00:00", "2001-01-01 00:00:00"])
def test_a_stockout_with_an_impossible_time_is_asked_for_again(erp, impossible):
    erp.documents.change(STOCKOUT, erp.documents.add(STOCKOUT, AT), AT + 7 * 86400)  # shipped here, and edited later
    spoiled = []

    def spoil_once(call):
        result = json.loads(erp.answer(call).body)["response"]
        if result.get("stockout_list") and not spoiled:
            spoiled.append(call)
            result["stockout_list"][0]["modified"] = impossible
        return Reply.of({"response": result})

    erp.intercept = spoil_once
    assert [order.modified for order in Reader(erp, STOCKOUTS).orders(HOUR)] == [stamp(AT + 7 * 86400)]
    assert spoiled
