"""Finds the columns and keys of a table or query in PostgreSQL."""

from collections.abc import Callable

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from producer.tables.dialects.portable import Dialect
from producer.tables.shape import Index, Shape, SourceColumn, SqlType, keys_of
from producer.tables.verbatim import Expression, no_rows_of, relation

# An index does not cover the rows of tables that inherit from this one, unless they are its partitions.
_TABLE = """SELECT c.oid, c.relkind = 'p' OR NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relname = %s AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
AND COALESCE(n.nspname = %s, pg_table_is_visible(c.oid))"""
_COLUMNS = """SELECT attnum, attname, attnotnull, col_description(attrelid, attnum),
has_column_privilege(attrelid, attnum, 'SELECT')
FROM pg_attribute WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_INDEXES = """SELECT (indkey::int2[])[0:COALESCE((to_json(i) ->> 'indnkeyatts')::int, indnatts) - 1], indisunique,
indisprimary FROM pg_index i WHERE indrelid = %s AND indisvalid AND indpred IS NULL"""
_TYPES = "SELECT oid, typname, typcategory, current_setting('server_encoding') FROM pg_type WHERE oid = ANY(%s::oid[])"
_HEADER = 4  # which a type modifier includes for text and numbers

# Each takes the type modifier, which is -1 if there is none.
_BY_NAME: dict[str, Callable[[int], SqlType]] = {
    "bool": lambda _: sa.Boolean(),
    "int2": lambda _: sa.SmallInteger(),
    "int4": lambda _: sa.Integer(),
    "int8": lambda _: sa.BigInteger(),
    "float4": lambda _: sa.REAL(),
    "float8": lambda _: sa.Double(),
    "numeric": lambda sizes: sa.Numeric(*divmod(sizes - _HEADER, 2**16)) if sizes >= 0 else sa.Numeric(),
    "varchar": lambda size: sa.VARCHAR(size - _HEADER if size >= 0 else None),
    "bpchar": lambda size: sa.CHAR(size - _HEADER if size >= 0 else None),
    "text": lambda _: sa.Text(),
    "bytea": lambda _: postgresql.BYTEA(),
    "uuid": lambda _: sa.Uuid(),
    "json": lambda _: sa.JSON(),
    "jsonb": lambda _: sa.JSON(),
    "date": lambda _: sa.Date(),
    "time": lambda places: postgresql.TIME(False, places if places >= 0 else None),
    "timestamp": lambda places: postgresql.TIMESTAMP(False, places if places >= 0 else None),
    "timestamptz": lambda places: postgresql.TIMESTAMP(True, places if places >= 0 else None),
}
_BY_CATEGORY: dict[str, Callable[[int], SqlType]] = {"A": lambda _: sa.ARRAY(sa.Text), "E": lambda _: sa.Enum()}


def reflect(dialect: Dialect, connection: sa.Connection, schema: str | None, name: str) -> Shape | None:
    if not (table := connection.exec_driver_sql(_TABLE, (name, schema)).first()):
        return None
    oid, indexes_cover_all = table
    found = connection.exec_driver_sql(_COLUMNS, (oid,)).all()
    names = {number: column for number, column, *_ in found}
    # With no right at all, asking for every column lets the server say so.
    comments = {column: comment for _, column, _, comment, may_read in found if may_read}
    rows = relation(schema, name, None, comments)
    columns = describe(dialect, connection, rows, *rows.c)
    primary_key, indexes = [], []
    for numbers, is_unique, is_primary in connection.exec_driver_sql(_INDEXES, (oid,)):
        indexes.append(Index([names.get(number, "") for number in numbers], is_unique and indexes_cover_all))
        if is_primary:
            primary_key = indexes[-1].columns
    columns = {column: one._replace(comment=comments.get(column)) for column, one in columns.items()}
    return Shape(schema, name, columns, primary_key, *keys_of(indexes, [row[1] for row in found if row[2]]))


def describe(
    dialect: Dialect, connection: sa.Connection, rows: sa.FromClause, *columns: Expression
) -> dict[str, SourceColumn]:
    """Reads the types from an empty result, in which the server has replaced each domain by its base type."""
    with connection.execute(no_rows_of(rows, *columns)) as result:
        reply = result.cursor.pgresult
        fields = [(reply.fname(n).decode(), reply.ftype(n), reply.fmod(n)) for n in range(reply.nfields)]
    types = {oid: rest for oid, *rest in connection.exec_driver_sql(_TYPES, ([oid for _, oid, _ in fields],))}
    described = {}
    for name, oid, modifier in fields:
        type_name, category, encoding = types[oid]
        build = _BY_NAME.get(type_name) or _BY_CATEGORY.get(category)
        kind = build(modifier) if build else sa.types.NullType()
        described[name] = dialect.column(kind, None, encoding if encoding == "SQL_ASCII" else None)
    return described
