"""Reads one stream's orders from the old job's two tables, and cleans them as if the ERP had sent them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from typing import NamedTuple

import structlog

from core.errors import SettingsError
from core.model.orders import Order, Row
from core.mysql.database import Database
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import SwitchSettings
from core.settings.sources import variable
from core.state import forgotten
from core.times import Window, to_text
from ops.switching.old_table import OldTable, scratch
from producer.cleaning.cleaner import Cleaner, Unusable
from producer.tables.source import SourceDatabase
from schemas.declaration import Stream

_ORDERS_AT_ONCE = 200
_PARENT = "order_id"  # where a line has only the auto-increment id of its header

log = structlog.get_logger()


class OldOrder(NamedTuple):
    order: Order
    record: Row  # as the tables have it
    repeats: int  # rows of the header or of a line, beside their newest


class Unreadable(NamedTuple):
    id: int | None
    reason: str


@contextmanager
def old_streams(
    settings: SwitchSettings, lifecycle: Lifecycle, streams: Sequence[Stream], sid: str
) -> Iterator[list["OldOrders"]]:
    """Opens the tables of those streams that the old job has."""
    url, prefix = settings.old.url, settings.old.table_prefix
    remedy = f"Point {variable('old', 'url')} and {variable('old', 'table_prefix')} at the old job's tables."
    with closing(
        SourceDatabase.at(url, variable("old", "url")) if url else SourceDatabase.of_mysql(settings.mysql)
    ) as source:
        if source.has_table(f"{prefix}sync_migration"):
            raise SettingsError(f"The {prefix} tables at {source.where} are wdtsync's own. {remedy}")
        present = [stream for stream in streams if _has_old_form(stream) and source.has_table(prefix + stream.table)]
        if not present:
            raise SettingsError(f"The database at {source.where} has no table {prefix}{streams[0].table}. {remedy}")
        for stream in (stream for stream in streams if stream not in present):
            log.warning("Leaving out a stream that the old job lacks", stream=stream.name, table=prefix + stream.table)
        with closing(Database(settings.mysql)) as database:
            listed = forgotten.current(database)
        cleaners = {stream: Cleaner(stream, sid, settings.privacy, lambda _: listed) for stream in present}
        yield [OldOrders(source, prefix, stream, cleaner, lifecycle) for stream, cleaner in cleaners.items()]


def _has_old_form(stream: Stream) -> bool:
    """Says whether the old job could have stored it: as a table of headers with ids, and one table of lines."""
    return len(stream.lines) == 1 and not stream.key_from


class OldOrders:
    def __init__(
        self, source: SourceDatabase, prefix: str, stream: Stream, cleaner: Cleaner, lifecycle: Lifecycle
    ) -> None:
        self.stream, self.where = stream, f"{source.where} {prefix}"
        self.headers, self.lines = (
            OldTable(source, prefix + name, lifecycle) for name in (stream.table, stream.line_table)
        )
        self._cleaner = cleaner
        needed = [stream.key, stream.time, *([] if stream.min_status is None else [stream.status])]
        if lacking := [name for name in needed if name not in self.headers.columns]:
            raise SettingsError(f"{self.headers.name} has no {' and no '.join(lacking)}, which every order needs.")
        self.header_columns = _shared(self.headers, stream.header_columns)
        self.line_columns = _shared(self.lines, stream.line_columns)
        line_link, self._header_link = self._link()
        self._headers = self.headers.rows_by(stream.key, self.header_columns)
        self._lines = self.lines.rows_by(line_link, self.line_columns)
        self._listed = scratch()
        self._listed.execute("CREATE TABLE listed (id INTEGER, spelled TEXT, PRIMARY KEY (id, spelled)) WITHOUT ROWID")

    @property
    def columns_left_out(self) -> dict[str, list[str]]:
        """Returns the columns that are no field of the ERP's, by table."""
        pairs = (self.headers, self.header_columns), (self.lines, self.line_columns)
        return {table.name: [name for name in table.columns if name not in shared] for table, shared in pairs}

    def list_ids(self, wanted: Window) -> int:
        """Notes the orders that may be in the range, and returns how many rows there have no id."""
        key, nameless = self.stream.key, 0
        since = datetime.fromisoformat(to_text(wanted.start)) if wanted.start else None
        last = to_text(wanted.end)
        for row in self.headers.scan([key, self.stream.time], modified_since=since):
            if self._modified(row) > last:
                continue
            if order_id := self._cleaner.id_of(row):
                self._listed.execute("INSERT OR IGNORE INTO listed VALUES (?, ?)", [order_id, row[key]])
            else:
                nameless += 1
        return nameless

    def add_ids(self, ids: Iterable[int]) -> None:
        self._listed.executemany("INSERT OR IGNORE INTO listed VALUES (?, ?)", ((one, str(one)) for one in ids))

    def count(self, *, after: int) -> int:
        return int(self._listed.execute("SELECT COUNT(DISTINCT id) FROM listed WHERE id > ?", [after]).fetchone()[0])

    def batches(self, *, after: int) -> Iterator[dict[int, OldOrder | Unreadable | None]]:
        """Yields the listed ids in order, each with None if the old tables lack it."""
        ask = f"SELECT DISTINCT id FROM listed WHERE id > ? ORDER BY id LIMIT {_ORDERS_AT_ONCE}"
        while ids := [one for (one,) in self._listed.execute(ask, [after])]:
            listed = self._listed.execute("SELECT spelled, id FROM listed WHERE id BETWEEN ? AND ?", [ids[0], ids[-1]])
            id_of, copies = dict(listed.fetchall()), {one: list[Row]() for one in ids}
            for spelled, rows in self._headers.find(id_of).items():
                copies[id_of[spelled]] += rows
            newest = {one: max(reversed(rows), key=self._modified) for one, rows in copies.items() if rows}
            links = {one: self._links_to(one, header) for one, header in newest.items()}
            lines = self._lines.find([link for of_order in links.values() for link in of_order])
            yield dict.fromkeys(ids) | {
                one: self._clean(
                    one, header, [line for link in links[one] for line in lines[link]], len(copies[one]) - 1
                )
                for one, header in newest.items()
            }
            after = ids[-1]

    def _clean(self, order_id: int, header: Row, lines: list[Row], repeats: int) -> OldOrder | Unreadable:
        # With no unique key, REPLACE adds a row each time.
        newest = {_line_id(line.get(self.stream.lines[0].key)) or place: line for place, line in enumerate(lines)}
        record = {name: header[name] for name in self.header_columns}
        record[self.stream.line_list] = [{name: line[name] for name in self.line_columns} for line in newest.values()]
        try:
            return OldOrder(self._cleaner.clean(record, 0).imported(), record, repeats + len(lines) - len(newest))
        except Unusable as problem:
            return Unreadable(order_id, str(problem))

    def _links_to(self, order_id: int, header: Row) -> list[str]:
        """Returns the values by which lines may name this order. One table may have 007 where the other has 7."""
        plain = str(order_id) if self._header_link == self.stream.key else None
        return [link for link in dict.fromkeys([header[self._header_link], plain]) if link]

    def _modified(self, header: Row) -> str:
        return self._cleaner.peek(header, self.stream.time) or ""

    def _link(self) -> tuple[str, str]:
        """Returns the line's column that names its header, and the header's that it holds."""
        stream = self.stream
        pairs = [(stream.key, stream.key), (stream.number, stream.number), (_PARENT, self.headers.row_id or "")]
        if present := [pair for pair in pairs if pair[0] in self.lines.columns and pair[1] in self.headers.columns]:
            return next((pair for pair in present if self.lines.is_filled(pair[0])), present[0])
        raise SettingsError(
            f"{self.lines.name} has no {stream.key}, {stream.number} or {_PARENT} to name its order by."
        )


def _line_id(value: object) -> str | None:
    """Returns None for 0 too, which a column that was never filled may hold."""
    return str(value or "").strip().lstrip("0") or None


def _shared(table: OldTable, ours: Iterable[str]) -> list[str]:
    return [name for name in ours if name in table.columns and name != "extra"]
