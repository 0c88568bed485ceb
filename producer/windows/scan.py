"""Publishes a stream's next window of time, and then moves and saves its cursor."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from core.errors import Failure
from core.state.cursors import CursorKind, StreamCursor
from core.state.in_flight import Published
from core.times import Window
from producer.connections import Connections, Horizon
from producer.windows.extractor import Extractor
from producer.windows.retries import Retries


class Scan:
    def __init__(
        self,
        connections: Connections,
        extractor: Extractor,
        name: str,
        *,
        since: int | None,
        kind: CursorKind | None = None,
    ) -> None:
        self._name = name
        self.extractor = extractor
        self.stream = extractor.stream.name
        self.cursor = StreamCursor(
            connections.database, connections.settings.erp.sid, self.stream, name, since=since, kind=kind
        )

    def advance(
        self,
        horizon: Horizon,
        aged: Horizon = lambda: 0,
        *,
        after_move: Callable[[], None] = lambda: None,
        must_save: bool = False,
    ) -> Published | None:
        """Publishes the next window, if there is one up to the horizon, and moves and saves the cursor.

        Up to `aged`, a window is old enough to need no sweep. What `after_move` notes on the cursor is saved with it.
        Without `must_save`, an outage of MySQL is no failure, and a later call saves the cursor.
        """

        def move(published: Published) -> None:
            self.cursor.advance(published, aged_through=aged())
            after_move()

        published = self.extractor.publish_window(
            self.cursor.through + 1, horizon, move=move, save=lambda _: self.cursor.save(), must_save=must_save
        )
        if not published:  # an earlier window may still wait to be saved
            self.save(must_save=must_save)
        return published

    def save(self, *, reread: Window | None = None, attempts: int = 0, must_save: bool = True) -> None:
        """Saves the cursor, and takes over any progress that another process has saved."""
        self.extractor.checkpoint.save(partial(self.cursor.save, reread=reread, attempts=attempts), must_save=must_save)

    @property
    def is_saved(self) -> bool:
        return not self.extractor.checkpoint.save_is_pending

    def revisit(self, *, first_wait: float = 0, at_most: int | None = None) -> None:
        """Reads unproven windows again. The wait before each attempt starts at `first_wait` seconds and doubles."""
        retries = Retries(self.extractor, [self._name])
        for row in retries.due(first_wait=first_wait)[:at_most]:
            retries.read(row)


def require_proven(
    unproven: Iterable[tuple[str, Iterable[Window]]], what_next: str, reasons: Iterable[str] = ()
) -> None:
    """Fails with a list of the unproven windows, if any stream has one."""
    if named := list(dict.fromkeys(f"{stream} {window}" for stream, windows in unproven for window in windows)):
        said = [f"Some windows are not proven complete, {len(named):,} in all: {', '.join(named[:10])}."]
        raise Failure(" ".join([*said, *list(dict.fromkeys(reasons))[:3], "All else is published.", what_next]))


def require_scans_proven(scans: Sequence[Scan], what_next: str) -> None:
    unproven = [(scan.stream, scan.cursor.unproven()) for scan in scans]
    require_proven(unproven, what_next, (reason for scan in scans for reason in scan.cursor.reasons()))
