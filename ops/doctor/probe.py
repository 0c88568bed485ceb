"""Finds out with a few read-only calls how this account's ERP behaves: `wdtsync doctor --probe`.

The report is meant to be sent to other people, so it is built from fixed words and field names, never from values.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.metadata import version
from itertools import pairwise
from typing import Any

from core.errors import Failure, Unavailable
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import PollerSettings
from core.times import Window, to_second
from ops.doctor.erp import impatient_client
from ops.reporting.terminal import say, working
from producer.cleaning.cleaner import Cleaner
from producer.erp.client import ErpClient, Page, Query
from producer.erp.refusals import PageTooLarge, WindowTooLong
from producer.windows.reader import queries_for

_SIZES = (100, 40, 30)
# How long ago each window that is tried ends. A recent one loses rows to edits between our calls.
_AGES = (3600, 7200, 60, 12 * 3600, 24 * 3600)
_TOO_FEW_RECORDS = "not settled: too few records"
_FIELD_NAME = re.compile(r"[A-Za-z_]{2}[A-Za-z_]*\d{0,2}[A-Za-z_]*", re.ASCII)


def probe(settings: PollerSettings, lifecycle: Lifecycle) -> None:
    erp = impatient_client(settings, lifecycle)
    say(f"wdtsync {version('wdtsync')}, {settings.erp.gateway} gateway. This report holds no order data.", "bold")
    failures = []
    for stream in settings.enabled_streams():
        query = queries_for(stream, settings, archive=False)[0]
        say(f"{stream.name} ({query.endpoint})", "bold")
        try:
            with working(f"Probing {stream.name}"):
                answers = list(_Probe(erp, query, settings).answers())
        except Failure as failure:
            failures.append(failure)
            answers = [("endpoint", "gave no page; `wdtsync doctor` says why")]
        for question, answer in answers:
            say(f"  {question:24}{answer}")
    say(f"Date header: {'yes' if erp.clock.has_seen_a_date else 'no'}. Calls made: {erp.calls}.")
    if failures:
        raise failures[0]


class _Probe:
    def __init__(self, erp: ErpClient, query: Query, settings: PollerSettings) -> None:
        self._erp, self._query, self._stream = erp, query, query.stream
        self._cleaner = Cleaner(query.stream, settings.erp.sid, settings.privacy)
        self._size, self._span = _SIZES[0], query.stream.longest_window
        self._window, self._page = self._fullest_window()
        self._records = [record for record in self._page.records if isinstance(record, dict)]

    def answers(self) -> Iterator[tuple[str, str]]:
        questions: dict[str, Callable[[], str]] = {
            "longest window": lambda: f"{self._span} s accepted",
            "sort order": self._sort_order,
            "page cap": self._page_cap,
            "equal bounds": self._equal_bounds,
            "total_count": self._total_count,
            "look-up by number": self._look_up,
            "line keys": self._line_keys,
            "unknown header fields": lambda: self._unknown(self._records, self._stream.header_columns),
            "unknown line fields": lambda: self._unknown(
                self._lines(), self._stream.line_columns if self._stream.lines else {}
            ),
        }
        for question, ask in questions.items():
            try:
                yield question, ask()
            except Unavailable:
                yield question, "not settled: the ERP was busy or away"
            except Failure:
                yield question, "refused"

    def _fullest_window(self) -> tuple[Window, Page]:
        tried = []
        for age in _AGES if self._span <= 86400 else [60]:
            tried.append(self._first_page(int(self._erp.clock.now()) - age))
            if (tried[-1][1].total or 0) > _SIZES[0]:
                break
        return max(tried, key=lambda one: one[1].total or len(one[1].records))

    def _first_page(self, end: int) -> tuple[Window, Page]:
        while True:
            window = Window(end - self._span + 1, end)
            try:
                return window, self._erp.fetch(self._query, window, 0, self._size)
            except PageTooLarge:
                if self._size == _SIZES[-1]:
                    raise
                self._size = _SIZES[_SIZES.index(self._size) + 1]
            except WindowTooLong:
                if self._span < 60:
                    raise
                self._span //= 2

    def _sort_order(self) -> str:
        if len(self._records) < 5:
            return _TOO_FEW_RECORDS
        fitting = []
        for name in (self._stream.key, self._stream.time, "created"):
            values = [self._cleaner.peek(record, name) for record in self._records]
            if None not in values and len(set(values)) > 1:
                fitting += [f"{name} ascending"] * all(a <= b for a, b in pairwise(values))
                fitting += [f"{name} descending"] * all(a >= b for a, b in pairwise(values))
        return " or ".join(fitting) or "not by id, modified or created"

    def _page_cap(self) -> str:
        served = len(self._page.records)
        if self._size < _SIZES[0]:
            return f"{_SIZES[_SIZES.index(self._size) - 1]} refused, {self._size} accepted"
        if served == self._size:
            return f"{served} served"
        if (self._page.total or 0) > served:
            return f"{self._size} silently shortened to {served}"
        return f"{self._size} accepted; too few records to see whether it is shortened"

    def _equal_bounds(self) -> str:
        modified = next(filter(None, (self._cleaner.peek(record, self._stream.time) for record in self._records)), None)
        second = to_second(modified) if modified else self._window.end
        page = self._erp.fetch(self._query, Window(second, second), 0, 1)
        if not modified:
            return "accepted"
        return "accepted, and that second is included" if page.records else "accepted, but nothing came back"

    def _total_count(self) -> str:
        def counted(page: Page) -> str:
            return "absent or 0" if page.total is None else "present"

        if len(self._records) < 3:
            return _TOO_FEW_RECORDS
        first, middle = (self._erp.fetch(self._query, self._window, number, 1) for number in (0, 1))
        last = self._erp.fetch(self._query, self._window, (first.total or len(self._records)) - 1, 1)
        moved = "" if last.records else " (the window shrank meanwhile)"
        return f"first page {counted(first)}, middle page {counted(middle)}, last page {counted(last)}{moved}"

    def _look_up(self) -> str:
        field = self._stream.number
        if not (number := next(filter(None, (self._cleaner.peek(record, field) for record in self._records)), None)):
            return _TOO_FEW_RECORDS
        elsewhere = Window(self._window.start - 120, self._window.start - 60)
        page = self._erp.fetch(replace(self._query, filter={field: number}), elsewhere, 0, 1)
        found = any(self._cleaner.peek(record, field) == number for record in page.records)
        return "overrides the window" if found else "is bound by the window"

    def _line_keys(self) -> str:
        if not (lines := self._lines()):
            return _TOO_FEW_RECORDS
        key = self._stream.lines[0].key
        keys = [str(line[key]) for line in lines if line.get(key) not in (None, "", 0, "0")]
        spread = "no line" if not keys else "every line" if len(keys) == len(lines) else "some lines"
        unique = "" if not keys else ", unique" if len(set(keys)) == len(keys) else ", with repeats"
        parent = "every" if all(self._stream.key in line for line in lines) else "not every"
        return f"{key} on {spread}{unique}; {self._stream.key} on {parent} line"

    def _lines(self) -> list[dict[str, Any]]:
        lists = [record.get(self._stream.line_list) for record in self._records]
        return [line for lines in lists if isinstance(lines, list) for line in lines if isinstance(line, dict)]

    def _unknown(self, rows: list[dict[str, Any]], known: dict[str, str]) -> str:
        if not rows:
            return _TOO_FEW_RECORDS
        names = {name for row in rows for name in row} - known.keys() - {lines.name for lines in self._stream.lines}
        # A key that is no plain name may be data.
        plain = sorted(name for name in names if len(name) <= 64 and _FIELD_NAME.fullmatch(name))
        others = [f"{len(names) - len(plain)} with unusual names"] if len(plain) < len(names) else []
        return ", ".join(plain + others) or "none"
