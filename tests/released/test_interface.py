"""Every command, option, setting and metric of the release is still there, unchanged. More may be added."""

import json
from pathlib import Path

import pytest

from tests.released.interface import interface

RELEASED = json.loads(Path(__file__).with_name("interface.json").read_text("utf-8"))


def breaks(released, current):
    """Says what a user of the release would miss, or would now have to give."""
    problems = [f"{name} is gone" for name in released.keys() - current.keys()]
    for name, facts in current.items():
        if name not in released:
            is_in_a_new_command = " " in name and name.split(" -")[0].split(" <")[0] not in released
            if facts.get("required") and not is_in_a_new_command:
                problems.append(f"{name} is new and required")
            continue
        for fact, was in released[name].items():
            now = facts.get(fact)
            is_wider = fact == "choices" and (not now or (was and set(was) <= set(now)))
            if now != was and not is_wider:
                problems.append(f"{name}: {fact} was {was!r} and is {now!r}")
    return problems


def test_every_released_command_option_setting_and_metric_is_unchanged():
    assert breaks(RELEASED, interface()) == []


@pytest.mark.parametrize(
    ("name", "facts", "is_broken"),
    [
        ("wdtsync trace --stream", {"choices": ["refunds", "trades", "transfers"]}, False),
        ("wdtsync trace --stream", {"choices": []}, False),
        ("wdtsync trace --new", {"required": False}, False),
        ("wdtsync new <argument 1>", {"required": True}, False),
        ("wdtsync trace --stream", {"choices": ["trades"]}, True),
        ("poller --stream", {"choices": ["trades"]}, True),
        ("poller --stream", {"repeatable": False}, True),
        ("wdtsync trace --new", {"required": True}, True),
        ("wdtsync trace <argument 2>", {"required": True}, True),
        ("WDTSYNC_ERP_NEW", {"required": True}, True),
        ("WDTSYNC_BATCH_SIZE", {"default": 501}, True),
        ("wdtsync_lease_held", {"labels": ["stream", "account"]}, True),
        ("wdtsync replay -y", None, True),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(name, facts, is_broken):
    current = RELEASED | {name: facts and RELEASED.get(name, {}) | facts}
    assert bool(breaks(RELEASED, {key: one for key, one in current.items() if one is not None})) == is_broken
