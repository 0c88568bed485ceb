"""Reads a source's URL as people type it, and says what is wrong with one that cannot work."""

import difflib
import re
from urllib.parse import unquote

import sqlalchemy as sa

from core.errors import SettingsError
from producer.tables.dialects import DIALECTS

_WITH_PASSWORD = re.compile(r"(?P<user>[\w+]+://[^:]*):(?P<password>.*)(?P<address>@[^@]*)")
_ALSO_TAKEN = {"postgres": "postgresql", "mariadb": "mysql"}
_MEANT = {name: name for name in DIALECTS} | _ALSO_TAKEN
_MEANT |= {"sqlserver": "mssql", "sqlsrv": "mssql", "jtds": "mssql", "pg": "postgresql", "pgsql": "postgresql"}
_MEANT |= {"psql": "postgresql", "oci": "oracle"}


def parse(typed: str, setting: str) -> sa.URL:
    text = typed.strip()
    if jdbc := re.match(r"(?i)jdbc:(\w+)", text):
        raise SettingsError(f"{setting} is a JDBC address. {suggestion(jdbc[1])}")
    try:
        # A URL parser would end the password at its first `@`.
        parts = _WITH_PASSWORD.fullmatch(text)
        url = sa.make_url(parts["user"] + parts["address"] if parts else text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("none")
    if not (url.database or "service_name" in url.query):
        raise SettingsError(f"{setting}: write it as mysql://user:password@host:port/database, or postgresql://")
    return url.set(password=unquote(parts["password"])) if parts else url


def backend_of(url: sa.URL) -> str:
    return _ALSO_TAKEN.get(url.get_backend_name(), url.get_backend_name())


def suggestion(scheme: str) -> str:
    """Returns a sentence that names the scheme that was probably meant."""
    for nearest in difflib.get_close_matches(scheme.lower(), _MEANT, n=1):
        return f"Write it as {_MEANT[nearest]}://user:password@host:port/database."
    return f"Start it with one of {', '.join(f'{name}://' for name in DIALECTS)}."
