"""Closes a period: counts, reads one snapshot into a workbook, puts the file in place, and records the close."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from xlsxwriter.exceptions import FileCreateError

from core.errors import Failure, SettingsError
from core.finance import closes, figures
from core.finance.books import Books, open_books, shops_in_common
from core.finance.changes import Change
from core.finance.closes import Close
from core.finance.exceptions import CHECKS, Finding
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.runtime.lifecycle import Lifecycle
from core.settings.sources import own_variable, variable
from core.state.snapshots import StockAtDayEnd, stock_by_warehouse
from core.times import Window
from ops.close import tables
from ops.close.counts import count_all, not_counted_in_a_preview
from ops.close.labels import FIGURES
from ops.close.language import Language
from ops.close.outcome import Changes, Outcome
from ops.close.period import day_of, title
from ops.close.reasons import Reason, reason
from ops.close.settings import CloseSettings
from ops.close.sheets import EXCEL_ROWS, NOT_SYNCED, Book, Table, Written
from ops.close.summary import Summary
from ops.close.verdict import Judge, Verdict
from ops.reporting.terminal import working
from schemas.streams.stock import STOCK

_CHANGES_IN_JSON = 100


class Request(NamedTuple):
    period: Window
    path: Path
    language: Language
    against: int | None  # the number of an earlier close; by default the last
    calls: int
    archive: bool
    most_rows: int = EXCEL_ROWS
    preview: bool = False  # it makes no ERP call, and is not recorded


def close_period(settings: CloseSettings, lifecycle: Lifecycle, request: Request) -> Outcome:
    period, needed = request.period, [settings.edition.streams[name] for name in figures.STREAMS]
    synced = _prepare(settings, request)
    counted = [stream for stream in needed if stream.name in synced]
    if request.preview:
        counts = not_counted_in_a_preview(counted)
    else:
        with working("Comparing counts with the ERP"):
            counts = count_all(lifecycle, counted, period, calls=request.calls, archive=request.archive)
    shops = shops_in_common(settings)
    with (
        nullcontext() if request.preview else working("Writing the workbook"),
        open_books(settings.mysql, period, synced, shops, preview=request.preview) as books,
    ):
        last_midnight = day_of(period.end + 1 - 86400)
        stock = stock_by_warehouse(books.database, books.sql, last_midnight) if STOCK.name in synced else None
        notes = [*_stock_notes(stock), *([] if shops is None else [reason("some_shops", None, shops=", ".join(shops))])]
        verdict = Judge(settings, books.database, books.sql, period, request.archive).verdict(
            needed, synced, counts, notes
        )
        with replacing(request) as book:
            outcome = _Writer(book, books, lifecycle).write(request, verdict, stock)
        # Only now, since the next close would pass over changes that nobody was shown.
        if not request.preview:
            books.record(complete=verdict.complete)
    return outcome


def _prepare(settings: CloseSettings, request: Request) -> list[str]:
    """Returns the streams that are on. It also fails early on what would fail after the counts."""
    with closing(Database(settings.mysql)) as database:
        require_current(database)
        with database.transaction() as sql:
            earlier = len(closes.of_period(database, sql, request.period))
            sql.execute(f"SELECT stream FROM {database.table('sync_stream')} WHERE enabled")
            enabled = {name for (name,) in sql.fetchall()}
        synced = [name for name in (*figures.STREAMS, STOCK.name) if name in enabled and not settings.turns_off(name)]
        require_current(database, [settings.edition.streams[name] for name in synced])
    if request.against and request.against > earlier:
        raise SettingsError(f"--against: this period has no close {request.against}. It has had {earlier} so far.")
    return synced


def _stock_notes(stock: StockAtDayEnd | None) -> list[Reason]:
    if not stock:
        return [reason("stock_not_synced", STOCK.name, switch=own_variable(variable(STOCK.name, "enabled")))]
    if stock.state == "taken" and any(one.stock_value is None for one in stock.warehouses):
        return [reason("stock_without_cost", STOCK.name)]
    kind = {"pending": "snapshot_pending", "missed": "snapshot_missed", "unknown": "no_snapshot"}.get(stock.state)
    return [reason(kind, STOCK.name, day=stock.day)] if kind else []


@contextmanager
def replacing(request: Request) -> Iterator[Book]:
    """Yields a workbook that takes the file's place whole, or not at all."""
    try:
        with tempfile.TemporaryDirectory(prefix=".wdtsync-close-", dir=request.path.parent) as scratch:
            draft = Path(scratch, "draft")
            book = Book(draft, Path(scratch), request.language, most_rows=request.most_rows)
            yield book
            book.close()
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.replace(request.path)
    except (OSError, FileCreateError) as error:
        raise Failure(f"Cannot write {request.path}: {error}. The close was not recorded.") from None


class _Writer:
    def __init__(self, book: Book, books: Books, lifecycle: Lifecycle) -> None:
        self._book = book
        self._books = books
        self._lifecycle = lifecycle
        self._written: list[Written] = []

    def write(self, request: Request, verdict: Verdict, stock: StockAtDayEnd | None) -> Outcome:
        books, period, summary = self._books, request.period, Summary(self._book)
        days = tables.sum_days(books.by_shop_and_day(), books.totals, *verdict.days)
        self._book.caption = tables.caption(title(period), complete=verdict.complete)
        self._add(tables.by_shop(books.by_shop_and_day()))
        by_day = self._add(tables.by_day(days))
        self._add(tables.by_shop_and_day(books.by_shop_and_day()))
        self._add(tables.by_sku(books.by_sku()))
        self._add(tables.stock(stock, next(iter(_stock_notes(stock)), None)))
        exceptions = self._exceptions([one.stream.name for one in verdict.evidence if one.synced])
        changes = self._changes(books.earlier[(request.against or 0) - 1]) if books.earlier else None
        outcome = Outcome(
            path=request.path,
            number=None if request.preview else len(books.earlier) + 1,
            verdict=verdict,
            totals=books.totals,
            shop_days=[*books.by_shop_and_day()],
            documents=books.documents,
            stock=stock,
            exceptions=exceptions,
            earlier=books.earlier,
            changes=changes,
            tables=self._written,
        )
        summary.write(outcome, by_day, days)
        return outcome

    def _exceptions(self, synced: Sequence[str]) -> dict[str, int | None]:
        counts = {kind: 0 for kind, check in CHECKS.items() if set(check.needs) <= set(synced)}

        def found() -> Iterator[tuple[str, Finding]]:
            for kind in counts:
                for finding in self._books.exceptions(kind) or ():
                    counts[kind] += 1
                    yield kind, finding

        self._add(tables.exceptions(found(), [kind for kind in CHECKS if kind not in counts]))
        return {kind: counts.get(kind) for kind in CHECKS}

    def _changes(self, since: Close) -> Changes:
        first: list[Change] = []

        def changed() -> Iterator[Change]:
            for change in self._books.changes(since):
                if len(first) < _CHANGES_IN_JSON:
                    first.append(change)
                yield change

        difference = self._books.difference(since)
        written = self._add(tables.changes(since, difference, changed()))
        # What the sheet's own rows add up to, so that the comparison with the difference can fail.
        totals = zip(FIGURES, written.sums[-len(FIGURES) :], tables.cells(difference), strict=True)
        sums = {name: None if NOT_SYNCED in (total, of_totals) else Decimal(total) for name, total, of_totals in totals}
        return Changes(since, difference, written.rows, sums, first)

    def _add(self, table: Table) -> Written:
        self._lifecycle.check()
        self._written.append(self._book.add(table))
        return self._written[-1]
