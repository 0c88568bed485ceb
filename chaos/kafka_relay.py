"""Relays TCP to a broker, and can hold back or drop the reply to a chosen kind of request."""

import struct
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import IntEnum
from socket import socket

from chaos.relay import Link, TcpRelay

# Each frame starts with its length. A request goes on with its kind, version, number and the length of its client's id.
_REQUEST = struct.Struct(">ihhih")
_REPLY = struct.Struct(">ii")


class Api(IntEnum):
    Produce = 0
    Fetch = 1
    ListOffsets = 2
    Metadata = 3
    OffsetCommit = 8
    OffsetFetch = 9
    FindCoordinator = 10
    Heartbeat = 12
    DescribeGroups = 15


@dataclass(eq=False)
class Trap:
    api: Api
    late_by: float | None  # None cuts the connection instead
    clients: Collection[str]  # that it may catch
    spares: int = 0  # so many replies pass first
    client: str | None = None  # that it caught
    sprung: threading.Event = field(default_factory=threading.Event)


class Traps:
    """The replies that are to be held back or dropped. All brokers' relays share them, and each catches one reply."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._set: list[Trap] = []

    @contextmanager
    def laid(self, traps: Sequence[Trap]) -> Iterator[None]:
        with self._lock:
            self._set += traps
        try:
            yield
        finally:
            with self._lock:
                self._set = [trap for trap in self._set if trap not in traps]

    def spring(self, api: int, client: str) -> Trap | None:
        with self._lock:
            for trap in self._set:
                if trap.api != api or client not in trap.clients or trap.sprung.is_set():
                    continue
                if trap.spares:
                    trap.spares -= 1
                    continue
                trap.client = client
                trap.sprung.set()
                return trap
        return None


class KafkaRelay(TcpRelay):
    def __init__(self, broker_port: int, traps: Traps) -> None:
        self._traps = traps
        super().__init__(broker_port)

    def _forward(self, link: Link) -> None:
        """Passes data on, with a thread for each direction, because a client sends without waiting for replies."""
        asked: dict[int, tuple[int, str]] = {}
        threading.Thread(target=_forward_requests, args=[link, asked], daemon=True).start()
        try:
            for reply in _frames(link.server):
                if trap := self._traps.spring(*asked.pop(_REPLY.unpack_from(reply)[1])):
                    if trap.late_by is None:
                        return
                    time.sleep(trap.late_by)  # and so are those behind it, as Kafka answers in order
                link.program.sendall(reply)
        finally:
            link.cut()


def _forward_requests(link: Link, asked: dict[int, tuple[int, str]]) -> None:
    with suppress(OSError):
        for request in _frames(link.program):
            _, api, _, number, id_length = _REQUEST.unpack_from(request)
            asked[number] = api, request[_REQUEST.size : _REQUEST.size + id_length].decode()
            link.server.sendall(request)
    link.cut()


def _frames(end: socket) -> Iterator[bytes]:
    with end.makefile("rb") as stream:
        while len(head := stream.read(4)) == 4:
            length = int.from_bytes(head)
            if len(body := stream.read(length)) < length:
                return
            yield head + body
