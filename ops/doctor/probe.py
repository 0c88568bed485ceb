"""Finds out with a few read-only calls how this account's ERP behaves: `wdtsync doctor --probe`.

The report is meant to be sent to other people, so it is built from fixed words and field names, never from values.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from itertools import pairwise
from typing import Any

from core.errors import Failure, Unavailable
from core.runtime.lifecycle import Lifecycle
from core.settings.sections import PollerSettings
from core.times import Window
from ops.doctor.coverage import Coverage
from ops.doctor.erp import impatient_client
from ops.doctor.sample import CouldNotTell, Sample
from ops.reporting.terminal import say, working
from producer.cleaning.cleaner import Cleaner
from producer.erp.client import Page
from producer.windows.reader import queries_for
from schemas.declaration import Lines

_FIELD_NAME = re.compile(r"[A-Za-z_]{2}[A-Za-z_]*\d{0,2}[A-Za-z_]*", re.ASCII)


def probe(settings: PollerSettings, lifecycle: Lifecycle) -> None:
    erp = impatient_client(settings, lifecycle)
    account = f"{settings.edition.title} edition, {settings.erp.gateway} gateway"
    say(f"wdtsync {version('wdtsync')}, {account}. This report holds no order data.", "bold")
    failures = []
    for stream in settings.enabled_streams():
        queries = queries_for(stream, settings, archive=False)
        passes = [query for query in queries if query.filter == queries[0].filter]
        say(f"{stream.name} ({queries[0].endpoint})", "bold")
        try:
            with working(f"Probing {stream.name}"):
                answers = list(_answers(Sample(erp, passes, Cleaner(stream, settings.erp.sid, settings.privacy))))
        except Failure as failure:
            failures.append(failure)
            answers = [("endpoint", "gave no page; `wdtsync doctor` says why")]
        for question, answer in answers:
            say(f"  {question:26}{answer}", "bold yellow" if answer.startswith("RISK") else "")
    say(f"Date header: {'yes' if erp.clock.has_seen_a_date else 'no'}. Calls made: {erp.calls}.")
    if failures:
        raise failures[0]


def _answers(sample: Sample) -> Iterator[tuple[str, str]]:
    questions = [*_Replies(sample).questions()]
    if sample.stream.optional:  # the vendor documents which orders and transfers a window has
        questions += Coverage(sample).questions()
    for question, ask in questions:
        try:
            yield question, ask()
        except CouldNotTell as reason:
            yield question, f"could not tell: {reason}"
        except Unavailable:
            yield question, "could not tell: the ERP was busy or away"
        except Failure:
            yield question, "refused"


class _Replies:
    """Finds out how the ERP pages, sorts and counts, from the pass that has the most records."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._erp, self._stream, self._cleaner = sample, sample.erp, sample.stream, sample.cleaner
        self._query, self._window, self._records = sample.fullest.query, sample.fullest.window, sample.fullest.records

    def questions(self) -> Iterator[tuple[str, Callable[[], str]]]:
        yield "longest window", lambda: f"{self._sample.span} s accepted"
        yield "sort order", self._sort_order
        yield "page cap", self._page_cap
        yield "equal bounds", self._equal_bounds
        yield "total_count", self._total_count
        if self._stream.number:
            yield "look-up by number", self._look_up
        yield "unknown header fields", lambda: self._unknown(self._records, self._stream.header_columns)
        for position, lines in enumerate(self._stream.lines, start=1):
            which = f" {position}" if position > 1 else ""
            yield f"line keys{which}", partial(self._line_keys, lines)
            yield f"unknown line fields{which}", partial(self._unknown, self._lines(lines), lines.columns)

    def _sort_order(self) -> str:
        if len(self._records) < 5:
            raise CouldNotTell("too few records")
        fitting = []
        for name in (self._stream.key, self._stream.time, "created"):
            values = [self._cleaner.peek(record, name) for record in self._records]
            if None not in values and len(set(values)) > 1:
                fitting += [f"{name} ascending"] * all(a <= b for a, b in pairwise(values))
                fitting += [f"{name} descending"] * all(a >= b for a, b in pairwise(values))
        return " or ".join(fitting) or "not by id, modified or created"

    def _page_cap(self) -> str:
        size, served = self._sample.size, len(self._sample.fullest.page.records)
        if self._sample.refused_size:
            too_large = "; lower the stream's PAGE_SIZE setting" if size < self._stream.page_size else ""
            return f"{self._sample.refused_size} refused, {size} accepted{too_large}"
        if served == size:
            return f"{served} served"
        if self._sample.fullest.count > served:
            return f"{size} silently shortened to {served}"
        raise CouldNotTell(f"{size} is accepted, but there are too few records to see whether it is shortened")

    def _equal_bounds(self) -> str:
        date = self._stream.counted_by
        field = date.field if date and date.parameters == self._query.parameters else self._stream.time
        modified = next(filter(None, (self._sample.second(record, field) for record in self._records)), None)
        second = modified or self._window.end
        page = self._erp.fetch(self._query, Window(second, second), 0, 1)
        if not modified:
            return "accepted"
        return "accepted, and that second is included" if page.records else "accepted, but nothing came back"

    def _total_count(self) -> str:
        def counted(page: Page) -> str:
            return "absent or 0" if page.total is None else "present"

        if len(self._records) < 3:
            raise CouldNotTell("too few records")
        first, middle = (self._erp.fetch(self._query, self._window, number, 1) for number in (0, 1))
        last = self._erp.fetch(self._query, self._window, (first.total or len(self._records)) - 1, 1)
        moved = "" if last.records else " (the window shrank meanwhile)"
        return f"first page {counted(first)}, middle page {counted(middle)}, last page {counted(last)}{moved}"

    def _look_up(self) -> str:
        if not self._records:
            raise CouldNotTell("too few records")
        found = self._sample.look_up(self._query.parameters, self._records[0])
        return "overrides the window" if found else "is ignored, or bound by the window"

    def _line_keys(self, declared: Lines) -> str:
        if not (lines := self._lines(declared)):
            raise CouldNotTell("too few records")
        key = declared.key
        keys = [str(line[key]) for line in lines if line.get(key) not in (None, "", 0, "0")]
        spread = "no line" if not keys else "every line" if len(keys) == len(lines) else "some lines"
        unique = "" if not keys else ", unique" if len(set(keys)) == len(keys) else ", with repeats"
        parent = "every" if all(self._stream.key in line for line in lines) else "not every"
        return f"{key} on {spread}{unique}; {self._stream.key} on {parent} line"

    def _lines(self, declared: Lines) -> list[dict[str, Any]]:
        lists = [record.get(declared.name) for record in self._records]
        return [line for lines in lists if isinstance(lines, list) for line in lines if isinstance(line, dict)]

    def _unknown(self, rows: list[dict[str, Any]], known: dict[str, str]) -> str:
        if not rows:
            raise CouldNotTell("too few records")
        names = {name for row in rows for name in row} - known.keys() - {lines.name for lines in self._stream.lines}
        # A key that is no plain name may be data.
        plain = sorted(name for name in names if len(name) <= 64 and _FIELD_NAME.fullmatch(name))
        others = [f"{len(names) - len(plain)} with unusual names"] if len(plain) < len(names) else []
        return ", ".join(plain + others) or "none"
