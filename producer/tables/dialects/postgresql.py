"""Reads PostgreSQL."""

import re
from datetime import datetime
from typing import Any, ClassVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from core.errors import Failure, SettingsError
from core.tables.types import BINARY, base
from producer.tables.dialects import postgresql_catalogue
from producer.tables.dialects.portable import CONNECT_SECONDS, SILENT_SECONDS, Dialect, Selected
from producer.tables.shape import Shape, SourceColumn, SqlType
from producer.tables.verbatim import Expression

_TIME_IN_TEXT = r"^[12]\d{3}[-/](0?[1-9]|1[0-2])[-/](0?[1-9]|[12]\d|3[01])( [012]?\d:[0-5]?\d(:[0-5]?\d)?)?$"


class Postgresql(Dialect):
    driver = "psycopg"
    extra = "postgresql"
    options: ClassVar[dict[str, Any]] = {
        "isolation_level": "READ COMMITTED",
        "connect_args": {
            "client_encoding": "utf8",
            "connect_timeout": CONNECT_SECONDS,
            "keepalives_idle": 60,
            "prepare_threshold": None,  # for PgBouncer, as is SET LOCAL
        },
    }
    opening = (
        "SET TRANSACTION READ ONLY; SET LOCAL TIME ZONE INTERVAL '+08:00' HOUR TO MINUTE; SET LOCAL DateStyle = ISO; "
        f"SET LOCAL extra_float_digits = 3; SET LOCAL statement_timeout = '{SILENT_SECONDS}s'"
    )

    def now(self, connection: sa.Connection) -> tuple[float, datetime]:
        ask = "SELECT extract(epoch FROM now()), now() AT TIME ZONE reset_val FROM pg_settings WHERE name = 'TimeZone'"
        unix, local = connection.exec_driver_sql(ask).one()
        return float(unix), local

    def is_instant(self, source: SqlType) -> bool:
        return isinstance(source, sa.DateTime) and source.timezone

    def failure(self, error: sa.exc.DBAPIError) -> type[Failure]:
        refusals = r"authentication failed|pg_hba|FATAL: .* does not exist|permission denied|connection option"
        return SettingsError if re.search(refusals, str(error.orig)) else super().failure(error)

    def reflect(self, connection: sa.Connection, schema: str | None, name: str) -> Shape | None:
        return postgresql_catalogue.reflect(self, connection, schema, name)

    def describe(self, connection: sa.Connection, query: sa.FromClause) -> dict[str, SourceColumn]:
        return postgresql_catalogue.describe(self, connection, query)

    def target_type(self, source: SqlType) -> str:
        return "float" if isinstance(source, sa.REAL) else super().target_type(source)

    def value(self, column: Expression, source: SqlType, target: str) -> Expression:
        if isinstance(source, sa.DateTime) and base(target) == "datetime":
            column = sa.cast(column, postgresql.TIMESTAMP)
        elif isinstance(source, sa.ARRAY):
            column = sa.func.to_json(column)
        elif isinstance(source, sa.CHAR):
            return sa.cast(column, sa.Text)  # without its padding, which means nothing
        return super().value(column, source, target)

    def selected(self, column: Expression, source: SourceColumn, target: str) -> Selected:
        text = self.value(column, source.type, target)
        if not source.charset or base(target) in BINARY:
            return Selected(text)
        # Such a database stores any bytes, and would end the whole read at the first that are not UTF-8.
        problem = "{} holds bytes that are not UTF-8; correct it in the source, or leave that column out of `columns`"
        return Selected(sa.func.convert_to(text, sa.literal_column(f"'{source.charset}'")), bytes.decode, problem)

    def as_stored(self, column: Expression, source: SqlType) -> Expression:
        # As text, because the driver raises an error for a time that Python cannot hold.
        return sa.cast(sa.cast(column, sa.Double) if isinstance(source, sa.REAL) else column, sa.Text)

    def text_as_time(self, column: Expression) -> Expression:
        """Adds the rest to the month's start, because a cast would end the whole read at 30 February."""
        text, parts = sa.cast(column, sa.Text), r"^(\d+)[-/](\d+)[-/](\d+)(.*)"
        month = sa.cast(text.regexp_replace(parts, r"\1-\2-1"), postgresql.TIMESTAMP)
        rest = sa.cast(text.regexp_replace(parts, r"\3 days\4"), postgresql.INTERVAL)
        return sa.case((text.regexp_match(_TIME_IN_TEXT), month + rest - sa.literal_column("INTERVAL '1' DAY")))
