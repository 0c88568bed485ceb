"""Decides who may see the console: the host names that it answers to, and the logins."""

import hmac
import secrets
import socket
import threading
import time
from collections import deque
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from core.errors import SettingsError
from core.settings.sections import ConsoleSection

FAILURES_OF_ONE = 5
FAILURES_OF_ALL = 100
FAILURE_SECONDS = 900  # for which a failure counts


def require_password_if_open(settings: ConsoleSection) -> None:
    outside = [name for name in (settings.host, *settings.names) if not _is_loopback(name)]
    if (outside or settings.proxy) and not settings.password:
        raise SettingsError(
            f"Other machines could reach the console through {outside[0] if outside else 'the proxy'}. "
            "Set WDTSYNC_CONSOLE_PASSWORD, to at least 8 characters."
        )


def is_own_name(settings: ConsoleSection, host_header: str) -> bool:
    """Says whether a request is meant for us. A page elsewhere can point a name of its own at our address."""
    try:
        name = (urlsplit(f"//{host_header}").hostname or "").removesuffix(".")
    except ValueError:
        return False
    if _is_loopback(name) or name in (settings.host.lower(), *settings.names):
        return True
    # Behind a container's port or a router, the address that people type is not known here.
    return is_wildcard(settings.host) and (_address(name) is not None or name == socket.gethostname().lower())


def is_wildcard(host: str) -> bool:
    return bool((address := _address(host)) and address.is_unspecified)


def _is_loopback(name: str) -> bool:
    return address.is_loopback if (address := _address(name)) else name.lower() == "localhost"


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


class TooManyAttempts(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds  # until the next one is allowed


class Logins:
    """Keeps the logins in memory, so that logging out or a restart really ends them."""

    def __init__(self, password: str, seconds: float) -> None:
        self._password = password.encode()
        self._seconds = seconds
        self._ends: dict[str, float] = {}  # by token
        self._failures: deque[tuple[float, str]] = deque()  # when, and from which network
        self._lock = threading.Lock()

    def log_in(self, typed: str, address: str) -> str | None:
        """Returns a token, or None for a wrong password. Past the limit, it does not even look at the password."""
        now, network = time.time(), _network(address)
        with self._lock:
            while self._failures and self._failures[0][0] <= now - FAILURE_SECONDS:
                self._failures.popleft()
            own = [one for one in self._failures if one[1] == network]
            for failures, most in ((own, FAILURES_OF_ONE), (self._failures, FAILURES_OF_ALL)):
                if len(failures) >= most:
                    raise TooManyAttempts(failures[0][0] + FAILURE_SECONDS - now)
            if not hmac.compare_digest(typed.encode(), self._password):
                self._failures.append((now, network))
                return None
            token = secrets.token_urlsafe()
            self._ends = {one: end for one, end in self._ends.items() if end > now} | {token: now + self._seconds}
            return token

    def is_valid(self, token: str) -> bool:
        return self._ends.get(token, 0) > time.time()

    def log_out(self, token: str) -> None:
        with self._lock:
            self._ends.pop(token, None)


def _network(address: str) -> str:
    """Returns what counts as one client. With IPv6, one machine can use any address of its /64."""
    parsed = _address(address)
    return str(ip_network((parsed, 64), strict=False)) if isinstance(parsed, IPv6Address) else address
