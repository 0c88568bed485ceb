"""Logs go to standard error: lines for a person on a terminal, JSON anywhere else."""

import logging
import re
import sys
from datetime import datetime

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from core.times import BEIJING

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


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
        processors=[structlog.processors.add_log_level, stamp, _escape_control_codes, *render],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping()[level.upper()]),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )


def _escape_control_codes(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    return {
        key: _UNPRINTABLE.sub(lambda code: ascii(code[0])[1:-1], value) if isinstance(value, str) else value
        for key, value in event.items()
    }
