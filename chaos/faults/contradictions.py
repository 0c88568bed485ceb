"""Makes the ERP say "success" in a reply that does not fit the question."""

import json
import math
import threading
from collections.abc import Callable
from random import Random
from typing import Any

from chaos.stage import Stage
from sandbox.erp.contract import Kind
from sandbox.erp.server import Reply

_PATIENCE_SECONDS = 5
# The third reply to one question is stored as it came, and a spoiled row would be no version that the ERP had.
_MOST_SPOILED_ROWS = 2

Result = dict[str, Any]
Change = Callable[[Result, Kind], Result | None]  # None if this reply does not lend itself to it


def bare_success(stage: Stage, rng: Random) -> bool:
    return _spoil(stage, "ERP: success with no count or list", lambda result, kind: {}, rng.randint(1, 2))


def wrong_count(stage: Stage, rng: Random) -> bool:
    factor = rng.choice([0.3, 0.6, 0.9, 1.5])

    def miscount(result: Result, kind: Kind) -> Result | None:
        count = result.get("total_count", 0)
        return result | {"total_count": int(count * factor)} if count > 3 else None

    return _spoil(stage, "ERP: a count that the pages contradict", miscount, rng.randint(1, 8))


def unknown_shape(stage: Stage, rng: Random) -> bool:
    return _spoil(stage, "ERP: an unknown shape", lambda result, kind: {"data": result}, rng.randint(1, 4))


def row_outside_the_window(stage: Stage, rng: Random) -> bool:
    modified = rng.choice(["2099-01-01 00:00:00", "2001-01-01 00:00:00"])

    def move(result: Result, kind: Kind) -> Result:
        result[kind.list_key][0]["modified"] = modified
        return result

    return _spoil(stage, "ERP: a row outside its window", move, rng.randint(1, _MOST_SPOILED_ROWS), _MOST_SPOILED_ROWS)


def unreadable_lines(stage: Stage, rng: Random) -> bool:
    instead = rng.choice([None, "n/a"])

    def blank(result: Result, kind: Kind) -> Result | None:
        record = result[kind.list_key][0]
        had_lines, record[kind.lines_key] = record[kind.lines_key], instead
        return result if had_lines else None

    return _spoil(stage, "ERP: unreadable lines", blank, rng.randint(1, _MOST_SPOILED_ROWS), _MOST_SPOILED_ROWS)


def _spoil(stage: Stage, name: str, change: Change, calls: int, most_in_a_row: float = math.inf) -> bool:
    """Changes exactly `calls` replies that hold orders. They count as one fault."""
    lock, done, spoiled = threading.Lock(), threading.Event(), 0

    def spoiler(reply: Reply) -> Reply:
        nonlocal spoiled
        result = json.loads(reply.body)["response"]
        kind = next((kind for kind in stage.plan.versioned if result.get(kind.list_key)), None)
        with lock:
            if done.is_set() or not kind or (changed := change(result, kind)) is None:
                return reply
            if (spoiled := spoiled + 1) == calls:
                done.set()
        return Reply.of({"response": {"errorcode": 0, "message": ""} | changed})

    with stage.front.spoiling(spoiler, most_in_a_row=most_in_a_row):
        done.wait(_PATIENCE_SECONDS)
    if spoiled:
        stage.injected(name, f"{spoiled} calls")
    return spoiled > 0
