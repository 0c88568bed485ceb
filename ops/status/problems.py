"""Finds the problems in the pipeline's status, and says what to do about each."""

from collections.abc import Iterator
from typing import NamedTuple

from core.current_account import with_account
from core.state import privacy_key
from core.status.pipeline import PipelineStatus
from core.status.stored_state import StreamState
from core.times import duration, to_text
from core.words import counted

HELD_BY = {
    "sweep": "the sweep",
    "poller": "the poller's next poll",
    "consumer": "messages in Kafka",
    "replay": "a replay",
    "unproven": "an unproven window",
    "dead_letter": "a dead letter",
    "lost_range": "messages that Kafka lost",
    "partial_table": "a row that could not be stored",
}
_PARTIAL_TABLE = (
    "the target keeps its old content, because a row could not be stored. Correct that row in the source, or leave it "
    "out with `where`. `wdtsync dlq list --all` names it."
)
_UNPROVEN_REMEDY = "The poller will read it again. To accept it as it is, run `wdtsync accept`."
_VANISHED_REMEDY = "Run `wdtsync vanished list`."


class Problem(NamedTuple):
    kind: str
    stream: str | None
    text: str


def problems(status: PipelineStatus) -> list[Problem]:
    found = [Problem(f"{server}_down", None, error) for server, error in status.errors.items() if error]
    if group := status.group:
        found += [Problem("kafka_stuck", name, f"{name}: {why}") for name, why in group.stuck.items()]
        if group.members == [] and group.lag:
            waiting = counted(group.lag, "message waits", "messages wait")
            text = f"{waiting} in Kafka, and no consumer is running. Start `consumer`."
            found.append(Problem("no_consumer", None, text))
    if state := status.state:
        found += [Problem("erp_refused", name, f"{name}: {why}") for name, why in state.refusals.items()]
        if state.key_changed_at:
            found.append(Problem("privacy_key", None, privacy_key.describe(state.key_changed_at)))
        # One stream alone may be left unread on purpose.
        if all(stream.read_from is None for stream in state.streams):
            found.append(Problem("never_read", None, "No poller has run yet. Start `poller`."))
        found += [
            Problem("stopped", name, f"{name}: {why}") for name, t in state.tables.items() if (why := t.entry.stopped)
        ]
        for stream in state.streams:
            found += [Problem(kind, stream.name, f"{stream.name}: {text}") for kind, text in _of_stream(status, stream)]
        found += [
            Problem("dead_letters", one.name, f"{one.name}: {_open_letters(one.dead_letters)}")
            for one in state.directories
            if one.dead_letters
        ]
    return [one._replace(text=with_account(one.text)) for one in found]


def _open_letters(count: int) -> str:
    letters = counted(count, "open dead letter")
    return f"it has {letters}. Run `wdtsync dlq list` to see what could not be stored, and why."


def _of_stream(status: PipelineStatus, stream: StreamState) -> Iterator[tuple[str, str]]:
    late = {name: duration(age) for name, age in status.ages(stream).items() if age > status.age_limits[name]}
    # When one of these is late, so are the ones after it. Only the first is reported.
    if age := late.get("read_through"):
        cause = f"See the log of the poller {stream.poller}." if stream.poller else "No poller is running. Start one."
        yield "poller_behind", f"reading is {age} behind. {cause}"
    elif age := late.get("landed_through"):
        remedy = "Check that a consumer is running, and see its log."
        yield "consumers_behind", f"the poller is up to date, but the tables are {age} behind. {remedy}"
    elif age := late.get("complete_through"):
        yield "incomplete", f"the complete range ends {age} ago. It is held back by {HELD_BY[stream.held_by]}."
    if stream.held_by == "partial_table":
        yield "incomplete", _PARTIAL_TABLE
    if stream.dead_letters:
        yield "dead_letters", _open_letters(stream.dead_letters)
    if windows := stream.unproven:
        which = f"{counted(len(windows), 'window is', 'windows are')} not proven complete."
        yield (
            "unproven",
            " ".join(filter(None, [which, f"The first is {windows[0]}.", stream.why_unproven, _UNPROVEN_REMEDY])),
        )
    if stream.audit and (gone := stream.audit.vanished).held_back:
        orders = counted(gone.held_back, "order has", "orders have")
        yield (
            "vanished",
            f"{orders} vanished from the ERP, but cannot be marked as deleted. {gone.why} {_VANISHED_REMEDY}",
        )
    if ranges := stream.lost_ranges:
        remedy = "Run `wdtsync recover` to read them from the ERP again."
        yield "lost_range", f"Kafka lost messages from {to_text(ranges[0].start)} on. {remedy}"
