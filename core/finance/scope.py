"""Says which documents a close covers, and runs queries about them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pymysql.cursors import Cursor, SSCursor

from core.mysql.database import Database
from core.times import Window, to_text
from schemas.views.figures import Rules, Source, rules_of


def stream_rows(sql: Cursor, statement: str, values: Mapping[str, object]) -> Iterator[tuple[Any, ...]]:
    """Yields rows as MySQL sends them. The connection can do nothing else until the last one."""
    unbuffered = sql.connection.cursor(SSCursor)
    unbuffered.execute(statement, values)
    yield from unbuffered


@dataclass(frozen=True)
class Scope:
    """A period, the streams that are on and the chosen shops, as one snapshot of MySQL shows them."""

    database: Database
    sql: Cursor
    period: Window
    streams: Collection[str]
    shops: Collection[str] | None  # None is all

    @property
    def rules(self) -> Rules:
        return rules_of(self.database.edition)

    @property
    def sources(self) -> list[Source]:
        return self.rules.sources_among(self.streams)

    @property
    def has_shop(self) -> str:
        """Returns the condition that the document `d` is of a chosen shop."""
        return "TRUE" if self.shops is None else "d.shop_no IN %(shops)s" if self.shops else "FALSE"

    def covers(self, time: str) -> str:
        """Returns the condition that the document `d` is of a chosen shop, and that this column is in the period."""
        return f"d.{time} BETWEEN %(start)s AND %(end)s AND {self.has_shop}"

    def counts(self, source: Source) -> str:
        return f"{self.covers(source.time)} AND {source.counts}"

    def rows(self, statement: str, **more: object) -> Iterator[tuple[Any, ...]]:
        values = {"start": to_text(self.period.start), "end": to_text(self.period.end), "shops": [*(self.shops or ())]}
        return stream_rows(self.sql, statement.replace("${prefix}", self.database.prefix), values | more)
