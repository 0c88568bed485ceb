"""Shows the copied tables' part of `wdtsync status`."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType

from core.status.pipeline import PipelineStatus
from core.status.stored_state import State, StreamState, TableState
from core.times import duration, to_text
from core.words import counted
from ops.reporting.terminal import plain, table


def view(status: PipelineStatus, state: State) -> RenderableType:
    def row(stream: StreamState) -> list[object]:
        read, landed = (stream.positions[name] for name in ("read_through", "landed_through"))
        download = state.tables[stream.name].download
        progress = download and f"downloading: {download.rows:,} of {counted(download.expected, 'row')}"
        lag = f"{sum(lag.messages for lag in status.group.lags[stream.name]):,}" if status.group else ""
        return [stream.name, progress or moment(read), moment(landed), lag, f"{stream.dead_letters:,}"]

    def moment(second: int | None) -> str:
        return "not yet" if second is None else f"{to_text(second)}  {duration(status.at - second)} ago"

    headings = ["Table", "Read through", "Landed through", "Lag", "Dead letters"]
    rows = [row(stream) for stream in state.streams if stream.name in state.tables]
    return Group(table(headings, rows, numbers_from=3), *map(plain, _notes(state)))


def as_json(table: TableState) -> dict[str, Any]:
    entry, download = table
    return {
        "target": entry.layout and entry.layout.target,
        "columns": entry.layout and entry.layout.names,
        "new_columns": entry.new_columns,
        "stopped": entry.stopped,
        "download": download and {"rows": download.rows, "expected": download.expected},
    }


def _notes(state: State) -> Iterator[str]:
    for name, (entry, _) in state.tables.items():
        if entry.new_columns:
            columns = f"{counted(len(entry.new_columns), 'new column')}: {', '.join(entry.new_columns)}"
            yield f"{name}: the source has {columns}. Run `wdtsync doctor` to see what to do."
