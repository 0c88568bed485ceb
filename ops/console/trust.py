"""Answers the overview's first question: can the figures be trusted, and up to when?"""

from typing import Literal, NamedTuple

from pymysql.cursors import Cursor

from core.finance import figures
from core.mysql.database import Database
from core.status.stored_state import State
from core.times import Window
from ops.reporting.blind_spots import BlindSpot
from ops.status.problems import Problem

# What a complete range does not tell: ranges that a person accepted, dead letters that one dismissed, vanished
# documents that one kept, and those that a look-up has missed but that are not yet marked.
Caveat = Literal["accepted", "dismissed", "kept", "missed"]
Caveats = dict[tuple[Caveat, str], int]  # how many, also by stream


class Trust(NamedTuple):
    kind: Literal["unknown", "not_yet", "tables", "ghosts", "problems", "limited", "whole"]
    complete: Window | None = None


def read_caveats(database: Database, sql: Cursor, state: State) -> Caveats:
    # An order that a merge explains has already left the figures.
    sql.execute(
        f"SELECT 'dismissed', stream, COUNT(*) FROM {database.table('sync_dead_letter')} WHERE state = 'dismissed' "
        f"GROUP BY stream UNION ALL SELECT IF(state = 'kept', 'kept', 'missed'), stream, COUNT(*) "
        f"FROM {database.table('sync_vanished')} WHERE state = 'kept' "
        "OR state = 'open' AND missed_at IS NOT NULL AND merged_into IS NULL GROUP BY stream, state"
    )
    caveats: Caveats = {("accepted", one.name): len(one.accepted) for one in state.streams if one.accepted}
    return caveats | {(kind, stream): count for kind, stream, count in sql.fetchall()}


def trust(state: State | None, found: list[Problem], spots: list[BlindSpot], caveats: Caveats | None) -> Trust:
    if not state or caveats is None:
        return Trust("unknown")
    read = [one for one in state.streams if one.read_from is not None]
    has_only_tables = bool(read) and all(one.name in state.tables for one in read)
    needed = [one for one in state.streams if one.name in figures.STREAMS]
    needed = [one for one in state.streams if one.name in state.tables] if has_only_tables else needed or read
    ends = [(one.positions["complete_from"], one.positions["complete_through"]) for one in needed]
    ranges = [Window(since, through) for since, through in ends if since and through]
    if not ranges or len(ranges) < len(needed):
        return Trust("not_yet")
    complete = Window(max(one.start for one in ranges), min(one.end for one in ranges))
    if has_only_tables:
        return Trust("tables", complete)
    if complete.seconds < 1:
        return Trust("not_yet")
    ghosts = [one.stream for one in found if one.kind == "vanished"] + [
        name for kind, name in caveats if kind == "missed"
    ]
    if any(name in figures.STREAMS for name in ghosts):
        return Trust("ghosts", complete)
    is_limited = caveats or any(spot.cause != "archive" for spot in spots)
    return Trust("problems" if found else "limited" if is_limited else "whole", complete)
