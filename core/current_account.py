"""Says which account a thread is working for. Settings, logs and metrics all follow it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

DEFAULT = "default"  # the account of the top-level settings

_current: ContextVar[str | None] = ContextVar("account", default=None)


def current() -> str:
    return _current.get() or DEFAULT


def chosen() -> str | None:
    """Returns the account's name only if one was chosen, so that a single account needs no name anywhere."""
    return _current.get()


def with_account(text: str, name: str | None = None) -> str:
    """Adds `--account` to each command that a text advises, which would otherwise run on the default account."""
    name = name or current()
    return text if name == DEFAULT else re.sub(r"`wdtsync (?!--account )", f"`wdtsync --account {name} ", text)


@contextmanager
def working_for(name: str | None) -> Iterator[None]:
    """Chooses the account for the block, and for the threads that it starts with `in_background`."""
    token = _current.set(name)
    try:
        yield
    finally:
        _current.reset(token)
