"""Partitions that wait, because their stream cannot be written now while the others can."""

import time
from collections.abc import Collection

import pymysql
from pymysql.constants import ER

from core.errors import Unavailable
from core.kafka.partitions import Partition
from core.kafka.publisher import Undelivered

RETRY_SECONDS = 5.0
_FORGOTTEN_AFTER_SECONDS = 60  # not tried for so long, a partition has gone to another member
_ABOUT_ONE_TABLE = {
    ER.LOCK_WAIT_TIMEOUT,
    ER.NO_SUCH_TABLE,
    ER.TABLEACCESS_DENIED_ERROR,
    ER.COLUMNACCESS_DENIED_ERROR,
    ER.BAD_FIELD_ERROR,
    ER.NO_DEFAULT_FOR_FIELD,
}


def may_spare_others(trouble: Unavailable) -> bool:
    """Tells trouble with one table, or with a dead letter, from an outage of MySQL."""
    cause = trouble.__context__
    return isinstance(trouble, Undelivered) or (isinstance(cause, pymysql.Error) and cause.args[0] in _ABOUT_ONE_TABLE)


class Waiting:
    """The writing thread changes it, and any may read it."""

    def __init__(self) -> None:
        self._failures: dict[Partition, tuple[str, float]] = {}

    def reasons(self) -> dict[Partition, str]:
        since = time.monotonic() - _FORGOTTEN_AFTER_SECONDS
        return {partition: reason for partition, (reason, at) in self._failures.items() if at > since}

    def begin(self, partitions: Collection[Partition], reason: str) -> None:
        self._failures = self._failures | dict.fromkeys(partitions, (reason, time.monotonic()))

    def end(self, partitions: Collection[Partition]) -> None:
        self._failures = {p: failure for p, failure in self._failures.items() if p not in partitions}
