"""The parts of the console that need no server."""

import re
import threading
import time
from string import Formatter
from typing import get_args

import pytest

from core.settings.sections import ConsoleSection
from core.state.calls import Priority
from core.status.stored_state import POSITIONS, State, StreamState
from core.times import Window
from ops.console import access
from ops.console.charts import Scale, timeline
from ops.console.latest import Latest
from ops.console.reading import Reader
from ops.console.relatives import Relation
from ops.console.trust import Caveat, Trust, trust
from ops.console.words import CATALOGUE
from ops.reporting.blind_spots import BlindSpot
from ops.status.problems import Problem
from ops.trace.pasted import TooMany, numbers_in
from schemas.declaration import OtherNumber
from schemas.editions import ENTERPRISE
from schemas.streams.trades import TRADES
from schemas.views.figures import NOT_COUNTED, rules_of
from tests.support.pages import ROOT
from tests.support.pipeline import wait_until


def stream(name, since=None, through=None, **more):
    positions = dict.fromkeys(POSITIONS) | {"complete_from": since, "complete_through": through}
    usual = {"held_by": "sweep", "poller": None, "dead_letters": 0, "unproven": [], "lost_ranges": []}
    return StreamState(name, **{"read_from": since, "positions": positions} | usual | more)


def state(*streams):
    return State([*streams], {"suppliers": None}, [], [], [], 0, None, {})


def test_both_languages_of_a_message_have_the_same_placeholders():
    for key, (chinese, english, *singular) in CATALOGUE.items():
        names = [{name for _, name, *_ in Formatter().parse(text) if name} for text in (chinese, english, *singular)]
        assert names[0] == names[1] == names[-1] | (names[0] & {"count"}), key


def test_the_catalogue_has_a_message_for_everything_that_a_page_can_say():
    source = (ROOT / "ops/status/problems.py").read_text("utf-8")
    problems = {"mysql_down", "kafka_down", *re.findall(r'(?:Problem\(|yield \(?\s*)"(\w+)",', source)}
    templates = "".join(path.read_text("utf-8") for path in (ROOT / "ops/console/templates").iterdir())
    sources = rules_of(ENTERPRISE).sources
    needed = {
        *re.findall(r'"([a-z_]+(?:\.[a-z_]+)+)"', re.sub(r'\.html|url_for\("[\w.]+"', "", templates)),
        *(f"problem.{kind}.{part}" for kind in problems for part in ("what", "remedy")),
        *(f"trust.{kind}" for kind in get_args(Trust.__annotations__["kind"])),
        *(f"accounts.trust.{kind}" for kind in get_args(Trust.__annotations__["kind"])),
        *(f"left_out.{cause}" for cause in get_args(BlindSpot.__annotations__["cause"])),
        *(f"left_out.{kind}" for kind in get_args(Caveat)),
        *(f"calls.{one.label}" for one in Priority),
        *(f"relative.{one}" for one in get_args(Relation)),
        *(f"search.found_by.{kind}" for kind in get_args(OtherNumber)),
        *(f"why.{one.name}.{why}" for one in sources for why in (NOT_COUNTED, "no_time")),
        *(f"why.{why}" for one in sources for why in one.left_out if why != NOT_COUNTED),
        *(f"event.{one.name}" for one in sources),
        *(f"event.booked.{one.name}" for one in sources[1:]),
    }
    assert len(problems) >= 15
    assert needed - CATALOGUE.keys() == {"first_load.is_read"}  # an attribute


@pytest.mark.parametrize(
    ("streams", "problems", "spots", "expected"),
    [
        ([stream("trades", 10, 90), stream("refunds", 20, 80), stream("transfers")], [], [], ("whole", Window(20, 80))),
        ([stream("trades", 10, 90), stream("refunds")], [], [], ("not_yet", None)),
        ([stream("trades", 10, 20), stream("refunds", 30, 80)], [], [], ("not_yet", None)),
        ([stream("trades"), stream("suppliers", 10, 90)], [], [], ("tables", Window(10, 90))),
        ([stream("trades"), stream("transfers", 10, 90)], [], [], ("not_yet", None)),
        ([stream("trades", 10, 90)], [], ["pinduoduo"], ("limited", Window(10, 90))),
        ([stream("trades", 10, 90)], ["unproven"], [], ("problems", Window(10, 90))),
        ([stream("trades", 10, 90)], ["unproven", "vanished"], [], ("ghosts", Window(10, 90))),
    ],
)
def test_the_first_sentence_claims_only_what_holds_for_every_stream_of_the_figures(streams, problems, spots, expected):
    found, unseen = [Problem(kind, "trades", "") for kind in problems], [BlindSpot("trades", one, "") for one in spots]
    assert trust(state(*streams), found, unseen, {}) == expected


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("100002 100003", ["100002", "100003"]),
        ("顺丰 SF 1234 5678 9012？", ["SF123456789012"]),
        ("订单号:JY1 物流单号:（SF2）", ["JY1", "SF2"]),
        ("查一下JY1和JY2.", ["JY1", "JY2"]),
        ("SHIRT", ["SHIRT"]),
        ("，", []),
    ],
)
def test_numbers_that_mysql_does_not_know_are_read_as_they_were_probably_meant(text, numbers):
    assert numbers_in(text) == numbers


def test_short_pieces_count_towards_the_limit_of_numbers():
    with pytest.raises(TooMany):
        numbers_in(" ".join(map(str, range(100, 160))), is_known=lambda number: len(number) == 3)


def test_a_timeline_shows_even_one_doubtful_second_and_stays_on_its_axis():
    parts = timeline(stream("trades", 1, 1499, unproven=[Window(1999, 1999), Window(5, 6)]), Window(1000, 1999))
    assert [(part.kind, *part.span) for part in parts] == [
        ("complete", 0, 49.9),
        ("waiting", 50, 49.9),
        ("doubt", 99.4, 0.6),
    ]


@pytest.mark.parametrize(
    ("values", "ticks"),
    [([], [1, 0]), ([3], [3, 2, 1, 0]), ([-120, 730], [1000, 500, 0, -500]), ([80], [80, 60, 40, 20, 0])],
)
def test_a_scale_has_round_ticks_and_includes_zero(values, ticks):
    assert list(Scale.of(values).ticks) == ticks


def test_a_page_cannot_read_a_buyers_details():
    with pytest.raises(ValueError, match="must not read receiver_mobile"):
        Reader(None, None).public(TRADES, "trade_no receiver_mobile", "TRUE")


def test_viewers_share_one_reading_and_get_the_last_while_the_next_hangs():
    readings, answer = [], threading.Event()

    def read():
        readings.append(None)
        assert len(readings) == 1 or answer.wait(60)
        return len(readings)

    latest = Latest(read, fresh=0, usable=60)
    assert latest.get() == 1
    wait_until(lambda: latest.get() == 1 and len(readings) == 2)
    assert (latest.get(), len(readings)) == (1, 2)
    answer.set()
    wait_until(lambda: latest.get() > 1)


def test_failed_logins_are_limited_in_all_and_are_forgotten_in_time(monkeypatch):
    logins = access.Logins("password", 60)
    assert not any(logins.log_in("guess", f"2001:db8::{n}") for n in range(access.FAILURES_OF_ONE))
    with pytest.raises(access.TooManyAttempts):
        logins.log_in("password", "2001:db8::99")
    assert not any(
        logins.log_in("guess", f"192.0.2.{n}") for n in range(access.FAILURES_OF_ALL - access.FAILURES_OF_ONE)
    )
    with pytest.raises(access.TooManyAttempts):
        logins.log_in("password", "192.0.2.200")
    later = time.time() + access.FAILURE_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    assert logins.is_valid(logins.log_in("password", "2001:db8::1"))


@pytest.mark.parametrize(("name", "is_own"), [("192.0.2.1:8686", True), ("[2001:db8::1]", True), ("other.test", False)])
def test_on_every_interface_it_answers_to_any_address_but_not_to_any_name(name, is_own):
    assert access.is_own_name(ConsoleSection(host="0.0.0.0"), name) == is_own
