"""Shows how far a stream's first load has come, and which of its snapshots were missed, for `wdtsync status`."""

from collections.abc import Iterator
from typing import Any

from core.state.first_load import Progress
from core.state.snapshots import Day
from core.status.stored_state import StreamState
from core.times import to_text
from core.words import counted

_MOST_NAMED = 3


def lines(stream: StreamState) -> Iterator[str]:
    if (load := stream.first_load) and not _is_done(stream, load):
        where = "read, but not yet complete" if load.is_read else f"{int(100 * load.share)}% of the time is read"
        yield f"First load of {stream.name}, back to {to_text(load.since)[:10]}: {where}. Old rows may be missing."
    missed = [day for day in stream.snapshots or () if day.state == "missed"]
    for day in missed[-_MOST_NAMED:]:
        rows = counted(day.uncertain_rows or 0, "row")
        yield f"Snapshot of {stream.name} missed for {day.day}: {rows} changed before it was read at {day.read_at}"
    if earlier := missed[:-_MOST_NAMED]:
        yield f"Snapshots of {stream.name} missed on {counted(len(earlier), 'earlier day')} too (--json lists them)"
    if taken := [day for day in stream.snapshots or () if day.state == "taken"]:
        yield f"Latest whole snapshot of {stream.name}: the end of {taken[-1].day}"


def as_json(stream: StreamState | None) -> dict[str, Any]:
    load, days = (stream.first_load, stream.snapshots) if stream else (None, None)
    return {
        "first_load": stream
        and load
        and {"since": to_text(load.since), "percent": int(1000 * load.share) / 10, "done": _is_done(stream, load)},
        "snapshots": days and [*map(_day_json, days)],
    }


def _is_done(stream: StreamState, load: Progress) -> bool:
    complete_from = stream.positions["complete_from"]
    return load.is_read and complete_from is not None and complete_from <= load.since


def _day_json(day: Day) -> dict[str, Any]:
    return day._asdict() | {"day": str(day.day), "read_at": day.read_at and str(day.read_at)}
