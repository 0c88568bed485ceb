"""Defines a stream's tables: the header, each list of lines, and a twin of each that holds the history."""

import re
from collections.abc import Container, Iterable, Iterator

from schemas.declaration import DELETED_AT, Declaration, Field, Lines, Stream
from schemas.generator.structure import Table

_OPTIONS = "ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"
_WIDE_ROWS = f"{_OPTIONS} ROW_FORMAT=DYNAMIC"

_OF_DIRECTORY = {
    "is_placeholder": "TINYINT NOT NULL DEFAULT 0 COMMENT '1 为占位行：单据用到了此编号，而 ERP 的列表中还没有读到'",
    "last_seen_at": "DATETIME(6) COMMENT '最近一次在 ERP 中读到本行的时间；占位行为 NULL'",
}
_OF_HEADER = {
    "synced_at": "DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6) "
    "COMMENT 'wdtsync 最近一次写入本单的时间，增量导出请用此列'",
    DELETED_AT: "DATETIME COMMENT 'wdtsync 得知 ERP 中已没有本单的时间；否则为 NULL'",
}
_OF_LINE = {"header_modified": "DATETIME NOT NULL COMMENT '所属单据的 modified'"}
_OF_VERSION = {
    "valid_from": "DATETIME NOT NULL COMMENT '本版本开始的时间，通常即单据的 modified'",
    "digest": "CHAR(32) CHARACTER SET ascii NOT NULL COMMENT '单头与明细的内容摘要'",
}
_OF_HEADER_VERSION = _OF_VERSION | {
    "valid_to": "DATETIME COMMENT '下一版本开始的时间（不含）；最新版本为 NULL'",
    "seen_at": "DATETIME(6) NOT NULL COMMENT '首次读到本版本的时间'",
    "last_seen_at": "DATETIME(6) NOT NULL COMMENT '最近一次读到本版本的时间，用于排列同一秒内的版本'",
    "previous_status": "INT COMMENT '上一版本的状态；首个版本为 NULL'",
    "follows_pruned": "TINYINT NOT NULL DEFAULT 0 COMMENT '1 表示上一版本已过保留期而被删除'",
}
_DAY = {"day": "DATE NOT NULL COMMENT '日期（北京时间）'"}
_OF_SNAPSHOT = {
    "next_day": "DATE NOT NULL DEFAULT '9999-12-31' COMMENT '下一个有变动的日子；本行适用到它的前一天'",
    "modified": "DATETIME NOT NULL COMMENT '当天读到的最后一个版本的修改时间'",
    "seen_at": "DATETIME(6) NOT NULL COMMENT '最近一次读到该版本的时间'",
    "digest": "BIGINT COMMENT '该版本各项数值的摘要；缺少任何一项时为 NULL'",
    "first_modified": "DATETIME NOT NULL COMMENT '当天读到的第一个版本的修改时间'",
    "first_seen_at": "DATETIME(6) NOT NULL COMMENT '首次读到第一个版本的时间'",
    "first_digest": "BIGINT COMMENT '第一个版本各项数值的摘要'",
}
_OF_SNAPSHOT_DAY = {"read_at": "DATETIME COMMENT '当天结束后，全部修改读完的时间；尚未读完时为 NULL'"}
OWN_COLUMNS = {*_OF_DIRECTORY, *_OF_HEADER, *_OF_LINE, *_OF_HEADER_VERSION}


def tables_of(declaration: Declaration) -> Iterator[Table]:
    if not isinstance(declaration, Stream):
        columns = _columns(declaration.stored_fields, [declaration.key]) | _OF_DIRECTORY
        yield Table(declaration.table, columns, _listed(declaration.key), {}, _OPTIONS, _comment(declaration.title))
        return
    yield from _header_tables(declaration)
    for lines in declaration.lines:
        yield from _line_tables(declaration, lines)
    if declaration.snapshot:
        yield from _snapshot_tables(declaration)


def _header_tables(stream: Stream) -> Iterator[Table]:
    columns, comment = _columns(stream.stored_fields, [stream.key, stream.time]), _comment(stream.title)
    known_by = [stream.number, ", ".join(stream.key_from)]
    indexes = _indexes([*known_by, *stream.indexes, stream.time, "synced_at"])
    yield Table(stream.table, columns | _OF_HEADER, _listed(stream.key), indexes, _WIDE_ROWS, comment)
    if stream.history:
        key, indexes = _listed(f"{stream.key}, valid_from, digest"), _indexes([*known_by, "valid_from", "valid_to"])
        columns |= _OF_HEADER_VERSION
        yield Table(f"{stream.table}_history", columns, key, indexes, _WIDE_ROWS, f"{comment}的历史版本")


def _line_tables(stream: Stream, lines: Lines) -> Iterator[Table]:
    name, comment = stream.table_of(lines), _comment(lines.title)
    columns, indexes = _columns(lines.stored_fields, [stream.key, lines.key]), _indexes([*lines.indexes, *_OF_LINE])
    yield Table(name, columns | _OF_LINE, _listed(f"{stream.key}, {lines.key}"), indexes, _WIDE_ROWS, comment)
    if stream.history:
        key = _listed(f"{stream.key}, valid_from, digest, {lines.key}")
        yield Table(f"{name}_history", columns | _OF_VERSION, key, {}, _WIDE_ROWS, f"{comment}的历史版本")


def _snapshot_tables(stream: Stream) -> Iterator[Table]:
    name, comment = stream.snapshot_table, _comment(stream.title)
    kept = [field for field in stream.fields if field.name in (stream.key, *stream.key_from, *stream.snapshot)]
    columns, key = _DAY | _columns(kept, [stream.key]) | _OF_SNAPSHOT, _listed(f"{stream.key}, day")
    yield Table(name, columns, key, _indexes(["first_modified"]), _OPTIONS, f"{comment}的日终快照，只存有变动的日子")
    yield Table(f"{name}_day", _DAY | _OF_SNAPSHOT_DAY, _listed("day"), {}, _OPTIONS, f"{comment}快照的各个日子")


def _columns(fields: Iterable[Field], required: Container[str]) -> dict[str, str]:
    return {f.name: f"{f.type.upper()}{' NOT NULL' if f.name in required else ''} COMMENT '{f.doc}'" for f in fields}


def _indexes(declared: Iterable[str]) -> dict[str, str]:
    """Names each index after its first column."""
    return {f"by_{columns_in(index)[0]}": _listed(index) for index in declared if index}


def columns_in(index: str) -> list[str]:
    return re.findall(r"\b[a-z_]\w*", index)


def _listed(columns: str) -> str:
    """Turns `a, b(64)` into SQL."""
    return "(" + re.sub(r"\b([a-z_]\w*)", r"`\1`", columns) + ")"


def _comment(title: str) -> str:
    return f"wdtsync: {title}"  # this start marks a table as ours
