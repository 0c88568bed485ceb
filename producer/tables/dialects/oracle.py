"""Reads Oracle 12.1 and later. It is written from Oracle's documents, and has never met a real server."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import oracle

from core.errors import Failure, SettingsError
from core.tables.types import BINARY, TIMES, base
from producer.tables.dialects.portable import SILENT_SECONDS, Dialect, Selected
from producer.tables.shape import SourceColumn, SqlType
from producer.tables.verbatim import Expression

_TIME = "YYYY-MM-DD HH24:MI:SS"
_SESSION = (
    f"ALTER SESSION SET TIME_ZONE = '+08:00' NLS_NUMERIC_CHARACTERS = '.,' NLS_DATE_FORMAT = '{_TIME}' "
    f"NLS_TIMESTAMP_FORMAT = '{_TIME}.FF' NLS_TIMESTAMP_TZ_FORMAT = '{_TIME}.FF' NLS_SORT = BINARY NLS_COMP = BINARY"
)
_DIGITS_OF_BIGINT = 18
_LONGEST_TIME = len("2026-01-05 10:00:00.123456")


class Oracle(Dialect):
    driver = "oracledb"
    keeps_named_driver = True
    extra = "oracle"
    opening = "SET TRANSACTION READ ONLY"

    def url(self, typed: sa.URL) -> sa.URL:
        """Takes the path for a service's name, as Oracle's own tools do. SQLAlchemy takes it for a SID."""
        if "+" in typed.drivername or not typed.database:
            return typed
        return typed._replace(database=None).update_query_dict({"service_name": typed.database})

    def begin(self, connection: sa.Connection) -> None:
        drivers: Any = connection.connection.dbapi_connection
        drivers.call_timeout = 1000 * SILENT_SECONDS
        connection.exec_driver_sql(_SESSION)
        super().begin(connection)

    def now(self, connection: sa.Connection) -> tuple[float, datetime]:
        ask = "SELECT SYS_EXTRACT_UTC(SYSTIMESTAMP), CAST(SYSTIMESTAMP AS TIMESTAMP) FROM DUAL"
        utc, local = connection.exec_driver_sql(ask).one()
        return utc.replace(tzinfo=UTC).timestamp(), local

    def is_instant(self, source: SqlType) -> bool:
        return isinstance(source, sa.DateTime) and (source.timezone or getattr(source, "local_timezone", False))

    def failure(self, error: sa.exc.DBAPIError) -> type[Failure]:
        is_refused = re.search("ORA-(01017|01031|01045|28000|28001)", str(error.orig))  # the login or a right
        return SettingsError if is_refused else super().failure(error)

    def column_name(self, reflected: str | None) -> str:
        """Returns the name as Oracle stores it. SQLAlchemy puts one in lower case if it needs no quotes."""
        name = super().column_name(reflected)
        return name.upper() if name.islower() and not getattr(name, "quote", False) else str(name)

    def target_type(self, source: SqlType) -> str:
        match source:
            case oracle.BINARY_FLOAT():
                return "float"
            case oracle.BINARY_DOUBLE():
                return "double"
            case sa.Float():  # a decimal number of up to 38 digits
                return super().target_type(sa.Numeric())
            case oracle.NUMBER(precision=int(digits), scale=0 | None) if digits <= _DIGITS_OF_BIGINT:
                return "bigint"
            case oracle.NUMBER():
                return super().target_type(sa.Numeric(source.precision, source.scale))
            case sa.Integer():
                return "decimal(38,0)"
            case oracle.DATE():  # which has a time of day
                return "datetime"
            case oracle.RAW(length=int(length)):
                return f"varbinary({length})"
        return super().target_type(source)

    def value(self, column: Expression, source: SqlType, target: str) -> Expression:
        if base(target) in BINARY or isinstance(source, sa.String):
            return column
        if self.is_instant(source):
            column = column.op("AT TIME ZONE")(sa.literal_column("'+08:00'"))
        if isinstance(source, sa.DateTime):
            fraction = "" if isinstance(source, oracle.DATE) else ".FF9"
            return sa.func.to_char(column, sa.literal_column(f"'S{_TIME}{fraction}'"))
        return sa.func.to_char(column)

    def selected(self, column: Expression, source: SourceColumn, target: str) -> Selected:
        if isinstance(source.type, oracle.BINARY_FLOAT | oracle.BINARY_DOUBLE):
            return super().selected(column, source, target)
        text = self.value(column, source.type, target)
        if isinstance(source.type, sa.DateTime):
            problem = "MySQL would round the time in {}; list that column under `text`"
            return Selected(text, _to_microseconds if base(target) in TIMES else str.strip, problem)
        is_number = isinstance(source.type, sa.Numeric | sa.Float | sa.Integer)
        return Selected(text, _without_exponent if is_number else None)

    def as_stored(self, column: Expression, source: SqlType) -> Expression:
        # The driver would turn a decimal into a double, and drop a time's zone.
        is_binary = isinstance(source, oracle.BINARY_FLOAT | oracle.BINARY_DOUBLE)
        return column if is_binary else sa.func.trim(self.value(column, source, "longtext"))


def _to_microseconds(text: str) -> str:
    text = text.strip()  # of the space where a year before Christ has its sign
    if text[_LONGEST_TIME:].strip("0"):
        raise ValueError(text)
    return text[:_LONGEST_TIME]


def _without_exponent(text: str) -> str:
    """Writes a number as MySQL does. Oracle writes .5, and 1.0E+50."""
    return f"{Decimal(text):f}"
