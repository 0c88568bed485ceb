"""Runs a local PostgreSQL, as a source of copied tables."""

import os
import pwd
import secrets
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from sandbox.install import ensure_packages
from sandbox.ports import HOST
from sandbox.servers import Command, Server

POSTGRESQL_VERSION = "17"
_STOP_SECONDS = 10


class PostgresqlServer(Server):
    name = "postgresql"
    user = "wdtsync"

    @property
    def password(self) -> str:
        return self._remembered("password", lambda: secrets.token_hex(12))

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://{self.user}:{self.password}@{HOST}:{self.port}/{database}"

    def settings(self) -> dict[str, str]:
        return {}

    def stop(self, *, kill: bool = False) -> None:
        """Stops the server with SIGQUIT.

        SIGTERM waits for every client, and SIGKILL leaves children and shared memory behind.
        """
        with suppress(psutil.Error):
            if process := self.process:
                process.send_signal(signal.SIGQUIT)
                process.wait(_STOP_SECONDS)
        super().stop(kill=kill)

    def _prepare(self) -> Command:
        assert self.password
        programs, data = postgresql_programs(), ["-D", "data"]
        login = [f"--username={self.user}", "--pwfile=password", "--auth=scram-sha-256"]
        self._create_data(
            [*_not_as_root(), programs / "initdb", *data, *login, "-E", "UTF8", "--no-locale", "--no-sync"]
        )
        return [*_not_as_root(), programs / "postgres", *data, "-h", HOST, "-p", str(self.port), "-k", "", "-F"]

    def _answers(self) -> bool:
        return not subprocess.run(
            [postgresql_programs() / "pg_isready", "-q", "-h", HOST, "-p", str(self.port)]
        ).returncode


def postgresql_programs() -> Path:
    return ensure_packages(f"postgresql-{POSTGRESQL_VERSION}", [f"postgresql={POSTGRESQL_VERSION}"]) / "bin"


def _not_as_root() -> Command:
    """Returns the prefix that lets root run PostgreSQL, which refuses to run as root.

    It then runs as `nobody`, with the right to reach root's folders.
    """
    if os.geteuid():
        return []
    nobody = pwd.getpwnam("nobody")
    rights = ["--securebits=+no_setuid_fixup", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    return ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups", *rights]
