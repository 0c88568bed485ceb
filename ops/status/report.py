"""Lays out one account's status, for people or as JSON."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from core.settings.sections import StatusSettings
from core.status.pipeline import GroupState, PipelineStatus
from core.status.stored_state import POSITIONS, Backfill, DirectoryState, StreamState
from core.times import Window, duration, merge, to_text
from core.words import counted
from ops.reporting import blind_spots
from ops.reporting.blind_spots import BlindSpot, Reach
from ops.reporting.terminal import console, plain, table
from ops.status import audit as audit_status
from ops.status import calls as call_status
from ops.status import snapshots as snapshot_status
from ops.status.legend import legend
from ops.status.problems import HELD_BY, problems
from ops.tables import status as table_status
from schemas.streams import DIRECTORIES, STREAMS

PATIENCE = 8  # a little above the servers' own timeouts, whose errors say more
_TITLE_WIDTH, _STREAM_WIDTH = 18, 36  # a time, and how long ago it was
_FINISHED_SHOWN_SECONDS = 86400
_MOST_NAMED = 8


def _enabled(status: PipelineStatus) -> list[str]:
    """Returns the streams of orders that are turned on: as MySQL lists them, or by default if it does not answer."""
    if not status.state:
        return [name for name, stream in STREAMS.items() if stream.enabled]
    return [name for name in status.state.installed if any(stream.name == name for stream in status.state.streams)]


def _blind_spots(status: PipelineStatus, settings: StatusSettings, reach: Reach | None) -> list[BlindSpot]:
    spots = blind_spots.find(
        reach, status.state.shops if status.state else (), [settings.edition.streams[name] for name in _enabled(status)]
    )
    return [spot for spot in spots if spot.cause != "unknown_gateway"]  # `status` need not have the ERP's settings


def view(status: PipelineStatus, settings: StatusSettings, reach: Reach | None, *, with_legend: bool) -> RenderableType:
    found = problems(status)
    verdict = plain("Unhealthy", "bold red") if found else plain("Healthy", "bold green")
    parts: list[RenderableType] = [Text.assemble(verdict, f" at {to_text(status.at)}, Beijing time")]
    parts += [plain(f"  ! {problem.text}", "red") for problem in found]
    tables = status.state.tables if status.state else {}
    names = _enabled(status)
    orders = [
        stream for name in names for stream in (status.state.streams if status.state else ()) if stream.name == name
    ]
    with_orders = not tables or any(stream.read_from for stream in orders)
    rows = [*_state_rows(status, settings, orders)] if status.state else []
    if group := status.group:
        lags = [[lag.messages for lag in group.lags[name]] for name in names]
        totals = ("unknown" if name in group.stuck else f"{sum(of):,}" for name, of in zip(names, lags, strict=True))
        rows.append(["Lag", *totals])
        rows.append(["  by partition", *(" ".join(map(str, of_stream)) for of_stream in lags)])
    if rows and with_orders:
        parts += ["", *_side_by_side(names, rows)]
    if status.state and tables:
        parts += [*([] if with_orders else [""]), table_status.view(status, status.state), ""]
    if status.state and with_legend:
        parts += [legend(with_orders=with_orders), ""]
    if rows and with_orders:
        parts += [plain(f"Not seen: {spot.text}", "yellow") for spot in _blind_spots(status, settings, reach)]
    return Group(*parts, *map(plain, _footer(status, settings, with_orders=with_orders)))


def _side_by_side(names: list[str], rows: list[list[object]]) -> Iterator[RenderableType]:
    """Yields the streams' columns in as many tables as it takes to fit the terminal."""
    at_once = max((console.width - _TITLE_WIDTH) // _STREAM_WIDTH, 2)
    for start in range(0, len(names), at_once):
        some = slice(start, start + at_once)
        yield table(["", *names[some]], ([title, *cells[some]] for title, *cells in rows))
        yield ""


def _state_rows(status: PipelineStatus, settings: StatusSettings, streams: list[StreamState]) -> Iterator[list[object]]:
    def row(title: str, cell: Callable[[StreamState], object]) -> list[object]:
        return [title, *map(cell, streams)]

    def moment(stream: StreamState, position: str) -> Text:
        if (second := stream.positions[position]) is None:
            return plain("not yet", "dim")
        ago = "" if position == "complete_from" else f" {duration(status.at - second)} ago"
        return Text.assemble((to_text(second), "bold" if position == "complete_through" else ""), (ago, "dim"))

    yield row("Poller", lambda stream: (stream.poller or "none running:").rpartition(":")[0])
    for position in POSITIONS:
        yield [position.replace("_", " ").capitalize(), *(moment(stream, position) for stream in streams)]
    yield row("  waiting for", lambda stream: HELD_BY[stream.held_by])
    yield row("History from", lambda stream: _time_text(stream.history_from) or plain("not yet", "dim"))
    yield row("Audited", lambda stream: audit_status.cell(stream.audit, status.at, settings.audit))
    yield row("Dead letters", lambda stream: f"{stream.dead_letters:,}")
    yield row("Unproven windows", lambda stream: f"{len(stream.unproven):,}")


def _directory_line(status: PipelineStatus, directory: DirectoryState) -> str:
    read = directory.read_at and f"{directory.rows:,}, last read {duration(status.at - directory.read_at)} ago"
    parts = [read or "not read yet"]
    if lag := status.group and sum(lag.messages for lag in status.group.lags[directory.name]):
        parts.append(f"{counted(lag, 'message waits', 'messages wait')} in Kafka")
    if directory.placeholders:
        parts.append(f"placeholders for {_first_few(directory.placeholders)}, which are only known from orders")
    return f"{directory.name.capitalize()}: {'; '.join(parts)}"


def _first_few(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (" and more (--json lists them)" if len(names) > _MOST_NAMED else "")


def _footer(status: PipelineStatus, settings: StatusSettings, *, with_orders: bool) -> Iterator[str]:
    if status.state and with_orders:
        yield from (_directory_line(status, directory) for directory in status.state.directories)
        if unknown := [f"{field} {code}" for field, code in status.state.unknown_codes]:
            yield f"These codes have no label in the table {settings.mysql.table_prefix}code: {_first_few(unknown)}"
    if status.group:
        members = status.group.members or []
        yield f"Consumers in the group {settings.kafka.group}: {len(members) or 'none running'}"
        yield from (
            f"  {member.id[:16]} on {member.host} reads {counted(len(member.partitions), 'partition')}"
            for member in members
        )
    if (state := status.state) and with_orders:
        yield from call_status.lines(state, settings)
        for stream in state.streams:
            yield from _unproven_lines(stream)
            yield from audit_status.lines(stream.name, stream.audit)
            yield from snapshot_status.lines(stream)
        yield from _backfill_lines(status, state.backfills)


def _unproven_lines(stream: StreamState) -> Iterator[str]:
    for crowd in stream.crowds:
        progress = f"{crowd.landed:,} of its {crowd.orders:,} orders have landed"
        yield f"Crowded second of {stream.name} at {to_text(crowd.window.start)}: {progress}"
    if stream.accepted:
        yield f"Accepted without proof, of {stream.name}: {_first_few([*map(str, merge(stream.accepted, apart=0))])}"


def _backfill_lines(status: PipelineStatus, backfills: list[Backfill]) -> Iterator[str]:
    finished = defaultdict(list)
    for backfill in backfills:
        idle = status.at - backfill.moved_at
        if backfill.share < 1:
            progress = f"{int(100 * backfill.share)}% done, read through {to_text(backfill.through)}"
            yield f"Backfill of {backfill.stream} {backfill.range}: {progress}, last moved {duration(idle)} ago"
        elif idle < _FINISHED_SHOWN_SECONDS:
            finished[backfill.stream].append(backfill.range)
    for stream, ranges in finished.items():
        yield from (f"Backfill of {stream} {joined}: done" for joined in merge(ranges, apart=0))


def as_json(status: PipelineStatus, settings: StatusSettings, reach: Reach | None) -> dict[str, Any]:
    """Returns the status as JSON values. Every key is always there, and is null if its server did not answer."""
    state, found = status.state, problems(status)
    streams = {stream.name: stream for stream in state.streams} if state else {}
    listed = {directory.name: directory for directory in state.directories} if state else {}
    return {
        "healthy": not found,
        "at": to_text(status.at),
        "problems": [problem._asdict() for problem in found],
        "servers": {server: {"up": error is None, "error": error} for server, error in status.errors.items()},
        "streams": {
            name: _stream_json(status, streams.get(name)) | _lag_json(status.group, name)
            for name in [*_enabled(status), *(state.tables if state else settings.tables)]
        },
        "tables": state and {name: table_status.as_json(table) for name, table in state.tables.items()},
        "directories": {
            name: _directory_json(listed.get(name)) | _lag_json(status.group, name) for name in DIRECTORIES
        },
        "blind_spots": blind_spots.as_json(_blind_spots(status, settings, reach)),
        "unknown_codes": state and [code._asdict() for code in state.unknown_codes],
        "group": {
            "name": settings.kafka.group,
            "lag": status.group and status.group.lag,
            "members": status.group
            and [
                member._asdict() | {"partitions": [{"topic": t, "partition": n} for t, n in member.partitions]}
                for member in status.group.members or ()
            ],
        },
        "erp_calls": call_status.as_json(state, settings),
        "backfills": state
        and [
            {"stream": one.stream, **_window_json(one.range), "read_through": to_text(one.through)}
            | {"percent": int(1000 * one.share) / 10, "moved_at": to_text(one.moved_at)}
            for one in state.backfills
        ],
    }


def _stream_json(status: PipelineStatus, stream: StreamState | None) -> dict[str, Any]:
    return {
        "poller": stream and stream.poller,
        "read_from": stream and _time_text(stream.read_from),
        **{position: stream and _time_text(stream.positions[position]) for position in POSITIONS},
        "held_by": stream and stream.held_by,
        "history_from": stream and _time_text(stream.history_from),
        "freshness_seconds": stream and status.ages(stream).get("landed_through"),
        "dead_letters": stream and stream.dead_letters,
        "unproven_windows": stream and [*map(_window_json, stream.unproven)],
        "crowded_seconds": stream
        and [
            {"second": to_text(one.window.start), "orders": one.orders, "landed": one.landed} for one in stream.crowds
        ],
        "accepted_ranges": stream and [*map(_window_json, stream.accepted)],
        "audited_at": _time_text(stream.audit.audited_at if stream and stream.audit else None),
        "audit": stream and stream.audit and audit_status.as_json(stream.audit),
        "lost_ranges": stream and [*map(_window_json, stream.lost_ranges)],
        **snapshot_status.as_json(stream),
    }


def _directory_json(directory: DirectoryState | None) -> dict[str, Any]:
    return {
        "rows": directory and directory.rows,
        "placeholders": directory and directory.placeholders,
        "read_at": directory and _time_text(directory.read_at),
        "dead_letters": directory and directory.dead_letters,
    }


def _lag_json(group: GroupState | None, stream: str) -> dict[str, Any]:
    return {
        "lag": sum(lag.messages for lag in group.lags[stream]) if group and stream not in group.stuck else None,
        "partitions": group
        and [
            {"partition": lag.partition.number, "committed": lag.committed, "end": lag.end, "lag": lag.messages}
            for lag in group.lags[stream]
        ],
    }


def _window_json(window: Window) -> dict[str, str]:
    return {"since": to_text(window.start), "until": to_text(window.end)}


def _time_text(second: int | None) -> str | None:
    return None if second is None else to_text(second)
