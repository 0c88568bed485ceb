"""Stores the simulated ERP's records. Like the real ERP, it keeps only the current state of each."""

import copy
import threading
import time
from collections.abc import Callable

from sandbox.erp.contract import ARCHIVED_TRADE, ENDPOINTS, TRADE, Kind, Record, stamp, unstamp
from sandbox.erp.directories import Directories
from sandbox.erp.ledger import Entry, Ledger
from sandbox.erp.quirks import Quirks

__all__ = ["Books", "Entry"]


class Books:
    def __init__(self, quirks: Quirks) -> None:
        self.quirks = quirks
        self.lock = threading.RLock()
        self.versions = 0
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
            record = copy.deepcopy(record) | {kind.time_key: stamp(self.now() if at is None else at)}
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
        return copy.deepcopy(self._ledger(kind).entries[record_id].record)

    def remove(self, kind: Kind, record_id: int) -> None:
        with self.lock:
            self.on_removal(kind, record_id)
            self._ledger(kind).pop(record_id)

    def archive(self, trade_id: int) -> None:
        """Moves an order, which must be closed, to the archive's endpoint."""
        with self.lock:
            entry = self._ledger(TRADE).pop(trade_id)
            self._ledger(ARCHIVED_TRADE).put(entry)
            if self.quirks.archiving_moves_modified:
                self.save(ARCHIVED_TRADE, entry.record)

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

    def numbered(self, kind: Kind, number: str) -> list[Entry]:
        with self.lock:
            return self._ledger(kind).numbered(number)

    def _ledger(self, kind: Kind) -> Ledger:
        return self._ledgers.get(kind) or self._ledgers.setdefault(kind, Ledger(kind))

    def _readable(self, kind: Kind, entry: Entry | None) -> Entry | None:
        if entry and entry.modified + self.quirks.read_lag_seconds > self.now():
            return self._before.get((kind, entry.id))
        return entry
