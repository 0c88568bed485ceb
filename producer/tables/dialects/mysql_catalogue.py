"""Finds the columns and keys of a table or query in MySQL or MariaDB, with no right but SELECT."""

import re
from collections import defaultdict
from typing import Any, cast

import sqlalchemy as sa
from pymysql.constants import FIELD_TYPE, FLAG
from sqlalchemy.dialects import mysql

from core.tables.types import BLOBS, INTEGERS, TEXTS
from producer.tables.dialects.portable import Dialect
from producer.tables.shape import Index, Shape, SourceColumn, SqlType, keys_of
from producer.tables.verbatim import exact_name, no_rows_of

# In others, such as MERGE and FEDERATED, a unique index does not cover every row.
_SURE_ENGINES = {"InnoDB", "MyISAM", "Aria", "MEMORY"}
_BINARY_CHARSET = 63
_ANY_PLACES = 31
_LONGEST_VARCHAR = 16383
_BY_CODE = {
    FIELD_TYPE.TINY: "tinyint({length})",
    FIELD_TYPE.SHORT: "smallint",
    FIELD_TYPE.INT24: "mediumint",
    FIELD_TYPE.LONG: "int",
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.DOUBLE: "double",
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.YEAR: "year",
    FIELD_TYPE.TIME: "time({places})",
    FIELD_TYPE.DATETIME: "datetime({places})",
    FIELD_TYPE.TIMESTAMP: "timestamp({places})",
    FIELD_TYPE.BIT: "bit({length})",
    FIELD_TYPE.JSON: "json",
    FIELD_TYPE.NULL: "longtext",
}


def reflect(dialect: Dialect, connection: sa.Connection, schema: str | None, name: str) -> Shape | None:
    """Asks information_schema. SQLAlchemy would use SHOW CREATE, which views and column grants do not allow."""

    def ask(fields: str, view: str, order: str) -> Any:
        of_table = "table_schema = %s" if schema else "table_schema = DATABASE()"
        statement = (
            f"SELECT {fields} FROM information_schema.{view} WHERE {of_table} AND table_name = %s ORDER BY {order}"
        )
        return connection.exec_driver_sql(statement, (schema, name) if schema else (name,)).all()

    fields = "column_name, column_type, column_comment, character_set_name, is_nullable, column_key"
    if not (found := ask(fields, "columns", "ordinal_position")):
        return None
    columns = {
        column: dialect.column(_type(kind), comment or None, charset) for column, kind, comment, charset, *_ in found
    }
    is_sure = any(engine in _SURE_ENGINES for (engine,) in ask("engine", "tables", "1"))
    parts, unique = defaultdict[str, list[str]](list), set()
    for index, column, non_unique in ask("index_name, column_name, non_unique", "statistics", "1, seq_in_index"):
        parts[index].append(column or "")
        unique.update([] if int(non_unique) else [index])
    # Some servers hide the indexes from a user who has only column grants.
    primary_key = parts.get("PRIMARY", []) if parts else [row[0] for row in found if row[5] == "PRI"]
    indexes = [Index(names, is_sure and index in unique) for index, names in parts.items()]
    sure_keys, indexed = keys_of(indexes, [row[0] for row in found if row[4] == "NO"])
    return Shape(schema, name, columns, primary_key, sure_keys, indexed if parts else {r[0] for r in found if r[5]})


def describe(dialect: Dialect, connection: sa.Connection, query: sa.FromClause) -> dict[str, SourceColumn]:
    with connection.execute(no_rows_of(query)) as result:
        fields = result.cursor._result.fields  # `description` leaves out the sign and the character set
    types = {field.name: _type(_declared(field)) for field in fields}
    # The server has converted all text for us, so it must be asked what it converted from.
    texts = [name for name, kind in types.items() if isinstance(kind, sa.String)]
    ask = sa.select(sa.func.count(), *(sa.func.charset(sa.func.max(sa.column(exact_name(name)))) for name in texts))
    _, *charsets = connection.execute(ask.select_from(no_rows_of(query).subquery())).one()
    of_text = {name: charset for name, charset in zip(texts, charsets, strict=True) if charset != "binary"}
    return {name: dialect.column(kind, None, of_text.get(name)) for name, kind in types.items()}


def _declared(field: Any) -> str:
    """Returns the type that a table would need for this column of a result."""
    code, length, places, is_unsigned = field.type_code, field.length, field.scale, field.flags & FLAG.UNSIGNED
    marks = " unsigned" * bool(is_unsigned) + " zerofill" * bool(field.flags & FLAG.ZEROFILL)
    if code in _BY_CODE:
        return _BY_CODE[code].format(length=length, places=min(places, 6)) + marks
    if code == FIELD_TYPE.FLOAT:
        return f"float({length},{places})" if places < _ANY_PLACES else "float"
    if code == FIELD_TYPE.NEWDECIMAL:
        return f"decimal({max(length - bool(places) - (not is_unsigned), places)},{places}){marks}"
    if field.flags & (FLAG.ENUM | FLAG.SET):
        return "enum" if field.flags & FLAG.ENUM else "set"
    is_short = code in (FIELD_TYPE.STRING, FIELD_TYPE.VAR_STRING) and 0 < length <= 4 * _LONGEST_VARCHAR
    if field.charsetnr == _BINARY_CHARSET:
        return f"varbinary({length})" if is_short and length <= _LONGEST_VARCHAR else "longblob"
    return f"varchar({length // 4})" if is_short else "longtext"


def _type(declared: str) -> SqlType:
    """Returns SQLAlchemy's type for one such as `decimal(10,2) unsigned`."""
    kind, size, places = re.findall(r"^(\w*)(?:\((\d+)(?:,(\d+))?\))?", declared)[0]
    sizes = [int(number) for number in (size, places) if number]
    build: Any = mysql.base.ischema_names.get(kind)
    if kind in (*INTEGERS, "decimal", "float", "double"):
        found = build(*sizes, unsigned="unsigned" in declared, zerofill="zerofill" in declared)
    elif kind in ("time", "datetime", "timestamp"):
        found = build(fsp=int(size or 0))
    elif kind in ("char", "varchar", "binary", "varbinary", "bit"):
        found = build(*sizes)
    elif kind in (*TEXTS, *BLOBS, "date", "year", "json", "set", "enum"):
        found = build()
    else:  # MariaDB's own types, and geometry
        found = {"uuid": sa.Uuid, "inet4": mysql.ENUM, "inet6": mysql.ENUM}.get(kind, sa.types.NullType)()
    return cast(SqlType, found)
