"""Judges whether a reply that says "success" answers the question that was asked."""

import time
from collections.abc import Hashable
from typing import Any, NamedTuple

from core.settings.sources import variable
from core.times import Window, to_text
from producer.cleaning.values import lines_in, list_lacking_lines, value_in
from producer.erp.gateways import Body
from producer.erp.refusals import MaybeRefused, QueryFailed
from schemas.declaration import Declaration, Stream

MOST_ASKS = 3
_LONGEST_COUNT = 18
_LEEWAY = 86400  # for clocks that differ, and for times that the ERP sets a little apart


class Question(NamedTuple):
    source: Declaration
    endpoint: str
    parameters: dict[str, str]
    window: Window | None  # None for a list, or a look-up by number
    hint: str
    timeout: float
    window_parameters: tuple[str, ...] = ()  # the names under which its two ends are sent
    gateway: str = ""  # if it is not the account's
    archive: bool = False
    reply_list: str = ""  # if it is not the source's

    def about(self, window: Window) -> "Question":
        """Returns the same question with this window's times among its parameters."""
        times = zip(self.window_parameters, map(to_text, (window.start, window.end)), strict=True)
        return self._replace(parameters=self.parameters | dict(times))


class Answer(NamedTuple):
    records: list[Any]
    total_count: int | None  # as the ERP gave it


def answer_in(result: Body, question: Question, sender: str) -> Answer:
    """Raises for a shape that we do not know, which must not pass for an empty page."""
    source, name = question.source, question.reply_list or question.source.reply_list
    records = result.get(name)
    if not isinstance(records, list | None):
        raise QueryFailed(f"{sender} sent a `{name}` that is not a list.")
    count = str(result.get("total_count"))
    total = int(count) if count.isascii() and count.isdecimal() and len(count) <= _LONGEST_COUNT else None
    if not records and (other := next((key for key in result if _may_hold_rows(result[key], total)), None)):
        raise MaybeRefused(f"{sender} sent `{other[:64]}` and no `{name}`. Check {variable(source.name, 'endpoint')}.")
    return Answer(records or [], total)


def _may_hold_rows(value: Any, total: int | None) -> bool:
    if isinstance(value, dict):
        return any(_may_hold_rows(item, total) for item in value.values()) or (bool(value) and total is None)
    return bool(value) if isinstance(value, list) else isinstance(value, str) and value.startswith(('{"', "[{", "<"))


class Fit:
    """Remembers this account's habits: some never count an empty window, and some leave out an empty list."""

    def __init__(self) -> None:
        self._counted: dict[Hashable, bool] = {}
        self._omitting: set[str] = set()  # the endpoints whose lists of lines stayed unreadable

    def doubt(self, question: Question, answer: Answer, asks: int) -> str:
        """Says what is wrong with the answer, or nothing. `asks` is how often an answer of this shape has come."""
        records, count = answer
        is_look_up = isinstance(question.source, Stream) and question.window is None
        if count and (count < len(records) or (is_look_up and not records)):
            return f"The ERP counted {count:,} and sent {len(records):,}."
        if isinstance(stream := question.source, Stream):
            if misfit := _misfit(stream, question, records) or self._unreadable_list(stream, question, records, asks):
                return misfit
        elif records:
            return ""  # not every release counts shops
        return "" if self._counts_as_usual(question, answer, asks) else "The ERP's reply had no total_count."

    def is_first_bare(self, question: Question, answer: Answer) -> bool:
        """Says whether a window came with neither count nor rows, before we know how this account answers."""
        is_bare = not answer.records and answer.total_count is None
        return is_bare and question.window is not None and _case(question, answer) not in self._counted

    def learn_from(self, question: Question, answer: Answer) -> None:
        if answer.total_count is not None:
            self._counted[_case(question, answer)] = True

    def _unreadable_list(self, stream: Stream, question: Question, records: list[Any], asks: int) -> str:
        """Doubts an unreadable list that no count in its header speaks for or against, unless it keeps coming."""
        if question.endpoint in self._omitting:
            return ""
        rows = (record for record in records if isinstance(record, dict))
        unreadable = (one.name for row in rows for one in stream.lines if lines_in(row, stream, one)[1] is None)
        if not (name := next(unreadable, None)):
            return ""
        if asks < MOST_ASKS:
            return f"The ERP sent a document without a readable `{name}`."
        self._omitting.add(question.endpoint)
        return ""

    def _counts_as_usual(self, question: Question, answer: Answer, asks: int) -> bool:
        if question.parameters["page_no"] != "0":
            return True
        self.learn_from(question, answer)
        if answer.total_count is not None:
            return True
        case = _case(question, answer)
        if asks < (MOST_ASKS - 1 if case in self._counted else MOST_ASKS):
            return False
        return not self._counted.setdefault(case, False)


def _case(question: Question, answer: Answer) -> Hashable:
    return question.endpoint, question.window is None, not answer.records


def _possible_changes(stream: Stream, window: Window) -> Window | None:
    """Returns when a document of this window can have been changed last, or None if that may be any time."""
    if stream.window_is_on_time:
        return window
    # Being shipped or settled is itself a change, so the last one lies between that and now.
    return Window(window.start - _LEEWAY, max(window.end, int(time.time())) + _LEEWAY) if stream.business_date else None


def _misfit(stream: Stream, question: Question, records: list[Any]) -> str:
    columns = stream.header_columns
    wanted = question.parameters.get(stream.number) if stream.look_up_is_confirmed else None
    window = question.window and _possible_changes(stream, question.window)
    start, end = (to_text(window.start), to_text(window.end)) if window else ("", "~")
    for record in records:
        if not isinstance(record, dict):
            continue  # it becomes a dead letter
        number = value_in(record, stream.number, columns) or "an order with no number"
        if (modified := value_in(record, stream.time, columns)) and not start <= modified <= end:
            return f"The ERP sent {number}, modified at {modified}, which is outside the window."
        if wanted and number.casefold() != wanted.casefold():
            return f"The ERP sent {number} when it was asked for {wanted}."
        if lacking := list_lacking_lines(record, stream):
            return f"The ERP sent {number} without a readable `{lacking}`."
    return ""
