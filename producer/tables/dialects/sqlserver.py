"""Reads SQL Server 2012 and later. It is written from Microsoft's documents, and has never met a real server."""

import re
from datetime import UTC, datetime
from typing import Any, ClassVar

import sqlalchemy as sa
from sqlalchemy.dialects import mssql

from core.errors import Failure, SettingsError
from core.tables.types import BINARY, base
from producer.tables.dialects.portable import CONNECT_SECONDS, SILENT_SECONDS, Dialect
from producer.tables.shape import SourceColumn, SqlType
from producer.tables.verbatim import Expression

_ODBC_STYLE: Expression = sa.literal_column("121")  # yyyy-mm-dd hh:mi:ss, with every digit of the fraction


class SqlServer(Dialect):
    driver = "pymssql"
    keeps_named_driver = True
    extra = "sqlserver"
    options: ClassVar[dict[str, Any]] = {
        "isolation_level": "READ COMMITTED",
        "connect_args": {"login_timeout": CONNECT_SECONDS, "timeout": SILENT_SECONDS},
    }
    opening = "SET DATEFORMAT ymd"  # or a login's language could swap the month and the day
    compares_tuples = False

    def now(self, connection: sa.Connection) -> tuple[float, datetime]:
        utc, local = connection.exec_driver_sql("SELECT GETUTCDATE(), GETDATE()").one()
        return utc.replace(tzinfo=UTC).timestamp(), local

    def is_instant(self, source: SqlType) -> bool:
        return isinstance(source, mssql.DATETIMEOFFSET)

    def failure(self, error: sa.exc.DBAPIError) -> type[Failure]:
        is_refused = re.search(r"\b(18456|4060|229|230)\b", str(error.orig))  # the login, the database or a right
        return SettingsError if is_refused else super().failure(error)

    def target_type(self, source: SqlType) -> str:
        match source:
            case mssql.TINYINT():
                return "tinyint unsigned"
            case sa.REAL():
                return "float"
            case mssql.MONEY() | mssql.SMALLMONEY():
                return "decimal(19,4)"
            case mssql.DATETIME2() | mssql.DATETIMEOFFSET():  # MySQL would round the seventh place
                return "varchar(27)"
            case sa.Time():
                return "varchar(16)"
            case mssql.SMALLDATETIME():
                return "datetime"
            case sa.DateTime():
                return "datetime(3)"
            case mssql.TIMESTAMP():  # a row version, and no time
                return "binary(8)"
            case sa.BINARY(length=int(length)) | sa.VARBINARY(length=int(length)):
                return f"varbinary({length})"
            case sa.VARBINARY():
                return "longblob"
            case sa.Text():  # whose length is that of a pointer
                return "longtext"
        return super().target_type(source)

    def value(self, column: Expression, source: SqlType, target: str) -> Expression:
        if base(target) in BINARY:
            return column
        if isinstance(source, mssql.DATETIMEOFFSET):
            column = sa.cast(sa.func.switchoffset(column, sa.literal_column("'+08:00'")), mssql.DATETIME2)
        if isinstance(source, sa.DateTime | sa.Date | sa.Time):
            return sa.func.convert(sa.literal_column("VARCHAR(27)"), column, _ODBC_STYLE)
        if isinstance(source, mssql.MONEY | mssql.SMALLMONEY):
            column = sa.cast(column, sa.DECIMAL(19, 4))  # as text, money has only two places
        return sa.cast(column, mssql.NVARCHAR())  # so that the server converts text from its code page

    def key_part(self, value: object, source: SourceColumn) -> object:
        return f"{value} +08:00" if self.is_instant(source.type) else value
