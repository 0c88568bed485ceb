"""Says when to replace a Kafka client. After a broker's restart, librdkafka sometimes never connects to it again."""

import time
from collections.abc import Hashable

DEAF_SECONDS = 30.0


class Deafness:
    def __init__(self) -> None:
        self._failing_since: dict[Hashable, float] = {}

    def heard(self, peer: Hashable = None) -> None:
        self._failing_since.pop(peer, None)

    def missed(self, peer: Hashable = None) -> bool:
        """Notes a request with no answer. Returns True, and starts to count afresh, if that has lasted too long."""
        now = time.monotonic()
        if is_deaf := now - self._failing_since.setdefault(peer, now) >= DEAF_SECONDS:
            self._failing_since.clear()
        return is_deaf
