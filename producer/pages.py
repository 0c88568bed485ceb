"""One query's pages as the proof needs them, whichever way this ERP counts and caps them."""

import json
from collections import Counter
from collections.abc import Hashable

import structlog

from core.errors import Unavailable
from core.times import Window, to_second
from producer.cleaning import Cleaner
from producer.erp.client import ErpClient, Page, Query
from producer.erp.refusals import PageTooLarge
from producer.proof import Opening, Sighting

# Page caps of older ERP releases, largest first.
_OLDER_CAPS = (40, 30)

log = structlog.get_logger()


class ErpPages:
    def __init__(self, erp: ErpClient, query: Query, cleaner: Cleaner, size: int) -> None:
        self._erp = erp
        self.query = query
        self._cleaner = cleaner
        self._size = self._usual_size = size

    def open(self, window: Window) -> Opening:
        page = self._first_page(window)
        total = page.total
        if total is None and len(page.records) < min(self._size, *_OLDER_CAPS):
            total = len(page.records)  # below every cap, so this is the whole window
        elif total is None:
            # Some releases count 0 on the last page. A page of one is not the last. The count has to be
            # older than the rows that it proves, so fetch those again.
            total = self._fetch(window, 0, 1).total
            if total is None:
                raise Unavailable(f"The ERP gave no total_count for {window}, so it cannot be proven complete.")
            page = self._first_page(window)
        # A first page that is short of both our size and the count shows the ERP's own cap.
        size = len(page.records) if 0 < len(page.records) < min(total, self._size) else self._size
        return Opening(self._sightings(page), total, size)

    def page(self, window: Window, number: int, size: int) -> list[Sighting]:
        return self._sightings(self._fetch(window, number, size))

    def shrink(self) -> bool:
        """Asks for fewer orders at a time until `restore`, if it can: a page of wholesale orders may be huge."""
        size, self._size = self._size, max(1, self._size // 10)
        return self._size < size

    def restore(self) -> None:
        self._size = self._usual_size

    def _first_page(self, window: Window) -> Page:
        while True:
            try:
                return self._fetch(window, 0, self._size)
            except PageTooLarge:
                if self._size <= min(_OLDER_CAPS):
                    raise
                self._size = self._usual_size = next(cap for cap in _OLDER_CAPS if cap < self._size)
                log.info("The ERP wants smaller pages", stream=self.query.stream.name, page_size=self._size)

    def _fetch(self, window: Window, number: int, size: int) -> Page:
        # The ERP may refuse equal bounds, so a single second borrows the one before it.
        return self._erp.fetch(self.query, Window(min(window.start, window.end - 1), window.end), number, size)

    def _sightings(self, page: Page) -> list[Sighting]:
        sightings = []
        copies: Counter[str] = Counter()
        for record in page.records:
            identity: Hashable = self._cleaner.id_of(record)
            if identity is None:
                # Known by its content. Copies on one page are surely different rows.
                content = json.dumps(record, sort_keys=True)
                copies[content] += 1
                identity = (content, copies[content])
            modified = self._cleaner.peek(record, "modified")
            sightings.append(Sighting(identity, to_second(modified) if modified else None, record, page.fetched_at))
        return sightings
