"""Works out from the migrations' SQL which tables, columns and views there should be."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from core.mysql import migrations
from core.mysql.database import Database

_TABLE = re.compile(r"(?:CREATE TABLE IF NOT EXISTS|ALTER TABLE) `(\w+)`(?: LIKE `(\w+)`)?(.*)", re.DOTALL)
_COLUMN = re.compile(r"(?:^ \(|,|\bADD|\bMODIFY)\s*(?:COLUMN )?`(\w+)` (\w+(?:\([\d, ]+\))?(?: UNSIGNED)?)([^,]*)")


class Column(NamedTuple):
    type: str  # in lower case
    nullable: bool
    is_ascii: bool


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column] = field(default_factory=dict)
    key: tuple[str, ...] = ()


def tables(database: Database, installed: Iterable[str] = ()) -> dict[str, Table]:
    found: dict[str, Table] = {}
    for statement in migrations.statements_of(database, migrations.whole_plan(database, installed)):
        if match := _TABLE.search(re.sub(r"(?m)^\s*--.*", "", statement)):
            name, model, body = match.groups()
            found[name] = _changed(found.get(model or name, Table()), re.sub(r"COMMENT[ =]*('{1,2}).*?\1", "", body))
    return found


def views(database: Database, installed: Iterable[str] = ()) -> list[str]:
    plan = migrations.whole_plan(database, installed)
    return sorted({view for chosen in plan.values() for view in migrations.views_made_by(chosen)})


def _changed(table: Table, body: str) -> Table:
    dropped = re.findall(r"\bDROP (?:COLUMN )?`(\w+)`", body)
    columns = {name: column for name, column in table.columns.items() if name not in dropped}
    for name, kind, rest in _COLUMN.findall(body):
        columns[name] = Column(kind.lower(), "NOT NULL" not in rest, "CHARACTER SET ascii" in rest)
    key = re.search(r"PRIMARY KEY \((.*?)\)", body) or re.search(r"(`\w+`)[^,`]* NOT NULL PRIMARY KEY", body)
    return Table(columns, tuple(re.findall(r"`(\w+)`", key[1])) if key else table.key)
