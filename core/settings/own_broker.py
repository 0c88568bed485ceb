"""Says where the broker is that `wdtsync run` keeps, so that every command finds it when no other broker is set."""

import os
from contextlib import suppress
from pathlib import Path


def data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share").absolute() / "wdtsync"


def address_file() -> Path:
    return data_folder() / "broker-address"


def address() -> str | None:
    """Returns None unless `wdtsync run` has started a broker for this user."""
    with suppress(OSError, RuntimeError):  # a service's user may have no home
        return address_file().read_text("utf-8")
    return None
