"""Relays TCP connections. The relay to MySQL can hold or cut a connection at a chosen point of a write."""

import re
import select
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto

from sandbox.ports import HOST

# MySQL's packets: three bytes of length, a sequence number, then the payload. A query's payload starts with 3.
_COMMIT = b"\x07\x00\x00\x00\x03COMMIT"
_WRITE = re.compile(rb"\x00\x03(?:INSERT INTO|UPDATE) `\w+sync_(?:ledger|cursor)`")
_LOAD = b"\x00\x03LOAD DATA"
_DEADLOCK = b"\xff\xbd\x04#40001"  # error 1213


class Moment(Enum):
    """A point in a transaction that writes orders or moves a cursor."""

    BEFORE_WRITE = auto()
    BEFORE_COMMIT = auto()
    BEFORE_COMMIT_REPLY = auto()


class Link:
    def __init__(self, program: socket.socket, server: socket.socket) -> None:
        self.program = program
        self.server = server

    def cut(self) -> None:
        for end in (self.program, self.server):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@dataclass
class _Trap:
    moment: Moment
    link: Link | None = None
    sprung: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)


class TcpRelay(ABC):
    def __init__(self, server_port: int) -> None:
        self.server_port = server_port  # of new connections
        self._listener = socket.create_server((HOST, 0))
        self.port: int = self._listener.getsockname()[1]
        self._lock = threading.Lock()
        self._links: set[Link] = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # wakes accept()
        self._listener.close()
        self.cut_all()

    def cut_all(self) -> int:
        with self._lock:
            for link in self._links:
                link.cut()
            return len(self._links)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, program: socket.socket) -> None:
        with suppress(OSError), program, socket.create_connection((HOST, self.server_port)) as server:
            link = Link(program, server)
            for end in (program, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                self._links.add(link)
            try:
                self._forward(link)
            finally:
                with self._lock:
                    self._links.remove(link)

    @abstractmethod
    def _forward(self, link: Link) -> None:
        """Passes data both ways until either end closes."""


class Relay(TcpRelay):
    def __init__(self, mysql_port: int) -> None:
        self.deadlocks = 0  # that MySQL reported to the program
        self.loads = 0  # LOAD DATA statements
        self.last_write = 0.0
        self._traps: list[_Trap] = []
        super().__init__(mysql_port)

    @contextmanager
    def holding(self, moment: Moment, patience: float) -> Iterator[Link | None]:
        """Holds the next connection that reaches `moment` during the block. Yields None if none got there."""
        trap = _Trap(moment)
        with self._lock:
            self._traps.append(trap)
        trap.sprung.wait(patience)
        with self._lock:
            self._traps.remove(trap)
        try:
            yield trap.link
        finally:
            trap.released.set()

    def _forward(self, link: Link) -> None:
        """Passes data on. One thread serves both directions, because the protocol takes turns."""
        writing = committing = False
        while True:
            source = select.select([link.program, link.server], [], [])[0][0]
            if not (data := source.recv(2**20)):
                return
            if source is link.server:
                self.deadlocks += _DEADLOCK in data
                if committing:
                    committing = False
                    self._reach(Moment.BEFORE_COMMIT_REPLY, link)
                link.program.sendall(data)
                continue
            self.loads += data.startswith(_LOAD, 3)
            if _WRITE.match(data, 3):
                writing, self.last_write = True, time.monotonic()
                self._reach(Moment.BEFORE_WRITE, link)
            elif writing and data == _COMMIT:
                writing, committing = False, True
                self._reach(Moment.BEFORE_COMMIT, link)
            link.server.sendall(data)

    def _reach(self, moment: Moment, link: Link) -> None:
        with self._lock:
            trap = next((trap for trap in self._traps if trap.moment is moment and not trap.link), None)
            if trap is None:
                return
            trap.link = link
        trap.sprung.set()
        trap.released.wait()
