"""Runs the sandbox in the background: `wdtsync sandbox up`, `env` and `down`. Each cache folder has one sandbox."""

import shutil

from filelock import FileLock

from core.errors import Failure
from sandbox.install import cache_folder, console, ensure_installed
from sandbox.ports import HOST
from sandbox.postgresql import PostgresqlServer
from sandbox.servers import ErpServer, KafkaServer, MysqlServer, Server, start


def _servers() -> list[Server]:
    return [kind(cache_folder() / "sandbox") for kind in (KafkaServer, MysqlServer, ErpServer)]


def _postgresql() -> PostgresqlServer:
    return PostgresqlServer(cache_folder() / "sandbox")


def _lock() -> FileLock:
    return FileLock(cache_folder() / "sandbox.lock")


def up(*, postgresql: bool) -> None:
    ensure_installed()
    with _lock(), console.status("Starting Kafka, MySQL and the simulated ERP"):
        start(_servers())
    for server in _servers():
        console.print(f"{server.name:6}{HOST}:{server.port}  log: {server.log}", soft_wrap=True)
    if postgresql:
        with _lock():
            start([_postgresql()])
        console.print(f"A source for copied tables: {_postgresql().url()}", soft_wrap=True)
    console.print("Next: export $(wdtsync sandbox env) && wdtsync init")


def settings() -> dict[str, str]:
    if stopped := [server.name for server in _servers() if not server.process]:
        raise Failure(f"The sandbox is not up ({', '.join(stopped)} not running). Run `wdtsync sandbox up`.")
    return {name: value for server in _servers() for name, value in server.settings().items()}


def down() -> None:
    with _lock():
        for server in [*_servers(), _postgresql()]:
            server.stop(kill=True)
            shutil.rmtree(server.folder, ignore_errors=True)
    console.print("The sandbox is down, and its data is deleted.")
