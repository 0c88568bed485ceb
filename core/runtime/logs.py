"""Sends logs to standard error: plain lines on a terminal, and JSON anywhere else."""

import logging
import re
import sys
from datetime import datetime
from typing import TextIO, cast

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from core.current_account import chosen, with_account
from core.times import BEIJING

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class _CurrentStderr:
    """Writes to whatever `sys.stderr` is now. A progress bar replaces it, to keep the logs above itself."""

    def write(self, text: str) -> None:
        sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()


def configure_logs(level: str = "info") -> None:
    terminal = sys.stderr.isatty()

    def stamp(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
        now = datetime.now(BEIJING)
        event["timestamp"] = f"{now:%m-%d %H:%M:%S}" if terminal else now.isoformat(timespec="milliseconds")
        return event

    # The plain traceback, because the pretty ones print local variables: secrets and buyers' details.
    console = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback, sort_keys=False)
    render: list[Processor] = (
        [console]
        if terminal
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer(ensure_ascii=False)]
    )
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            _name_the_account,
            structlog.processors.add_log_level,
            stamp,
            _escape_control_codes,
            *render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping()[level.upper()]),
        logger_factory=structlog.WriteLoggerFactory(cast(TextIO, _CurrentStderr())),
    )


def _name_the_account(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    if not (name := chosen()):
        return event
    return {"account": name} | {key: with_account(one) if isinstance(one, str) else one for key, one in event.items()}


def _escape_control_codes(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    return {key: printable(value) if isinstance(value, str) else value for key, value in event.items()}


def printable(text: str) -> str:
    """Spells out control codes as JSON does, so that the ERP's text cannot drive a terminal."""
    return _UNPRINTABLE.sub(lambda code: f"\\u{ord(code[0]):04x}", text)
