"""Plans the first load of a stream, and says how far it has come.

A first load is a few backfills that together cover all time before the live cursor's start. Each reaches twice as far
back as the one before it, so recent documents come first, and sixteen years take only eight cursors.
"""

from collections.abc import Iterator
from typing import NamedTuple

from pymysql.cursors import Cursor

from core.mysql.database import Database
from core.state import cursors
from core.state.cursors import BACKFILL, CursorKind
from core.times import Window, to_second, to_text
from schemas.declaration import Stream

NAME = "first load"  # how the names of its cursors start
KIND = CursorKind(BACKFILL, with_archive=True)


class Part(NamedTuple):
    """One backfill of a first load."""

    range: Window
    through: int

    @property
    def name(self) -> str:
        return f"{NAME} {to_text(self.range.start)}/{to_text(self.range.end)}"

    @property
    def seconds_left(self) -> int:
        return max(self.range.end - self.through, 0)


class Progress(NamedTuple):
    since: int
    share: float  # of the time, not of the documents
    is_read: bool


def plan(database: Database, sql: Cursor, stream: Stream, whole: Window) -> None:
    """Makes the stream's first load cover just this range. The parts that it had already keep their progress."""
    wanted = {part.name: part.range for part in _parts(whole, stream.longest_window)}
    for part in saved(database, sql, stream.name):
        if not wanted.pop(part.name, None):
            cursors.forget(database, sql, stream.name, part.name)
    for name, window in wanted.items():
        cursors.create(database, sql, stream.name, name, KIND, window.start, window.end)


def _parts(whole: Window, longest_window: int) -> Iterator[Part]:
    end, length = whole.end, longest_window - 1  # a question may reach one second further than its window
    while end >= whole.start:
        start = max(end + 1 - length, whole.start)
        yield Part(Window(start, end), start - 1)
        end, length = start - 1, 2 * length


def saved(database: Database, sql: Cursor, stream: str) -> list[Part]:
    """Returns the parts as their cursors stand, the newest first."""
    # A poller that still reads a part which a newer plan has dropped saves its cursor again, with no goal.
    goal = "COALESCE(CONCAT(goal), SUBSTRING_INDEX(name, '/', -1))"
    sql.execute(
        f"SELECT read_from, {goal}, read_through FROM {database.table('sync_cursor')} "
        "WHERE stream = %s AND name LIKE %s ORDER BY read_from DESC",
        [stream, f"{NAME} %"],
    )
    return [Part(Window(to_second(start), to_second(goal)), to_second(at)) for start, goal, at in sql.fetchall()]


def progress(database: Database, sql: Cursor, stream: str) -> Progress | None:
    """Returns None until a poller has planned the first load."""
    if not (parts := saved(database, sql, stream)):
        return None
    left = sum(part.seconds_left for part in parts)
    return Progress(parts[-1].range.start, 1 - left / sum(part.range.seconds for part in parts), not left)
