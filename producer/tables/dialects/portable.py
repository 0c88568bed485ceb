"""Reads any database with SQLAlchemy's portable types. Each other dialect changes what differs in its database."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, ClassVar, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from core.errors import Failure, SettingsError, Unavailable
from core.tables.layout import Value
from core.tables.types import BINARY, base
from producer.tables.shape import Index, Shape, SourceColumn, SqlType, keys_of
from producer.tables.verbatim import Expression

CONNECT_SECONDS = 10
SILENT_SECONDS = 600
_MOST_DIGITS, _MOST_PLACES = 65, 30


class Selected(NamedTuple):
    """How a column's value is fetched."""

    expression: Expression
    finish: Callable[[Any], Value] | None = None  # makes text of what is not NULL, or raises ValueError
    problem: str = ""  # what that error means, with {} for the column's name


class Dialect:
    """The default dialect, which serves any database that has no class of its own."""

    driver: str | None = None
    keeps_named_driver = False  # whether a URL may choose another
    extra: str | None = None  # of wdtsync's package, which installs the driver
    options: ClassVar[dict[str, Any]] = {}
    opening: str | None = None  # starts every transaction
    compares_tuples = True

    def url(self, typed: sa.URL) -> sa.URL:
        """Returns the URL as the driver needs it."""
        return typed

    def encoding(self, typed: sa.URL) -> str | None:
        """Returns what the URL says that mislabelled text really is, as the name of a Python codec."""
        return None

    def begin(self, connection: sa.Connection) -> None:
        if self.opening:
            connection.exec_driver_sql(self.opening)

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

    def speed_up(self, cursor: Any) -> None:
        """Prepares the driver's cursor for fetching many rows."""

    def abandon(self, cursor: Any) -> None:
        """Gives up the rows that are still to come, as the connection is about to be dropped."""

    def reflect(self, connection: sa.Connection, schema: str | None, name: str) -> Shape | None:
        """Returns the shape of a table or view, or None if there is no such thing."""
        inspector, spelled = sa.inspect(connection), self.column_name
        if not inspector.has_table(name, schema):
            return None
        found = {spelled(column["name"]): column for column in inspector.get_columns(name, schema)}
        columns = {column: self.column(one["type"], one.get("comment")) for column, one in found.items()}
        primary_key = [*map(spelled, inspector.get_pk_constraint(name, schema)["constrained_columns"])]
        indexes = [Index(primary_key, is_unique=True)] + [
            Index([*map(spelled, index["column_names"])], index["unique"])
            for index in inspector.get_indexes(name, schema)
            if not any(option.endswith("_where") for option in index.get("dialect_options", {}))
        ]
        not_null = [column for column, one in found.items() if not one["nullable"]]
        return Shape(schema, spelled(name), columns, primary_key, *keys_of(indexes, not_null))

    def describe(self, connection: sa.Connection, query: sa.FromClause) -> dict[str, SourceColumn]:
        """Returns the columns of a user's query."""
        raise SettingsError("`query` needs MySQL, MariaDB or PostgreSQL. Here, use `where`, or name a view in `table`.")

    def column(self, source: SqlType, comment: str | None = None, charset: str | None = None) -> SourceColumn:
        return SourceColumn(source, self.target_type(source), comment, charset)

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
            case sa.Float():  # even a REAL, which has 8 bytes in some databases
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

    def selected(self, column: Expression, source: SourceColumn, target: str) -> Selected:
        """Returns how to fetch the column's `value` unchanged."""
        if isinstance(source.type, sa.Float):
            return Selected(column, str)  # a cast may keep only some of its digits
        return Selected(self.value(column, source.type, target))

    def as_stored(self, column: Expression, source: SqlType) -> Expression:
        """Selects a number or a time without the conversions of `value`, so that `verify` can catch their mistakes."""
        return column

    def comparable(self, column: Expression, source: SqlType) -> Expression:
        """Makes the column sort as it compares. MySQL sorts an enum by number, but compares it by label."""
        if isinstance(source, sa.Enum | mysql.SET):
            return sa.cast(column, sa.Text)
        return sa.cast(column, sa.Integer) if isinstance(source, sa.Boolean) else column

    def key_part(self, value: object, source: SourceColumn) -> object:
        """Returns a value as the column must be asked for it."""
        return value

    def text_as_time(self, column: Expression) -> Expression | None:
        """Reads text such as 2026/1/5 9:03:00 as a time, and other text as NULL. Returns None if it cannot."""
        return None
