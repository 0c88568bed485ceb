"""Checks a copied table's source and its target."""

import time
from collections.abc import Iterator
from contextlib import closing

from core.errors import Failure
from core.mysql.database import Database
from core.tables import catalogue, collation
from core.tables.settings import TableSettings
from core.words import counted
from ops.doctor import Check, fail, ok, warn
from ops.doctor.shape import check_table
from producer.tables.planning import Plan
from producer.tables.queries import SourceTable
from producer.tables.source import SourceDatabase

_SUBJECT = "Copied table"


def check_copied_table(database: Database, stream: str, settings: TableSettings) -> Iterator[Check]:
    try:
        with closing(SourceDatabase.of(stream, settings)) as source:
            yield from _checks(database, stream, settings, source)
    except Failure as failure:
        yield fail(_SUBJECT, failure)


def _checks(database: Database, stream: str, settings: TableSettings, source: SourceDatabase) -> Iterator[Check]:
    shape = source.shape_for(stream, settings)
    plan = Plan(stream, settings, shape)
    table = SourceTable(source, shape, planned := plan.layout(None))
    list(table.after(None, 1))
    yield ok(_SUBJECT, f"{stream}: {planned.table} is readable at {source.where}")
    if (
        planned.updated
        and not planned.query
        and (updated := planned.source_names[planned.updated]) not in shape.indexed
    ):
        text = f"{planned.table} has no index on {updated}, so every poll scans it"
        yield warn(_SUBJECT, f"{stream}: {text}. Create one at the source.")
    if abs(skew := table.clock()[0] - time.time()) > 60:
        yield warn(_SUBJECT, f"{stream}: the source's clock is {skew:+.0f} s off, which shifts the ages in `status`.")
    with database.transaction() as sql:
        collation.require_exact(sql, stream, planned)
        entry, layout = catalogue.made(database, sql, stream)
        wrong = list(check_table(sql, layout.target, layout.types, key=layout.key))
    if new := plan.check(entry, layout):
        text = f"the source has {counted(len(new), 'new column')}: {', '.join(new)}"
        yield warn(_SUBJECT, f"{stream}: {text}. Run `wdtsync init` to add those that the setting `columns` allows.")
    yield from wrong or [ok(_SUBJECT, f"{stream}: {layout.target} matches it")]
