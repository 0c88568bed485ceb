"""How a failed login to Kafka is told from a broken connection."""

import socket
import struct
import threading
from contextlib import suppress

import pytest

from core.errors import SettingsError, Unavailable
from core.kafka.clients import Kafka
from core.settings.sections import KafkaSettings
from sandbox.ports import HOST


def _serve_logins(listener, last_request):
    """A broker that knows only the login. It hangs up on `last_request`, and else refuses the password."""
    versions = [(18, 0, 0), (3, 0, 2), (17, 0, 1), (36, 0, 0)]
    api_versions = struct.pack(">hi", 0, len(versions)) + b"".join(struct.pack(">hhh", *v) for v in versions)
    refusal = b"Authentication failed: Invalid username or password"
    replies = {
        17: struct.pack(">hih", 0, 1, 5) + b"PLAIN",
        36: struct.pack(">hh", 58, len(refusal)) + refusal + struct.pack(">i", 0),
    }
    with suppress(OSError):
        while connection := listener.accept()[0]:
            with connection, connection.makefile("rb") as stream, suppress(OSError):
                while size := stream.read(4):
                    key, version, number = struct.unpack_from(">hhi", stream.read(int.from_bytes(size)))
                    if key == last_request:
                        break
                    body = replies.get(key) or (struct.pack(">hi", 35, 0) if version else api_versions)
                    connection.sendall(struct.pack(">ii", len(body) + 4, number) + body)


@pytest.mark.parametrize(("last_request", "failure"), [(17, Unavailable), (36, Unavailable), (None, SettingsError)])
def test_a_login_that_is_broken_off_is_not_a_wrong_password(monkeypatch, last_request, failure):
    monkeypatch.setattr("core.kafka.clients.REQUEST_SECONDS", 1)
    login = {
        "security_protocol": "SASL_PLAINTEXT",
        "sasl_mechanism": "PLAIN",
        "sasl_username": "u",
        "sasl_password": "p",
    }
    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=_serve_logins, args=(listener, last_request), daemon=True).start()
        kafka = Kafka(KafkaSettings(bootstrap_servers=f"{HOST}:{listener.getsockname()[1]}", **login))
        with pytest.raises(failure, match=r"SASL|AUTH_"):
            kafka.topics()
