"""Does what every command needs: sets up logs, loads settings, and turns an error into an exit status."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import click
import structlog

from core.errors import Failure, Stopped
from core.runtime.accounts import Account, in_turn
from core.runtime.lifecycle import Lifecycle
from core.runtime.logs import configure_logs
from core.settings.loader import load_settings
from core.settings.sections import BaseSettings

S = TypeVar("S", bound=BaseSettings)
log = structlog.get_logger()

HELP_OPTIONS = {"help_option_names": ["-h", "--help"]}


@contextmanager
def reported() -> Iterator[None]:
    """Logs a failure as one line and exits with its status. Only a bug gets a traceback."""
    configure_logs()
    try:
        yield
    except Failure as failure:
        log.error(str(failure))
        sys.exit(failure.exit_status)
    except (click.Abort, click.UsageError):  # Ctrl-C at a prompt, or options that do not fit the settings
        raise
    except Exception:
        log.exception("Unexpected error; this is a bug in wdtsync")
        sys.exit(1)


def run_each(jobs: Iterable[Callable[[], None]]) -> None:
    """Runs every job, even if one fails, and then raises the failure with the highest exit status."""
    failures = []
    for job in jobs:
        try:
            job()
        except Failure as failure:
            failures.append(failure)
    if failures:
        *others, gravest = sorted(failures, key=lambda failure: failure.exit_status)
        for other in others:
            log.error(str(other))
        raise gravest


@contextmanager
def command(model: type[S]) -> Iterator[S]:
    """Yields the settings, and reports any failure of the block."""
    with reported():
        settings = load_settings(model)
        configure_logs(settings.log.level)
        yield settings


@contextmanager
def program(model: type[S], *, one_shot: bool) -> Iterator[tuple[S, Lifecycle]]:
    """Yields the settings and a lifecycle that a signal stops cleanly."""
    with command(model) as settings, stoppable(one_shot=one_shot) as lifecycle:
        yield settings, lifecycle


@contextmanager
def stoppable(*, one_shot: bool) -> Iterator[Lifecycle]:
    """Yields a lifecycle that a signal stops cleanly. A one-shot run fails if it is stopped early."""
    lifecycle = Lifecycle()
    lifecycle.stop_on_signals()
    try:
        lifecycle.check()
        yield lifecycle
    except Stopped:
        if one_shot:
            raise Failure("Stopped before the end. Nothing is lost: run the command again.") from None
        log.info("Stopped")


def settings_of(accounts: Iterable[Account], model: type[S]) -> dict[Account, S]:
    """Returns each account's settings. What one process has only once, such as the log's level, is the first's."""
    settings = in_turn(accounts, partial(load_settings, model))
    configure_logs(next(iter(settings.values())).log.level)
    return settings
