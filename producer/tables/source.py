"""A read-only connection to another database, and what a table there looks like."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import unquote

import sqlalchemy as sa
from pydantic import SecretStr
from sqlalchemy.dialects.postgresql import DOMAIN

from core.errors import Failure, SettingsError
from core.mysql.tls import tls_options
from core.settings.sections import MysqlSettings
from core.settings.sources import variable
from core.tables.settings import TableSettings
from producer.tables.dialects import DIALECTS, Dialect, SqlType

_WITH_PASSWORD = re.compile(r"(?P<user>[\w+]+://[^:]*):(?P<password>.*)(?P<address>@[^@]*)")

# It logs a traceback for what it also raises.
logging.getLogger("sqlalchemy").addHandler(logging.NullHandler())


class SourceColumn(NamedTuple):
    type: SqlType
    target_type: str
    comment: str | None


@dataclass(frozen=True)
class Shape:
    schema: str | None
    name: str
    columns: dict[str, SourceColumn]
    primary_key: list[str]
    sure_keys: list[set[str]]  # unique and never NULL, by a constraint
    indexed: set[str]  # the first column of each index


class SourceDatabase:
    def __init__(self, url: sa.URL, setting: str, **for_the_driver: Any) -> None:
        backend = {"postgres": "postgresql"}.get(url.get_backend_name(), url.get_backend_name())
        self.dialect = DIALECTS.get(backend, Dialect())
        self.where = f"{url.host or ''}{f':{url.port}' if url.port else ''}/{url.database} ({setting})"
        if self.dialect.driver:
            url = url.set(drivername=f"{backend}+{self.dialect.driver}")
        if backend == "mysql" and url.password:
            url = url.set(password=url.password.encode().decode("latin1"))  # PyMySQL encodes it as Latin-1
        options = self.dialect.options | {"connect_args": self.dialect.options.get("connect_args", {}) | for_the_driver}
        try:
            self._engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True, **options)
        except ImportError as error:
            remedy = "Install wdtsync[postgresql]." if backend == "postgresql" else "Install it beside wdtsync."
            raise SettingsError(f"{setting} needs the driver {error.name or backend}. {remedy}") from None
        except (sa.exc.ArgumentError, ValueError):
            raise SettingsError(f"{setting}: {backend} is unknown, or does not take these ?options.") from None

    @classmethod
    def of(cls, stream: str, settings: TableSettings) -> "SourceDatabase":
        setting = variable("tables", stream.replace("-", "_"), "source")
        if not settings.source:
            raise SettingsError(f"{setting} is not set. It is `source` under [tables.{stream}].")
        return cls.at(settings.source, setting)

    @classmethod
    def at(cls, address: SecretStr, setting: str) -> "SourceDatabase":
        text = address.get_secret_value().strip()
        try:
            # A URL parser would end the password at its first `@`.
            parts = _WITH_PASSWORD.fullmatch(text)
            url = sa.make_url(parts["user"] + parts["address"] if parts else text)
        except (sa.exc.ArgumentError, ValueError):
            url = sa.URL.create("none")
        if not url.database:
            raise SettingsError(f"{setting}: write it as mysql://user:password@host:port/database, or postgresql://")
        return cls(url.set(password=unquote(parts["password"])) if parts else url, setting)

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
                if self.dialect.opening:
                    connection.exec_driver_sql(self.dialect.opening)
                yield connection
        except sa.exc.SQLAlchemyError as error:
            cause = getattr(error, "orig", None) or error
            kind = self.dialect.failure(error) if isinstance(error, sa.exc.DBAPIError) else Failure
            raise kind(f"Cannot read the database at {self.where}: {str(cause).strip().splitlines()[0]}") from None
        except UnicodeDecodeError:
            raise Failure(f"The database at {self.where} sent text that is not UTF-8. Mend it there.") from None

    def has_table(self, name: str) -> bool:
        with self.transaction() as connection:
            return sa.inspect(connection).has_table(name)

    def shape(self, table: str) -> Shape:
        """Returns a table's columns and keys. `table` may be SCHEMA.NAME."""
        with self.transaction() as connection, warnings.catch_warnings(action="ignore"):  # about unknown types
            inspector = sa.inspect(connection)
            schema, dot, name = table.partition(".")
            if inspector.has_table(table):
                return self._reflect(inspector, None, table)
            if dot and inspector.has_table(name, schema):
                return self._reflect(inspector, schema, name)
        raise SettingsError(f"The database at {self.where} has no table {table}.")

    def _connect(self) -> sa.Connection:
        try:
            return self._engine.connect()
        except (TypeError, OSError) as error:  # an unknown option, or a file that one names
            raise SettingsError(f"The driver does not take the ?options for {self.where}: {error}") from None

    def _reflect(self, inspector: sa.Inspector, schema: str | None, name: str) -> Shape:
        spelled, columns, required = self.dialect.column_name, {}, set()
        for column in inspector.get_columns(name, schema):
            kind = column["type"].data_type if isinstance(column["type"], DOMAIN) else column["type"]
            columns[spelled(column["name"])] = SourceColumn(kind, self.dialect.target_type(kind), column.get("comment"))
            required.update([] if column["nullable"] else [spelled(column["name"])])
        primary_key = [*map(spelled, inspector.get_pk_constraint(name, schema)["constrained_columns"])]
        indexes = [(primary_key, True)] + [
            ([*map(spelled, index["column_names"])], index["unique"])
            for index in inspector.get_indexes(name, schema)
            if "postgresql_where" not in index.get("dialect_options", {})
        ]
        sure_keys = [set(names) for names, unique in indexes if names and unique and required.issuperset(names)]
        return Shape(schema, name, columns, primary_key, sure_keys, {names[0] for names, _ in indexes if names})
