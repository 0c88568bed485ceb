"""Runs the console's pages under Waitress until the program is stopped."""

import logging
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import structlog
from waitress.server import create_server

from core.current_account import DEFAULT
from core.errors import Failure
from core.runtime.accounts import Account, in_turn
from core.runtime.lifecycle import Lifecycle, in_background
from core.settings.accounts import account_values
from core.settings.loader import validate
from core.settings.sections import ConsoleSection, ConsoleSettings
from ops.close.settings import CloseSettings
from ops.console import access
from ops.console.accounts import Served
from ops.console.app import THREADS, create_app
from ops.console.previews import Previews

_LARGEST_FORM = 65536  # bytes
_IDLE_SECONDS = 30
log = structlog.get_logger()


def serve(
    own: ConsoleSection, settings: Mapping[Account, ConsoleSettings], lifecycle: Lifecycle, *, archive: bool
) -> None:
    of_close = in_turn(settings, lambda: validate(CloseSettings, account_values()))
    access.require_password_if_open(own)
    logging.getLogger("waitress").setLevel(logging.CRITICAL)  # its lines are not JSON, and may quote a request
    host = f"[{own.host}]" if ":" in own.host else own.host
    proxy: dict[str, Any] = {
        "trusted_proxy": str(own.proxy),
        "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto",
    }
    with tempfile.TemporaryDirectory(prefix="wdtsync-console-") as folder, ExitStack() as stack:
        accounts = {}
        for account, one in of_close.items():
            previews = stack.enter_context(closing(Previews(one, Path(folder), archive=archive)))
            accounts[account or DEFAULT] = Served(settings[account], one, previews)
        app = create_app(own, accounts)
        try:
            server = create_server(
                app,
                listen=f"{host}:{own.port}",
                threads=THREADS,
                ident="wdtsync",
                connection_limit=500,
                channel_timeout=_IDLE_SECONDS,
                cleanup_interval=5,
                asyncore_use_poll=True,
                max_request_body_size=_LARGEST_FORM,
                **(proxy if own.proxy else {}),
            )
        except (OSError, ValueError) as error:
            raise Failure(
                f"Cannot listen on {host}:{own.port}: {error}. "
                "Set another WDTSYNC_CONSOLE_HOST or WDTSYNC_CONSOLE_PORT."
            ) from None
        running = in_background(server.run)
        shown = "127.0.0.1" if access.is_wildcard(own.host) else host
        log.info("The console is ready", address=f"http://{shown}:{own.port}/", password=bool(own.password))
        while not running.done():
            lifecycle.sleep(1)
        running.result()
