"""Holds the records of one endpoint, with indexes by time and by number."""

import itertools
from collections import defaultdict
from dataclasses import dataclass

from sandbox.erp.contract import Record

_HOUR = len("2025-03-01 10")


@dataclass(frozen=True)
class Entry:
    id: int
    modified: int
    record: Record  # never changed once here, so a reply needs no copy


class Ledger:
    """Lists entries in the order of their first arrival, so that a seed fixes how they are then shuffled."""

    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        self._arrivals = itertools.count()
        self._arrival: dict[int, int] = {}
        self._by_minute: dict[int, set[int]] = defaultdict(set)
        # By a field's text, or by its first characters. Each is built when a query first needs it.
        self._indexes: dict[tuple[str, int | None], dict[str, set[int]]] = {}

    def put(self, entry: Entry) -> None:
        if old := self.entries.get(entry.id):
            self._unindex(old)
        else:
            self._arrival[entry.id] = next(self._arrivals)
        self.entries[entry.id] = entry
        self._by_minute[entry.modified // 60].add(entry.id)
        for (field, length), index in self._indexes.items():
            index[_text(entry, field)[:length]].add(entry.id)

    def pop(self, record_id: int) -> Entry:
        entry = self.entries.pop(record_id)
        self._unindex(entry)
        del self._arrival[record_id]
        return entry

    def modified_between(self, start: int, end: int) -> list[Entry]:
        minutes = self._by_minute.keys() & range(int(start) // 60, int(end) // 60 + 1)
        near = self._listed(set().union(*(self._by_minute[minute] for minute in minutes)))
        return [entry for entry in near if start <= entry.modified <= end]

    def dated_between(self, field: str, first: str, last: str) -> list[Entry]:
        hours = (ids for hour, ids in self._index(field, _HOUR).items() if first[:_HOUR] <= hour <= last[:_HOUR])
        return [entry for entry in self._listed(set().union(*hours)) if first <= _text(entry, field) <= last]

    def numbered(self, field: str, number: str) -> list[Entry]:
        return self._listed(self._index(field, None).get(number, set()))

    def _index(self, field: str, length: int | None) -> dict[str, set[int]]:
        if (field, length) not in self._indexes:
            index = self._indexes[field, length] = defaultdict(set)
            for entry in self.entries.values():
                index[_text(entry, field)[:length]].add(entry.id)
        return self._indexes[field, length]

    def _listed(self, ids: set[int]) -> list[Entry]:
        return [self.entries[record_id] for record_id in sorted(ids, key=self._arrival.__getitem__)]

    def _unindex(self, entry: Entry) -> None:
        self._by_minute[entry.modified // 60].remove(entry.id)
        for (field, length), index in self._indexes.items():
            index[_text(entry, field)[:length]].remove(entry.id)


def _text(entry: Entry, field: str) -> str:
    value = entry.record.get(field)
    return value if isinstance(value, str) else ""  # a planted record may hold anything
