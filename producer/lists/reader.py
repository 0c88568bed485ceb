"""Reads all shops or all warehouses: at the start, on a slow schedule, and when an order names a new one."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

import structlog

from core.errors import Failure, Unavailable
from core.model.listings import Listing
from core.settings.sources import variable
from core.state import directories
from core.status import metrics
from producer.cleaning.cleaner import ListingCleaner
from producer.connections import Connections
from producer.erp.refusals import AccountRefused, Refused
from producer.windows.reader import endpoint_of
from schemas.declaration import Directory

# Polls between two looks for placeholders, so that a run of unknown codes cannot use up the call budget.
_POLLS_BETWEEN_LOOKS = 3
_PASSES = 3
_LOWEST_CAP = 30  # an ERP may serve smaller pages than we ask for, but not smaller than this

log = structlog.get_logger()


class DirectoryReader:
    def __init__(self, connections: Connections, directory: Directory) -> None:
        self.stream = directory.name
        self._connections = connections
        self._directory = directory
        self._settings = connections.settings.of_directory(directory.name)
        self._cleaner = ListingCleaner(directory, connections.settings.erp.sid)
        self._look_seconds = _POLLS_BETWEEN_LOOKS * max(connections.settings.poll.interval, 1)
        self._read_at = 0.0  # when the schedule next wants it, on the monotonic clock
        self._asked_about: set[str] = set()
        self._failures = 0
        self._unreported: Failure | None = None

    def take_over(self) -> float:
        """Makes the list due at once, ahead of any order."""
        self._read_at = 0
        return 0

    def take_turn(self) -> float:
        """Reads if there is a reason to, and returns when to look again, by the ERP's clock."""
        self.report_failure()
        placeholders = self._asked_about
        with suppress(Unavailable), self._connections.database.transaction() as sql:
            placeholders = set(directories.placeholders(self._connections.database, sql, self._directory))
        # A code that the ERP never lists prompts one read, not one for every look.
        if time.monotonic() >= self._read_at or placeholders - self._asked_about:
            self._failures = 0 if self.read_or_warn() else min(self._failures + 1, 30)
            backoff = self._look_seconds * 2 ** (self._failures - 1) if self._failures else self._settings.interval
            self._read_at = time.monotonic() + min(backoff, self._settings.interval)
        self._asked_about = placeholders
        return self._connections.erp.clock.now() + min(self._look_seconds, max(self._read_at - time.monotonic(), 1))

    def read_or_warn(self) -> bool:
        """Reads the list with one quick try for each call, and returns whether that worked.

        Orders are read in the same thread. They must not wait for retries, nor fail if the account lacks this endpoint.
        """
        try:
            listings = self._fetch(patient=False)
        except AccountRefused:
            raise
        except Failure as failure:
            self._unreported = failure
            # Until some call is accepted, the cause of a refusal may be the credentials.
            if self._connections.erp.was_accepted or not isinstance(failure, Refused):
                self.report_failure()
            return False
        self._publish(listings)
        return True

    def report_failure(self) -> None:
        """Logs the last failure, unless it has been logged already."""
        failure, self._unreported = self._unreported, None
        if not failure:
            return
        advice = {}
        if isinstance(failure, Unavailable):
            advice["remedy"] = f"`poller --window --stream {self.stream}` waits longer for them."
        elif self._connections.erp.was_accepted:
            advice["remedy"] = f"If the account is not granted them, set {variable(self.stream, 'enabled')}=false."
        log.warning(f"Could not read the {self.stream}; orders go on", reason=str(failure), **advice)

    def read(self) -> None:
        """Reads the list with the usual retries, and raises if that fails."""
        self._publish(self._fetch(patient=True))

    def _publish(self, listings: list[Listing]) -> None:
        checkpoint = self._connections.checkpoint(self.stream)
        checkpoint.publish((listing.number, listing.encode()) for listing in listings)
        checkpoint.commit()
        metrics.PUBLISHED.labels(self.stream, "live").inc(len(listings))
        log.info("Published the whole list", stream=self.stream, rows=len(listings))
        if unfit := self._cleaner.take_unfit():
            log.warning("Left out values that do not fit their column", stream=self.stream, fields=unfit)

    def _fetch(self, *, patient: bool) -> list[Listing]:
        # The ERP may leave out disabled ones unless asked, and old orders refer to them.
        kinds = (0, 1) if self._directory.disabled_filter else (0,)
        listings = [listing for disabled in kinds for listing in self._rows(disabled=disabled, patient=patient)]
        return list({listing.number: listing for listing in listings}.values())

    def _rows(self, *, disabled: int, patient: bool) -> Iterator[Listing]:
        """Yields the rows of every page. The sort order is unknown, so a pass that finds too few rows is repeated."""
        connections, directory = self._connections, self._directory
        endpoint, gateway = endpoint_of(connections.settings, directory), connections.settings.gateway_of(directory)
        size = self._settings.page_size or directory.page_size
        found: set[object] = set()
        for _ in range(_PASSES):
            total, in_pass = None, set[object]()
            for number in count():
                page = connections.erp.fetch_list(
                    directory, endpoint, disabled, number, size, patient=patient, gateway=gateway
                )
                if page.doubt and not page.records:
                    raise Unavailable(page.doubt)
                total = page.total if number == 0 else total
                before = len(in_pass)
                for record in page.records:
                    listing = self._cleaner.clean(record, page.fetched_at, disabled)
                    in_pass.add(listing.number if listing else repr(record))
                    if listing:
                        yield listing
                last = len(page.records) < min(size, _LOWEST_CAP) or len(in_pass) == before
                if last or (len(in_pass) == total and len(page.records) < size):  # a full page may not be the last
                    break
            found |= in_pass
            if len(found) >= (total or 0):
                return
        log.warning("The ERP counts more rows than it sent", stream=self.stream, counted=total, sent=len(found))
