"""Starts a command. It imports nothing slow itself, so that an early Ctrl-C already finds it in place."""

import ctypes
import gc
import platform
import signal
from importlib import import_module

# A batch holds thousands of rows. With Python's 700, the collector would look through them again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_M_ARENA_MAX = -8  # from glibc's malloc.h


def start(module: str) -> None:
    """Runs the module's `main`. During the imports there is nothing to finish, so Ctrl-C just ends the process."""
    usual = signal.getsignal(signal.SIGINT)
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if platform.libc_ver()[0] == "glibc":
        # By default each thread gets a heap of its own, and what it frees there is of no use to the others.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    main = import_module(module).main
    try:
        signal.signal(signal.SIGINT, usual)
        main()
    except KeyboardInterrupt:  # before click watches for it, or while it reports an earlier one
        raise SystemExit(1) from None
