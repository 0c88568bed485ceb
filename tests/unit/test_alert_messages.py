"""When an alert is sent, how often, and what its text may hold."""

import re
import time

from core.settings.sections import AlertSettings
from ops.alerts.channels import channels
from ops.alerts.incidents import Memory
from ops.alerts.message import TITLES, Message
from ops.alerts.watcher import tell
from ops.status.problems import Problem
from tests.support.robots import NAMES

BEHIND, LETTERS = Problem("poller_behind", "trades", "late"), Problem("dead_letters", "trades", "1 open")
NO_MYSQL = Problem("mysql_down", None, "no answer")


def all_channels(robots):
    return channels(AlertSettings(**{name[6:].lower(): value for name, value in robots.settings.items()}))


def test_a_restart_a_pause_or_another_cause_of_lateness_is_no_news():
    memory, open_at = Memory(), {}
    looks = {0: [NO_MYSQL], 30: [], 40: [BEHIND], 50: [], 100: [BEHIND._replace(kind="consumers_behind")]}
    looks |= {110: [NO_MYSQL], 200: [NO_MYSQL], 210: [Problem("no_consumer", None, "")], 269: [], 270: []}
    for at, problems in looks.items():
        memory.take_in(problems, 1000 + at, patience=60)
        open_at[at] = len(memory.open)
    assert open_at == {0: 0, 30: 0, 40: 1, 50: 1, 100: 1, 110: 1, 200: 2, 210: 2, 269: 2, 270: 0}


def test_flapping_stays_within_each_rate_limit_and_a_ban_is_sat_out(robots):
    memory, start = Memory(), time.time()

    def look(second, problems):
        memory.take_in(problems, start + second, patience=0)
        for channel in all_channels(robots)[:3]:
            tell(channel, memory, "", start + second)

    for tick in range(180):
        look(tick / 3, [BEHIND] * (tick % 2))
    assert [10 < robots.tries[name] <= most for name, most in zip(NAMES, (20, 20, 100), strict=False)] == [True] * 3
    look(70, [])
    robots.tries.clear()
    robots.busy.update(NAMES)
    look(80, [LETTERS])
    robots.busy.clear()
    for second, tries in [(139, [1, 1, 1]), (141, [1, 2, 2]), (679, [1, 2, 2]), (681, [2, 2, 2])]:
        look(second, [LETTERS])
        assert [robots.tries[name] for name in NAMES[:3]] == tries
    assert all("死信" in robots.heard[name][-1] for name in NAMES[:3])


def test_the_erps_text_can_neither_mention_nor_link_nor_overflow(robots):
    mentions = '<at user_id="all">x</at> <@all> @所有人 &lt;\n✓ 假 '
    text = 9 * f"{mentions}[x](https://a.example/b) www.a。example 例子.中国 dingtalk://x"
    message = Message("", time.time(), [Problem(kind, "trades", text) for kind in TITLES])
    for channel in all_channels(robots):
        channel.send(message)
    [body] = robots.heard.pop("webhook")
    for said in [*(texts[0] for texts in robots.heard.values()), body["text"], body["firing"][0]["text"]]:
        assert "所有人" in said
        assert not re.search(r"[@<>\[\]&]|://|[.。](example|中国)|\n✓", said)
    assert all(title in robots.heard["wecom"][0] for title in TITLES.values())
