"""Holds what every part of the company works with."""

import random
from dataclasses import dataclass
from decimal import Decimal

from sandbox.erp.books import Books
from sandbox.erp.company.journal import Journal
from sandbox.erp.contract import Kind, Record
from sandbox.erp.documents import Documents, known


@dataclass(frozen=True)
class Office:
    books: Books
    documents: Documents
    journal: Journal
    rng: random.Random

    def create(self, kind: Kind, at: float, fields: Record, lines: list[Record] | None = None) -> Record:
        """Stores a new document. It takes those of the values that its kind has a field for."""
        fields = known(kind.header_fields, fields) | {
            one.name: [known(one.fields, line) for line in fields[one.name]] for one in kind.other_lines
        }
        if lines is not None:
            fields[kind.lines_key] = [known(kind.line_fields, line) for line in lines]
        record = self.documents.new(kind, at, fields)
        self.books.save(kind, record, at)
        return record

    def read(self, kind: Kind, record_id: int) -> Record:
        """Returns the stored record itself, which must not be changed."""
        return self.books.entry(kind, record_id).record


def picked(record: Record, *names: str) -> Record:
    return {name: record[name] for name in names}


def total(lines: list[Record], *names: str) -> Decimal:
    return sum((Decimal(line[name]) for line in lines for name in names), Decimal(0))
