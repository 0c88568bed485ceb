"""What differs between source databases: sessions, clocks, and how their types become MySQL's."""

import re
from datetime import datetime
from typing import Any, ClassVar

import sqlalchemy as sa
from pymysql.constants import ER
from sqlalchemy.dialects import mysql, postgresql
from sqlalchemy.types import TypeEngine

from core.errors import Failure, SettingsError, Unavailable
from core.tables.types import BINARY, BLOBS, INTEGERS, TEXTS, base
from core.times import BEIJING

SqlType = TypeEngine[Any]
Expression = sa.ColumnElement[Any]

_CONNECT_SECONDS = 10
_SILENT_SECONDS = 600
_MOST_DIGITS, _MOST_PLACES = 65, 30
# PyMySQL calls all of these an OperationalError.
_MYSQL_REFUSALS = {ER.ACCESS_DENIED_ERROR, ER.DBACCESS_DENIED_ERROR, ER.HOST_NOT_PRIVILEGED, ER.BAD_DB_ERROR}
_MYSQL_REFUSALS |= {ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR}
_MYSQL_BROKEN = {
    ER.BAD_FIELD_ERROR,
    ER.VIEW_INVALID,
    ER.NO_SUCH_USER,
    ER.SUBQUERY_NO_1_ROW,
    ER.CANT_AGGREGATE_2COLLATIONS,
}


class Dialect:
    """The default dialect. It uses only SQLAlchemy's portable types, so it serves any database with no class here."""

    driver: str | None = None
    options: ClassVar[dict[str, Any]] = {}
    opening: str | None = None  # starts every transaction

    def now(self, connection: sa.Connection) -> tuple[float, datetime]:
        """Returns the server's time, both as Unix time and as a column with no zone would be stamped."""
        moment: datetime = connection.execute(sa.select(sa.func.current_timestamp())).scalar_one()
        return moment.timestamp(), moment.replace(tzinfo=None)

    def is_instant(self, source: SqlType) -> bool:
        """Returns whether the type holds a moment that is the same in every zone. Those are read in Beijing time."""
        return False

    def column_name(self, reflected: str | None) -> str:
        return reflected or ""  # an index on an expression has none

    def failure(self, error: sa.exc.DBAPIError) -> type[Failure]:
        """Tells an outage from a wrong login, and from all else."""
        passing = error.connection_invalidated or isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError)
        return Unavailable if passing else Failure

    def abandon(self, cursor: Any) -> None:
        """Gives up the rows that are still to come, as the connection is about to be dropped."""

    def target_type(self, source: SqlType) -> str:
        places = getattr(source, "precision", None)
        fraction = f"({6 if places is None else places})".removesuffix("(0)")
        match source:
            case sa.Boolean():
                return "tinyint(1)"
            case sa.SmallInteger():
                return "smallint"
            case sa.BigInteger():
                return "bigint"
            case sa.Integer():
                return "int"
            case sa.REAL():
                return "float"
            case sa.Float():
                return "double"
            case sa.Numeric(precision=None):
                return f"decimal({_MOST_DIGITS},{_MOST_PLACES})"
            case sa.Numeric(precision=int(digits), scale=scale) if digits <= _MOST_DIGITS:
                return (
                    f"decimal({digits},{scale or 0})" if 0 <= (scale or 0) <= min(digits, _MOST_PLACES) else "longtext"
                )
            case sa.DateTime():
                return f"datetime{fraction}"
            case sa.Date():
                return "date"
            case sa.Time(timezone=False):
                return f"time{fraction}"
            case sa.Uuid():
                return "char(36)"
            case sa.JSON() | sa.ARRAY():
                return "json"
            case sa.LargeBinary():
                return "longblob"
            case sa.Enum():  # a label that is added later must fit too
                return "varchar(255)"
            case sa.String(length=int(length)):
                return f"varchar({length})"
        return "longtext"

    def value(self, column: Expression, source: SqlType, target: str) -> Expression:
        """Selects the column as text or bytes for a `target` column, so that no driver can round or shift a value."""
        if base(target) in BINARY or (isinstance(source, sa.String) and not isinstance(source, sa.Enum)):
            return column
        return sa.cast(self.comparable(column, source), sa.Text)

    def comparable(self, column: Expression, source: SqlType) -> Expression:
        """Makes the column sort as it compares. MySQL sorts an enum by number, but compares it by label."""
        if isinstance(source, sa.Enum | mysql.SET):
            return sa.cast(column, sa.Text)
        return sa.cast(column, sa.Integer) if isinstance(source, sa.Boolean) else column


class _Mysql(Dialect):
    driver = "pymysql"
    options: ClassVar[dict[str, Any]] = {
        "isolation_level": "READ COMMITTED",
        "connect_args": {"charset": "utf8mb4", "connect_timeout": _CONNECT_SECONDS, "read_timeout": _SILENT_SECONDS},
    }
    opening = "SET time_zone = '+08:00', transaction_read_only = ON"

    def now(self, connection: sa.Connection) -> tuple[float, datetime]:
        ask = "SELECT NOW(6), CONVERT_TZ(NOW(6), '+08:00', @@global.time_zone)"
        in_beijing, local = connection.exec_driver_sql(ask).one()
        return in_beijing.replace(tzinfo=BEIJING).timestamp(), local

    def is_instant(self, source: SqlType) -> bool:
        return isinstance(source, mysql.TIMESTAMP)

    def column_name(self, reflected: str | None) -> str:
        return super().column_name(reflected).replace("``", "`")  # SQLAlchemy leaves it as DDL spells it

    def failure(self, error: sa.exc.DBAPIError) -> type[Failure]:
        code = error.orig.args[0] if error.orig else 0
        if code in _MYSQL_REFUSALS:
            return SettingsError
        return Failure if code in _MYSQL_BROKEN else super().failure(error)

    def abandon(self, cursor: Any) -> None:
        # PyMySQL has no call for this. It would read them all on closing, and print a traceback if it could not.
        cursor._result.unbuffered_active = False

    def target_type(self, source: SqlType) -> str:
        name, sign = source.__visit_name__.lower(), " unsigned" if getattr(source, "unsigned", False) else ""
        match source:
            case mysql.TINYINT(display_width=1, unsigned=False):
                return "tinyint(1)"
            case sa.Integer():
                return (name if name in INTEGERS else "int") + sign
            case mysql.DATETIME() | mysql.TIMESTAMP() | mysql.TIME():
                return f"{name}({source.fsp})" if source.fsp else name
            case sa.CHAR() | sa.BINARY() | sa.VARBINARY() | mysql.BIT():
                return f"{name}({source.length})"
            case mysql.SET():
                return "text"
            case sa.types.NullType():  # geometry, in MySQL's own bytes
                return "longblob"
        return name if name in (*TEXTS, *BLOBS, "float", "year") else super().target_type(source)

    def value(self, column: Expression, source: SqlType, target: str) -> Expression:
        if isinstance(source, sa.JSON):
            return column  # a cast gives NULL above max_allowed_packet
        if isinstance(source, mysql.FLOAT) or getattr(source, "zerofill", False):
            column = column + sa.literal_column("0")  # a FLOAT alone prints only six digits
        return super().value(column, source, target)


class _Postgresql(Dialect):
    driver = "psycopg"
    options: ClassVar[dict[str, Any]] = {
        "isolation_level": "READ COMMITTED",
        "connect_args": {
            "client_encoding": "utf8",
            "connect_timeout": _CONNECT_SECONDS,
            "keepalives_idle": 60,
            "prepare_threshold": None,  # for PgBouncer, as is SET LOCAL
        },
    }
    opening = (
        "SET TRANSACTION READ ONLY; SET LOCAL TIME ZONE INTERVAL '+08:00' HOUR TO MINUTE; SET LOCAL DateStyle = ISO; "
        f"SET LOCAL extra_float_digits = 3; SET LOCAL statement_timeout = '{_SILENT_SECONDS}s'"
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

    def value(self, column: Expression, source: SqlType, target: str) -> Expression:
        if isinstance(source, sa.DateTime) and base(target) == "datetime":
            column = sa.cast(column, postgresql.TIMESTAMP)
        elif isinstance(source, sa.ARRAY):
            column = sa.func.to_json(column)
        elif isinstance(source, sa.CHAR):
            return sa.cast(column, sa.Text)  # without its padding, which means nothing
        return super().value(column, source, target)


DIALECTS = {"mysql": _Mysql(), "postgresql": _Postgresql()}
