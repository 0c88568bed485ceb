"""Works out previews of a close, one at a time, and keeps the latest ones.

Each runs in a process of its own. In a thread, a large month would hold the interpreter and slow every other page.
"""

import multiprocessing
import secrets
import signal
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from core.errors import Failure
from core.runtime.lifecycle import Lifecycle
from core.runtime.logs import configure_logs
from core.times import Window
from ops.close.language import Language
from ops.close.outcome import Outcome
from ops.close.run import Request, close_period
from ops.close.settings import CloseSettings

KEPT_SECONDS = 600
MOST_WAITING = 3
_MOST_KEPT = 12
_LONGEST_SECONDS = 1800  # or a hung connection would block every later preview
_TOO_LONG = "The period was not worked out within half an hour. Check that MySQL answers."
_PROCESSES = multiprocessing.get_context("spawn")  # a fork would copy the locks that other threads hold


class Busy(Exception):
    """Too many other previews are waiting."""


class Wanted(NamedTuple):
    period: Window
    language: Language
    against: int | None  # the number of an earlier close; by default the last
    closes: int  # that the period has had, so that a new one outdates the preview


@dataclass
class Preview:
    id: str
    path: Path
    outcome: Future[Outcome]
    ended_at: float | None = None


class Previews:
    def __init__(self, settings: CloseSettings, folder: Path, *, archive: bool) -> None:
        self.archive = archive  # False if a person says that the account has none
        self._settings, self._folder = settings, folder
        self._worker = ThreadPoolExecutor(1)
        self._kept: dict[Wanted, Preview] = {}
        self._lock = threading.Lock()

    def get(self, wanted: Wanted, *, replacing: str | None = None) -> Preview:
        """Returns the latest preview. It starts one if that is old, or has the id `replacing`."""
        with self._lock:
            kept = self._kept.get(wanted)
            if kept and not (kept.ended_at and (kept.id == replacing or time.time() - kept.ended_at > KEPT_SECONDS)):
                return kept
            ended = [key for key, one in self._kept.items() if one.ended_at]
            if len(self._kept) - len(ended) >= MOST_WAITING:
                raise Busy
            for key in {*ended[:-_MOST_KEPT], *([wanted] if kept else [])}:
                self._kept.pop(key).path.unlink(missing_ok=True)
            self._kept[wanted] = preview = self._start(wanted)
            return preview

    def find(self, preview_id: str) -> Preview | None:
        with self._lock:
            return next((one for one in self._kept.values() if one.id == preview_id), None)

    def forget(self, wanted: Wanted, preview: Preview) -> None:
        with self._lock:
            if self._kept.get(wanted) is preview:
                del self._kept[wanted]

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)
        for process in multiprocessing.active_children():
            process.kill()
        self._worker.shutdown()

    def _start(self, wanted: Wanted) -> Preview:
        name = secrets.token_hex(8)
        path = self._folder / f"{name}.xlsx"
        request = Request(wanted.period, path, wanted.language, wanted.against, 0, self.archive, preview=True)
        preview = Preview(name, path, self._worker.submit(_in_a_process, self._settings, request))
        preview.outcome.add_done_callback(lambda _: setattr(preview, "ended_at", time.time()))
        return preview


def _in_a_process(settings: CloseSettings, request: Request) -> Outcome:
    ours, theirs = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=_work, args=(settings, request, theirs), daemon=True)
    with ours:
        with theirs:
            process.start()
        try:
            result: Outcome | Failure = ours.recv() if ours.poll(_LONGEST_SECONDS) else Failure(_TOO_LONG)
        except EOFError:
            result = Failure("The process that works out the period ended early. The console's log may say why.")
    process.kill()
    process.join()
    if isinstance(result, Failure):
        raise result
    return result


def _work(settings: CloseSettings, request: Request, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the console ends this process itself
    tempfile.tempdir = str(request.path.parent)  # which the console removes, even after it has killed this process
    configure_logs(settings.log.level)
    try:
        pipe.send(close_period(settings, Lifecycle(), request))
    except Failure as failure:
        pipe.send(Failure(str(failure)))
