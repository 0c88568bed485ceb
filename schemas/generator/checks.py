"""Finds mistakes in the declarations, so that they are named before any file is written."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from schemas.declaration import EXTRA, IS_ARCHIVED, Declaration, Directory, Field, Lines, Stream
from schemas.generator import CannotGenerate
from schemas.generator.tables import OWN_COLUMNS, columns_in, tables_of
from schemas.generator.views import views_of
from schemas.labels import shipped_labels

_NAME = re.compile(r"[a-z][a-z0-9_]*")
_TYPE = re.compile(r"int|bigint|datetime|mediumtext|json|varchar\(\d+\)|decimal\(\d+,\d+\)")
_NOT_IN_A_COMMENT = re.compile(r"['\\$\n]")
_ENVELOPE = {"sid", "version", "fetched_at", EXTRA}
_LONGEST_TABLE_NAME = 40  # MySQL allows 64, and a table prefix may have 24
_INTEGERS = ("int", "bigint")


def check(declarations: Sequence[Declaration]) -> None:
    problems = [f"{one.name}: {problem}." for one in declarations for problem in _of_declaration(one)]
    if not problems:
        tables = [table.name for one in declarations for table in tables_of(one)]
        names = [*tables, *(view for one in declarations for view in views_of(one))]
        problems += [
            f"{n} is longer than {_LONGEST_TABLE_NAME} characters." for n in names if len(n) > _LONGEST_TABLE_NAME
        ]
        problems += [f"Two streams have the table {name}." for name in _repeated(tables)]
        problems += [f"Two streams have the name {name}." for name in _repeated(one.name for one in declarations)]
        problems += [f"Two streams have the record {name}." for name in _repeated(one.record for one in declarations)]
    if problems:
        raise CannotGenerate(" ".join(problems))


def _of_declaration(one: Declaration) -> Iterator[str]:
    yield from _of_names([one.name, one.table])
    if not (re.fullmatch(r"[A-Z][A-Za-z]*", one.record) and one.noun and one.title):
        yield 'it needs a `noun`, a `title` and a `record`, such as "sales order", "销售订单" and "Trade"'
    yield from _of_fields(one, one.fields, one.title)
    if isinstance(one, Directory):
        yield from _missing(one.header_columns, key=[one.key], label=[one.label])
        yield from (
            f"{f.name} cannot be json or private in a list" for f in one.fields if f.type == "json" or f.private
        )
    if isinstance(one, Stream):
        yield from _of_stream(one)
        for lines in one.lines:
            yield from (f"in {lines.name}, {problem}" for problem in _of_lines(one, lines))


def _of_stream(stream: Stream) -> Iterator[str]:
    columns = stream.header_columns
    yield from _missing(columns, _INTEGERS, key=[stream.key])
    yield from _missing(columns, ("datetime",), time=[stream.time])
    yield from _missing(columns, ("int",), status=[stream.status])
    yield from _missing(columns, (*_INTEGERS, "decimal"), amount=[stream.amount])
    yield from _missing(columns, ("varchar",), number=[stream.number], references=stream.references)
    yield from _missing(columns, filters=stream.filters, split_by=stream.split_by.values())
    yield from _of_key_from(stream.fields, stream.key, stream.key_from)
    yield from _of_indexes(columns, [stream.number, ", ".join(stream.key_from), *stream.indexes, stream.time])
    yield from (f"{name} is declared twice" for name in _repeated([*columns, *(one.name for one in stream.lines)]))
    if stream.min_status is not None and not stream.status:
        yield "`min_status` needs a `status`"
    if stream.min_status is not None and any(lines.partial for lines in stream.lines):
        yield "`min_status` would delete the lines of a partial list, which the ERP may never send again"
    of_lines = {f"{one.name}.{name}": kind for one in stream.lines for name, kind in one.columns.items()}
    yield from _missing(columns | of_lines, ("datetime",), time_from=stream.time_from)
    yield from _missing(columns, snapshot=stream.snapshot, key_also_from=stream.key_also_from)
    if stream.time_from and stream.window_is_on_time:
        yield "with `time_from`, the ERP cannot select by `time`, so `window_is_on_time` must be False"
    if stream.snapshot and not (stream.first_load and stream.window_is_on_time):
        yield "`snapshot` needs `first_load` and `window_is_on_time`, or a day's end could lack rows"
    if not stream.passes:
        yield "`passes` is empty, so nothing would be read"
    elif stream.passes[-1] in stream.unconfirmed_passes:
        yield "the last pass cannot be unconfirmed, since it tells a refused stream from a refused pass"
    if any(one not in stream.passes for one in stream.unconfirmed_passes):
        yield "each of `unconfirmed_passes` must be among `passes`"
    yield from _of_numbers(columns, stream.indexes, follows=stream.follows, found_by=stream.found_by)
    if date := stream.business_date:
        yield from _missing(columns, ("datetime",), business_date=[date.field])
        yield from _unindexed("business_date", [date.field], stream.indexes)
        if stream.counted_by and date.parameters not in stream.passes:
            yield "its documents are counted by `business_date`, so that query must be among `passes`"


def _of_lines(stream: Stream, lines: Lines) -> Iterator[str]:
    yield from _of_names([lines.name])
    yield from _of_fields(stream, lines.fields, lines.title)
    yield from _missing(lines.columns, _INTEGERS, key=[lines.key])
    yield from _of_key_from(lines.fields, lines.key, lines.key_from)
    if lines.columns.get(stream.key) != stream.header_columns.get(stream.key):
        yield f"the header's key {stream.key} must be a field too, of the same type"
    yield from _missing(stream.header_columns, count=[lines.count], from_header=lines.from_header)
    yield from _missing(lines.columns, fallback_key=lines.fallback_key)
    yield from _of_indexes(lines.columns, lines.indexes)
    yield from _missing(lines.columns, ("varchar",), origin=lines.origin)
    if lines.origin and lines.origin[0] not in (columns_in(index)[0] for index in lines.indexes):
        yield f"`origin` starts with {lines.origin[0]}, so that needs an index"
    yield from _of_numbers(lines.columns, lines.indexes, follows=lines.follows, found_by=lines.found_by)


def _of_numbers(columns: Mapping[str, str], indexes: Sequence[str], **roles: Collection[str]) -> Iterator[str]:
    yield from _missing(columns, ("varchar", "mediumtext"), **roles)
    for role, names in roles.items():
        yield from _unindexed(role, names, indexes)


def _unindexed(role: str, names: Iterable[str], indexes: Sequence[str]) -> Iterator[str]:
    indexed = {columns_in(index)[0] for index in indexes}
    yield from (f"`{role}` names {name}, so that needs an index" for name in names if name not in indexed)


def _of_key_from(fields: Sequence[Field], key: str, key_from: Sequence[str]) -> Iterator[str]:
    columns = {field.name: field.type for field in fields}
    yield from _missing(columns, key_from=key_from)
    if key_from and columns.get(key) != "bigint":
        yield "with `key_from`, the key is a hash and must be a bigint"
    yield from (
        f"{one.name} is in `key_from`, so it cannot be private"
        for one in fields
        if one.private and one.name in key_from
    )


def _of_fields(declaration: Declaration, fields: Sequence[Field], title: str) -> Iterator[str]:
    labelled = {row["field"] for row in shipped_labels(declaration.edition)}
    yield from _of_names(field.name for field in fields)
    yield from (f"{name} is declared twice" for name in _repeated(field.name for field in fields))
    for comment in filter(_NOT_IN_A_COMMENT.search, [title, *(field.doc for field in fields)]):
        yield f"the comment {comment!r} may hold no straight single quote, backslash, dollar sign or line break"
    for field in fields:
        if field.name in OWN_COLUMNS | _ENVELOPE:
            yield f"wdtsync uses the name {field.name} itself. Leave the field out, and its value is kept in `extra`"
        if not _TYPE.fullmatch(field.type):
            yield (
                f"{field.name} has the type {field.type!r}. "
                "Use int, bigint, decimal(19,4), datetime, varchar(255), mediumtext or json"
            )
        if field.only and IS_ARCHIVED not in declaration.header_columns:
            yield f"{field.name} has `only`, so the header needs the field {IS_ARCHIVED}"
        if field.codes and not (field.is_integer and field.codes in labelled):
            yield f"{field.name} has `codes`, so it must be an integer, and codes.tsv must list {field.codes}"


def _of_indexes(columns: Mapping[str, str], declared: Iterable[str]) -> Iterator[str]:
    indexes = [index for index in declared if index]
    yield from _missing(columns, indexes=[name for index in indexes for name in columns_in(index)])
    for name in _repeated(columns_in(index)[0] for index in indexes):
        yield f"two indexes start with {name} (the number and the time get theirs without being listed)"
    for index in indexes:
        for name in (name for name in columns_in(index) if columns.get(name) == "mediumtext"):
            if f"{name}(" not in index:
                yield f"an index on long text needs a length, as in {name}(64)"


def _of_names(names: Iterable[str]) -> Iterator[str]:
    yield from (f"the name {name!r} may have only a-z, 0-9 and _" for name in names if not _NAME.fullmatch(name))


def _missing(columns: Mapping[str, str], kinds: tuple[str, ...] = (), **wanted: Iterable[str]) -> Iterator[str]:
    """Checks that each name is that of a field, and of one of these kinds if any are given."""
    for role, names in wanted.items():
        for name in filter(None, names):
            if name not in columns:
                yield f"`{role}` names {name}, which is not among the fields"
            elif kinds and not columns[name].startswith(kinds):
                yield f"`{role}` names {name}, which must be {' or '.join(kinds)}"


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
