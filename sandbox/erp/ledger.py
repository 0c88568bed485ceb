"""Holds the records of one endpoint, with indexes by time and by number."""

import itertools
from collections import defaultdict
from dataclasses import dataclass

from sandbox.erp.contract import Kind, Record


@dataclass(frozen=True)
class Entry:
    id: int
    modified: int
    record: Record  # never changed once here, so a reply needs no copy


class Ledger:
    """Lists entries in the order of their first arrival, so that a seed fixes how they are then shuffled."""

    def __init__(self, kind: Kind) -> None:
        self.entries: dict[int, Entry] = {}
        self._number_key = kind.number_key
        self._arrivals = itertools.count()
        self._arrival: dict[int, int] = {}
        self._by_minute: dict[int, set[int]] = defaultdict(set)
        self._by_number: dict[str, set[int]] = defaultdict(set)

    def put(self, entry: Entry) -> None:
        if old := self.entries.get(entry.id):
            self._unindex(old)
        else:
            self._arrival[entry.id] = next(self._arrivals)
        self.entries[entry.id] = entry
        self._by_minute[entry.modified // 60].add(entry.id)
        self._by_number[self._number(entry)].add(entry.id)

    def pop(self, record_id: int) -> Entry:
        entry = self.entries.pop(record_id)
        self._unindex(entry)
        del self._arrival[record_id]
        return entry

    def modified_between(self, start: int, end: int) -> list[Entry]:
        minutes = self._by_minute.keys() & range(int(start) // 60, int(end) // 60 + 1)
        near = self._listed(set().union(*(self._by_minute[minute] for minute in minutes)))
        return [entry for entry in near if start <= entry.modified <= end]

    def numbered(self, number: str) -> list[Entry]:
        return self._listed(self._by_number.get(number, set()))

    def _listed(self, ids: set[int]) -> list[Entry]:
        return [self.entries[record_id] for record_id in sorted(ids, key=self._arrival.__getitem__)]

    def _unindex(self, entry: Entry) -> None:
        self._by_minute[entry.modified // 60].remove(entry.id)
        self._by_number[self._number(entry)].remove(entry.id)

    def _number(self, entry: Entry) -> str:
        number = entry.record.get(self._number_key)
        return number if isinstance(number, str) else ""  # a planted record may hold anything
