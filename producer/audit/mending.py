"""Reads a past window whole, publishes what MySQL lacks or holds differently, and suspects what the ERP lacks."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import structlog

from core.model.orders import Order, Version
from core.state import audit, unproven, vanished
from core.state.audit import Kind
from core.state.holdings import Holdings
from core.status import metrics
from core.times import Window, without
from producer.audit.merges import suspect_absent
from producer.connections import Connections
from producer.windows.difference_extractor import DifferenceExtractor
from producer.windows.extractor import Outlet
from producer.windows.proof import Sighting
from producer.windows.reader import WindowResult
from schemas.declaration import Stream

# So few absent orders are looked up at once. More wait until it is known which of them were only edited.
_FEW = 3

log = structlog.get_logger()


class Outcome(NamedTuple):
    is_proven: bool
    differences: int  # orders that were published or suspected


class Mender(DifferenceExtractor):
    def __init__(self, connections: Connections, stream: Stream, *, archive: bool) -> None:
        super().__init__(connections, stream, archive=archive, quiet=True)
        filters = connections.settings.of_stream(stream.name).filters(stream)
        self._holdings = Holdings(connections.database, stream, filters)
        self._seen: set[int] = set()
        self._found: dict[Kind, dict[int, str | None]] = defaultdict(dict)

    def mend(self, window: Window) -> Outcome:
        """Reads all of the window but what a person has accepted as it is."""
        database, stream = self.connections.database, self.stream
        self._seen, self._found, published_before = set(), defaultdict(dict), self.published
        with database.transaction() as sql:
            held = self._holdings.ids(sql, window)
            accepted = unproven.accepted(database, sql, stream.name)
        doubts: list[Window] = []
        for part in without(window, accepted):
            save = partial(self.connections.note_in_flight, "audit")
            for published in self.publish_range(part.start, partial(int, part.end), save=save):
                doubts += published.unproven
                self._record_findings()
        with database.transaction() as sql:
            still_held = (self._holdings.ids(sql, part) for part in without(window, [*accepted, *doubts]))
            absent = (held & set().union(*still_held)) - self._seen if stream.number else set()
            can_ask_now = len(absent) <= _FEW and stream.look_up_is_confirmed
            noticed_at = 0 if can_ask_now else int(self.connections.erp.clock.now())
            suspect_absent(database, sql, stream, absent, noticed_at)
            vanished.note_found(database, sql, stream.name, self._seen - held)
        return Outcome(not doubts, self.published - published_before + len(absent))

    def read(self, wanted: Window, outlet: Outlet) -> WindowResult:
        def note(order: Order, message: bytes) -> None:
            self._seen.add(order.id)
            outlet(order, message)

        return super().read(wanted, note)

    def on_difference(self, order: Order, held: Version | None) -> None:
        if not (held and held.is_imported):  # every imported order is replaced by the ERP's own
            self._found["different" if held else "missing"][order.id] = order.number

    def on_unusable(self, sighting: Sighting, wanted: Window, reason: str) -> None:
        self._seen.add(self.cleaner.id_of(sighting.record) or 0)
        super().on_unusable(sighting, wanted, reason)

    def _record_findings(self) -> None:
        database, name = self.connections.database, self.stream.name
        while self._found:
            kind, numbers = self._found.popitem()
            with database.transaction() as sql:
                audit.record(database, sql, name, kind, numbers)
            metrics.AUDIT_FINDINGS.labels(name, kind).inc(len(numbers))
            log.warning("The audit mended orders", stream=name, kind=kind, orders=len(numbers))
