"""Sets up TLS for the connection to MySQL, with the same modes as MySQL's own client."""

import ssl
from functools import cache
from pathlib import Path
from typing import Any

from core.errors import SettingsError
from core.settings.sections import MysqlSettings, TlsMode


def tls_options(settings: MysqlSettings) -> dict[str, Any]:
    """Returns the arguments for PyMySQL's `connect`. Given a context, PyMySQL refuses a server without TLS."""
    mode = settings.tls_mode
    if mode == "disabled":
        return {"ssl_disabled": True}
    return {} if mode == "preferred" else {"ssl": context(mode, settings.ssl_ca)}


@cache
def context(mode: TlsMode, authority: Path | None = None) -> ssl.SSLContext:
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    made.check_hostname = mode == "verify_identity"
    if not mode.startswith("verify"):
        made.verify_mode = ssl.CERT_NONE
    elif not authority:
        made.load_default_certs()
    else:
        try:
            made.load_verify_locations(authority)
        except OSError as error:
            raise SettingsError(f"WDTSYNC_MYSQL_SSL_CA: {authority} is not a readable PEM file ({error}).") from None
    return made
