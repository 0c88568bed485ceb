"""The table `sync_close_block`, which holds what each close counted for each document.

A close stores only the documents that differ from the close before it. They are kept in blocks of neighbouring ids, as
JSON that MySQL builds, because a row for each of millions of documents would take longer than all the rest of a close.
"""

import heapq
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from pymysql.cursors import Cursor

from core.finance.scope import Scope, stream_rows
from core.times import to_text
from schemas.views.figures import SOURCES, Source

_TABLE = "sync_close_block"
_IDS_IN_A_BLOCK = 512  # the stored blocks depend on it
_CHARACTERS_AT_ONCE = 200_000
_COLUMNS = "period_start, period_end, stream, block, number, documents"
_ROW = "(%(start)s, %(end)s, %(stream)s, %(block)s, %(number)s, COMPRESS(%(documents)s))"
_OF_STREAM = "period_start = %(start)s AND period_end = %(end)s AND stream = %(stream)s"

Entry = list[Any]  # a document's number, shop and time, and then its amounts, as text
Entries = dict[str, Entry | None]  # by the document's id. None says that it no longer counts.


class _Block(NamedTuple):
    block: int
    number: int  # of the close
    documents: bytes


@dataclass(frozen=True)
class Record:
    """The record of one close, which is written beside the snapshot, in a transaction of its own."""

    scope: Scope
    number: int
    reader: Cursor  # for the earlier closes, on a third connection, since it streams while the others work
    writer: Cursor

    def write(self) -> None:
        rows, size = [], 0
        for source in SOURCES:
            for block, documents in self._differences(source):
                values = self._key(source) | {"block": block, "number": self.number, "documents": documents}
                rows.append(self.writer.mogrify(_ROW, values))
                if (size := size + len(rows[-1])) > _CHARACTERS_AT_ONCE:
                    self._insert(rows)
                    rows, size = [], 0
        self._insert(rows)

    def changed_since(self, number: int, source: Source) -> Iterator[tuple[int, Entry | None, Entry | None]]:
        """Yields the id of each document that differs between that close and this one, and its entry in each."""
        later = f"SELECT block FROM {self._table} WHERE {_OF_STREAM} AND number > {number:d}"
        for _, group in groupby(self._stored(self.writer, source, f"block IN ({later})"), attrgetter("block")):
            blocks = list(group)
            before = _replay(one for one in blocks if one.number <= number)
            since = _replay(one for one in blocks if one.number > number)
            for key in sorted(since, key=int):
                if before.get(key) != since[key]:
                    yield int(key), before.get(key), since[key]

    def _differences(self, source: Source) -> Iterator[tuple[int, str]]:
        both = heapq.merge(self._stored(self.reader, source, "TRUE"), self._current(source))
        for block, group in groupby(both, attrgetter("block")):
            stored = list(group)
            current = stored.pop().documents if stored[-1].number == self.number else b"{}"
            if not stored:
                yield block, current.decode()
            elif [one.documents for one in stored] != [current]:
                before, now = _replay(stored), _parse(current)
                if differences := {key: now.get(key) for key in before | now if before.get(key) != now.get(key)}:
                    yield block, json.dumps(differences, ensure_ascii=False)

    def _current(self, source: Source) -> Iterator[_Block]:
        if source in self.scope.sources:
            stream = source.stream
            values = [
                f"d.{source.time}",
                *(f"CAST({source.of_document(one)} AS DECIMAL(40,4))" for one in source.figures),
            ]
            entry = f"JSON_ARRAY(d.{stream.number}, d.shop_no, {', '.join(f'CONCAT({value})' for value in values)})"
            for block, documents in self.scope.rows(
                f"SELECT d.{stream.key} DIV {_IDS_IN_A_BLOCK} AS block, JSON_OBJECTAGG(d.{stream.key}, {entry}) "
                f"FROM {source.headers} WHERE {self.scope.counts(source)} GROUP BY block ORDER BY block"
            ):
                yield _Block(block, self.number, documents.encode())

    def _stored(self, sql: Cursor, source: Source, condition: str) -> Iterator[_Block]:
        statement = (
            f"SELECT block, number, UNCOMPRESS(documents) FROM {self._table} "
            f"WHERE {_OF_STREAM} AND {condition} ORDER BY block, number"
        )
        return map(_Block._make, stream_rows(sql, statement, self._key(source)))

    def _insert(self, rows: list[str]) -> None:
        if rows:
            self.writer.execute(f"INSERT INTO {self._table} ({_COLUMNS}) VALUES {', '.join(rows)}")

    def _key(self, source: Source) -> dict[str, object]:
        period = self.scope.period
        return {"start": to_text(period.start), "end": to_text(period.end), "stream": source.name}

    @property
    def _table(self) -> str:
        return self.scope.database.table(_TABLE)


def _replay(blocks: Iterable[_Block]) -> Entries:
    return {key: entry for block in blocks for key, entry in _parse(block.documents).items()}


def _parse(documents: bytes) -> Entries:
    entries: Entries = json.loads(documents)
    return entries
