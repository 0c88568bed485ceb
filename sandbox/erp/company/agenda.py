"""Decides whose turn it is, among the lives of the documents that are under way."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator

from sandbox.erp.contract import Kind

# It does something at each turn, and yields the hours until its next.
Life = Iterator[float]
Document = tuple[Kind, int]


class Agenda:
    """Keeps its own time in hours, so that the same lives fit into a month or into a minute."""

    def __init__(self) -> None:
        self.hour = 0.0
        self._turns: list[tuple[float, int, Life, tuple[Document, ...]]] = []
        self._serials = itertools.count()
        self._in_use: Counter[Document] = Counter()

    def start(self, life: Life, *documents: Document) -> None:
        """Gives a life its first turn now. It may change these documents until it ends."""
        self._in_use.update(documents)
        self._give_turn(life, documents)

    def next_hour(self) -> float:
        return self._turns[0][0] if self._turns else float("inf")

    def take_turn(self) -> None:
        self.hour, _, life, documents = heapq.heappop(self._turns)
        self._give_turn(life, documents)

    def in_use(self, kind: Kind) -> set[int]:
        return {document_id for its_kind, document_id in +self._in_use if its_kind is kind}

    def _give_turn(self, life: Life, documents: tuple[Document, ...]) -> None:
        if (hours := next(life, None)) is None:
            self._in_use.subtract(documents)
        else:
            heapq.heappush(self._turns, (self.hour + hours, next(self._serials), life, documents))
