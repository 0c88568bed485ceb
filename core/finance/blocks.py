"""The table `sync_close_block`, which holds what each close counted for each document.

A close stores only the documents that differ from the close before it. They are kept in blocks of neighbouring ids, as
JSON that MySQL builds, because a row for each of millions of documents would take longer than all the rest of a close.
"""

import heapq
import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from pymysql.cursors import Cursor

from core.finance import spool
from core.finance.scope import Scope, stream_rows
from core.times import to_text
from schemas.views.figures import Source

_TABLE = "sync_close_block"
_IDS_IN_A_BLOCK = 512  # the stored blocks depend on it
_CHARACTERS_AT_ONCE = 200_000
_COLUMNS = "period_start, period_end, stream, block, number, documents"
_ROW = "(%(start)s, %(end)s, %(stream)s, %(block)s, %(number)s, UNHEX(%(documents)s))"
_OF_STREAM = "period_start = %(start)s AND period_end = %(end)s AND stream = %(stream)s"

Entry = list[Any]  # a document's number, shop and time, and its amounts with spaces between them
Entries = dict[str, Entry | None]  # by the document's id. None says that it no longer counts.


class _Block(NamedTuple):
    block: int
    number: int  # of the close
    documents: bytes


class Record:
    """The record of one close. It waits in temporary files, so a preview writes nothing to MySQL."""

    def __init__(self, scope: Scope, number: int, reader: Cursor, folder: Path) -> None:
        self.scope = scope
        self.number = number
        self._reader = reader  # for the earlier closes, on a connection of its own, as it streams beside the snapshot
        self._folder = folder

    def count(self) -> Iterator[tuple[Source, Entries]]:
        """Yields all the documents that count now, and meanwhile keeps what differs from the last close."""
        for source in self.scope.rules.sources:
            both = heapq.merge(self._stored(source), self._current(source))
            with spool.writing(self._folder / source.name) as keep:
                for block, group in groupby(both, attrgetter("block")):
                    stored = list(group)
                    current = stored.pop().documents if stored[-1].number == self.number else b"{}"
                    yield source, (entries := _parse(current))
                    if differences := _differences(stored, current, entries):
                        keep((block, _compressed(differences)))

    def store(self, writer: Cursor) -> None:
        rows, size = [], 0
        for source in self.scope.rules.sources:
            for block, documents in self._kept(source):
                values = {"block": block, "number": self.number, "documents": documents.hex()}
                rows.append(writer.mogrify(_ROW, self._key(source) | values))
                size += len(rows[-1])
                if size > _CHARACTERS_AT_ONCE:
                    self._insert(writer, rows)
                    rows, size = [], 0
        self._insert(writer, rows)

    def changed_since(self, number: int, source: Source) -> Iterator[tuple[int, Entry | None, Entry | None]]:
        """Yields the id of each document that differs between that close and this one, and its entry in each."""
        own = (_Block(block, self.number, _uncompressed(documents)) for block, documents in self._kept(source))
        for _, group in groupby(heapq.merge(self._stored(source), own), attrgetter("block")):
            blocks = list(group)
            if since := _replay(one for one in blocks if one.number > number):
                before = _replay(one for one in blocks if one.number <= number)
                for key in sorted(since, key=int):
                    if before.get(key) != since[key]:
                        yield int(key), before.get(key), since[key]

    def _kept(self, source: Source) -> Iterator[tuple[int, bytes]]:
        return spool.read(self._folder / source.name)

    def _current(self, source: Source) -> Iterator[_Block]:
        if source in self.scope.sources:
            stream = source.stream
            entry = f"JSON_ARRAY(d.{stream.number}, d.shop_no, CONCAT(d.{source.time}), {_amounts(source)})"
            for block, documents in self.scope.rows(
                f"SELECT d.{stream.key} DIV {_IDS_IN_A_BLOCK} AS block, JSON_OBJECTAGG(d.{stream.key}, {entry}) "
                f"FROM {source.headers} WHERE {self.scope.counts(source)} GROUP BY block ORDER BY block"
            ):
                yield _Block(block, self.number, documents.encode())

    def _stored(self, source: Source) -> Iterator[_Block]:
        """Yields the blocks of the earlier closes. During a preview, another close may be recorded."""
        statement = (
            f"SELECT block, number, UNCOMPRESS(documents) FROM {self._table} "
            f"WHERE {_OF_STREAM} AND number < {self.number:d} ORDER BY block, number"
        )
        return map(_Block._make, stream_rows(self._reader, statement, self._key(source)))

    def _insert(self, writer: Cursor, rows: list[str]) -> None:
        if rows:
            writer.execute(f"INSERT INTO {self._table} ({_COLUMNS}) VALUES {', '.join(rows)}")

    def _key(self, source: Source) -> dict[str, object]:
        period = self.scope.period
        return {"start": to_text(period.start), "end": to_text(period.end), "stream": source.name}

    @property
    def _table(self) -> str:
        return self.scope.database.table(_TABLE)


def _amounts(source: Source) -> str:
    """Returns SQL for a document's amounts as one text, which reads its lines only once."""
    values = map(source.of_document if source.of_header else source.total, source.figures)
    text = f"CONCAT_WS(' ', {', '.join(f'CAST({value} AS DECIMAL(40,4))' for value in values)})"
    return text if source.of_header else f"(SELECT {text} {source.own_lines})"


def _differences(stored: list[_Block], current: bytes, now: Entries) -> bytes:
    """Returns what to store for a block, which is nothing if it is as the last close left it."""
    if not stored:
        return current
    if [one.documents for one in stored] == [current]:
        return b""
    before = _replay(stored)
    differences = {key: now.get(key) for key in before | now if before.get(key) != now.get(key)}
    return json.dumps(differences, ensure_ascii=False).encode() if differences else b""


def _compressed(documents: bytes) -> bytes:
    """Returns what MySQL's UNCOMPRESS() opens. Its own COMPRESS() takes several times as long."""
    return len(documents).to_bytes(4, "little") + zlib.compress(documents, level=1)


def _uncompressed(documents: bytes) -> bytes:
    return zlib.decompress(documents[4:])


def _replay(blocks: Iterable[_Block]) -> Entries:
    return {key: entry for block in blocks for key, entry in _parse(block.documents).items()}


def _parse(documents: bytes) -> Entries:
    entries: Entries = json.loads(documents)
    return entries
