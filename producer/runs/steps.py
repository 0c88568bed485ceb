"""Runs the steps of a one-shot command so that one stream's failure stops no other, and logs the totals."""

from collections.abc import Callable, Iterable, Sequence

import structlog

from core.errors import Failure
from producer.connections import Connections
from producer.erp.refusals import AccountRefused, RateLimited, Refused
from producer.windows.extractor import Extractor

Step = tuple[str, Callable[[], object]]  # a stream's name, and some work for that stream

log = structlog.get_logger()


def run_streams(steps: Iterable[Step], on_refusal: Callable[[Refused], None] = lambda _: None) -> None:
    """Runs each stream's steps until one of them fails, and in the end raises the first failure."""
    failures: dict[str, Failure] = {}
    for stream, step in steps:
        try:
            if stream not in failures:
                step()
        except (AccountRefused, RateLimited):
            raise
        except Failure as failure:
            failures[stream] = failure
    # The same code for two streams has one cause, and the second's hint would point at another.
    distinct: dict[str, Failure] = {}
    for error in failures.values():
        distinct.setdefault((isinstance(error, Refused) and error.code) or str(error), error)
    for error in distinct.values():
        if isinstance(error, Refused):
            on_refusal(error)
    if distinct:
        first, *others = sorted(distinct.values(), key=lambda error: -error.exit_status)
        for other in others:
            log.error(str(other))
        raise first


def log_totals(all_connections: Sequence[Connections], extractors: Sequence[Extractor]) -> None:
    published = {
        extractor.stream.name: sum(one.published for one in extractors if one.stream is extractor.stream)
        for extractor in extractors
    }
    letters = sum(connections.dead_letters.count for connections in all_connections)
    calls = sum(connections.erp.calls for connections in all_connections)
    log.info("Finished", **published, dead_letters=letters, erp_calls=calls)
