"""Watches the pipeline from a process of its own, so that alerts still come when a poller or consumer is dead."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import structlog
from filelock import FileLock, Timeout
from pydantic import ValidationError

from core.errors import Failure, SettingsError
from core.runtime.command import run_each
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import AlertingSettings, AlertSettings
from core.status.pipeline import StatusReader
from ops.alerts.channels import Channel, NotSent, channels
from ops.alerts.incidents import Memory, Told
from ops.alerts.message import Message
from ops.status.problems import Problem, problems
from ops.status.report import PATIENCE

log = structlog.get_logger()


def send_test(settings: AlertSettings) -> None:
    def send(channel: Channel) -> None:
        channel.send(Message(settings.name, time.time()))
        log.info("Sent a test message", channel=channel.name)

    run_each(partial(send, channel) for channel in channels(settings))


def watch(settings: AlertingSettings, lifecycle: Lifecycle, *, once: bool) -> None:
    alert, wanted = settings.alert, channels(settings.alert)
    status_reader = StatusReader(settings, with_members=False)
    with _locked(alert.state):
        memory = _load(alert.state)
        log.info("Watching", channels=[channel.name for channel in wanted])
        while True:
            memory.take_in(problems(status_reader.status(patience=PATIENCE)), time.time(), alert.patience)
            failed = [channel.name for channel in wanted if not tell(channel, memory, alert.name, time.time())]
            _save(alert.state, memory)
            if once:
                break
            lifecycle.sleep(alert.interval)
    if failed:
        raise Failure(f"Could not tell {', '.join(failed)}. The next run tries again.")


def tell(channel: Channel, memory: Memory, name: str, now: float) -> bool:
    """Sends all that the channel does not know yet, in one message. Returns False if that failed."""
    told, current = memory.told.setdefault(channel.name, Told()), memory.open
    firing = [problem for key, problem in current.items() if key not in told.incidents]
    resolved = [problem for key, problem in told.incidents.items() if key not in current]
    if not (firing or resolved) or now < told.quiet_until:
        return True
    try:
        channel.send(Message(name, now, firing, resolved))
    except NotSent as failure:
        told.quiet_until = now + max(failure.wait, channel.gap)
        log.error("Could not send an alert, and will try again", reason=str(failure))
        return False
    told.incidents, told.quiet_until = current, now + channel.gap
    log.info("Sent an alert", channel=channel.name, firing=_kinds(firing), resolved=_kinds(resolved))
    return True


def _kinds(found: Sequence[Problem]) -> list[str]:
    return [problem.kind for problem in found]


@contextmanager
def _locked(state: Path) -> Iterator[None]:
    lock = FileLock(f"{state}.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise Failure(f"Another `wdtsync alerts` is using {state} (WDTSYNC_ALERT_STATE).") from None
    except OSError as error:
        raise SettingsError(f"Cannot write beside {state} (WDTSYNC_ALERT_STATE): {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def _load(state: Path) -> Memory:
    try:
        return Memory.model_validate_json(state.read_bytes()) if state.exists() else Memory()
    except (OSError, ValidationError):
        raise SettingsError(
            f"{state} (WDTSYNC_ALERT_STATE) is not a file that `wdtsync alerts` saved. Choose another file."
        ) from None


def _save(state: Path, memory: Memory) -> None:
    try:
        (fresh := Path(f"{state}.new")).write_text(memory.model_dump_json(), "utf-8")
        fresh.replace(state)
    except OSError as error:  # a full disk is no time to fall silent
        log.warning("A restart may repeat an alert, as its state cannot be saved", reason=error.strerror)
