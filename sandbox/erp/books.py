"""Stores the simulated ERP's records. Like the real ERP, it keeps only the current state of each."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from sandbox.erp.contract import ARCHIVES, ENDPOINTS, TRADE, Kind, Record, stamp, unstamp
from sandbox.erp.directories import Directories
from sandbox.erp.ledger import Entry, Ledger
from sandbox.erp.quirks import Quirks

__all__ = ["Books", "Entry"]


class Merge(NamedTuple):
    at: float
    id: int  # of the order that was merged away
    number: str
    into: str  # the number of the order that remains


class Books:
    def __init__(self, quirks: Quirks) -> None:
        self.quirks = quirks
        self.lock = threading.RLock()
        self.versions = 0
        self.merges: list[Merge] = []
        self.directories = Directories()
        # Hears of each version before any query can see it.
        self.on_version: Callable[[Kind, Entry], None] = lambda kind, entry: None
        self.on_removal: Callable[[Kind, int], None] = lambda kind, record_id: None  # likewise, with its id
        self.endpoints = list(ENDPOINTS)  # the ERP serves any that is added here
        self._ledgers: dict[Kind, Ledger] = {}
        # What readers see of a recently written record, while reads lag writes.
        self._before: dict[tuple[Kind, int], Entry | None] = {}

    def now(self) -> float:
        return time.time() + self.quirks.seconds_ahead

    def save(self, kind: Kind, record: Record, at: float | None = None) -> None:
        """Stores a record as last modified `at`, by default now."""
        with self.lock:
            modified = stamp(self.now() if at is None else at)
            record = _copied(record) | dict.fromkeys((kind.time_key, *kind.time_copies), modified)
            self.plant(kind, Entry(int(record[kind.id_key]), unstamp(record[kind.time_key]), record))

    def plant(self, kind: Kind, entry: Entry) -> None:
        """Stores a record untouched, however malformed."""
        with self.lock:
            if self.quirks.read_lag_seconds:
                self._before[kind, entry.id] = self._readable(kind, self._ledger(kind).entries.get(entry.id))
            self._ledger(kind).put(entry)
            self.versions += 1
            self.on_version(kind, entry)

    def get(self, kind: Kind, record_id: int) -> Record:
        return _copied(self.entry(kind, record_id).record)

    def entry(self, kind: Kind, record_id: int) -> Entry:
        return self._ledger(kind).entries[record_id]

    def has(self, kind: Kind, record_id: int) -> bool:
        return record_id in self._ledger(kind).entries

    def remove(self, kind: Kind, record_id: int) -> None:
        with self.lock:
            self.on_removal(kind, record_id)
            self._ledger(kind).pop(record_id)

    def note_merge(self, order: Record, into: Record, at: float) -> None:
        self.merges.append(Merge(at, int(order["trade_id"]), order["trade_no"], into["trade_no"]))

    def archive(self, trade_id: int, kind: Kind = TRADE) -> None:
        """Moves a document, which must be closed, to its archive's endpoint."""
        with self.lock:
            entry = self._ledger(kind).pop(trade_id)
            self._ledger(ARCHIVES[kind]).put(entry)
            if self.quirks.archiving_moves_modified:
                self.save(ARCHIVES[kind], entry.record)

    def entries(self, kind: Kind) -> list[Entry]:
        with self.lock:
            return list(self._ledger(kind).entries.values())

    def modified_between(self, kind: Kind, start: int, end: int) -> list[Entry]:
        with self.lock:
            if not self.quirks.read_lag_seconds:
                return self._ledger(kind).modified_between(start, end)
            # The index knows only the newest versions, and a reader may be seeing older ones.
            readable = (self._readable(kind, entry) for entry in self.entries(kind))
            return [entry for entry in readable if entry and start <= entry.modified <= end]

    def dated_between(self, kind: Kind, field: str, start: int, end: int) -> list[Entry]:
        """Returns the entries whose `field`, a time, lies in the window."""
        first, last = stamp(start), stamp(end)
        with self.lock:
            if not self.quirks.read_lag_seconds:
                return self._ledger(kind).dated_between(field, first, last)
            readable = (self._readable(kind, entry) for entry in self.entries(kind))
            return [entry for entry in readable if entry and first <= str(entry.record.get(field)) <= last]

    def numbered(self, kind: Kind, number: str, field: str | None = None) -> list[Entry]:
        with self.lock:
            return self._ledger(kind).numbered(field or kind.number_key, number)

    def _ledger(self, kind: Kind) -> Ledger:
        return self._ledgers.get(kind) or self._ledgers.setdefault(kind, Ledger())

    def _readable(self, kind: Kind, entry: Entry | None) -> Entry | None:
        if entry and entry.modified + self.quirks.read_lag_seconds > self.now():
            return self._before.get((kind, entry.id))
        return entry


def _copied(record: Record) -> Record:
    """Returns a deep copy, several times as fast as `copy.deepcopy`."""
    return record | {name: _nested(value) for name, value in record.items() if type(value) is not str}


def _nested(value: Any) -> Any:
    if isinstance(value, list):
        return [_nested(item) for item in value]
    return _copied(value) if isinstance(value, dict) else value
