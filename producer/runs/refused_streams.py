"""Counts and records the ERP's refusals of each stream, and decides how long a refused stream waits."""

import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

import structlog

from core.errors import Failure
from core.mysql.database import Database
from core.state import refusals
from producer.connections import Connections
from producer.erp.refusals import Refused
from schemas.declaration import Stream
from schemas.streams import STREAMS

_LONGEST_WAIT = 300
_TRIES, _TRIES_IF_ONCE_ACCEPTED = 2, 4

log = structlog.get_logger()


class RefusedStreams:
    """Keeps track of refusals. As a context manager, it also records the one that ends the poller."""

    def __init__(self, connections: Connections, streams: Sequence[Stream]) -> None:
        self._connections = connections
        self._streams = [stream.name for stream in streams]
        self._database = Database(connections.settings.mysql, impatient=True)
        self._lock = threading.RLock()  # each stream is read by its own thread
        self._times: Counter[str] = Counter()  # refusals in a row
        self._latest: dict[str, Refused] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Refused):
            self.record(error)

    def record(self, refused: Refused) -> None:
        # A poll of the stream clears the record, so a refusal that a list met goes under a stream of orders.
        for stream in [refused.stream] if refused.stream in STREAMS else self._streams[:1]:
            with self._lock, suppress(Failure):
                refusals.record(self._database, stream, str(refused))

    def clear(self, stream: str) -> None:
        del self._times[stream]

    def seconds_to_wait(self, refused: Refused) -> float:
        """Returns how long the stream waits, or raises once the ERP keeps refusing every stream.

        On the direct gateway, that is the only sign of wrong credentials.
        """
        settings, stream = self._connections.settings, refused.stream
        self._latest[stream] = refused
        self._times[stream] += 1
        patience = _TRIES_IF_ONCE_ACCEPTED if self._connections.erp.was_accepted else _TRIES
        if all(self._times[name] >= patience for name in self._streams):
            raise self._latest[self._streams[0]]
        if self._times[stream] == 1:
            return settings.erp.retry_wait
        self.record(refused)
        if self._connections.erp.was_accepted:
            log.error("The ERP refuses this stream, and the others go on", stream=stream, reason=str(refused))
        return min(max(settings.poll.interval, 1) * 2.0 ** min(self._times[stream] - 2, 10), _LONGEST_WAIT)
