"""Reads MySQL 5.7 and later, and MariaDB."""

import codecs
from datetime import datetime
from functools import partial
from typing import Any, ClassVar

import sqlalchemy as sa
from pymysql.charset import charset_by_name
from pymysql.constants import ER
from sqlalchemy.dialects import mysql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from core.errors import Failure, SettingsError
from core.tables.types import BINARY, BLOBS, INTEGERS, TEXTS, base
from core.times import BEIJING
from producer.tables.dialects import mysql_catalogue, mysql_rows
from producer.tables.dialects.portable import CONNECT_SECONDS, SILENT_SECONDS, Dialect, Selected
from producer.tables.shape import Shape, SourceColumn, SqlType
from producer.tables.verbatim import Expression

# PyMySQL calls all of these an OperationalError.
_REFUSALS = {ER.ACCESS_DENIED_ERROR, ER.DBACCESS_DENIED_ERROR, ER.HOST_NOT_PRIVILEGED, ER.BAD_DB_ERROR}
_REFUSALS |= {ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR}
_BROKEN = {ER.BAD_FIELD_ERROR, ER.VIEW_INVALID, ER.NO_SUCH_USER, ER.SUBQUERY_NO_1_ROW, ER.CANT_AGGREGATE_2COLLATIONS}
_BROKEN |= {ER.DUP_FIELDNAME, 1792}  # the last is a write in a read-only transaction
_BAD_SQL_STATES = ("21", "22", "23", "42")
_UTF8 = ("utf8", "utf8mb3", "utf8mb4")
# MySQL's latin1 is Windows-1252, with its five holes filled.
_LATIN1 = [bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)]


class Mysql(Dialect):
    driver = "pymysql"
    options: ClassVar[dict[str, Any]] = {
        "isolation_level": "READ COMMITTED",
        "connect_args": {"charset": "utf8mb4", "connect_timeout": CONNECT_SECONDS, "read_timeout": SILENT_SECONDS},
    }
    opening = "SET time_zone = '+08:00'"

    def url(self, typed: sa.URL) -> sa.URL:
        # PyMySQL encodes the password as Latin-1.
        return typed.set(password=typed.password.encode().decode("latin1")) if typed.password else typed

    def encoding(self, typed: sa.URL) -> str | None:
        name = str(typed.query.get("charset", "utf8")).lower().replace("-", "")
        if name in _UTF8:
            return None
        if name == "latin1":  # a program that connects so gets back the bytes that it wrote
            return "utf-8"
        try:
            return codecs.lookup(charset_by_name(name).encoding).name
        except (AttributeError, KeyError, LookupError):
            raise ValueError(name) from None

    def begin(self, connection: sa.Connection) -> None:
        super().begin(connection)
        connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")  # its variable has no one name in all versions

    def now(self, connection: sa.Connection) -> tuple[float, datetime]:
        ask = "SELECT NOW(6), CONVERT_TZ(NOW(6), '+08:00', @@global.time_zone)"
        in_beijing, local = connection.exec_driver_sql(ask).one()
        return in_beijing.replace(tzinfo=BEIJING).timestamp(), local

    def is_instant(self, source: SqlType) -> bool:
        return isinstance(source, mysql.TIMESTAMP)

    def failure(self, error: sa.exc.DBAPIError) -> type[Failure]:
        code = error.orig.args[0] if error.orig else 0
        if code in _REFUSALS:
            return SettingsError
        is_bad_sql = (getattr(error.orig, "sqlstate", None) or "").startswith(_BAD_SQL_STATES)
        is_crowded = code in (ER.TOO_MANY_USER_CONNECTIONS, ER.USER_LIMIT_REACHED)  # filed under bad SQL
        return Failure if code in _BROKEN or (is_bad_sql and not is_crowded) else super().failure(error)

    def speed_up(self, cursor: Any) -> None:
        mysql_rows.split_quickly(cursor)

    def abandon(self, cursor: Any) -> None:
        # PyMySQL has no call for this. It would read them all on closing, and print a traceback if it could not.
        cursor._result.unbuffered_active = False

    def reflect(self, connection: sa.Connection, schema: str | None, name: str) -> Shape | None:
        return mysql_catalogue.reflect(self, connection, schema, name)

    def describe(self, connection: sa.Connection, query: sa.FromClause) -> dict[str, SourceColumn]:
        return mysql_catalogue.describe(self, connection, query)

    def target_type(self, source: SqlType) -> str:
        name, sign = source.__visit_name__.lower(), " unsigned" if getattr(source, "unsigned", False) else ""
        match source:
            case mysql.TINYINT(display_width=1, unsigned=False):
                return "tinyint(1)"
            case sa.Integer():
                return (name if name in INTEGERS else "int") + sign
            case mysql.FLOAT(scale=int()) | mysql.DOUBLE(scale=int()):  # they print and compare by their places
                return f"{name}({source.precision},{source.scale})"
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
        if isinstance(source, sa.Uuid):
            return _converted(column, "utf8mb4")
        if isinstance(source, mysql.FLOAT) or getattr(source, "zerofill", False):
            column = column + sa.literal_column("0")  # a FLOAT alone prints only six digits
        return super().value(column, source, target)

    def selected(self, column: Expression, source: SourceColumn, target: str) -> Selected:
        """Fetches text as bytes, because MySQL would send `?` for a character that it cannot convert."""
        if not source.charset or base(target) in BINARY:
            return Selected(self.value(column, source.type, target))
        stored, remedy = as_bytes(column), "correct it in the source, or leave that column out of `columns`"
        if source.encoding:
            problem = f"{{}} does not hold {source.encoding}, as ?charset in `source` says; change that, or {remedy}"
            return Selected(stored, partial(str, encoding=source.encoding), problem)
        problem = f"{{}} holds bytes that are no character in {source.charset}; {remedy}"
        if source.charset in _UTF8:
            return Selected(stored, bytes.decode, problem)
        text = _converted(column, "utf8mb4")
        is_lossy = as_bytes(_converted(text, source.charset)) != stored
        return Selected(sa.case((is_lossy, sa.literal_column("x'ff'")), else_=as_bytes(text)), bytes.decode, problem)

    def as_stored(self, column: Expression, source: SqlType) -> Expression:
        is_plain_float = isinstance(source, mysql.FLOAT) and source.scale is None
        return column * sa.literal_column("1e0") if is_plain_float else column

    def key_part(self, value: object, source: SourceColumn) -> object:
        if source.encoding and isinstance(value, str):
            return "".join(_LATIN1[byte] for byte in value.encode(source.encoding, "replace"))
        return value

    def text_as_time(self, column: Expression) -> Expression:
        return sa.cast(column, mysql.DATETIME)


def as_bytes(value: Expression) -> Expression:
    return _converted(value, "binary")


def _converted(value: Expression, charset: str) -> Expression:
    return _Convert(value, sa.literal_column(charset))


class _Convert(sa.sql.functions.FunctionElement[Any]):
    inherit_cache = True


@compiles(_Convert)
def _convert_using(element: _Convert, compiler: SQLCompiler, **options: Any) -> str:
    return "CONVERT({} USING {})".format(*(compiler.process(part, **options) for part in element.clauses))
