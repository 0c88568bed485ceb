"""Opens a period's books: its figures and changes, all from one snapshot of MySQL, and its exceptions.

Reading a snapshot locks no row, so the consumer goes on writing. The exceptions take over a third of the time, so they
are read meanwhile on another connection, whose snapshot starts a moment earlier.
"""

import tempfile
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from pymysql.cursors import Cursor

from core.finance import breakdowns, changes, closes, spool
from core.finance.blocks import Record
from core.finance.breakdowns import ShopDay, Sku
from core.finance.changes import Change
from core.finance.closes import Close
from core.finance.exceptions import CHECKS, Finding
from core.finance.figures import STREAMS, Figures
from core.finance.scope import Scope
from core.mysql.database import Database
from core.settings.sections import MysqlSettings, WithStreams
from core.times import Window

# How long MySQL keeps a session that is silent or slow to read, as while a workbook is written.
_PATIENCE_SECONDS = 1800
_REPEATABLE = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"


class Books:
    """One close. Its iterators stream from MySQL, so finish each before you ask for anything else."""

    def __init__(
        self, scope: Scope, reader: Cursor, writer: Cursor, folder: Path, exceptions: Mapping[str, Future[Path]]
    ) -> None:
        self.database, self.sql = scope.database, scope.sql
        self.earlier = closes.of_period(self.database, self.sql, scope.period)  # the first read starts the snapshot
        self.sql.execute("SELECT NOW()")
        [(self.read_at,)] = self.sql.fetchall()
        self._scope, self._writer, self._exceptions = scope, writer, exceptions
        self._record = Record(scope, self.earlier[-1].number + 1 if self.earlier else 1, reader, folder)
        self.totals, self.documents, self._days = breakdowns.summarise(scope, self._record.count())

    def prepare_record(self) -> None:
        """Writes the documents' entries without committing them, so that a missing right shows early."""
        self._record.store(self._writer)

    def by_shop_and_day(self) -> Iterator[ShopDay]:
        return iter(self._days)

    def by_sku(self) -> Iterator[Sku]:
        return breakdowns.by_sku(self._scope, self.totals)

    def exceptions(self, kind: str) -> Iterator[Finding] | None:
        """Returns None if this kind is not checked, because a stream that it needs is off."""
        return spool.read(self._exceptions[kind].result()) if kind in self._exceptions else None

    def difference(self, since: Close) -> Figures:
        return changes.difference(since.totals, self.totals)

    def changes(self, since: Close) -> Iterator[Change]:
        """Returns the documents that have changed since one of the earlier closes. They add up to `difference`."""
        return changes.changes(self._record, since, self.totals)

    def record(self, *, complete: bool) -> Close:
        """Stores this close, whole or not at all."""
        shops = None if self._scope.shops is None else sorted(self._scope.shops)
        close = Close(self._record.number, self.read_at, complete, self.totals, shops)
        closes.add(self.database, self._writer, self._scope.period, close)
        self._writer.connection.commit()
        return close


@contextmanager
def open_books(
    settings: MysqlSettings,
    period: Window,
    streams: Collection[str],
    shops: Collection[str] | None = None,
    *,
    preview: bool = False,
) -> Iterator[Books]:
    """Yields the books of these streams and shops. Nothing is stored unless `Books.record` is called.

    A `preview` must not call it. It then needs no right but SELECT, and keeps no other close waiting.
    """
    database = Database(settings)
    with (
        _session(Database(settings)) as writer,
        _session(Database(settings)) as reader,
        _session(database) as sql,
        tempfile.TemporaryDirectory(prefix="wdtsync-books-") as folder,
    ):
        if not preview:
            closes.lock(database, writer, period)  # on the writer, so that a close that has lost it cannot commit
        with _finding_exceptions(settings, period, streams, shops, Path(folder)) as exceptions:
            sql.execute(_REPEATABLE)
            books = Books(Scope(database, sql, period, streams, shops), reader, writer, Path(folder), exceptions)
            if not preview:
                books.prepare_record()
            yield books
        writer.connection.rollback()


@contextmanager
def _finding_exceptions(
    settings: MysqlSettings, period: Window, streams: Collection[str], shops: Collection[str] | None, folder: Path
) -> Iterator[dict[str, Future[Path]]]:
    """Runs each check that the streams allow in the background, and yields the file that it will fill."""

    def find(kind: str) -> Path:
        with spool.writing(folder / kind) as keep:
            for finding in CHECKS[kind].run(scope):
                keep(finding)
        return folder / kind

    with _session(database := Database(settings)) as sql:
        sql.execute(_REPEATABLE)
        sql.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        scope, worker = Scope(database, sql, period, streams, shops), ThreadPoolExecutor(1)
        try:
            yield {kind: worker.submit(find, kind) for kind, check in CHECKS.items() if {*check.needs} <= {*streams}}
        finally:
            worker.shutdown(cancel_futures=True)


def shops_in_common(settings: WithStreams) -> list[str] | None:
    """Returns the shops that every stream of the figures reads, or None if no filter leaves out a shop.

    Any other shop would have its refunds without its sales, or its sales without their cost.
    """
    filters = [
        set(codes)
        for stream in settings.enabled_streams()
        if stream.name in STREAMS and (codes := settings.of_stream(stream.name).filters(stream).get("shop_no"))
    ]
    return sorted(set.intersection(*filters)) if filters else None


@contextmanager
def _session(database: Database) -> Iterator[Cursor]:
    with closing(database), database.transaction(patient=True) as sql:
        sql.execute(f"SET wait_timeout = {_PATIENCE_SECONDS}, net_write_timeout = {_PATIENCE_SECONDS}")
        try:
            yield sql
        except BaseException:
            # Or PyMySQL would later try to read the rest of a stream from the closed connection, and print a traceback.
            if result := sql.connection._result:  # type: ignore[attr-defined]
                result.unbuffered_active = False
            raise
