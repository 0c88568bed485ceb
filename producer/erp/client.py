"""Fetches one page at a time from the ERP, within the budget, retrying what is worth it."""

import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import requests
import structlog
import urllib3
from tenacity import RetryCallState, Retrying, retry_if_exception_type, retry_if_not_exception_type

from core.errors import Failure, Unavailable
from core.mysql.database import Database
from core.runtime.lifecycle import GRACE_SECONDS, Lifecycle
from core.settings.sections import ErpSettings
from core.settings.sources import variable
from core.status import metrics
from core.times import Window
from producer.erp.budget import OwnBudget
from producer.erp.clock import ErpClock
from producer.erp.editions import adapter_for
from producer.erp.fit import MOST_ASKS, Answer, Fit, Question, answer_in
from producer.erp.gateways import Body, Gateway, Request
from producer.erp.refusals import (
    AccountRefused,
    MaybeOutage,
    MaybeRefused,
    NotFound,
    QueryFailed,
    RateLimited,
    Refusal,
    Refused,
    TooEarly,
    UnknownCode,
    UnknownParameter,
)
from producer.erp.replies import PastLimit, parse, read_body
from producer.erp.turns import Turns
from schemas.declaration import Directory, MergeLog, Stream

_ATTEMPTS = 5
_RATE_LIMITED_ATTEMPTS = 10  # over two minutes, so that another program's full minute can pass
_LONGEST_BACKOFF = 30
_CONNECT_SECONDS = 5
_BRIEF_SECONDS = 3
_SUSPECT_SKEW = 240  # seconds, or less where the gateway tolerates less
_NOTABLE_DELAY = 0.25  # seconds; the budget allows for less

log = structlog.get_logger()


@dataclass(frozen=True)
class Query:
    """One way to ask for a stream's orders. It may take several to see them all."""

    stream: Stream
    endpoint: str
    filter: Mapping[str, str]
    archive: bool = False
    parameters: Mapping[str, str] = field(default_factory=dict)  # those of one of the stream's passes
    gateway: str = ""  # if it is not the account's

    @property
    def is_unconfirmed(self) -> bool:
        """Says whether an ERP may refuse this query, though it serves the stream."""
        return self.parameters in self.stream.unconfirmed_passes

    def may_be_skipped_after(self, failure: Failure) -> bool:
        return self.is_unconfirmed and isinstance(failure, Refused) and not isinstance(failure, AccountRefused)

    def codes_of(self, name: str) -> list[str]:
        """Returns the codes of a filter that this query asks for together, under the filter's plural name."""
        plural, _ = self.stream.plural_filters.get(name, ("", 0))
        return self.filter[plural].split(",") if plural in self.filter else []


@dataclass(frozen=True)
class Page:
    records: list[Any]
    total: int | None  # None when the reply has no believable count
    fetched_at: int  # Unix microseconds, by the ERP's clock
    doubt: str = ""  # why it does not fit its question, however often that was asked


class ErpClient:
    def __init__(
        self,
        settings: ErpSettings,
        lifecycle: Lifecycle,
        budget: OwnBudget,
        clock: ErpClock,
        database: Database | None = None,
    ) -> None:
        """Through `database`, it takes turns with the account's other processes."""
        self.clock = clock
        self.calls = 0
        self.accepted = threading.Event()  # the clients of one process may share it
        self._fit = Fit()
        self._settings = settings
        self._lifecycle = lifecycle
        self._adapter = adapter_for(settings)
        self._turns = Turns(settings, lifecycle, database)
        self._budget = budget
        self._session = requests.Session()
        for outcome in ("ok", "rate_limited", "failed"):
            metrics.ERP_CALLS.labels(outcome)  # at 0 from the start, or `rate()` would miss the first

    @property
    def was_accepted(self) -> bool:
        """Says whether the ERP has accepted any call, so that the credentials are right."""
        return self.accepted.is_set()

    def fetch(self, query: Query, window: Window, number: int, size: int, *, retry_failed: bool = True) -> Page:
        """Fetches one page. It raises `Unavailable` once its retries are used up, or a `Failure` if none would help."""
        stream = query.stream
        parameters = {**stream.fixed_parameters, **query.parameters, **query.filter} | _paging(number, size)
        unless = (PastLimit,) if retry_failed else (QueryFailed, MaybeOutage, MaybeRefused)
        bounds = None if stream.number in query.filter else window  # a number overrides the window
        ends = (query.archive and stream.archive_window) or stream.window
        question = Question(stream, query.endpoint, parameters, bounds, _hint(query), self._settings.timeout, ends)
        question = question._replace(gateway=query.gateway, archive=query.archive)
        try:
            return self._fitting_page(question.about(window), self._retrying(*unless))
        except NotFound as error:
            if bounds or (stream.look_up_is_confirmed and isinstance(error, UnknownParameter)):
                raise
            return Page([], 0, int(self.clock.now() * 1e6))
        except Unavailable as error:
            if isinstance(error, TooEarly):
                self.clock.hold_back()
            error.args = (f"{error} It was asked for page {number} of {query.stream.name} in {window}.",)
            raise

    def fetch_list(
        self,
        directory: Directory,
        endpoint: str,
        disabled: int,
        number: int,
        size: int,
        *,
        patient: bool,
        gateway: str = "",
    ) -> Page:
        """Fetches one page of shops or warehouses. Unless `patient`, it tries once, since other calls wait."""
        timeout = self._settings.timeout if patient else min(self._settings.timeout, _BRIEF_SECONDS)
        which = {directory.disabled_filter: str(disabled)} if directory.disabled_filter else {}
        parameters = {**directory.fixed_parameters, **which} | _paging(number, size)
        question = Question(directory, endpoint, parameters, None, "", timeout, gateway=gateway)
        return self._fitting_page(question, self._retrying(PastLimit) if patient else None)

    def fetch_merges(self, stream: Stream, merge_log: MergeLog, window: Window) -> list[Any]:
        """Fetches all entries that the log of merges has in a window."""
        question = Question(stream, merge_log.endpoint, {}, window, "", self._settings.timeout, stream.window)
        question = question._replace(gateway="direct", reply_list=merge_log.reply_list)
        return self._persist(question.about(window), self._retrying(PastLimit))[0].records

    def wait_until(self, second: int) -> None:
        self._lifecycle.sleep(second - self.clock.now())

    def _fitting_page(self, question: Question, retrying: Retrying | None) -> Page:
        """Asks again while the answer does not fit the question. If that stands, the page carries the doubt."""
        shapes = set()
        for asks in range(1, MOST_ASKS + 1):
            answer, fetched_at = self._persist(question, retrying)
            # A reply with no count is believed for being repeated, so never after one that had a count or rows.
            shapes.add((answer.total_count is None, not answer.records))
            if not (doubt := self._fit.doubt(question, answer, asks if len(shapes) == 1 else 1)) or asks == MOST_ASKS:
                break
            if asks == MOST_ASKS - 1 and question.window and self._fit.is_first_bare(question, answer):
                # Two seconds of the day before are likely to be empty, and show whether this account counts those.
                earlier = question.window.start - 86400
                control = question.about(Window(earlier, earlier + 1))
                with suppress(UnknownCode, QueryFailed):
                    self._fit.learn_from(control, self._persist(control, retrying)[0])
            log.debug("Asking the ERP again", reason=doubt)
            if retrying:
                self._lifecycle.sleep(self._settings.retry_wait * asks)
        records, total = answer
        return Page(records, total if total is not None and total >= len(records) else None, fetched_at, doubt)

    def _persist(self, question: Question, retrying: Retrying | None) -> tuple[Answer, int]:
        try:
            return retrying(self._call, question) if retrying else self._call(question)
        except (MaybeRefused, Refused) as error:
            refused = error if isinstance(error, Refused) else Refused(str(error))
            refused.stream = question.source.name
            if not self.was_accepted and (hint := self._settings.edition_hint):
                refused.args = (f"{refused} {hint}",)
            raise refused from None

    def _retrying(self, *unless: type[Unavailable]) -> Retrying:
        return Retrying(
            retry=retry_if_exception_type(Unavailable) & retry_if_not_exception_type(unless),
            stop=lambda state: state.attempt_number >= (_RATE_LIMITED_ATTEMPTS if _ban(state) else _ATTEMPTS),
            wait=self._backoff,
            sleep=self._lifecycle.sleep,
            before_sleep=self._before_retry,
            reraise=True,
        )

    def _backoff(self, state: RetryCallState) -> float:
        doubled = min(self._settings.retry_wait * 2.0 ** (state.attempt_number - 1), _LONGEST_BACKOFF)
        return max(doubled, ban.seconds) if (ban := _ban(state)) else doubled

    def _before_retry(self, state: RetryCallState) -> None:
        reason = str(state.outcome and state.outcome.exception())
        log.warning("Asking the ERP again", reason=reason, in_seconds=round(state.upcoming_sleep, 2))
        if _ban(state):
            self._budget.hold_everyone(state.upcoming_sleep)

    def _call(self, question: Question) -> tuple[Answer, int]:
        self._lifecycle.check(grace=GRACE_SECONDS)
        self._budget.stream = question.source.name
        self._budget.take()
        try:
            answered = self._ask(question)
        except Failure as failure:
            metrics.ERP_CALLS.labels("rate_limited" if isinstance(failure, RateLimited) else "failed").inc()
            raise
        metrics.ERP_CALLS.labels("ok").inc()
        self.accepted.set()
        return answered

    def _ask(self, question: Question) -> tuple[Answer, int]:
        """Makes one call, and returns the answer with the time at which it was fetched."""
        adapter, source, endpoint = self._adapter, question.source, question.endpoint
        name = question.gateway or self._settings.gateway
        gateway, where = adapter.gateways[name], adapter.addresses[name]
        parameters = adapter.parameters(source, question.parameters)
        with self._turn(), metrics.ERP_SECONDS.time():
            self.calls += 1
            sent, stamped_with = time.time(), self.clock.offset  # another thread may correct the clock meanwhile
            date, body = self._post(gateway.request(endpoint, parameters, sent + stamped_with), question.timeout, where)
        offset = self.clock.offset_shown_by(date, sent, time.time())
        result = self._unwrap(gateway, body, where)
        skew = abs(offset - stamped_with)
        if isinstance(result, Refusal):
            text = re.sub("|".join(map(re.escape, adapter.secrets)), "***", result.text)
            failure = replace(result, text=text).to_failure(endpoint, question.hint)
            # A stale timestamp has no known code on the direct gateway, so judge by the clocks.
            if skew > min(_SUSPECT_SKEW, 0.8 * gateway.tolerated_skew) and not isinstance(failure, Unavailable):
                self._set_clock(offset)
                raise Unavailable(f"{failure} Its clock and this machine's disagree.")
            raise failure
        # Our timestamp was accepted, so a `Date` further off than that is some proxy's mistake.
        if skew <= gateway.tolerated_skew + 2:
            self._set_clock(offset)
        records, count = answer_in(result, question, where)
        return Answer(adapter.records(source, records, archive=question.archive), count), int(self.clock.at(sent) * 1e6)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Waits for this call's turn, and afterwards tells the budget how late the call was sent."""
        granted = time.monotonic()
        with self._turns.take():
            delay = time.monotonic() - granted
            yield
        if delay > _NOTABLE_DELAY:
            self._budget.note_delay(delay)

    def _set_clock(self, offset: float) -> None:
        if abs(offset - self.clock.offset) > 5:
            log.warning("Going by the ERP's clock, which differs from ours", seconds_ahead=round(offset))
        self.clock.offset = offset

    def _post(self, request: Request, timeout: float, where: str) -> tuple[str, bytes]:
        """Returns the reply's `Date` and body."""
        deadline = time.monotonic() + timeout
        try:
            with self._session.post(
                request.url,
                params=request.query,
                data=request.form if request.json is None else request.json.encode(),
                headers={} if request.json is None else {"Content-Type": "application/json; charset=utf-8"},
                timeout=(min(_CONNECT_SECONDS, timeout), timeout),
                allow_redirects=False,
                stream=True,
            ) as response:
                _check_status(response, where)
                return response.headers.get("Date", ""), read_body(response, self._settings.max_reply_mb, deadline)
        except (OSError, urllib3.exceptions.HTTPError) as error:
            kind = MaybeOutage if isinstance(error, requests.ConnectionError) else QueryFailed
            raise kind(f"{where} did not answer: {_cause(error)}.") from None

    def _unwrap(self, gateway: Gateway, content: bytes, where: str) -> Body | Refusal:
        try:
            body = parse(content, self._settings.max_reply_mb)
        except ValueError:
            raise QueryFailed(f"{where} sent a reply that is not JSON.") from None
        result = gateway.unwrap(body) if isinstance(body, dict) else None
        if result is None:
            advice = self._settings.edition_hint or "Check WDTSYNC_ERP_GATEWAY and WDTSYNC_ERP_EDITION."
            raise QueryFailed(f"{where} sent a reply with no result code. {advice}")
        return result


def _check_status(response: requests.Response, where: str) -> None:
    status = response.status_code
    if status == 429:
        wait = response.headers.get("Retry-After", "")
        raise RateLimited(f"{where} answered HTTP 429.", int(wait[:5]) if wait.isdecimal() else 0)
    if status >= 500 or status == 408:
        raise (QueryFailed if status in (500, 504) else MaybeOutage)(f"{where} answered HTTP {status}.")
    if status != 200:
        kind = MaybeRefused if status < 400 else Refused  # a load balancer redirects during maintenance
        raise kind(f"{where} answered HTTP {status}. Check the URL and WDTSYNC_ERP_GATEWAY.")


def _paging(number: int, size: int) -> dict[str, str]:
    return {"page_no": str(number), "page_size": str(size)}


def _hint(query: Query) -> str:
    if query.archive:
        return "If the account is not granted the archive, add --no-archive."
    singular = {plural: name for name, (plural, _) in query.stream.plural_filters.items()}
    for sent_as, code in query.filter.items():
        name = singular.get(sent_as, sent_as)
        source = f", from {variable(query.stream.name, name)}" if name in query.stream.filters else ""
        return f"The query was for {code!r}{source}."
    return query.stream.unfiltered_hint


def _ban(state: RetryCallState) -> RateLimited | None:
    error = state.outcome.exception() if state.outcome else None
    return error if isinstance(error, RateLimited) else None


def _cause(error: BaseException) -> str:
    """Returns the innermost cause. The outer ones quote the URL, with its keys and signature."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return (isinstance(error, OSError) and error.strerror) or type(error).__name__
