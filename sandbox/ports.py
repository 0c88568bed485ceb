"""Hands out loopback ports that stay free until their server binds them, and while it restarts."""

import random
import socket
from contextlib import ExitStack, suppress

from core.errors import Failure

HOST = "127.0.0.1"
# Below those that the kernel gives to outgoing connections and to anyone who binds port 0.
PORTS = range(12_000, 16_000)

_claims: list[socket.socket] = []


def free_port(among: range = PORTS) -> int:
    """Returns a free port. It holds the same UDP port until this process ends, so that no other caller gets it."""
    for port in random.SystemRandom().sample(among, len(among)):
        with suppress(OSError), ExitStack() as undo:
            claim = undo.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            claim.bind((HOST, port))
            socket.create_server((HOST, port)).close()
            undo.pop_all()
            _claims.append(claim)
            return port
    raise Failure(f"No port from {among[0]} to {among[-1]} is free on {HOST}.")
