"""A feed with a cursor. Live reading, the sweep and a backfill are each a lane for every stream."""

from collections.abc import Iterable, Sequence

from core.errors import Failure
from core.state.cursors import CursorKind, StreamCursor
from core.state.in_flight import Published
from core.times import Window
from producer.connections import Connections, Horizon
from producer.windows.extractor import Extractor

_LONGEST_WAIT = 10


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
        self._dead_letters = connections.dead_letters
        self._clock = connections.erp.clock
        self.extractor = extractor
        self.stream = extractor.stream.name
        self.cursor = StreamCursor(
            connections.database, connections.settings.erp.sid, self.stream, name, since=since, kind=kind
        )

    def advance(self, horizon: Horizon, aged: Horizon = lambda: 0) -> Published | None:
        """The poller's half of the guarantee: the cursor moves only after the broker has confirmed."""
        published = self.extractor.publish_window(self.cursor.through + 1, horizon)
        if published:
            self.cursor.advance(published, aged_through=aged())
        return published

    def save(self, *, reread: Window | None = None, attempts: int = 0) -> None:
        self._dead_letters.save_list()
        self.cursor.save(reread=reread, attempts=attempts)

    def revisit(self, *, first_wait: float = 0, at_most: int | None = None) -> None:
        """Reads unproven windows again."""
        for window, attempts in list(self.cursor.unproven(first_wait=first_wait).items())[:at_most]:
            if window.end > self._clock.now() + _LONGEST_WAIT:
                continue  # the ERP's clock went back
            for published in self.extractor.publish_again(window):
                self.cursor.note(published)
            self.save(reread=window, attempts=attempts + 1)


def require_proven(
    unproven: Iterable[tuple[str, Iterable[Window]]], what_next: str, reasons: Iterable[str] = ()
) -> None:
    if named := list(dict.fromkeys(f"{stream} {window}" for stream, windows in unproven for window in windows)):
        said = [f"Some windows are not proven complete, {len(named):,} in all: {', '.join(named[:10])}."]
        raise Failure(" ".join([*said, *list(dict.fromkeys(reasons))[:3], "All else is published.", what_next]))


def require_scans_proven(scans: Sequence[Scan], what_next: str) -> None:
    unproven = [(scan.stream, scan.cursor.unproven()) for scan in scans]
    require_proven(unproven, what_next, (reason for scan in scans for reason in scan.cursor.reasons()))
