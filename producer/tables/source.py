"""A read-only connection to another database."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from pydantic import SecretStr

from core.errors import Failure, SettingsError, Unavailable
from core.mysql.tls import tls_options
from core.settings.sections import MysqlSettings
from core.settings.sources import variable
from core.tables.settings import TableSettings
from producer.tables import address as addresses
from producer.tables.dialects import DIALECTS, Dialect
from producer.tables.shape import Shape
from producer.tables.verbatim import condition, no_rows_of, relation, untyped

# One logs a traceback for what it also raises. The other warns of our session's zone, which it never needs.
for library in ("sqlalchemy", "psycopg"):
    logging.getLogger(library).addHandler(logging.NullHandler())


class SourceDatabase:
    def __init__(self, url: sa.URL, setting: str, **for_the_driver: Any) -> None:
        backend = addresses.backend_of(url)
        self.dialect = dialect = DIALECTS.get(backend, Dialect())
        self.where = f"{url.host or ''}{f':{url.port}' if url.port else ''}/{url.database or ''} ({setting})"
        is_our_driver = dialect.driver and not (dialect.keeps_named_driver and "+" in url.drivername)
        url = dialect.url(url).set(drivername=f"{backend}+{dialect.driver}" if is_our_driver else url.drivername)
        usual = dialect.options.get("connect_args", {}) if is_our_driver else {}
        options = dialect.options | {"connect_args": usual | for_the_driver}
        try:
            self.encoding = dialect.encoding(url)
            self._engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True, **options)
        except ImportError as error:
            wanted = f"wdtsync[{dialect.extra}]" if is_our_driver else "it beside wdtsync"
            raise SettingsError(f"{setting} needs the driver {error.name or backend}. Install {wanted}.") from None
        except sa.exc.NoSuchModuleError:
            raise SettingsError(f"{setting}: {url.drivername}:// is unknown. {addresses.suggestion(backend)}") from None
        except (sa.exc.ArgumentError, ValueError):
            raise SettingsError(f"{setting}: {backend} does not take these ?options.") from None

    @classmethod
    def of(cls, stream: str, settings: TableSettings) -> "SourceDatabase":
        setting = variable("tables", stream.replace("-", "_"), "source")
        if not settings.source:
            raise SettingsError(f"{setting} is not set. It is `source` under [tables.{stream}].")
        return cls.at(settings.source, setting)

    @classmethod
    def at(cls, address: SecretStr, setting: str) -> "SourceDatabase":
        return cls(addresses.parse(address.get_secret_value(), setting), setting)

    @classmethod
    def of_mysql(cls, settings: MysqlSettings) -> "SourceDatabase":
        """Connects to our own MySQL, so that `verify` reads a target as it does a source."""
        address = settings.url
        password = address.password.get_secret_value()
        url = sa.URL.create("mysql", address.user, password, address.host, address.port, address.database)
        return cls(url, variable("mysql", "url"), **tls_options(settings))

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._connect() as connection:
                self.dialect.begin(connection)
                yield connection
        except sa.exc.SQLAlchemyError as error:
            cause = getattr(error, "orig", None) or error
            kind = self.dialect.failure(error) if isinstance(error, sa.exc.DBAPIError) else Failure
            raise kind(f"Cannot read the database at {self.where}: {_without_values(cause)}") from None
        except UnicodeDecodeError:
            raise Failure(f"The database at {self.where} sent text that is not UTF-8. Mend it there.") from None

    def has_table(self, name: str) -> bool:
        with self.transaction() as connection:
            return sa.inspect(connection).has_table(name)

    def shape(self, table: str) -> Shape:
        """Returns a table's columns and keys. `table` may be SCHEMA.NAME."""
        schema, dot, name = table.partition(".")
        with self.transaction() as connection, warnings.catch_warnings(action="ignore"):  # about unknown types
            shape = self.dialect.reflect(connection, None, table)
            if dot and not shape:
                shape = self.dialect.reflect(connection, schema, name)
        if not shape:
            raise SettingsError(f"The database at {self.where} has no table {table}, or this user may not read it.")
        return self._with_encoding(shape)

    def shape_for(self, stream: str, settings: TableSettings) -> Shape:
        """Returns the shape of a stream's table or query, and fails if the source refuses the user's SQL."""
        if settings.query:
            with self._trying(stream, "query") as connection:
                columns = self.dialect.describe(connection, relation(None, stream, settings.query))
            shape = self._with_encoding(Shape(None, stream, columns, [], [], set()))
        else:
            shape = self.shape(settings.table or stream)
        if settings.where:
            with self._trying(stream, "where") as connection:
                rows = no_rows_of(relation(shape.schema, shape.name, settings.query), untyped(1))
                connection.execute(rows.where(condition(settings.where)))
        return shape

    @contextmanager
    def _trying(self, stream: str, setting: str) -> Iterator[sa.Connection]:
        has_connected = False
        try:
            with self.transaction() as connection:
                has_connected = True
                yield connection
        except Failure as failure:
            if isinstance(failure, Unavailable) or not has_connected:
                raise
            raise SettingsError(f"[tables.{stream}]: its `{setting}` does not run. {failure}") from None

    def _with_encoding(self, shape: Shape) -> Shape:
        """Notes the columns that hold another encoding than they declare. Only latin1 takes any bytes."""
        mislabelled = {n: c._replace(encoding=self.encoding) for n, c in shape.columns.items() if c.charset == "latin1"}
        return replace(shape, columns=shape.columns | mislabelled)

    def _connect(self) -> sa.Connection:
        try:
            return self._engine.connect()
        except (TypeError, OSError) as error:  # an unknown option, or a file that one names
            raise SettingsError(f"The driver does not take the ?options for {self.where}: {error}") from None


def _without_values(error: BaseException) -> str:
    """Returns an error's first line. One that is about a value quotes it, and it may be a buyer's details."""
    text = str(error).strip().splitlines()[0]
    if not (getattr(error, "sqlstate", None) or "").startswith(("22", "23")):
        return text
    return re.sub(r"""['"].*""", "…", str(error.args[-1]).strip().splitlines()[0])
