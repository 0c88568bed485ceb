"""A Kafka broker on loopback that keeps what it has confirmed, even through a power cut."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from core.errors import Failure, Unavailable
from core.settings import own_broker
from ops.run.children import Process, spawn
from sandbox.servers import Command, KafkaServer, Properties

_LONGEST_LOG = 2**24  # bytes


class OwnBroker(KafkaServer):
    heap = "512m"
    _started: Process

    @property
    def title(self) -> str:
        return f"The broker in {self.folder}"

    def properties(self) -> Properties:
        # With no replica, only the disk keeps a confirmed message, and the poller's cursor has moved on.
        return super().properties() | {"log.flush.interval.messages": 1}

    def start(self) -> Process:
        self.stop()  # one from a run that was killed may still be shutting down
        if self.log.exists() and self.log.stat().st_size > _LONGEST_LOG:
            self.log.replace(self.log.with_suffix(".old"))
        is_new = not (self.folder / "data-created").exists()
        self.launch()
        if own_broker.address() != self.address:
            own_broker.address_file().write_text(self.address, "utf-8")
        if is_new:
            os.sync()  # without the small files beside it, the data would be taken for a failed first start
        return self._started

    def require_answer(self) -> None:
        if not self.process:
            raise Failure(f"{self._failure()} If a port is in use, stop the program that has it.")
        if not self._answers():
            raise Unavailable(f"{self.title} does not answer. Its log is {self.log}.")

    def _spawn(self, command: Command) -> Process:
        with self.log.open("ab") as log:
            self._started = spawn(command, cwd=self.folder, stdout=log, stderr=log)
        return self._started


@contextmanager
def claimed() -> Iterator[OwnBroker]:
    """Yields the user's broker, not started yet. Only one `wdtsync run` at a time may have it."""
    folder = own_broker.data_folder()
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            stack.enter_context(FileLock(folder / "run.lock", timeout=0))
        except Timeout:
            raise Failure(
                f"Another `wdtsync run` is using the broker in {folder}. Stop that one, or give a second installation "
                "a folder of its own with XDG_DATA_HOME."
            ) from None
        except OSError as error:
            raise Failure(
                f"Cannot keep a broker in {folder}: {error.strerror}. XDG_DATA_HOME chooses the folder."
            ) from None
        yield OwnBroker(folder)
