"""Reads MySQL for one request, in one snapshot and with a time limit."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pymysql.cursors import Cursor

from core.model.orders import Row
from core.mysql.database import Database
from core.mysql.migrations import require_current
from core.settings.sections import MysqlSettings
from ops.close.language import Phrase
from schemas.declaration import Stream
from schemas.views.figures import Rules, rules_of

_STATEMENT_MILLISECONDS = 5000


@dataclass(frozen=True)
class Reader:
    database: Database
    sql: Cursor

    def rows(self, statement: str, **values: object) -> list[dict[str, Any]]:
        self.sql.execute(statement.replace("${prefix}", self.database.prefix), values)
        names = [column[0] for column in self.sql.description or ()]
        return [dict(zip(names, row, strict=True)) for row in self.sql.fetchall()]

    @property
    def rules(self) -> Rules:
        return rules_of(self.database.edition)

    @cached_property
    def turned_on(self) -> set[str]:
        return {row["stream"] for row in self.rows("SELECT stream FROM `${prefix}sync_stream` WHERE enabled")}

    def label(self, stream: Stream, column: str, code: int | None) -> Phrase | None:
        """Returns the label of a code, as the user may have changed it, or else the code itself."""
        [field] = [one.codes for one in stream.fields if one.name == column]
        return None if code is None else self._labels.get((field, code), Phrase(str(code), str(code)))

    def public(self, stream: Stream, columns: str, where: str, **values: object) -> list[Row]:
        """Returns these columns of the documents `d`. It refuses a column that may hold a buyer's details."""
        names = columns.split()
        if private := {one.name for one in stream.fields if one.private}.intersection(names):
            raise ValueError(f"The console must not read {', '.join(private)} of {stream.name}.")
        listed = ", ".join(f"d.{name}" for name in names)
        return self.rows(f"SELECT {listed} FROM {self.database.table(stream.table)} d WHERE {where}", **values)

    @cached_property
    def _labels(self) -> dict[tuple[str, int], Phrase]:
        fields = {
            one.codes
            for stream in self.database.edition.streams.values()
            for one in stream.fields
            if one.name in (stream.status, "type")
        }
        rows = self.rows(
            "SELECT field, code_number, COALESCE(label_en, label_zh, code) AS en, "
            "COALESCE(label_zh, label_en, code) AS zh FROM `${prefix}code` WHERE field IN %(fields)s",
            fields=sorted(fields),
        )
        return {(row["field"], row["code_number"]): Phrase(row["en"], row["zh"]) for row in rows}


@contextmanager
def reading(settings: MysqlSettings) -> Iterator[Reader]:
    with closing(Database(settings, impatient=True)) as database:
        require_current(database)
        with database.snapshot() as sql:
            sql.execute(f"SET max_execution_time = {_STATEMENT_MILLISECONDS}")
            yield Reader(database, sql)
