"""Puts an alert into words. Text from the ERP is made harmless, so that it can neither mention nor link."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from core.runtime.logs import printable
from core.times import to_text
from ops.status.problems import Problem

_BEHIND = "数据延迟 Data is behind"
# The title of each kind of problem. Kinds that share a title are one incident. The kinds that are left out are normal
# under cron or pass by themselves, and they lead to one of these if they last.
TITLES = {
    "poller_behind": _BEHIND,
    "consumers_behind": _BEHIND,
    "incomplete": _BEHIND,
    "dead_letters": "出现死信 Dead letters",
    "erp_refused": "ERP 拒绝调用 The ERP refuses us",
    "unproven": "时间段未能证明读全 A window is not proven complete",
    "vanished": "单据从 ERP 消失 Orders have vanished from the ERP",
    "kafka_stuck": "主题或分区不可用 A topic or partition is unusable",
    "lost_range": "Kafka 丢失消息 Kafka lost messages",
    "stopped": "同步表已停止 A copied table has stopped",
    "privacy_key": "隐私密钥已改变 The privacy key has changed",
    "mysql_down": "MySQL 不可用 MySQL is unusable",
    "kafka_down": "Kafka 不可用 Kafka is unusable",
}
_MOST_BYTES = 2000  # WeCom takes 2,048
_LONGEST_DETAIL = 400
_HARMLESS = str.maketrans("@＠<>[]&`", "⊙⊙‹›()+'")
# Chat clients make a link of a bare domain too.
_LINKING = re.compile(r"(?<=\S)[.．｡](?=\w)|(?<=\S)。(?=[A-Za-z0-9])|(?<=:)/(?=/)")


def harmless(text: str) -> str:
    """Replaces the characters that could mention a person or make a link, since the text may quote the ERP."""
    return _LINKING.sub("·", printable(text).translate(_HARMLESS))


@dataclass(frozen=True)
class Message:
    name: str
    at: float
    firing: Sequence[Problem] = ()
    resolved: Sequence[Problem] = ()

    @property
    def text(self) -> str:
        """Returns the text. It always holds `wdtsync`, for a robot that accepts only messages with a keyword."""
        state = "告警 Alert" if self.firing else "已恢复 Recovered" if self.resolved else "测试 Test"
        lines = [f"【wdtsync{f' {harmless(self.name)}' if self.name else ''}】{state} {to_text(self.at)}"]
        lines += [f"✗ {_title(one)}" for one in self.firing] + [f"✓ {_title(one)}" for one in self.resolved]
        lines += [_detail(one) for one in self.firing]  # last, as a long message loses its end
        return "\n".join(lines).encode()[:_MOST_BYTES].decode(errors="ignore")

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "at": to_text(self.at),
            "text": self.text,
            "firing": [one._asdict() | {"text": _detail(one)} for one in self.firing],
            "resolved": [{"kind": one.kind, "stream": one.stream} for one in self.resolved],
        }


def _title(problem: Problem) -> str:
    return TITLES[problem.kind] + (f" ({problem.stream})" if problem.stream else "")


def _detail(problem: Problem) -> str:
    return harmless(problem.text[:_LONGEST_DETAIL])
