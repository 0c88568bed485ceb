"""Takes calls from the shared budget without ever waiting."""

from contextlib import suppress

from core.mysql.database import Database
from producer.erp.budget import Budget


class MustWait(Exception):
    pass


def refuse_to_wait(seconds):
    if seconds > 0:
        raise MustWait


def calls_granted(settings, priority, at_most=1000):
    """To a new process, without waiting."""
    budget, granted = Budget(Database(settings), 20, priority, refuse_to_wait), 0
    with suppress(MustWait):
        while granted < at_most:
            budget.take()
            granted += 1
    return granted
