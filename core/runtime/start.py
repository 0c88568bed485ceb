"""Starts a command. It imports nothing slow itself, so that an early Ctrl-C already finds it in place."""

import signal
from importlib import import_module


def start(module: str) -> None:
    """Runs the module's `main`. During the imports there is nothing to finish, so Ctrl-C just ends the process."""
    usual = signal.getsignal(signal.SIGINT)
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    main = import_module(module).main
    try:
        signal.signal(signal.SIGINT, usual)
        main()
    except KeyboardInterrupt:  # before click watches for it, or while it reports an earlier one
        raise SystemExit(1) from None
